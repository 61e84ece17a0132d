//! Replaying all PEs' logs, in an order that keeps every release before the acquires that may have seen it.

mod accesses;
mod advice;
mod clock;
mod conflicts;
mod flags;
mod history;
mod meetings;
mod ranges;
mod report;
mod threads;

use super::entry::{Access, Bytes, Covered, Entry, Means, NONE};
use crate::hash::Table;
use crate::settings::Language;
use clock::Clock;
use flags::Flags;
use history::{AccessHistory, Accessor};
use meetings::{Meeting, Meetings};
use report::{Race, Reports};
use std::collections::HashSet;
use std::sync::Arc;
use threads::{ThreadId, Threads};

/// It sweeps when it has this many records, or this many series, and from then on whenever their number has doubled.
const FIRST_SWEEP: [usize; 2] = [1 << 15, 1 << 9];
/// A clock takes about as much memory as this many records.
const CLOCK: usize = 4;

/// Where a PE's log stands.
#[derive(Clone, Default)]
struct Cursor {
    thread: u32,
    /// The collective that its next accesses are of: the call, the number of members, and the number of accesses.
    attending: Option<(Arc<Meeting>, u64, usize, u8)>,
}

pub(super) struct Checker {
    threads: Threads,
    history: AccessHistory,
    flags: Flags,
    /// What has been released under each key.
    released: Table<u64, Clock>,
    meetings: Meetings,
    cursors: Vec<Cursor>,
    pub reports: Reports,
    limit: usize,
    next_sweep: [usize; 2],
}

/// More than the limit of records could still race.
pub(super) struct Full;

impl Checker {
    pub fn new(language: Language, pes: usize, limit: usize) -> Self {
        Self {
            threads: Threads::new(language, pes),
            history: AccessHistory::new(pes),
            flags: Flags::default(),
            released: Table::default(),
            meetings: Meetings::default(),
            cursors: vec![Cursor::default(); pes],
            reports: Reports::new(pes),
            limit,
            next_sweep: [FIRST_SWEEP[0].min(limit), FIRST_SWEEP[1]],
        }
    }

    /// Whether the entry names only PEs and sites that exist, and ranges that are not empty.
    pub fn is_sound(&self, pe: usize, entry: &Entry) -> bool {
        let fits = |bytes: &Bytes| (bytes.pe as usize) < self.cursors.len() && bytes.start < bytes.end;
        match entry {
            Entry::Access { access } => fits(&access.bytes) && self.reports.site(pe, access.site).is_some(),
            Entry::Forget { bytes } | Entry::Update { word: bytes, .. } => fits(bytes),
            Entry::Read { read } => fits(&read.word),
            _ => true,
        }
    }

