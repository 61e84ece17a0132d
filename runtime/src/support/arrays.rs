//! Layouts, and bytes that other PEs may race on.

pub use crate::array::layout::QuickLayout;
pub use crate::array::owners::{array_id, is_of_team, longest_part, one, wrapping_sum};
pub use crate::array::shape::Shape;
pub use crate::array::span::{Lease, Span, Transfers};
pub use crate::memory::combine::{combine, spread};
pub use crate::memory::lanes::Lanes;
pub use crate::memory::packed::Packed;
pub use crate::memory::racy::{Sink, Source};

use crate::{Layout, Shared};
use std::ops::Range;

/// The offsets in `pe`'s part of the elements with these global indices.
pub fn share(layout: &Layout, pe: usize, indices: Range<usize>) -> Range<usize> {
    layout.count_below(pe, indices.start)..layout.count_below(pe, indices.end)
}

/// The number of elements in a block, and the number of PEs.
pub fn blocking(layout: &Layout) -> (usize, usize) {
    (layout.block(), layout.pes())
}

/// Whether [`Shared::window`] would give a view.
pub fn is_window<T>(array: &Shared<T>) -> bool {
    array.is_window()
}
