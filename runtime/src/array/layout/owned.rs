//! Stepping through one PE's elements.

use super::Layout;

impl Layout {
    /// The global index and the offset of each of this PE's elements, in order. `forall!` runs over these.
    #[inline]
    pub fn owned(&self) -> Owned {
        let end = self.part_len_of_any(self.rank);
        let index = if end == 0 { 0 } else { self.global_index(self.rank, 0) };
        let (step, skip) = match self.block {
            1 => (self.pes, 0),
            _ if end <= self.block => (1, 0),
            block => (1, block * (self.pes - 1)),
        };
        Owned {
            offset: 0,
            end,
            first: index,
            step,
            skip,
            skipped: 0,
            block: self.block,
            block_end: self.block,
        }
    }
}

/// The iterator of [`Layout::owned`]. It gives `(global index, offset)`.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let layout = world.alloc::<u8>(10, Dist::Cyclic)?.layout();
///     assert!(layout.owned().all(|(index, offset)| layout.locate(index) == (world.rank(), offset)));
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Owned {
    offset: usize,
    end: usize,
    /// The index is `first + offset * step + skipped`, and `skipped` grows by `skip` after each block.
    first: usize,
    step: usize,
    skip: usize,
    skipped: usize,
    block: usize,
    block_end: usize,
}

impl Iterator for Owned {
    type Item = (usize, usize);

    /// One counted loop for every layout, so that it vectorises: the index's arithmetic vanishes if the body ignores
    /// it, and is linear unless `skip`, which never changes, says otherwise.
    #[inline(always)]
    fn next(&mut self) -> Option<(usize, usize)> {
        let offset = self.offset;
        if offset >= self.end {
            return None;
        }
        self.offset += 1;
        if self.skip == 0 {
            return Some((self.first + offset * self.step, offset));
        }
        if offset == self.block_end {
            (self.skipped, self.block_end) = (self.skipped + self.skip, offset + self.block);
        }
        Some((self.first + offset + self.skipped, offset))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.end - self.offset, Some(self.end - self.offset))
    }
}

impl ExactSizeIterator for Owned {}
impl std::iter::FusedIterator for Owned {}
