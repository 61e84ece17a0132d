//! Gets, puts and accumulations.

use crate::model::{Rng, cell_label, random_grid};
use pgas::Team;
use pgas::grid::Split::{Blocks, Cyclic};
use pgas::grid::ndarray::{Array, Array3, ArrayViewMut, Axis, Dim, Dimension, Slice};
use pgas::grid::{Grid, Layout};
use std::array;
use std::ops::Range;

fn random_box<const N: usize>(rng: &mut Rng, shape: [usize; N]) -> [Range<usize>; N] {
    shape.map(|len| {
        let start = rng.below(len / 2 + 1);
        start..len - rng.below((len - start) / 2 + 1)
    })
}

fn slice<'a, D: Dimension>(all: &'a mut Array<u64, D>, cells: &[Range<usize>]) -> ArrayViewMut<'a, u64, D> {
    all.slice_each_axis_mut(|axis| Slice::from(cells[axis.axis.0].clone()))
}

/// Every PE keeps the whole grid, and does to it what all PEs do.
pub fn transfers_match_the_model<const N: usize>(team: &mut Team, rng: &mut Rng)
where
    Dim<[usize; N]>: Dimension,
{
    let (case, mut grid) = random_grid::<N>(team, rng);
    let mut shape = Dim::<[usize; N]>::zeros(N);
    (0..N).for_each(|axis| shape[axis] = case.shape[axis]);
    let mut model = Array::zeros(shape);
    for (mut number, cell) in model.iter_mut().enumerate() {
        let mut index = [0; N];
        (0..N).rev().for_each(|axis| (index[axis], number) = (number % shape[axis], number / shape[axis]));
        *cell = cell_label(index, 0);
    }
    let first = |cells: &[Range<usize>; N]| array::from_fn(|axis| cells[axis].start);
    let (rank, size) = (team.rank(), team.size());
    let own_box =
        |rng: &mut Rng| (0..size).map(|_| random_box(rng, case.shape)).collect::<Vec<_>>().remove(rank);

    grid.fill_with(|index| cell_label(index, 0));
    team.enter(grid.as_frozen());
    let cells = own_box(rng);
    assert_eq!(grid.get(cells.clone()), slice(&mut model, &cells), "{cells:?} of {case:?}");

    team.enter(grid.as_window());
    for (writer, accumulates) in (0..size + 1).map(|turn| (turn % size, turn > 0)) {
        let cells = random_box(rng, case.shape);
        let mut values = slice(&mut model, &cells).map(|_| rng.below(1000) as u64);
        // Then the values are not one slice.
        if rng.below(2) == 0 {
            values.invert_axis(Axis(rng.below(N)));
        }
        slice(&mut model, &cells)
            .zip_mut_with(&values, |cell, value| *cell = value + *cell * u64::from(accumulates));
        match (writer == rank, accumulates) {
            (true, true) => grid.accumulate(first(&cells), &values),
            (true, false) => grid.put(first(&cells), &values),
            _ => {}
        }
        if !accumulates {
            team.barrier();
        }
    }
    team.barrier();
    let (cells, mut found) = (own_box(rng), model.clone());
    slice(&mut found, &cells).fill(0);
    grid.get_into(first(&cells), &mut slice(&mut found, &cells));
    assert_eq!(found, model, "{cells:?} of {case:?}");

    team.enter(grid.as_local());
    for (index, cell) in case.part(rank).into_iter().zip(grid.local()) {
        let number = index.into_iter().zip(case.shape).fold(0, |number, (index, len)| number * len + index);
        assert_eq!(*cell, model.as_slice().unwrap()[number], "at {index:?} of {case:?}");
    }
}

/// Its rows are too long to travel in messages.
pub fn large_boxes_arrive(team: &mut Team) {
    let layout = Layout::new(team, [5, 6, 6000], [Blocks, Cyclic(2), Cyclic(700)]);
    let mut grid = Grid::<u64, 3>::new(team, &layout).unwrap();
    let values = Array3::from_shape_fn((4, 5, 5900), |(i, j, k)| ((i * 5 + j) * 5900 + k) as u64);
    team.enter(grid.as_window());
    if team.rank() == 0 {
        grid.put([1, 0, 50], &values);
        grid.quiet();
    }
    team.barrier();
    grid.accumulate([1, 0, 50], &values);
    team.enter(grid.as_frozen());
    assert!(grid.get([1..5, 0..5, 50..5950]) == values * (1 + team.size() as u64));
}
