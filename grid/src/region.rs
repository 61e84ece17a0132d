//! Intersecting regions, which ghost updates, boxes, redistribution and files all build on.
//!
//! A *region* says which cells of a grid some buffer holds, and where. It is the product of one list of segments for
//! each axis. That can describe a box, a block-cyclic part, or ghosts that wrap round an edge. Two regions are
//! intersected axis by axis, so time and memory grow with the length of the axes and not with the number of cells.

use crate::moves::{Dimension, Moves, Run};
use std::ops::Range;

/// Consecutive indices along one axis of the grid, which are consecutive in the buffer too.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub global: usize,
    pub local: usize,
    pub len: usize,
}

/// One axis of a region.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    pub segments: Vec<Segment>,
    /// The elements of the buffer from one local index to the next.
    pub stride: usize,
}

/// Cells of a grid, and their places in a buffer. It has an extent for each of the grid's axes.
#[derive(Clone, Debug)]
pub(crate) struct Region(pub Vec<Extent>);

/// The strides of a dense buffer whose last axis is the fastest.
pub(crate) fn row_major(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|next| volume(&shape[next..])).collect()
}

/// The number of cells of a shape, or `usize::MAX` if that is less.
pub(crate) fn volume(shape: &[usize]) -> usize {
    shape.iter().fold(1, |cells, &len| cells.saturating_mul(len))
}

impl Region {
    /// A box of the grid in a buffer that starts with its first cell.
    pub fn of_box(ranges: &[Range<usize>], strides: &[usize]) -> Self {
        let extent = |(range, &stride): (&Range<usize>, _)| Extent {
            segments: vec![Segment { global: range.start, local: 0, len: range.len() }],
            stride,
        };
        Self(ranges.iter().zip(strides).map(extent).collect())
    }

    /// What takes the cells that both regions hold from this one's buffer to that of `to`, if there are any.
    ///
    /// This region's segments must ascend and be disjoint, as those of a box and of a part do. `to` may hold a cell more
    /// than once, as ghosts do.
    pub fn moves_to(&self, to: &Self) -> Option<Moves> {
        let dimension = |(from, to): (&Extent, &Extent)| {
            let runs: Vec<Run> = to.segments.iter().flat_map(|&wanted| from.runs_to(wanted)).collect();
            (!runs.is_empty()).then_some(Dimension { runs, from: from.stride, to: to.stride })
        };
        self.0.iter().zip(&to.0).map(dimension).collect::<Option<_>>().map(Moves::new)
    }
}

impl Extent {
    fn runs_to(&self, wanted: Segment) -> impl Iterator<Item = Run> {
        let end = wanted.global + wanted.len;
        let first = self.segments.partition_point(|held| held.global + held.len <= wanted.global);
        self.segments[first..].iter().take_while(move |held| held.global < end).filter_map(move |held| {
            let start = held.global.max(wanted.global);
            let len = end.min(held.global + held.len) - start;
            let (from, to) = (held.local + (start - held.global), wanted.local + (start - wanted.global));
            (len > 0).then_some(Run { from, to, len })
        })
    }
}
