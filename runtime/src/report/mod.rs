//! Explaining why a job ends or hangs.

mod ending;
pub(crate) mod history;
mod mismatch;
pub(crate) mod stall;
pub(crate) mod startup;

pub(crate) use ending::GRACE;

use crate::hash::Table;
use crate::mail::{Head, Subject};
use crate::pe::Pe;
use crate::sync::Mutex;
use history::History;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Default)]
pub(crate) struct Reports {
    /// By team. One outlives its team until every member has dropped that.
    histories: Mutex<Table<u64, Arc<History>>>,
    /// The team of this PE's latest collective.
    pub latest_team: AtomicU64,
    stalls: Mutex<stall::Stalls>,
    /// Whether a thread of this PE is ending the job.
    failing: AtomicBool,
    /// Whether the program catches its own panics.
    pub catches_panics: AtomicBool,
}

impl Reports {
    pub fn new_history(&self, team: u64) -> Arc<History> {
        self.histories.lock().entry(team).or_insert_with(|| Arc::new(History::new(team))).clone()
    }

    fn history(&self, team: u64) -> Option<Arc<History>> {
        self.histories.lock().get(&team).cloned()
    }

    pub fn forget(&self, team: u64) {
        self.histories.lock().remove(&team);
    }
}

impl Pe {
    /// Deals with a note that is neither data nor credit.
    pub fn answer(&self, head: Head, body: &[u8]) {
        match head.subject {
            Subject::Compare => self.compare(head, body),
            Subject::Difference => self.report_difference(head, body),
            Subject::Survey => self.give_status(head),
            Subject::Status => self.take_status(head, body),
            Subject::Data | Subject::Credit | Subject::Letter => unreachable!("the mailbox keeps these"),
        }
    }
}
