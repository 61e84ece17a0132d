//! Blocks of bytes at a stride.
//!
//! Each side of a strided transfer is given as its *extent*: the bytes from its lowest block to the end of its highest.
//! With a negative step the first block is the highest.

use std::ops::Range;

/// `count` blocks of `len` bytes, whose starts are these many bytes apart.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Blocks {
    pub count: usize,
    pub len: usize,
    pub local_step: isize,
    pub remote_step: isize,
}

/// The blocks of one side. There is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Spacing {
    pub count: usize,
    pub len: usize,
    pub step: isize,
}

impl Blocks {
    #[inline(always)]
    pub(crate) fn local(self) -> Spacing {
        Spacing { count: self.count, len: self.len, step: self.local_step }
    }

    #[inline(always)]
    pub(crate) fn remote(self) -> Spacing {
        Spacing { count: self.count, len: self.len, step: self.remote_step }
    }
}

impl Spacing {
    /// A single block.
    #[inline(always)]
    pub fn one(len: usize) -> Self {
        Self { count: 1, len, step: 0 }
    }

    /// The length of the extent, or `usize::MAX` if that overflows.
    #[inline(always)]
    pub fn extent(self) -> usize {
        self.step.unsigned_abs().saturating_mul(self.count - 1).saturating_add(self.len)
    }

    /// The bytes in the blocks alone, and the step at which they would be side by side.
    #[inline(always)]
    pub fn packed(self) -> (usize, isize) {
        (self.count * self.len, self.len as isize)
    }

    /// The part of the extent that these blocks span. There is at least one.
    #[inline(always)]
    pub fn span(self, blocks: Range<usize>) -> Range<usize> {
        let lowest = if self.step < 0 { self.count - blocks.end } else { blocks.start };
        let start = lowest * self.step.unsigned_abs();
        start..start + Self { count: blocks.len(), ..self }.extent()
    }

    /// The bytes of block `n` in the extent.
    #[inline(always)]
    pub fn nth(self, n: usize) -> Range<usize> {
        self.span(n..n + 1)
    }
}
