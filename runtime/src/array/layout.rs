//! Which PE holds each element, by UPC's formulas.

mod owned;
mod parts;
mod quick;
mod runs;

pub use owned::Owned;
pub use parts::Parts;
pub use quick::QuickLayout;

use super::divisor::Divisor;
use std::fmt;

/// How an array's elements are dealt to the members of its team.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let array = world.alloc::<f64>(100, Dist::BlockCyclic(8))?;
///     assert_eq!(array.layout().owner(17), 2 % world.size());
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dist {
    /// One block of `ceil(len / PEs)` elements for each PE, so the last PEs may hold less or nothing. UPC's `[*]`.
    Blocked,
    /// One element at a time, round robin. UPC's default.
    Cyclic,
    /// Blocks of this many elements, round robin. UPC's `[block]`.
    BlockCyclic(usize),
    /// Everything on the PE of this rank. UPC's `[]`.
    On(usize),
    /// One block for each PE, of the lengths that were given to [`Team::alloc_parts`](crate::Team::alloc_parts). It comes
    /// from [`Layout::dist`], and makes another array with the same parts.
    Parts(Parts),
}

/// Where the elements of an array are, as one PE sees it. No call on it is collective.
///
/// A PE's *part* is its blocks, one after the other. An element is at an *offset* in its owner's part.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let layout = world.alloc::<u8>(26, Dist::BlockCyclic(3))?.layout();
///     let (pe, offset) = layout.locate(14);
///     assert_eq!((layout.global_index(pe, offset), layout.phase(14)), (14, 2));
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    len: usize,
    /// At least 1, and at most what the array needs. With [`Dist::Parts`] it is the length, so no part has two blocks.
    block: usize,
    pes: usize,
    rank: usize,
    /// The owner of the first block.
    first: usize,
    by_block: Divisor,
    /// By one block for every PE.
    by_course: Divisor,
    /// The indices below this are in range, and small for both divisors. It is `len` in all but huge arrays, and 0
    /// with [`Dist::Parts`], which therefore costs the other distributions no test.
    small: usize,
    /// The lengths of the parts before, at and after PE `edge`. With [`Dist::Parts`], each is the shortest.
    edge: usize,
    parts: [usize; 3],
    dist: Dist,
}

impl Layout {
    /// `len` is below 2^63. Panics if `dist` makes no sense for `pes` PEs.
    #[track_caller]
    pub(crate) fn new(len: usize, dist: Dist, pes: usize, rank: usize) -> Self {
        let (block, first) = match dist {
            Dist::Blocked => (len.div_ceil(pes), 0),
            Dist::Cyclic => (1, 0),
            Dist::BlockCyclic(0) => {
                panic!("the block size is 0: use Dist::On(pe) to put everything on one PE")
            }
            Dist::BlockCyclic(block) => (block, 0),
            Dist::On(pe) if pe >= pes => panic!("Dist::On({pe}) is out of range for a team of {pes} PEs"),
            Dist::On(pe) => (len, pe),
            Dist::Parts(parts) => {
                let (total, count) = (parts.total(), parts.pes());
                assert!(
                    (total, count) == (len, pes),
                    "the Dist::Parts is for {total} elements on {count} PEs, and not for {len} on {pes}"
                );
                (len, 0)
            }
        };
        let block = block.min(len).max(1);
        let (courses, left) = (len / block / pes, len / block % pes);
        let short = courses * block;
        let (edge, parts) = match dist {
            Dist::On(pe) => (pe, [0, len, 0]),
            Dist::Parts(parts) => (0, [parts.lens().min().unwrap_or(0); 3]),
            _ => (left, [short + block, short + len % block, short]),
        };
        let divisors = [block, block.saturating_mul(pes).min(1 << 63)];
        let [by_block, by_course] = divisors.map(Divisor::new);
        let regular = if let Dist::Parts(_) = dist { 0 } else { len };
        let small = divisors.map(Divisor::small_below).into_iter().fold(regular, usize::min);
        Self { len, block, pes, rank, first, by_block, by_course, small, edge, parts, dist }
    }

    /// The number of elements in the whole array.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the array has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The distribution that it was made with.
    pub fn dist(&self) -> Dist {
        self.dist
    }

    /// The number of elements in `pe`'s part. Panics if the team has no such PE.
    #[inline]
    #[track_caller]
    pub fn part_len(&self, pe: usize) -> usize {
        assert!(pe < self.pes, "PE {pe} is out of range for a team of {} PEs", { self.pes });
        self.part_len_of_any(pe)
    }

