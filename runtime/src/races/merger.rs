//! PE 0's part: putting the batches of all logs in the order of their tickets, and printing what the checker finds.

use super::checker::{Checker, Full};
use super::entry::{Entry, Field};
use super::{FOUND, REPLAYED, STOPPED, TICKETS};
use crate::local::Local;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::os::process;
use crate::sync::Mutex;
use crate::wire::Unpack;
use std::collections::BTreeMap;

/// The default of `PGAS_CHECK_LIMIT`.
const LIMIT: usize = 4_000_000;

pub(super) struct Merger(Mutex<State>);

struct State {
    /// `None` once it is full.
    checker: Option<Checker>,
    /// The next ticket to replay, and for those that have come, the PE and the number of the batch.
    next: u64,
    tickets: BTreeMap<u64, (usize, u64)>,
    /// For each PE, the number of its next batch, and those that have come.
    logs: Vec<(u64, BTreeMap<u64, Vec<u8>>)>,
    found: u64,
    /// In the simulator, the reports.
    kept: String,
}

fn limit(pe: &Local) -> usize {
    pe.settings.check_limit.unwrap_or(LIMIT)
}

fn set(pe: &Local, offset: usize, op: Op, value: u64) {
    Atomic::new(op, Kind::U64, value).apply(pe.segments.own(offset..offset + 8));
}

impl Merger {
    pub fn new(pe: &Local) -> Self {
        let checker = Some(Checker::new(pe.settings.language, pe.size(), limit(pe)));
        let (next, tickets, found, kept) = Default::default();
        Self(Mutex::new(State {
            checker,
            next,
            tickets,
            logs: vec![Default::default(); pe.size()],
            found,
            kept,
        }))
    }

    /// Takes a batch, and replays all that can be. `None` if any is damaged.
    pub fn receive(&self, pe: &Local, from: usize, mut batch: &[u8]) -> Option<()> {
        let ([ticket, number], mut state): ([u64; 2], _) = (batch.unpack()?, self.0.lock());
        if state.checker.is_some() {
            state.tickets.insert(ticket, (from, number));
            state.logs.get_mut(from)?.1.insert(number, batch.to_vec());
            state.advance(pe)?;
        }
        Some(())
    }

    pub fn has_replayed(&self, tickets: u64) -> bool {
        let state = self.0.lock();
        state.next >= tickets || state.checker.is_none()
    }

    /// The last line of a job that has had a race.
    pub fn summary(&self) -> Option<String> {
        let State { found, kept, .. } = &*self.0.lock();
        let races = if *found == 1 { "1 race was".into() } else { format!("{found} races were") };
        (*found > 0).then(|| format!("{races} found{kept}"))
    }
}

impl State {
    fn advance(&mut self, pe: &Local) -> Option<()> {
        while let Some(&(from, number)) = self.tickets.get(&self.next) {
            while self.logs[from].0 <= number {
                let (next, batches) = &mut self.logs[from];
                let Some(batch) = batches.remove(next) else { return Some(()) };
                *next += 1;
                if let Err(Full) = self.replay(pe, from, &batch)? {
                    self.stop(pe);
                    return Some(());
                }
            }
            self.tickets.remove(&self.next);
            self.next += 1;
            set(pe, REPLAYED, Op::Store, self.next);
        }
        Some(())
    }

    fn replay(&mut self, pe: &Local, from: usize, mut batch: &[u8]) -> Option<Result<(), Full>> {
        let (checker, mut outcome) = (self.checker.as_mut()?, Ok(()));
        while !batch.is_empty() && outcome.is_ok() {
            let entry = Entry::read(&mut batch).filter(|entry| checker.is_sound(from, entry))?;
            outcome = checker.apply(from, entry);
        }
        for report in checker.reports.new.drain(..) {
            match pe.boot.scheduler() {
                Some(_) => self.kept += &format!("\npgas: {report}"),
                None => process::say(&format!("pgas: {report}\n")),
            }
            self.found += 1;
            set(pe, FOUND, Op::Store, self.found);
        }
        Some(outcome)
    }

    fn stop(&mut self, pe: &Local) {
        (self.checker, self.tickets, self.logs) = Default::default();
        set(pe, TICKETS, Op::Or, STOPPED);
        set(pe, REPLAYED, Op::Store, u64::MAX);
        process::say(&format!(
            "pgas: warning: the check for races has stopped, and the rest of the job is not checked: more than {} separate \
             ranges were accessed with no barrier between them. Use a smaller problem, or raise PGAS_CHECK_LIMIT.\n",
            limit(pe)
        ));
    }
}
