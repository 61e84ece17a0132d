//! Checking the buffers of collectives whose sync mode depends on when other members enter.
//!
//! A member logs the use of its own buffers as it enters, which may be before the others have. Under `IN_ALLSYNC` that
//! use comes after whatever any member did before entering. Under `IN_NOSYNC` an earlier access must come before the
//! entry of every member, so it is kept here and compared with each entry.

use super::clock::{Clock, Time};
use super::history::Record;
use super::report::Race;
use super::threads::ThreadId;
use crate::hash::Table;
use crate::sync::Mutex;
use std::sync::Arc;

pub(super) struct Meeting {
    /// Whether it may begin once any member has entered, and not all.
    pub any: bool,
    /// The members that have entered, each with its time and its clock.
    entries: Mutex<Vec<(ThreadId, Time, Clock)>>,
    /// The races that there are if some member's entry does not follow the earlier access, whose record is with each.
    suspects: Mutex<Vec<(Race, Record)>>,
}

fn follows(clock: &Clock, (race, record): &(Race, Record)) -> bool {
    record.is_complete(&race.earlier, |component| clock.get(component))
}

impl Meeting {
    /// Whether it is certain to begin after an access that `thread` made at `time`.
    pub fn awaits(&self, thread: ThreadId, time: Time) -> bool {
        !self.any && !self.entries.lock().iter().any(|entry| entry.0 == thread && entry.1 < time)
    }

    /// Gives the race back if a member has entered too early, and otherwise keeps it for those still to come.
    pub fn suspect(&self, race: Race, record: Record) -> Option<Race> {
        let suspect = (race, record);
        if self.entries.lock().iter().any(|entry| !follows(&entry.2, &suspect)) {
            return Some(suspect.0);
        }
        self.suspects.lock().push(suspect);
        None
    }
}

/// Those that some members have yet to enter.
#[derive(Default)]
pub(super) struct Meetings(Table<u64, Arc<Meeting>>);

impl Meetings {
    /// Notes an entry. Gives the meeting, and the races that the entry shows.
    pub fn enter(
        &mut self,
        call: u64,
        any: bool,
        entry: (ThreadId, Time, Clock),
    ) -> (Arc<Meeting>, Vec<Race>) {
        let new = || Arc::new(Meeting { any, entries: Mutex::default(), suspects: Mutex::default() });
        let meeting = self.0.entry(call).or_insert_with(new).clone();
        let mut suspects = meeting.suspects.lock();
        let races = suspects.extract_if(.., |suspect| !follows(&entry.2, suspect)).map(|its| its.0).collect();
        drop(suspects);
        meeting.entries.lock().push(entry);
        (meeting, races)
    }

    /// Forgets a call once all its `members` have entered and logged their buffers.
    pub fn close(&mut self, call: u64, members: usize) {
        if self.0.get(&call).is_some_and(|meeting| meeting.entries.lock().len() >= members) {
            self.0.remove(&call).inspect(|meeting| meeting.suspects.lock().clear());
        }
    }
}
