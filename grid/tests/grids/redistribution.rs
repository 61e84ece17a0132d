//! Changes of layout, with and without a transposition.

use crate::model::{Case, Rng, cell_label, odd};
use pgas::grid::Split::{Blocks, Whole};
use pgas::grid::ndarray::{Dim, Dimension};
use pgas::grid::{Grid, Layout, Redistribution};
use pgas::{Pod, Team};
use std::array;

pub fn copies_match_the_model<const N: usize>(team: &mut Team, rng: &mut Rng)
where
    Dim<[usize; N]>: Dimension,
{
    let (shape, mut axes) = (rng.shape::<N>(), array::from_fn(|axis| axis));
    (0..rng.below(N + 1)).for_each(|axis| axes.swap(axis, rng.below(N)));
    let cases = [shape, axes.map(|axis| shape[axis])].map(|shape| Case::random(rng, team.size(), shape));
    let [mut from, mut to] =
        cases.each_ref().map(|case| Grid::with_ghosts(team, &case.layout(team), case.ghosts()).unwrap());
    let plan = Redistribution::transposing(team, &from, &to, axes);

    for round in 0..2 {
        from.fill_with(|index| cell_label(axes.map(|axis| index[axis]), round));
        plan.forward(team, &from, &mut to);
        let expected = cases[1].part(team.rank()).into_iter().map(|index| cell_label(index, round));
        assert!(to.local().iter().copied().eq(expected), "{axes:?} of {cases:?}");
    }

    // Back, with other grids of another type.
    let [mut from, mut to] = [from, to].map(|grid| grid.like(team).unwrap());
    to.fill_with(|index| odd(cell_label(index, 2)));
    plan.backward(team, &to, &mut from);
    let indices = cases[0].part(team.rank()).into_iter();
    let expected = indices.map(|index| odd(cell_label(axes.map(|axis| index[axis]), 2)));
    assert!(from.local().iter().copied().eq(expected), "{axes:?} of {cases:?}");
}

/// The messages are long, and the blocks are of several tiles. Each size of element has a loop of its own for those.
pub fn large_pencils_are_transposed(team: &mut Team) {
    fn check<T: Pod + PartialEq + From<u32>>(team: &mut Team) {
        let mut pencils =
            |shape| Grid::new(team, &Layout::new(team, shape, [Blocks, Blocks, Whole])).unwrap();
        let (mut from, mut to) = (pencils([70, 3, 411]), pencils([3, 411, 70]));
        let label = |[i, j, k]: [usize; 3]| T::from(((i * 3 + j) * 411 + k) as u32);
        from.fill_with(label);
        Redistribution::transposing(team, &from, &to, [1, 2, 0]).forward(team, &from, &mut to);
        assert!(to.indices().zip(to.local()).all(|([j, k, i], &cell)| cell == label([i, j, k])));
    }
    check::<u32>(team);
    check::<u64>(team);
    check::<u128>(team);
}
