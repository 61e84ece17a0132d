//! The inlined path: load a member's base, test it, and access memory.
//!
//! A null base sends an operation out of line. That is how other nodes are reached. It is also how observers, a fence
//! that is not yet complete, and the end of the job take effect at no cost to this path.
//!
//! A table covers only the ranks from the first member on this node to the last. A rank outside them has no base either.

use super::Rma;
use crate::message::EVERY_CONTEXT;
use crate::sync::Mutex;
use crate::topology::Ranks;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// With more teams than this, closing the path for a fence would take longer than completing the fence.
const MAX_TEAMS_TO_CLOSE: usize = 64;
/// The most ranks that a table covers, unless all are on this node. Where a node's members are spread over more, as when a
/// large job is dealt round-robin, it covers only those whose ranks run on from this PE's.
const MAX_SPREAD: usize = 4096;

/// For the members of a team from rank `first` on, the start of each one's segment.
#[derive(Clone, Copy)]
pub(crate) struct Bases<'a> {
    table: &'a [AtomicPtr<u8>],
    first: usize,
}

impl Bases<'_> {
    /// Where a member's byte at `offset` is, if there is such a member and it may be accessed inline.
    #[inline(always)]
    pub fn address(self, rank: usize, offset: usize) -> Option<*mut u8> {
        let base = self.table.get(rank.wrapping_sub(self.first))?.load(Relaxed);
        (!base.is_null()).then(|| base.wrapping_add(offset))
    }
}

/// A team's bases.
#[derive(Clone)]
pub(crate) struct Tables {
    /// Those for gets, then for puts, and then for atomics.
    bases: Arc<[AtomicPtr<u8>]>,
    first: usize,
    len: usize,
}

impl Tables {
    #[inline(always)]
    fn nth(&self, index: usize) -> Bases<'_> {
        Bases { table: &self.bases[index * self.len..][..self.len], first: self.first }
    }

    #[inline(always)]
    pub fn gets(&self) -> Bases<'_> {
        self.nth(0)
    }

    #[inline(always)]
    pub fn puts(&self) -> Bases<'_> {
        self.nth(1)
    }

    #[inline(always)]
    pub fn atomics(&self) -> Bases<'_> {
        self.nth(2)
    }
}

/// A team's bases, with the place in a table and the index on the node of each member that has any.
type TeamBases = (Weak<[AtomicPtr<u8>]>, Box<[(usize, usize)]>);

/// Opens and closes the path for all of a PE's teams.
#[derive(Default)]
pub(super) struct Switch {
    teams: Mutex<Vec<TeamBases>>,
    /// Whether it is closed to writes for a fence. It changes only under the lock.
    fenced: AtomicBool,
}

impl Rma {
    /// The tables for a team of the PEs `world`. The ranks `here` are on this node, and so is the `run` around this PE's.
    pub fn new_tables(&self, world: &Ranks, here: &Ranks, run: Range<usize>) -> Tables {
        let spread = here.get(0)..here.get(here.len() - 1) + 1;
        let covered = if spread.len() <= MAX_SPREAD { spread } else { run };
        let bases: Arc<[_]> = (0..3 * covered.len()).map(|_| AtomicPtr::default()).collect();
        let on_node = (here.iter().filter(|rank| covered.contains(rank)))
            .filter_map(|rank| Some((rank - covered.start, self.neighbour(world.get(rank))?)));
        let (entry, mut teams) = ((Arc::downgrade(&bases), on_node.collect()), self.inline.teams.lock());
        if teams.len() == teams.capacity() {
            // Leaving room for as many again keeps the cost of these sweeps constant for each team.
            teams.retain(|team| team.0.strong_count() > 0);
            let live = teams.len();
            teams.reserve(live);
        }
        self.fill(&entry);
        teams.push(entry);
        Tables { bases, first: covered.start, len: covered.len() }
    }

    fn fill(&self, (bases, on_node): &TeamBases) {
        let Some(bases) = bases.upgrade() else { return };
        let gets = !self.observers.any() && !self.finished.load(Relaxed);
        let puts = gets && !self.is_fenced();
        for (table, is_open) in
            bases.chunks(bases.len() / 3).zip([gets, puts, puts && self.has_cpu_atomics()])
        {
            let base = |index| if is_open { self.segments.base(index) } else { std::ptr::null_mut() };
            on_node.iter().for_each(|&(at, index)| table[at].store(base(index), Relaxed));
        }
    }

    /// Opens or closes the path, after the observers have changed or the job has ended.
    pub fn refresh_tables(&self) {
        self.inline.teams.lock().iter().for_each(|team| self.fill(team));
    }

    #[inline(always)]
    pub(super) fn is_fenced(&self) -> bool {
        self.inline.fenced.load(Relaxed)
    }

    /// Closes the path to writes, for a fence that its endpoint knows of. `false` if that is not worth it.
    pub(super) fn close_for_fence(&self) -> bool {
        let teams = self.inline.teams.lock();
        if teams.len() <= MAX_TEAMS_TO_CLOSE && !self.inline.fenced.swap(true, Relaxed) {
            teams.iter().for_each(|team| self.fill(team));
        }
        self.is_fenced()
    }

    /// Opens it again if all threads' fences are complete, and otherwise starts completing them.
    pub(super) fn reopen_after_fences(&self) {
        let teams = self.inline.teams.lock();
        let mut endpoints = self.net.iter().flat_map(|net| net.endpoints());
        if endpoints.all(|endpoint| {
            self.with(endpoint, |streams| streams.settle_fences(EVERY_CONTEXT)).flatten().is_none()
        }) {
            self.inline.fenced.store(false, Relaxed);
            teams.iter().for_each(|team| self.fill(team));
        }
    }
}
