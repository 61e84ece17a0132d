//! Mistakes end the job with a message that names them.

use pgas::Team;
use pgas::grid::Split::{Blocks, Cuts, Cyclic, Whole};
use pgas::grid::{Edge, Ghosts, Grid, Layout, Redistribution};
use pgas_runtime::sim::Sim;

type Mistake = fn(&mut Team, &mut Grid<u64, 2>);

/// Two PEs make each mistake with a periodic grid of 8 x 8 cells.
fn check(mistakes: &[(Mistake, &[&str])]) {
    for (mistake, expected) in mistakes {
        let job = Sim::new(2, 1, 0).run(|world, _| {
            let layout = Layout::blocks(world, [8, 8]);
            let mut grid = Grid::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic)).unwrap();
            mistake(world, &mut grid);
        });
        let cause = job.expect_err(expected[0]).cause;
        assert!(expected.iter().all(|part| cause.contains(part)), "expected {expected:?} in: {cause}");
    }
}

const STALE: &[&str] = &["the ghosts are older than the write at grid/tests/grids/misuse.rs"];

#[test]
fn ghosts_that_are_not_current_cannot_be_read() {
    check(&[
        (|_, grid| _ = (grid.local_mut().len(), grid.ghosted()), STALE),
        (|_, grid| _ = (grid.fill_with(|_| 1), grid.ghosted_mut()), STALE),
        (|_, grid| _ = (grid.ghosted_mut().len(), grid.ghosted()), STALE),
        (|_, grid| _ = (grid.local_box_mut([0..1, 0..1]).len(), grid.ghosted_box([1..3, 1..8])), STALE),
        (|_, grid| _ = (grid.fill_with(|_| 1), grid.fill_edges_from(|_, cell| cell)), STALE),
        (|team, grid| _ = (grid.fill_ghosts(0), grid.add_ghosts(team), grid.ghosted()), STALE),
        (
            |team, grid| {
                let from = grid.like(team).unwrap();
                Redistribution::new(team, &from, grid).forward(team, &from, grid);
                grid.ghosted();
            },
            STALE,
        ),
        (|_, grid| _ = (grid.fill_ghosts(0), grid.ghosted()), &["have held contributions since grid/tests"]),
        (
            |team, grid| grid.update_ghosts_while(team, |_, grid| _ = grid.ghosted()),
            &["before the update at grid/tests"],
        ),
        (|team, grid| _ = (team.enter(grid.as_window()), team.enter(grid.as_local()), grid.ghosted()), STALE),
        (|team, grid| grid.add_ghosts(team), &["call `fill_ghosts`"]),
    ]);
}

#[test]
fn bad_arguments_are_named() {
    check(&[
        (
            |team, _| _ = Layout::new(team, [8, 8], [Whole, Whole]),
            &["2 PEs cannot form a process grid of 1 x 1"],
        ),
        (|team, _| _ = Layout::new(team, [8, 8], [Cuts(vec![1, 2]), Blocks]), &["process grid of 3 x any"]),
        (|team, _| _ = Layout::with_pes(team, [8, 8], [Blocks, Blocks], [2, 0]), &["process grid of 2 x 0"]),
        (|team, _| _ = Layout::with_pes(team, [8, 8], [Whole, Blocks], [2, 1]), &["Split::Whole is for 1"]),
        (|team, _| _ = Layout::new(team, [8, 8], [Blocks, Cuts(vec![9])]), &["the cuts [9] of axis 1"]),
        (|team, _| _ = Layout::new(team, [8, 8], [Cyclic(0), Blocks]), &["cyclic blocks of axis 0"]),
        (
            |_, grid| _ = grid.layout().locate([0, 8]),
            &["index [0, 8] is out of range for a grid of shape [8, 8]"],
        ),
        (|_, grid| _ = grid.get([0..1, 0..1]), &["needs the frozen phase", "in the local phase"]),
        (
            |team, grid| _ = (team.enter(grid.as_frozen()), grid.update_ghosts(team)),
            &["needs the local phase"],
        ),
        (|_, grid| _ = grid.get([0..1, 0..usize::MAX]), &["is out of range for a grid of shape [8, 8]"]),
        (
            |_, grid| grid.put([7, 0], &pgas::grid::ndarray::Array2::zeros((2, 3))),
            &["[7..9, 0..3] is out of range"],
        ),
        (|_, grid| _ = grid.layout().origin(2), &["rank 2 is out of range"]),
        (
            |_, grid| _ = grid.local_box_mut([0..5, 0..8]),
            &["[0..5, 0..8] is out of range for a part of shape [4, 8]"],
        ),
        (
            |team, grid| {
                let layout = Layout::new(team, [8, 8], [Blocks, Cyclic(2)]);
                _ = Grid::<u64, 2>::with_ghosts(team, &layout, grid.ghosts());
            },
            &["axis 1 is cyclic"],
        ),
        (|team, grid| _ = grid.like::<u64>(&mut team.split(Some(0), 0).unwrap().unwrap()), &["another team"]),
        (
            |team, grid| _ = Redistribution::transposing(team, grid, grid, [1, 1]),
            &["[1, 1] does not name each"],
        ),
        (
            |team, grid| {
                let wider = Grid::new(team, &Layout::blocks(team, [8, 9])).unwrap();
                Redistribution::new(team, grid, &wider);
            },
            &["must have the shape [8, 8], and it has [8, 9]"],
        ),
        (
            |team, grid| {
                let mut bare = Grid::new(team, grid.layout()).unwrap();
                Redistribution::new(team, grid, grid).forward(team, grid, &mut bare);
            },
            &["the destination is not", "laid out as planned"],
        ),
    ]);
}

#[test]
fn members_that_disagree_are_reported() {
    check(&[
        (
            |team, _| _ = Grid::<u64, 2>::new(team, &Layout::blocks(team, [8, 8 + team.rank()])),
            &["shape [8, 8]", "shape [8, 9]", "misuse.rs"],
        ),
        (
            |team, grid| {
                let ghosts = Ghosts::new(1, [Edge::Mirror, Edge::Reflect][team.rank()]);
                _ = Grid::<u64, 2>::with_ghosts(team, grid.layout(), ghosts);
            },
            &["layout and ghosts #", "misuse.rs"],
        ),
        (
            |team, grid| {
                let mut other = grid.like(team).unwrap();
                [grid, &mut other][team.rank()].update_ghosts(team);
            },
            &["update_ghosts", "misuse.rs"],
        ),
    ]);
}
