//! Which PEs hold a run of global indices.

use super::{Dist, Layout};
use std::ops::Range;

impl Layout {
    /// The global indices of `pe`'s part.
    ///
    /// Panics if the team has no such PE, and for [`Dist::Cyclic`] and [`Dist::BlockCyclic`], whose parts have gaps.
    #[track_caller]
    pub fn part_range(&self, pe: usize) -> Range<usize> {
        let len = self.part_len(pe);
        let start = match self.dist {
            Dist::Parts(parts) => parts.range(pe).start,
            Dist::Blocked | Dist::On(_) => {
                pe.saturating_sub(self.first).saturating_mul(self.block).min(self.len)
            }
            dist => panic!(
                "with Dist::{dist:?} a part is not a range of global indices: use `forall!` or `global_index`"
            ),
        };
        start..start + len
    }

    /// How many of `pe`'s elements have a global index below `index`, which is at most the length.
    pub(crate) fn count_below(&self, pe: usize, index: usize) -> usize {
        if let Dist::Parts(parts) = self.dist {
            let Range { start, end } = parts.range(pe);
            return index.clamp(start, end) - start;
        }
        let Some(position) = pe.checked_sub(self.first) else { return 0 };
        let course = self.by_course.divide(index);
        let into_course = index - course * self.pes * self.block;
        let count = course * self.block
            + into_course.saturating_sub(position.saturating_mul(self.block)).min(self.block);
        count.min(self.part_len_of_any(pe))
    }

    /// How many elements from `index` on, which is in range, are sure to be side by side in one part.
    pub(crate) fn rest_of_block(&self, index: usize) -> usize {
        match self.dist {
            _ if self.pes == 1 => self.len - index,
            Dist::Parts(parts) => parts.range(parts.locate(index).0).end - index,
            _ => (self.by_block.divide(index) + 1) * self.block - index,
        }
    }

    /// Each PE that holds any of `indices`, which are in range and not empty, with their offsets in its part.
    pub(crate) fn shares(&self, indices: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = self.locate_valid(indices.start).0;
        let blocks = match self.dist {
            Dist::Parts(parts) => parts.locate(indices.end - 1).0 + 1 - first,
            _ => indices.end.div_ceil(self.block) - indices.start / self.block,
        };
        let share = move |pe| (pe, self.count_below(pe, indices.start)..self.count_below(pe, indices.end));
        let pes = (first..first + blocks.min(self.pes)).map(|pe| pe % self.pes);
        pes.map(share).filter(|(_, share)| !share.is_empty())
    }
}
