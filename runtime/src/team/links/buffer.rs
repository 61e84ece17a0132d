//! A link's buffers: the data, and right after it a line of header.

use crate::error::Error;
use crate::memory::racy::Sink;
use crate::memory::segments::HUGE_PAGE;
use crate::site::Site;
use crate::team::Runtime;
use crate::team::reclaim::Block;
use std::alloc::Layout;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};

const LINE: usize = 64;

/// A buffer up to this capacity gets a spare, so that its sender need not wait for the round before. Between nodes its
/// release then waits for the next round's data. Longer data takes far longer than a release does.
pub(super) const SHORT: usize = 1 << 20;

/// The header's first words are the sender's. They may name a staging buffer of the receiver's, which is released from
/// that round. Then come this round's tag, the sender's staging buffer if there is one, and the round's number.
pub(super) const RELEASED: usize = 0;
pub(super) const RELEASED_ROUND: usize = 1;
pub(super) const TAG: usize = 2;
pub(super) const STAGING: usize = 3;
pub(super) const ROUND: usize = 4;
/// The others never change: the buffer that was granted before this one or 0, and the capacity.
pub(super) const PREVIOUS: usize = 5;
pub(super) const CAPACITY: usize = 6;

/// A buffer in a segment of this node, by the offset of its header.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub segment: usize,
    pub offset: usize,
}

impl Buffer {
    /// A zeroed one in this PE's segment. `capacity` comes from [`capacity_for`].
    pub fn new(block: &mut Block, site: Site, capacity: usize) -> Self {
        Self {
            segment: block.pe.segments.own_index(),
            offset: allocate(block, site, capacity + LINE) + capacity,
        }
    }

    #[inline(always)]
    pub fn header(self, pe: &Runtime) -> &[AtomicU64; 7] {
        pe.segments.words(self.segment, self.offset)
    }

    /// The round whose data it holds, or 0. The Acquire pairs with the store by which the other side has handed it over.
    #[inline(always)]
    pub fn round(self, pe: &Runtime) -> u64 {
        self.header(pe)[ROUND].load(Acquire)
    }

    /// The bytes of `count` items, for which the capacity must be enough.
    #[inline(always)]
    pub fn data(self, pe: &Runtime, item: Layout, count: usize) -> Sink<'_> {
        pe.segments.bytes(self.segment, data_offset(self.offset, item, count), count * item.size())
    }
}

/// Where `count` items start in the buffer at `offset`. Segments are aligned for any item.
#[inline(always)]
pub(super) fn data_offset(offset: usize, item: Layout, count: usize) -> usize {
    (offset - count * item.size()) & !(item.align().max(LINE) - 1)
}

/// The capacity that `count` items need, wherever the buffer is, or else more than any machine has.
#[inline(always)]
pub(super) fn capacity_for(item: Layout, count: usize) -> usize {
    count.saturating_mul(item.size()).min(1 << 62).next_multiple_of(LINE) + item.align().saturating_sub(LINE)
}

/// The offset of `len` zeroed bytes in this PE's segment alone, which are freed with `block`.
pub(super) fn allocate(block: &mut Block, site: Site, len: usize) -> usize {
    // Whole pairs of cache lines, which is how CPUs fetch them.
    let (pe, len) = (&block.pe, len.next_multiple_of(2 * LINE));
    let reserved = pe.heap.lock().reserve(0, len, if len >= HUGE_PAGE { HUGE_PAGE } else { 2 * LINE });
    let range = reserved.and_then(|range| pe.commit(site, range.clone()).map(|()| range));
    let range = range.unwrap_or_else(|shortage| {
        let (requested, available, limit) = (shortage.requested, shortage.room.bytes, shortage.room.limit);
        lack_memory(pe, site, Error::OutOfMemory { pe: pe.rank, requested, available, limit })
    });
    block.extent.extra_ranges.push(range.clone());
    range.start
}

#[cold]
pub(super) fn lack_memory(pe: &Runtime, site: Site, error: Error) -> ! {
    pe.end_job(1, &format!("the exchange at {} has no memory for its buffers: {error}", site.at))
}
