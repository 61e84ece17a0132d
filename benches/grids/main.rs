//! Times ghost updates and transposes of cubes of doubles. `benches/peers/compare-grids` runs it beside PETSc and FFTW.
//!
//!     PGAS_PES=2 grids ghosts|transposes SIDE REPEATS

use pgas::grid::Split::{Blocks, Whole};
use pgas::grid::{Edge, Ghosts, Grid, Layout, Redistribution};
use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

/// Prints the median of five batches, after one that warms up.
fn time(world: &mut Team, name: &str, repeats: usize, mut repeat: impl FnMut(&mut Team)) {
    let mut batches = [(); 6].map(|()| {
        world.barrier();
        let start = Instant::now();
        (0..repeats).for_each(|_| repeat(world));
        world.all_reduce(start.elapsed().as_secs_f64(), f64::max)
    });
    batches[1..].sort_by(f64::total_cmp);
    if world.rank() == 0 {
        println!("{name} {:.0} ns", 1e9 * batches[3] / repeats as f64);
    }
}

fn label(side: usize, [i, j, k]: [usize; 3]) -> f64 {
    ((i % side * side + j % side) * side + k % side) as f64
}

fn ghosts(world: &mut Team, slabs: &Layout<3>, repeats: usize) -> pgas::Result<()> {
    let (side, with_corners) = (slabs.shape()[0], Ghosts::new(1, Edge::Periodic));
    for (name, ghosts, reach) in [("star", with_corners.without_corners(), 1), ("box", with_corners, 3)] {
        let mut grid = Grid::with_ghosts(world, slabs, ghosts)?;
        grid.fill_with(|index| label(side, index));
        time(world, name, repeats, |world| grid.update_ghosts(world));

        let (origin, shape) = (grid.origin(), slabs.part_shape(world.rank()));
        for ((i, j, k), &cell) in grid.ghosted().indexed_iter() {
            let outside = (0..3).filter(|&axis| [i, j, k][axis] % (shape[axis] + 1) == 0).count();
            let index = [origin[0] + i, j, k].map(|index| index + side - 1);
            assert!(outside > reach || cell == label(side, index));
        }
    }
    Ok(())
}

fn transposes(world: &mut Team, slabs: &Layout<3>, repeats: usize) -> pgas::Result<()> {
    let (side, mut from, mut to) = (slabs.shape()[0], Grid::new(world, slabs)?, Grid::new(world, slabs)?);
    from.fill_with(|index| label(side, index));
    for (name, axes) in [("rows", [1, 0, 2]), ("cells", [1, 2, 0])] {
        let plan = Redistribution::transposing(world, &from, &to, axes);
        time(world, name, repeats, |world| plan.forward(world, &from, &mut to));
        for (index, &cell) in to.indices().zip(to.local()) {
            let mut source = [0; 3];
            (0..3).for_each(|axis| source[axes[axis]] = index[axis]);
            assert!(cell == label(side, source));
        }
    }
    Ok(())
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let usage = "usage: grids ghosts|transposes SIDE REPEATS";
    let [what, side, repeats] = &arguments[..] else { return Err(usage.into()) };
    let slabs = Layout::new(world, [side.parse()?; 3], [Blocks, Whole, Whole]);
    match what.as_str() {
        "ghosts" => Ok(ghosts(world, &slabs, repeats.parse()?)?),
        "transposes" => Ok(transposes(world, &slabs, repeats.parse()?)?),
        _ => Err(usage.into()),
    }
}
