//! Moving blocks of elements that are a stride apart.

use super::Array;
use super::index::Position;
use crate::memory::racy::Sink;
use crate::rma::InFlight;
use crate::site::Site;
use crate::transport::Operation;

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
    pub(super) fn copy_strided(&self, part: Sink<'_>, buffer: Operation<'_>, shape: Strided) {
        let [local, remote, block] =
            [shape.local_stride, shape.remote_stride, shape.block].map(|n| n.saturating_mul(self.element));
        match buffer {
            Operation::Write(source) => part.copy_blocks(remote, source, local, block, shape.count),
            Operation::Read(sink) => sink.copy_blocks(local, part.source(), remote, block, shape.count),
            Operation::Atomic(..) => unreachable!("an atomic has no run of elements"),
        }
    }

    /// Puts or gets the blocks of `shape`, in a buffer of `len` elements.
    #[track_caller]
    pub(super) fn transfer_strided(
        &self,
        site: Site,
        position: Position,
        shape: Strided,
        len: usize,
        buffer: Operation<'_>,
    ) {
        let (needed, extent) = (shape.extent(shape.local_stride), shape.extent(shape.remote_stride));
        assert!(needed <= len, "{shape:?} needs a slice of {needed} elements, and this one has {len}");
        let (start, size) = (self.check(position, extent), self.element);
        if [shape.local_stride, shape.remote_stride] == [shape.block; 2] {
            return self.transfer_checked(site, start, extent, buffer.slice(0..extent * size));
        }
        let place = self.contiguous(start, extent).map(|(pe, offset)| self.place(pe, offset));
        match place.and_then(|place| Some((place, self.pe().nearby(place, extent * size, buffer.writes())?)))
        {
            _ if extent == 0 => {}
            Some((_, part)) if !self.pe().observers.any() => self.copy_strided(part, buffer, shape),
            _ => InFlight::run(site, None, |in_flight| {
                for block in 0..shape.count {
                    let from = block * shape.local_stride * size;
                    let piece = buffer.slice(from..from + shape.block * size);
                    self.start_run(in_flight, start.add(block * shape.remote_stride), shape.block, piece);
                }
            }),
        }
    }
}
