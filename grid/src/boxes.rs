//! Getting, putting and accumulating any box of a grid, without its owners' help.

use crate::grid::Grid;
use crate::one_sided::{Share, Source, read, shares};
use crate::ranges::check_box;
use crate::views::dimension;
use bytemuck::Pod;
use ndarray::{Array, ArrayRef, Dim, Dimension};
use pgas_runtime::support::is_window;
use pgas_runtime::{Phase, Summable};
use std::ops::Range;

/// A grid is in one phase at a time, as a [`Shared`](pgas_runtime::Shared) array is. These give requests for
/// [`Team::enter`](pgas_runtime::Team::enter), which may change the phases of several grids and arrays at once.
///
/// ```
/// use pgas::grid::ndarray::array;
/// use pgas::grid::{Grid, Layout};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut matrix = Grid::<usize, 2>::new(world, &Layout::blocks(world, [10, 10]))?;
///     world.enter(matrix.as_window());
///     matrix.accumulate([4, 4], &array![[1, 2], [3, 4]]);
///     world.enter(matrix.as_frozen());
///     assert_eq!(matrix.get([5..7, 4..6]), array![[3, 4], [0, 0]] * world.size());
///     Ok(())
/// }
/// ```
impl<T: Pod, const N: usize> Grid<T, N> {
    /// Asks for the phase in which each PE has its part to itself, and ghosts are updated. A new grid is in it.
    pub fn as_local(&mut self) -> Phase<'_, ()> {
        self.cells.as_local().without_view()
    }

    /// Asks for the phase in which nobody writes. Each PE may view its part, and get any box.
    pub fn as_frozen(&mut self) -> Phase<'_, ()> {
        self.cells.as_frozen().without_view()
    }

    /// Asks for the phase in which each PE gets, puts and accumulates any box, and has no views. It counts as a write.
    #[track_caller]
    pub fn as_window(&mut self) -> Phase<'_, ()> {
        self.outdate_ghosts();
        self.cells.as_window().without_view()
    }

    /// In the window phase, waits until the calling thread's puts and accumulations are complete at their targets. Not
    /// collective.
    #[track_caller]
    pub fn quiet(&self) {
        self.cells.window().quiet();
    }
}

/// None of these is collective, and threads may call them at once. They take global indices, and panic if a box is out of
/// range or the grid is in the wrong phase. Operations on a cell are ordered as those of a [`Window`](pgas_runtime::Window).
impl<T: Pod, const N: usize> Grid<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Reads a box, in the frozen or the window phase. Complete on return.
    #[track_caller]
    pub fn get(&self, cells: [Range<usize>; N]) -> Array<T, Dim<[usize; N]>> {
        check_box(&cells, &self.shape(), "grid");
        let mut into = Array::from_elem(dimension(cells.clone().map(|range| range.len())), T::zeroed());
        self.get_into(cells.map(|range| range.start), &mut into);
        into
    }

    /// As [`get`](Self::get), into an array or a view that has the box's shape. `first` is the box's first cell.
    #[track_caller]
    pub fn get_into(&self, first: [usize; N], into: &mut ArrayRef<T, Dim<[usize; N]>>) {
        let cells = self.checked_box(first, into.shape());
        let Some(into) = into.as_slice_mut() else { return into.assign(&self.get(cells)) };
        let array = &self.cells;
        let source =
            if is_window(array) { Source::Window(array.window()) } else { Source::Frozen(array.frozen()) };
        read(source, &self.shares(&cells), into);
    }

    /// Writes the box that begins at `first` and has the shape of `values`, in the window phase. It is complete after
    /// [`quiet`](Self::quiet), a barrier or an `enter`.
    #[track_caller]
    pub fn put(&self, first: [usize; N], values: &ArrayRef<T, Dim<[usize; N]>>) {
        let (cells, window) = (self.checked_box(first, values.shape()), self.cells.window());
        let values = values.as_standard_layout();
        for share in self.shares(&cells) {
            let values = share.outgoing(values.as_slice().expect("it has the standard layout"));
            for (at, local, shape) in share.transfers() {
                window.put_strided(at, &values[local..], shape);
            }
        }
    }

    /// As [`put`](Self::put), but adds to the cells. Any PEs may do so at once, and no term is lost. Floats are added in no
    /// fixed order.
    #[doc(alias = "NGA_Acc")]
    #[track_caller]
    pub fn accumulate(&self, first: [usize; N], values: &ArrayRef<T, Dim<[usize; N]>>)
    where
        T: Summable,
    {
        let (cells, window) = (self.checked_box(first, values.shape()), self.cells.window());
        let values = values.as_standard_layout();
        for share in self.shares(&cells) {
            let values = share.outgoing(values.as_slice().expect("it has the standard layout"));
            for (at, local, shape) in share.transfers() {
                window.accumulate_strided(at, &values[local..], shape);
            }
        }
    }

    #[track_caller]
    fn checked_box(&self, first: [usize; N], shape: &[usize]) -> [Range<usize>; N] {
        let cells = std::array::from_fn(|axis| first[axis]..first[axis].saturating_add(shape[axis]));
        check_box(&cells, &self.shape(), "grid");
        cells
    }

    fn shares(&self, cells: &[Range<usize>]) -> Vec<Share> {
        shares(&self.geometry.storage, &self.geometry.team, cells)
    }
}