    pub fn apply(&mut self, pe: usize, entry: Entry) -> Result<(), Full> {
        if let Entry::Thread { number } = entry {
            self.cursors[pe].thread = number;
        }
        let id = ThreadId { pe: pe as u32, number: self.cursors[pe].thread };
        self.threads.wake(id);
        match entry {
            Entry::Thread { .. } => {}
            Entry::Site { call, at } => self.reports.define_site(pe, call, at),
            Entry::Block { block } => self.reports.define_block(pe, block),
            Entry::Forget { bytes } => self.history.amend(bytes, |_| true, |_, _| false),
            Entry::FollowsAll => self.threads.follow_all(id),
            Entry::Idle => self.threads[id].is_idle = true,
            Entry::Access { access } => {
                let by = self.accessor(id, &access);
                self.access(by, &access);
                self.count_buffer(pe);
            }
            Entry::Attend { call, members, any, buffers, context } => {
                let clock = self.threads.release(id, Means::Collective, context, NONE);
                let (meeting, races) = self.meetings.enter(call, any, (id, self.threads[id].time, clock));
                races.into_iter().for_each(|race| self.found(race));
                self.cursors[pe].attending = Some((meeting, call, members as usize, buffers + 1));
                self.count_buffer(pe);
            }
            Entry::Quiet { covered } => {
                // What it has completed came after all that was fenced.
                if let Covered::Context { context, target } = covered {
                    self.threads.confirm_fences(id, context, target);
                }
                self.threads.quiet(id, covered);
            }
            Entry::Finish { token } => self.threads.finish(id, token),
            Entry::Fence { context } => self.threads.fence(id, context),
            Entry::Release { key, means, context } => {
                let clock = self.threads.release(id, means, context, NONE);
                self.released.entry(key).or_default().join(&clock);
            }
            Entry::Acquire { key } => {
                self.released.get(&key).into_iter().for_each(|its| self.threads[id].acquire(its))
            }
            Entry::Update { word, context, change } => {
                let (mut clock, time) =
                    (self.threads.release(id, Means::Flag, context, word.pe), self.threads[id].time);
                self.threads.find_token(id, word.token()).inspect(|&token| clock.raise(token, time));
                self.flags.update(word, id, change, time, clock);
            }
            Entry::Read { read } => self.read(id, &read),
        }
        if self.size() > self.next_sweep[0] || self.history.series > self.next_sweep[1] {
            return self.make_room();
        }
        Ok(())
    }

    fn accessor(&mut self, thread: ThreadId, access: &Access) -> Accessor {
        self.threads.stamp(thread);
        let (stream, pe) = (self.threads.stream(thread, access), thread.pe as usize);
        Accessor {
            site: self.reports.site(pe, access.site).expect("the entry is sound"),
            kind: access.kind,
            thread,
            context: access.context,
            stream,
            complete: stream.map_or(self.threads[thread].component, |stream| stream.complete),
            meeting: self.cursors[pe].attending.as_ref().map(|attending| attending.0.clone()),
        }
    }

    /// Counts off an access of the collective that the PE is attending, if there is one.
    fn count_buffer(&mut self, pe: usize) {
        let is_last = |attending: &mut (_, _, _, u8)| {
            attending.3 -= 1;
            attending.3 == 0
        };
        if let Some((_, call, members, _)) = self.cursors[pe].attending.take_if(is_last) {
            self.meetings.close(call, members);
        }
    }

    fn found(&mut self, race: Race) {
        self.reports.add(&race, || advice::advise(&race, &self.threads));
    }

    fn size(&self) -> usize {
        self.history.records + CLOCK * (self.flags.len + self.released.len())
    }

    fn make_room(&mut self) -> Result<(), Full> {
        self.sweep(|all, clock| all.meet(&clock));
        if self.size() > self.limit {
            // A thread that never synchronises holds on to everything, so let any thread speak for its PE.
            self.sweep(|mut any, clock| {
                any.join(&clock);
                any
            });
        }
        let (size, series) = (self.size(), self.history.series);
        let records = (2 * size).max(FIRST_SWEEP[0]).min(self.limit.saturating_add(self.limit / 4));
        self.next_sweep = [records, (2 * series).max(FIRST_SWEEP[1])];
        if size > self.limit { Err(Full) } else { Ok(()) }
    }

    /// Drops what no access can race with any more. `combine` gives what a PE knows, from what its threads do.
    fn sweep(&mut self, combine: impl Fn(Clock, Clock) -> Clock) {
        let floor = |pe: &threads::PeState| {
            let active = pe.threads.iter().filter(|thread| !thread.is_idle);
            active.map(|thread| thread.whole_clock()).reduce(&combine).unwrap_or_default()
        };
        let oldest = self.history.sweep(&self.threads.pes.iter().map(floor).collect::<Vec<_>>());
        self.flags.sweep(oldest);
        self.released.retain(|_, clock| clock.latest() >= oldest);
        let in_use: HashSet<_> = self.history.all().map(|series| series.by.complete).collect();
        self.threads.retain_streams(|stream| in_use.contains(&stream.complete));
    }
}
