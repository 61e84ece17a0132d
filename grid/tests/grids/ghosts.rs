//! Ghost updates, edges and contributions.

use crate::model::{Case, Rng, cell_label, label, odd, random_grid};
use pgas::Team;
use pgas::grid::ndarray::{Dim, Dimension};
use pgas::grid::{self, Edge, Grid};
use std::array;
use std::collections::HashMap;

/// The nearest index that is beyond no `Edge::User`, if `index` is beyond one.
fn nearest<const N: usize>(case: &Case<N>, index: [isize; N]) -> Option<[isize; N]> {
    let nearest = array::from_fn(|axis| match case.edges[axis] {
        Edge::User => index[axis].clamp(0, (case.shape[axis] as isize - 1).max(0)),
        _ => index[axis],
    });
    Some(nearest).filter(|&nearest| nearest != index)
}

/// Compares a view with ghosts with the labels of `round`, and those beyond the program's edges with `edge`.
fn compare<const N: usize>(
    case: &Case<N>,
    rank: usize,
    found: &[u64],
    round: u64,
    edge: &dyn Fn([isize; N], [isize; N]) -> u64,
) {
    let cells = case.padded(rank);
    assert_eq!(found.len(), cells.len(), "{case:?}");
    for ((index, _), &found) in cells.into_iter().zip(found).filter(|((_, outside), _)| case.covers(*outside))
    {
        let expected = match (case.source(index), nearest(case, index)) {
            (Some(source), _) => cell_label(source, round),
            (None, Some(nearest)) if !case.shape.contains(&0) => edge(index, nearest),
            _ => continue,
        };
        assert_eq!(found, expected, "at {index:?} on rank {rank} of {case:?}");
    }
}

pub fn updates_match_the_model<const N: usize>(team: &mut Team, rng: &mut Rng)
where
    Dim<[usize; N]>: Dimension,
{
    let ((case, mut grid), (other_case, mut other)) =
        (random_grid::<N>(team, rng), random_grid::<N>(team, rng));
    let (rank, mut small) = (team.rank(), grid.like::<[u8; 3]>(team).unwrap());
    assert_eq!(grid.indices().collect::<Vec<_>>(), case.part(rank), "{case:?}");

    grid.fill_edges(|index| label(index, 7));
    small.fill_edges(|index| odd(label(index, 7)));
    grid.fill_with(|index| cell_label(index, 0));
    grid.update_ghosts(team);
    compare(&case, rank, grid.ghosted().as_slice().unwrap(), 0, &|index, _| label(index, 7));

    grid.fill_with(|index| cell_label(index, 1));
    small.fill_with(|index| odd(cell_label(index, 1)));
    other.fill_with(|index| cell_label(index, 2));
    let interior =
        grid::update_ghosts_while(team, (&mut small, [&mut other, &mut grid]), |team, (_, grids)| {
            team.barrier();
            grids[1].ghosted_box(grids[1].interior()).iter().copied().collect::<Vec<_>>()
        });
    compare(&case, rank, grid.ghosted().as_slice().unwrap(), 1, &|index, _| label(index, 7));
    compare(&other_case, rank, other.ghosted().as_slice().unwrap(), 2, &|_, _| 0);
    assert!(grid.ghosted().iter().map(|&label| odd(label)).eq(small.ghosted().iter().copied()), "{case:?}");
    if !grid.interior().iter().any(|range| range.is_empty()) {
        assert!(grid.local().iter().eq(&interior), "{case:?}");
    }

    grid.fill_edges_from(|index, nearest| label(index, 8) ^ nearest);
    let edge = |index, nearest| label(index, 8) ^ cell_label(case.source(nearest).unwrap(), 1);
    compare(&case, rank, grid.ghosted().as_slice().unwrap(), 1, &edge);

    // The interior and the border hold each cell once.
    grid.fill_with(|_| 0);
    for cells in grid.border().into_iter().chain([grid.interior()]) {
        grid.local_box_mut(cells).iter_mut().for_each(|cell| *cell += 1);
    }
    assert!(grid.local().iter().all(|&cell| cell == 1), "{case:?}");
}

pub fn contributions_match_the_model<const N: usize>(team: &mut Team, rng: &mut Rng)
where
    Dim<[usize; N]>: Dimension,
{
    let (case, mut grid) = random_grid::<N>(team, rng);
    let contribution = |rank: usize, index| label(index, rank as u64);
    let mut sums = HashMap::new();
    for rank in 0..team.size() {
        for (index, _) in case.padded(rank).into_iter().filter(|&(_, outside)| case.covers(outside)) {
            *sums.entry(case.source(index)).or_insert(0) += contribution(rank, index);
        }
    }
    // The second round starts with ghosts that hold copies.
    for round in 0..2 {
        grid.fill_with(|index| cell_label(index, round));
        grid.fill_ghosts(0);
        for (cell, (index, _)) in grid.ghosted_mut().iter_mut().zip(case.padded(team.rank())) {
            *cell += contribution(team.rank(), index);
        }
        grid.add_ghosts(team);
        for (index, &found) in grid.indices().zip(grid.local()) {
            assert_eq!(found, cell_label(index, round) + sums[&Some(index)], "at {index:?} of {case:?}");
        }
        grid.update_ghosts(team);
    }
}

#[test]
fn contributions_are_combined_in_rank_order_after_the_owners_own() {
    use pgas::grid::{Ghosts, Layout};
    let cells = pgas_runtime::sim::Sim::new(4, 2, 0).run(|world, _| {
        // Each PE has one cell, and its ghosts go once round the ring in each direction.
        let (layout, digit) = (Layout::blocks(world, [4]), world.rank() as u64 + 1);
        let mut grid = Grid::with_ghosts(world, &layout, Ghosts::new(4, Edge::Periodic)).unwrap();
        grid.fill_ghosts(digit);
        grid.combine_ghosts(world, |cell, ghost| 10 * cell + ghost);
        grid.local()[0]
    });
    assert_eq!(cells.unwrap(), [11_223_344, 22_113_344, 33_112_244, 44_112_233]);
}
