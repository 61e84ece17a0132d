//! Agreeing on a range of offsets, and giving it pages on every member.
//!
//! Members of overlapping teams have different free lists. Each proposes its lowest fit, and all try again from the
//! highest proposal until they meet. Any member's failure is passed to all in the same messages.

use super::Runtime;
use super::agreement::Sequence;
use super::communicator::Communicator;
use crate::error::{Error, MemoryLimit, Result};
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::heap::Shortage;
use crate::memory::segments::HUGE_PAGE;
use crate::memory::{Place, available, map};
use crate::site::Site;
use crate::team::reclaim::{Extent, TRAILER};
use std::ops::Range;

/// Ids below this are those of the teams that exist from the start.
const FIRST_ID: u64 = 1 << 32;

/// What the members want. All but `bytes` give the same.
pub(crate) struct Reservation<'a> {
    /// The bytes that a member needs.
    pub bytes: &'a dyn Fn(usize) -> usize,
    /// The most that any does.
    pub longest: usize,
    pub align: usize,
    /// Whether the bytes count against `PGAS_HEAP_SIZE`.
    pub capped: bool,
    /// How many consecutive ids to set aside.
    pub ids: u64,
}

impl Communicator {
    /// Part of a collective. Gives zeroed memory, and the first id.
    pub(crate) fn reserve(&self, site: Site, request: &Reservation<'_>) -> Result<(Extent, u64)> {
        let pe = self.pe();
        pe.announce_retired(site);
        self.synchronise_now();
        pe.collect_retired();

        let mine = (request.bytes)(self.rank());
        let charged = if request.capped { mine as u64 } else { 0 };
        let charge = pe.heap.lock().charge(charged);
        // A member may have looked at the host's memory before another had freed its share. After a vote all have.
        let placed = self.place(request, charge).or_else(|_| self.place(request, charge));
        let result = placed.clone().and_then(|range| {
            let parts = [range.start..range.start + mine, range.end - TRAILER..range.end];
            let committed = parts.into_iter().try_for_each(|part| pe.commit(site, part));
            let counter = Place { pe: 0, offset: map::IDS };
            let take_ids =
                || FIRST_ID + pe.fetch(site, counter, Atomic::new(Op::Add, Kind::U64, request.ids));
            let id = self.vote(committed.map(|()| if self.rank() == 0 { take_ids() } else { 0 }))?.end;
            Ok((
                Extent {
                    range,
                    charged,
                    members: self.members.world.clone(),
                    nodes: self.members.nodes.clone(),
                    team: None,
                    extra_ranges: Vec::new(),
                },
                id,
            ))
        });
        if result.is_err() {
            pe.free(placed.unwrap_or_default(), if charge.is_ok() { charged } else { 0 });
        }
        result
    }

    /// Finds offsets that are free on every member. No member has taken any pages yet.
    fn place(&self, request: &Reservation<'_>, charge: Result<(), Shortage>) -> Result<Range<usize>> {
        let pe = self.pe();
        let len = request
            .longest
            .checked_next_multiple_of(TRAILER)
            .map_or(usize::MAX, |len| len.saturating_add(TRAILER));
        let natural = match request.longest {
            HUGE_PAGE.. => HUGE_PAGE,
            16_384.. => 4096,
            _ => 128,
        };
        let mut from = 0;
        loop {
            let proposal = pe.heap.lock().reserve(from, len, request.align.max(natural));
            let has_pages = proposal.as_ref().is_ok_and(|range| pe.heap.lock().is_committed(range.clone()));
            let affordable = charge.and_then(|()| if has_pages { Ok(()) } else { self.check_room(request) });
            let votes = self.vote(affordable.and(proposal.clone()).map(|range| range.start as u64));
            match (votes, proposal) {
                (Ok(votes), Ok(range)) if votes.is_empty() => return Ok(range),
                (votes, proposal) => {
                    pe.free(proposal.unwrap_or_default(), 0);
                    from = votes?.end as usize;
                }
            }
        }
    }

    /// Whether this host has the memory for all its members.
    fn check_room(&self, request: &Reservation<'_>) -> Result<(), Shortage> {
        let here = self.pe().topology.host.iter().filter_map(|pe| self.members.rank_of(pe));
        let requested = here.map(|rank| (request.bytes)(rank) as u64).fold(0, u64::saturating_add);
        let room = available::room();
        if requested > room.bytes { Err(Shortage { requested, room }) } else { Ok(()) }
    }

    /// From the lowest to the highest number of any member, or the shortage of the first that has one, node by node.
    fn vote(&self, mine: Result<u64, Shortage>) -> Result<Range<u64>> {
        let ballot = match mine {
            Ok(number) => [0, number, number, 0, 0],
            Err(Shortage { requested, room }) => {
                let (kind, limit) = encode(room.limit);
                [kind, requested, room.bytes, limit, self.pe().rank as u64]
            }
        };
        let tally = |a: [u64; 5], b: [u64; 5]| match (a[0], b[0]) {
            (0, 0) => [0, a[1].min(b[1]), a[2].max(b[2]), 0, 0],
            (0, _) => b,
            _ => a,
        };
        match self.agree_now_in(Sequence::ByNode, ballot, tally) {
            [0, lowest, highest, ..] => Ok(lowest..highest),
            [kind, requested, available, limit, pe] => {
                Err(Error::OutOfMemory { pe: pe as usize, requested, available, limit: decode(kind, limit) })
            }
        }
    }
}

impl Runtime {
    /// Makes `range` hold zeros, have pages and be within reach of the network.
    pub(super) fn commit(&self, site: Site, range: Range<usize>) -> Result<(), Shortage> {
        self.heap.lock().commit(&self.segments, range.clone())?;
        match self.all_contexts(site).next().is_none_or(|home| home.expose(range.clone())) {
            true => Ok(()),
            false => Err(Shortage::new(range.len() as u64, 0, MemoryLimit::Registration)),
        }
    }
}

fn encode(limit: MemoryLimit) -> (u64, u64) {
    match limit {
        MemoryLimit::HeapSize(bytes) => (1, bytes),
        MemoryLimit::Node(bytes) => (2, bytes),
        MemoryLimit::Container(bytes) => (3, bytes),
        MemoryLimit::AddressSpace(bytes) => (4, bytes),
        MemoryLimit::Registration => (5, 0),
        MemoryLimit::FileSize(bytes) => (6, bytes),
    }
}

fn decode(kind: u64, bytes: u64) -> MemoryLimit {
    match kind {
        1 => MemoryLimit::HeapSize(bytes),
        2 => MemoryLimit::Node(bytes),
        3 => MemoryLimit::Container(bytes),
        4 => MemoryLimit::AddressSpace(bytes),
        6 => MemoryLimit::FileSize(bytes),
        _ => MemoryLimit::Registration,
    }
}