    /// The owner of element `index`, and the element's offset in that PE's part.
    ///
    /// Panics if the index is out of range, as `owner` and `phase` do.
    #[inline]
    #[track_caller]
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let Some(found) = self.try_locate(index) else {
            panic!("index {index} is out of range for an array of length {}", { self.len })
        };
        found
    }

    /// The PE that holds element `index`: UPC's `upc_threadof`.
    #[inline]
    #[track_caller]
    pub fn owner(&self, index: usize) -> usize {
        self.locate(index).0
    }

    /// The position of element `index` in its block: UPC's `upc_phaseof`. As there, it is 0 if all is on one PE.
    #[inline]
    #[track_caller]
    pub fn phase(&self, index: usize) -> usize {
        let offset = self.locate(index).1;
        if matches!(self.dist, Dist::On(_)) { 0 } else { offset - self.by_block.divide(offset) * self.block }
    }

    /// The inverse of [`locate`](Self::locate). Panics if that PE's part has no such offset.
    #[inline]
    #[track_caller]
    pub fn global_index(&self, pe: usize, offset: usize) -> usize {
        let len = self.part_len(pe);
        assert!(offset < len, "offset {offset} is out of range for PE {pe}'s part, of length {len}");
        if let Dist::Parts(parts) = self.dist {
            return parts.range(pe).start + offset;
        }
        offset + (self.by_block.divide(offset) * (self.pes - 1) + pe - self.first) * self.block
    }

    #[inline(always)]
    pub(crate) fn part_len_of_any(&self, pe: usize) -> usize {
        if let Dist::Parts(parts) = self.dist { parts.range(pe).len() } else { self.least_part_len(pe) }
    }

    /// The length of a part, or with [`Dist::Parts`] of the shortest.
    #[inline(always)]
    fn least_part_len(&self, pe: usize) -> usize {
        let [before, at, after] = self.parts;
        let rest = std::hint::select_unpredictable(pe == self.edge, at, after);
        std::hint::select_unpredictable(pe < self.edge, before, rest)
    }

    /// Whether the part of `pe`, if that is in the team, reaches `offset`.
    #[inline(always)]
    pub(crate) fn has_offset(&self, pe: usize, offset: usize) -> bool {
        offset < self.least_part_len(pe) || {
            rarely();
            matches!(self.dist, Dist::Parts(parts) if offset < parts.range(pe).len())
        }
    }

    /// It is at one end.
    #[inline(always)]
    pub(crate) fn shortest_part(&self) -> usize {
        self.least_part_len(0).min(self.least_part_len(self.pes - 1))
    }

    pub(crate) fn longest_part(&self) -> usize {
        match self.dist {
            Dist::Parts(parts) => parts.lens().max().unwrap_or(0),
            _ => self.least_part_len(self.first),
        }
    }

    #[inline(always)]
    pub(crate) fn try_locate(&self, index: usize) -> Option<(usize, usize)> {
        if index < self.small {
            return Some(self.place(
                index,
                self.by_block.divide_small(index),
                self.by_course.divide_small(index),
            ));
        }
        rarely();
        (index < self.len).then(|| self.locate_valid(index))
    }

    #[inline(always)]
    pub(crate) fn locate_valid(&self, index: usize) -> (usize, usize) {
        match self.dist {
            Dist::Parts(parts) => parts.locate(index),
            _ => self.place(index, self.by_block.divide(index), self.by_course.divide(index)),
        }
    }

    /// The owner and the offset, given the numbers of the element's block and of its course.
    #[inline(always)]
    fn place(&self, index: usize, block: usize, course: usize) -> (usize, usize) {
        (block - course * self.pes + self.first, index - (block - course) * self.block)
    }

    pub(crate) fn block(&self) -> usize {
        self.block
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.rank
    }

    pub(crate) fn pes(&self) -> usize {
        self.pes
    }
}

/// Marks the path that calls it as unlikely.
#[cold]
#[inline]
fn rarely() {}

impl AsRef<Layout> for Layout {
    #[inline]
    fn as_ref(&self) -> &Layout {
        self
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Layout")
            .field("len", &self.len)
            .field("dist", &self.dist)
            .field("pes", &self.pes)
            .finish()
    }
}

#[cfg(test)]
mod tests;
