//! A member's own part, with or without its ghosts, as `ndarray` views.

use crate::grid::{GhostState, Grid};
use crate::ranges::{box_indices, check_box, complement};
use bytemuck::Pod;
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Axis, Dim, Dimension, RawData, Slice};
use std::array;
use std::ops::Range;

/// None of these is collective. They panic unless the grid is in the local phase, or for reading in the frozen one.
impl<T: Pod, const N: usize> Grid<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// This PE's part, by local indices. Its first cell is at [`origin`](Self::origin), and each row along the last axis
    /// is a slice.
    #[track_caller]
    pub fn local(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        crop(self.padded(), &self.shifted(self.whole_part(), 0))
    }

    /// As [`local`](Self::local), for writing. The ghosts cannot be read again before an update.
    #[track_caller]
    pub fn local_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        self.local_box_mut(self.whole_part())
    }

    /// As [`local_mut`](Self::local_mut), for a box of local indices.
    #[track_caller]
    pub fn local_box_mut(&mut self, cells: [Range<usize>; N]) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        let ranges = self.shifted(cells, 0);
        self.outdate_ghosts();
        crop(self.padded_mut(), &ranges)
    }

    /// This PE's part with its ghosts round it, all in one slice. A cell's index is its local index plus the widths.
    ///
    /// Panics if this PE has written to the grid since the last update, and names the line that did.
    #[track_caller]
    pub fn ghosted(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        self.check_ghosts();
        self.padded()
    }

    /// As [`ghosted`](Self::ghosted), for a sweep that works in place. It counts as a write. After
    /// [`fill_ghosts`](Self::fill_ghosts) it takes contributions, and may be called any number of times.
    #[track_caller]
    pub fn ghosted_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        if !matches!(self.state, GhostState::Contributions(_)) {
            self.check_ghosts();
        }
        self.outdate_ghosts();
        self.padded_mut()
    }

    /// A box of local indices with a margin of the ghosts' widths round it: all that a stencil reads for those cells.
    ///
    /// Panics as [`ghosted`](Self::ghosted) does, unless the box is empty or lies in [`interior`](Self::interior).
    #[track_caller]
    pub fn ghosted_box(&self, cells: [Range<usize>; N]) -> ArrayView<'_, T, Dim<[usize; N]>> {
        let inside = |(cells, interior): (&Range<usize>, Range<usize>)| {
            interior.start <= cells.start && cells.end <= interior.end
        };
        if !cells.iter().any(Range::is_empty) && !cells.iter().zip(self.interior()).all(inside) {
            self.check_ghosts();
        }
        crop(self.padded(), &self.shifted(cells, 1))
    }

    /// The box of local indices whose stencils reach no ghost. It may be empty.
    pub fn interior(&self) -> [Range<usize>; N] {
        array::from_fn(|axis| {
            let (len, width) = (self.extent[axis], self.ghosts.margins[axis].width);
            width.min(len)..len.saturating_sub(width).max(width.min(len))
        })
    }

    /// The rest of the part, as at most 2N disjoint boxes of local indices.
    pub fn border(&self) -> Vec<[Range<usize>; N]> {
        complement(self.interior(), self.extent)
    }

    /// Sets each cell of this PE's part to what `value` gives for its global index, with the last axis the fastest.
    #[track_caller]
    pub fn fill_with(&mut self, mut value: impl FnMut([usize; N]) -> T) {
        let mut indices = self.indices();
        for row in self.local_mut().rows_mut() {
            row.into_iter().zip(&mut indices).for_each(|(cell, index)| *cell = value(index));
        }
    }

    /// The global indices of this PE's cells, in the order in which its views iterate.
    pub fn indices(&self) -> impl Iterator<Item = [usize; N]> + use<T, N> {
        let place = self.layout.0.place(self.geometry.rank);
        // An empty part may have a very long axis.
        let count = self.extent.iter().product();
        let along = |(axis, at): (&crate::axis::Axis, usize)| -> Vec<usize> {
            (0..axis.count(at).min(count)).map(|local| axis.global(at, local)).collect()
        };
        let globals: Vec<_> = place.map(along).collect();
        box_indices(self.whole_part()).map(move |local| array::from_fn(|axis| globals[axis][local[axis]]))
    }

    fn whole_part(&self) -> [Range<usize>; N] {
        self.extent.map(|len| 0..len)
    }

    /// Where a box of local indices is in the buffer, with `margins` times the ghosts' width on each side.
    #[track_caller]
    fn shifted(&self, cells: [Range<usize>; N], margins: usize) -> [Range<usize>; N] {
        check_box(&cells, &self.extent, "part");
        array::from_fn(|axis| {
            let width = self.ghosts.margins[axis].width;
            cells[axis].start + width - margins * width..cells[axis].end + width + margins * width
        })
    }

    #[track_caller]
    fn padded(&self) -> ArrayView<'_, T, Dim<[usize; N]>> {
        ArrayView::from_shape(dimension(self.padded_shape()), self.cells.local())
            .expect("the buffer has this shape")
    }

    #[track_caller]
    fn padded_mut(&mut self) -> ArrayViewMut<'_, T, Dim<[usize; N]>> {
        ArrayViewMut::from_shape(dimension(self.padded_shape()), self.cells.local_mut())
            .expect("the buffer has this shape")
    }
}

pub(crate) fn dimension<const N: usize>(shape: [usize; N]) -> Dim<[usize; N]>
where
    Dim<[usize; N]>: Dimension,
{
    let mut dimension = Dim::<[usize; N]>::zeros(N);
    (0..N).for_each(|axis| dimension[axis] = shape[axis]);
    dimension
}

fn crop<S: RawData, D: Dimension>(mut view: ArrayBase<S, D>, ranges: &[Range<usize>]) -> ArrayBase<S, D> {
    for (axis, range) in ranges.iter().enumerate() {
        view.slice_axis_inplace(Axis(axis), Slice::from(range.clone()));
    }
    view
}
