//! Getting and putting any box of a grid, without its owners' help.

use crate::grid::Grid;
use crate::ranges::check_box;
use crate::region::{Region, row_major};
use crate::views::dimension;
use bytemuck::Pod;
use ndarray::{Array, Dim, Dimension};
use pgas_runtime::{Phase, Strided};
use std::ops::Range;

impl<T: Pod, const N: usize> Grid<T, N> {
    /// Asks [`Team::enter`](pgas_runtime::Team::enter) for the phase in which each PE has its part to itself.
    pub fn as_local(&mut self) -> Phase<'_, ()> {
        self.cells.as_local().without_view()
    }

    /// Asks for the phase in which nobody writes, and every PE may get any box.
    pub fn as_frozen(&mut self) -> Phase<'_, ()> {
        self.cells.as_frozen().without_view()
    }
}

impl<T: Pod, const N: usize> Grid<T, N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Reads a box of global indices. Not collective, and complete on return.
    #[track_caller]
    pub fn get(&self, cells: [Range<usize>; N]) -> Array<T, Dim<[usize; N]>> {
        check_box(&cells, &self.shape(), "grid");
        let (shape, storage, frozen) =
            (cells.clone().map(|range| range.len()), &self.geometry.storage, self.cells.frozen());
        let (wanted, mut into) =
            (Region::of_box(&cells, &row_major(&shape)), vec![T::zeroed(); shape.iter().product()]);
        for owner in storage.partition.owners(&wanted) {
            let moves = storage.part_near(owner, &cells).moves_to(&wanted).expect("an owner has cells");
            moves.for_each_block(&mut |block| {
                for (from, to) in block.rows.offsets(block.from, block.to) {
                    let (count, local_stride, remote_stride) =
                        (block.columns.count, block.columns.to, block.columns.from);
                    frozen.get_strided(
                        (owner, from),
                        &mut into[to..],
                        Strided { count, block: 1, local_stride, remote_stride },
                    );
                }
            });
        }
        Array::from_shape_vec(dimension(shape), into).expect("the box has this shape")
    }
}
