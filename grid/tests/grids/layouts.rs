//! Who owns what, and the choice of process grids.

use crate::model::{Case, Rng};
use pgas::Team;
use pgas::grid::Split::{Blocks, Cuts, Cyclic, Whole};
use pgas::grid::{Edge, Ghosts, Grid, Layout};
use pgas_runtime::sim::Sim;

/// Runs `check` on one member of a team of `pes`.
fn with_team(pes: usize, check: impl Fn(&Team) + Sync) {
    Sim::new(pes, pes, 0).run(|world, _| (world.rank() == 0).then(|| check(world))).unwrap();
}

#[test]
fn indices_convert_as_the_model_says() {
    with_team(12, |team| {
        let mut rng = Rng(0);
        for _ in 0..200 {
            let shape = rng.shape::<3>();
            let case = Case::random(&mut rng, 12, shape);
            let layout = case.layout(team);
            for (rank, part) in (0..12).map(|rank| (rank, case.part(rank))) {
                let [rows, columns, depth] = layout.part_shape(rank);
                assert_eq!(rows * columns * depth, part.len(), "{case:?}");
                assert!(part.first().is_none_or(|&first| first == layout.origin(rank)), "{case:?}");
                for (n, index) in part.into_iter().enumerate() {
                    let local = [n / depth / columns, n / depth % columns, n % depth];
                    assert_eq!((layout.locate(index), layout.global(rank, local)), ((rank, local), index));
                }
            }
        }
    });
}

#[test]
fn the_process_grid_has_the_least_surface() {
    with_team(12, |team| {
        assert_eq!(Layout::blocks(team, [64, 64, 64]).pes(), [3, 2, 2]);
        assert_eq!(Layout::blocks(team, [30, 40]).pes(), [3, 4]);
        assert_eq!(Layout::blocks(team, [10, 1000, 10]).pes(), [1, 12, 1]);
        assert_eq!(Layout::blocks(team, [5, 5]).pes(), [4, 3]);
        assert_eq!(Layout::new(team, [64, 64, 64], [Blocks, Whole, Blocks]).pes(), [4, 1, 3]);
        assert_eq!(Layout::new(team, [64, 64], [Cuts(vec![9]), Blocks]).pes(), [2, 6]);
        // A third row of PEs would get no block.
        assert_eq!(Layout::new(team, [64, 64], [Cyclic(32), Cyclic(4)]).pes(), [2, 6]);
        assert_eq!(Layout::blocks(team, [30, 40]).coordinates(6), [1, 2]);
    });
}

#[test]
fn a_grid_that_is_too_large_is_an_error_on_every_member() {
    let check = |world: &mut Team, _: &_| {
        for (shape, width) in
            [([1 << 20; 3], 1), ([usize::MAX; 3], 1), ([0, 1 << 40, 1 << 40], 0), ([4; 3], usize::MAX)]
        {
            let ghosts = Ghosts::new(width, Edge::Periodic);
            let error =
                Grid::<u64, 3>::with_ghosts(world, &Layout::blocks(world, shape), ghosts).unwrap_err();
            assert!(matches!(error, pgas::Error::OutOfMemory { .. }), "{error}");
        }
    };
    Sim::new(3, 2, 0).run(check).unwrap();
}
