//! A link's buffers: a line of header, and then the data.

use crate::error::Error;
use crate::memory::racy::Sink;
use crate::memory::segments::HUGE_PAGE;
use crate::site::Site;
use crate::team::Runtime;
use crate::team::reclaim::Block;
use std::alloc::Layout;
use std::sync::atomic::AtomicU64;

const HEADER: usize = 64;

/// The header's words. The sender sets the first three for each round: its number, its tag, and the offset of the staging
/// buffer if there is one. The others never change: the buffer that was granted before this one or 0, and the capacity.
pub(super) const ROUND: usize = 0;
pub(super) const TAG: usize = 1;
pub(super) const STAGING: usize = 2;
pub(super) const PREVIOUS: usize = 3;
pub(super) const CAPACITY: usize = 4;

/// A buffer in a segment of this node.
#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub segment: usize,
    pub offset: usize,
}

impl Buffer {
    /// A zeroed one in this PE's segment.
    pub fn new(block: &mut Block, site: Site, capacity: usize) -> Self {
        let offset = allocate(block, site, capacity.saturating_add(HEADER));
        Self { segment: block.pe.segments.own_index(), offset }
    }

    #[inline(always)]
    pub fn header(self, pe: &Runtime) -> &[AtomicU64; 5] {
        pe.segments.words(self.segment, self.offset)
    }

    /// The bytes of `count` items, for which the capacity must be enough.
    #[inline(always)]
    pub fn data(self, pe: &Runtime, item: Layout, count: usize) -> Sink<'_> {
        pe.segments.bytes(self.segment, data_offset(self.offset, item), count * item.size())
    }
}

/// Where the data of the buffer at `offset` starts. Segments are aligned for any item.
#[inline(always)]
pub(super) fn data_offset(offset: usize, item: Layout) -> usize {
    (offset + HEADER + item.align() - 1) & !(item.align() - 1)
}

/// The capacity that `count` items need, wherever the buffer is.
#[inline(always)]
pub(super) fn capacity_for(item: Layout, count: usize) -> usize {
    count.saturating_mul(item.size()).saturating_add(item.align().saturating_sub(HEADER))
}

/// The offset of `len` zeroed bytes in this PE's segment alone, which are freed with `block`.
pub(super) fn allocate(block: &mut Block, site: Site, len: usize) -> usize {
    // Whole pairs of cache lines, which is how CPUs fetch them.
    let (pe, len) = (&block.pe, len.min(1 << 62).next_multiple_of(128));
    let reserved = pe.heap.lock().reserve(0, len, if len >= HUGE_PAGE { HUGE_PAGE } else { 128 });
    let range = reserved.and_then(|range| pe.commit(site, range.clone()).map(|()| range));
    let range = range.unwrap_or_else(|shortage| {
        let (requested, available, limit) = (shortage.requested, shortage.room.bytes, shortage.room.limit);
        lack_memory(pe, site, Error::OutOfMemory { pe: pe.rank, requested, available, limit })
    });
    block.extent.annexes.push(range.clone());
    range.start
}

#[cold]
pub(super) fn lack_memory(pe: &Runtime, site: Site, error: Error) -> ! {
    pe.end_job(1, &format!("the exchange at {} has no memory for its buffers: {error}", site.at))
}
