//! Moving blocks of elements that are a stride apart.

use super::Array;
use super::index::{Position, Start};
use crate::memory::blocks::Blocks;
use crate::rma::{InFlight, cover};
use crate::site::Site;
use crate::transport::Operation;
use std::ops::Range;

/// The shape of a strided transfer: `count` blocks of `block` elements. The strides are the distances in elements from
/// the start of one block to the start of the next.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut matrix = world.alloc_each::<f64>(3 * 4)?;
///     let window = world.enter(matrix.as_window());
///     // Column 2 of this PE's matrix, which has 3 rows of 4.
///     let column = Strided { count: 3, block: 1, local_stride: 1, remote_stride: 4 };
///     window.put_strided((world.rank(), 2), &[1.0, 2.0, 3.0], column);
///     assert_eq!(window.get((world.rank(), 4 + 2)), 2.0);
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The number of blocks.
    pub count: usize,
    /// The elements in each.
    pub block: usize,
    /// The stride in the caller's slice.
    pub local_stride: usize,
    /// The stride in the shared array.
    pub remote_stride: usize,
}

impl Strided {
    /// One block of `len` elements.
    pub(super) fn run(len: usize) -> Self {
        Self { count: 1, block: len, local_stride: len, remote_stride: len }
    }

    /// The elements from the start of the first block to the end of the last.
    fn extent(self, stride: usize) -> usize {
        if self.count == 0 || self.block == 0 {
            0
        } else {
            stride.saturating_mul(self.count - 1).saturating_add(self.block)
        }
    }
}

impl Array {
    /// The shape in bytes. Its extents have been checked, so only a stride that is never taken can overflow.
    pub(super) fn in_bytes(&self, shape: Strided) -> Blocks {
        let step = |stride: usize| if shape.count > 1 { (stride * self.element) as isize } else { 0 };
        let (local_step, remote_step) = (step(shape.local_stride), step(shape.remote_stride));
        Blocks { count: shape.count, len: shape.block * self.element, local_step, remote_step }
    }

    /// Panics unless the array, and a buffer of `len` elements, have the blocks of `shape`.
    #[track_caller]
    pub(super) fn check_strided(&self, position: Position, shape: Strided, len: usize) -> Start {
        let needed = shape.extent(shape.local_stride);
        assert!(needed <= len, "{shape:?} needs a slice of {needed} elements, and this one has {len}");
        self.check(position, shape.extent(shape.remote_stride))
    }

    /// The PE of the world that has all the blocks, if they are sure to be on one.
    pub(super) fn sole_target(&self, start: Start, shape: Strided) -> Option<usize> {
        self.contiguous(start, shape.extent(shape.remote_stride))
            .map(|(pe, offset)| self.place(pe, offset).pe)
    }

    /// Moves the blocks of `shape`, and returns once the buffer is free.
    #[track_caller]
    pub(super) fn transfer_strided(
        &self,
        site: Site,
        position: Position,
        shape: Strided,
        buffer: Operation<'_>,
    ) -> Start {
        let start = self.check_strided(position, shape, buffer.len() / self.element);
        InFlight::run(site, None, |in_flight| self.start_strided(in_flight, start, shape, buffer));
        start
    }

    /// Starts moving blocks that have been checked, and gives the tickets. Consecutive blocks in one part go together.
    pub(super) fn start_strided<'env>(
        &'env self,
        in_flight: &InFlight<'env>,
        start: Start,
        shape: Strided,
        buffer: Operation<'env>,
    ) -> Range<u64> {
        let extent = shape.extent(shape.remote_stride);
        if extent == 0 || [shape.local_stride, shape.remote_stride] == [shape.block; 2] {
            return self.start_run(in_flight, start, extent, buffer.slice(0..extent * self.element));
        }
        let (all, mut done, mut tickets) = (self.in_bytes(shape), 0, 0..0);
        while done < shape.count {
            let first = start.add(done * shape.remote_stride);
            let room =
                if let Start::Global(index) = first { self.layout.rest_of_block(index) } else { extent };
            let more = room.checked_sub(shape.block).map(|spare| spare.checked_div(shape.remote_stride));
            let count =
                more.map_or(1, |more| more.map_or(usize::MAX, |more| more + 1)).min(shape.count - done);
            let piece = buffer.slice(all.local().span(done..done + count));
            let started = match (count > 1).then(|| self.contiguous(first, 1)).flatten() {
                Some((pe, offset)) => {
                    in_flight.start_blocks(self.pe(), self.place(pe, offset), piece, Blocks { count, ..all })
                }
                None => self.start_run(in_flight, first, shape.block, piece),
            };
            (done, tickets) = (done + count, cover(tickets, started));
        }
        tickets
    }
}
