//! One PE's bookkeeping of its segment: which offsets are taken, and which have pages.

use super::available::{self, Room};
use super::map;
use super::ranges::Ranges;
use super::segments::{REGION, Segments};
use crate::error::MemoryLimit;
use crate::hash::Table;
use std::ops::Range;

/// Pages are given and taken back in multiples of this, which every page size divides.
const GRAIN: usize = 64 << 10;
/// A free stretch keeps its pages until it has this many bytes of them, so that small arrays cost no system call.
const KEEP: usize = 1 << 20;
/// The room is looked at again after this much is committed, because other teams and programs take memory too.
const STEP: usize = 64 << 20;

/// A request that cannot be met.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortage {
    pub requested: u64,
    pub room: Room,
}

impl Shortage {
    pub fn new(requested: u64, bytes: u64, limit: MemoryLimit) -> Self {
        Self { requested, room: Room { bytes, limit } }
    }
}

/// Which elements of an array a part holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Outline {
    /// The lengths of the part and of the array, and the part's first and last global indices.
    pub len: usize,
    pub whole: usize,
    pub ends: [usize; 2],
}

pub(crate) struct Heap {
    /// For each range that holds an array, by its start.
    pub outlines: Table<usize, Outline>,
    free: Ranges,
    committed: Ranges,
    /// The bytes in this PE's parts of arrays, and the most that there may be.
    used: u64,
    cap: Option<u64>,
    len: usize,
    /// Whether the network adapter holds on to pages. They are then committed by region, and never taken back.
    pinned: bool,
}

impl Heap {
    pub fn new(len: usize, cap: Option<u64>, pinned: bool) -> Self {
        let (mut free, mut committed) = (Ranges::default(), Ranges::default());
        free.insert(map::HEAP..len);
        committed.insert(0..if pinned { REGION } else { map::DIRECTORY });
        Self { outlines: Table::default(), free, committed, used: 0, cap, len, pinned }
    }

    /// Counts `bytes` against the cap.
    pub fn charge(&mut self, bytes: u64) -> Result<(), Shortage> {
        if let Some(cap) = self.cap.filter(|cap| bytes > cap - self.used) {
            return Err(Shortage::new(bytes, cap - self.used, MemoryLimit::HeapSize(cap)));
        }
        self.used = self.used.wrapping_add(bytes);
        Ok(())
    }

    pub fn refund(&mut self, bytes: u64) {
        self.used = self.used.wrapping_sub(bytes);
    }

    /// Takes the lowest free range of `len` offsets from `from` on.
    pub fn reserve(&mut self, from: usize, len: usize, align: usize) -> Result<Range<usize>, Shortage> {
        let start = (self.free.first_fit(from, len, align))
            .ok_or_else(|| Shortage::new(len as u64, self.free.longest() as u64, self.limit()))?;
        self.free.remove(start..start + len);
        Ok(start..start + len)
    }

    /// What has kept the segment from being longer. Its length is rounded down to an odd number of regions.
    fn limit(&self) -> MemoryLimit {
        match Segments::longest() {
            longest if longest < (self.len + 2 * REGION) as u64 => MemoryLimit::FileSize(longest),
            _ => MemoryLimit::AddressSpace(self.len as u64),
        }
    }

    /// The grains that `range` touches and that have no pages.
    fn missing(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let grain = if self.pinned { REGION } else { GRAIN };
        let whole = range.start / grain * grain..range.end.next_multiple_of(grain);
        if range.is_empty() { Vec::new() } else { self.committed.absent(whole) }
    }

    /// Whether `range` has all its pages.
    pub fn is_committed(&self, range: Range<usize>) -> bool {
        self.missing(range).is_empty()
    }

    /// Makes `range` hold zeros and have pages.
    pub fn commit(&mut self, segments: &Segments, range: Range<usize>) -> Result<(), Shortage> {
        self.committed.present(range.clone()).into_iter().for_each(|stale| segments.zero(stale));
        let mut done = 0;
        for gap in self.missing(range.clone()) {
            let starts = (gap.start / STEP * STEP..gap.end).step_by(STEP);
            for step in starts.map(|start| start.max(gap.start)..gap.end.min(start + STEP)) {
                let room = available::room();
                if room.bytes < step.len() as u64 || segments.commit(step.clone()).is_err() {
                    let _ = segments.release(step.clone());
                    let bytes = done + room.bytes.min(step.len() as u64 - 1);
                    return Err(Shortage::new(range.len() as u64, bytes, room.limit));
                }
                done += step.len() as u64;
                self.committed.insert(step);
            }
        }
        Ok(())
    }

    /// Gives back a range from `reserve` that no PE can touch any more.
    pub fn release(&mut self, segments: &Segments, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        self.outlines.remove(&range.start);
        self.free.insert(range.clone());
        let Some(stretch) = self.free.around(range.start).filter(|_| !self.pinned) else { return };
        let grains = stretch.start.next_multiple_of(GRAIN)..stretch.end / GRAIN * GRAIN;
        let idle: usize = self.committed.present(grains.clone()).iter().map(Range::len).sum();
        if idle >= KEEP && segments.release(grains.clone()).is_ok() {
            self.committed.remove(grains);
        }
    }
}
