//! The accesses that a later one might race with.
//!
//! The accesses of one call site, thread and stream make a *series*, which keeps for each byte only the time of the
//! latest. Whatever races with an earlier access races with that one too, so no pair of source lines is missed. A new
//! access skips most series after one comparison, because their latest access is ordered before it.

use super::clock::{Clock, Component, Time};
use super::meetings::Meeting;
use super::ranges::Ranges;
use super::threads::{Stream, ThreadId};
use crate::races::entry::{Bytes, Kind};
use std::ops::Range;
use std::sync::Arc;

/// A record that would have more is dropped, which can only hide a race.
const MAX_WITNESSES: usize = 8;

/// Who accesses, and how.
#[derive(Clone)]
pub(super) struct Accessor {
    pub site: usize,
    pub kind: Kind,
    pub thread: ThreadId,
    pub context: u32,
    pub stream: Option<Stream>,
    /// The stream's component, or else the thread's.
    pub complete: Component,
    /// Of a collective whose sync mode looks at the other members.
    pub meeting: Option<Arc<Meeting>>,
}

#[derive(Clone)]
pub(super) struct Record {
    pub time: Time,
    pub extra: Option<Arc<Extra>>,
}

#[derive(Clone, Default)]
pub(super) struct Extra {
    /// Other times that show the access to be complete: its signal's, or that of a thread that has seen its effect.
    pub witnesses: Vec<(Component, Time)>,
    /// Of a write that may be a flag: its thread's clock.
    pub clock: Option<Arc<Clock>>,
}

impl Record {
    /// Whether the access is complete for one who `knows` so much.
    pub fn is_complete(&self, by: &Accessor, knows: impl Fn(Component) -> Time) -> bool {
        let mut witnesses = self.extra.iter().flat_map(|extra| &extra.witnesses);
        knows(by.complete) >= self.time || witnesses.any(|&(component, time)| knows(component) >= time)
    }

    /// Gives whether the record is worth keeping.
    pub fn add_witness(&mut self, component: Component, time: Time) -> bool {
        let witnesses = &mut Arc::make_mut(self.extra.get_or_insert_default()).witnesses;
        if witnesses.iter().all(|witness| witness.0 != component) {
            witnesses.push((component, time));
        }
        witnesses.len() <= MAX_WITNESSES
    }
}

pub(super) struct Series {
    pub by: Accessor,
    pub latest: Time,
    /// Covers all its records.
    hull: Range<usize>,
    pub records: Ranges<Record>,
}

impl Series {
    #[inline]
    pub fn may_touch(&self, range: &Range<usize>) -> bool {
        self.hull.start < range.end && range.start < self.hull.end
    }
}

pub(super) struct AccessHistory {
    /// For each PE, those on its segment and then those on its private memory.
    spaces: Vec<Vec<Series>>,
    /// About how many records there are, and how many series.
    pub records: usize,
    pub series: usize,
}

impl AccessHistory {
    pub fn new(pes: usize) -> Self {
        Self { spaces: (0..2 * pes).map(|_| Vec::new()).collect(), records: 0, series: 0 }
    }

    fn index(bytes: Bytes) -> usize {
        2 * bytes.pe as usize + usize::from(bytes.is_private)
    }

    pub fn all(&self) -> impl Iterator<Item = &Series> {
        self.spaces.iter().flatten()
    }

    /// The series that may have records of these bytes.
    pub fn near(&self, bytes: Bytes) -> impl Iterator<Item = &Series> {
        self.spaces[Self::index(bytes)]
            .iter()
            .filter(move |series| series.may_touch(&(bytes.start..bytes.end)))
    }

    /// Lets `keep` change or drop the records of these bytes, in the series that are `wanted`.
    pub fn amend(
        &mut self,
        bytes: Bytes,
        wanted: impl Fn(&Series) -> bool,
        mut keep: impl FnMut(&Accessor, &mut Record) -> bool,
    ) {
        let range = bytes.start..bytes.end;
        for series in &mut self.spaces[Self::index(bytes)] {
            if series.may_touch(&range) && wanted(series) {
                let before = series.records.len();
                series.records.amend(range.clone(), |record| keep(&series.by, record));
                self.records = self.records + series.records.len() - before;
            }
        }
    }

    pub fn add(&mut self, by: Accessor, bytes: Bytes, record: Record) {
        let (space, range) = (&mut self.spaces[Self::index(bytes)], bytes.start..bytes.end);
        let key =
            |by: &Accessor| (by.site, by.complete, by.kind, by.context, by.meeting.as_ref().map(Arc::as_ptr));
        let index = space.iter().rposition(|series| key(&series.by) == key(&by)).unwrap_or_else(|| {
            self.series += 1;
            space.push(Series { by, latest: 0, hull: range.clone(), records: Ranges::default() });
            space.len() - 1
        });
        let series = &mut space[index];
        let before = series.records.len();
        series.latest = record.time;
        series.hull = series.hull.start.min(range.start)..series.hull.end.max(range.end);
        series
            .records
            .insert(range, record, |a, b| a.time == b.time && a.extra.is_none() && b.extra.is_none());
        self.records = self.records + series.records.len() - before;
    }

    /// Drops what is complete for every thread that could touch it: `floors` has what each PE's threads all know. Gives the
    /// time of the oldest record that is left.
    pub fn sweep(&mut self, floors: &[Clock]) -> Time {
        let (common, mut oldest) = (floors.iter().fold(floors[0].clone(), Clock::meet), Time::MAX);
        for (index, space) in self.spaces.iter_mut().enumerate() {
            let floor = if index % 2 == 1 { &floors[index / 2] } else { &common };
            space.retain_mut(|Series { by, records, .. }| {
                records.retain(|record| {
                    let is_kept = !record.is_complete(by, |component| floor.get(component));
                    oldest = if is_kept { oldest.min(record.time) } else { oldest };
                    is_kept
                });
                records.len() > 0
            });
        }
        (self.records, self.series) =
            (self.all().map(|series| series.records.len()).sum(), self.all().count());
        oldest
    }
}
