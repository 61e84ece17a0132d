//! Diffusion on a periodic grid of two or three axes, from one `.npy` file of `f64` to another.
//!
//!     PGAS_PES=4 cargo run --release --example heat IN.npy OUT.npy STEPS [--checkpoint DIR]
//!
//! A step adds to each cell 0.1 x (the sum of its 2N face neighbours - 2N x itself). With `--checkpoint`, a run that was
//! killed goes on where it was when it is started again. The result has the same bits on any number of PEs.

use pgas::grid::files::{Checkpoints, Npy};
use pgas::grid::ndarray::{Dim, Dimension};
use pgas::grid::{Edge, Ghosts, Grid, Layout};
use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Options {
    input: Npy,
    output: Npy,
    steps: u64,
    checkpoints: Option<Checkpoints>,
}

fn step<const N: usize>(world: &mut Team, old: &mut Grid<f64, N>, new: &mut Grid<f64, N>)
where
    Dim<[usize; N]>: Dimension,
{
    old.update_ghosts(world);
    // A part with its ghosts is one slice, so one loop serves all rows. The next update replaces what it puts in ghosts.
    let strides: [usize; N] = std::array::from_fn(|axis| old.ghosted().strides()[axis] as usize);
    let (from, to) = (old.ghosted().to_slice().unwrap(), new.ghosted_mut().into_slice().unwrap());
    let (first, len) = (strides[0], from.len() - 2 * strides[0]);
    let near = strides.map(|stride| (&from[first - stride..][..len], &from[first + stride..][..len]));
    let (from, to) = (&from[first..][..len], &mut to[first..][..len]);
    for i in 0..len {
        let sum = near.iter().fold(-0.0, |sum, (before, after)| sum + before[i] + after[i]);
        to[i] = from[i] + 0.1 * (sum - (2 * N) as f64 * from[i]);
    }
    std::mem::swap(old, new);
}

fn run<const N: usize>(world: &mut Team, shape: [usize; N], options: Options) -> Result<()>
where
    Dim<[usize; N]>: Dimension,
{
    let Options { input, output, steps, mut checkpoints } = options;
    let ghosts = Ghosts::new(1, Edge::Periodic).without_corners();
    let mut heat = Grid::with_ghosts(world, &Layout::blocks(world, shape), ghosts)?;
    let mut spare = heat.like(world)?;
    output.check_writable(world)?;
    input.load(world, &mut heat)?;
    let (total, size, hash) = summary(world, heat.indices().zip(heat.local()));
    if !size.is_finite() {
        return Err("the input must have a finite sum, with no NaN".into());
    }

    let mut first = 0;
    if let Some(checkpoints) = &mut checkpoints
        && let Some(checkpoint) = checkpoints.newest(world)?
    {
        let ((done, its_hash), path) = (checkpoint.value::<(u64, u64)>()?, checkpoint.path().display());
        if its_hash != hash || done > steps {
            return Err(format!("{path} is of another input, or of more steps: use another directory").into());
        }
        checkpoint.load(world, "heat", &mut heat)?;
        first = done;
    }

    let start = Instant::now();
    for done in first + 1..=steps {
        step(world, &mut heat, &mut spare);
        if let Some(checkpoints) = &mut checkpoints
            && (done == steps || checkpoints.is_due(world))
        {
            checkpoints.save(world, &[("heat", &heat)], &(done, hash))?;
        }
    }
    let each = start.elapsed().as_nanos() / u128::from(steps - first).max(1);
    output.save(world, &heat)?;

    // Diffusion keeps the total, but each step and each term of a sum rounds a little.
    let roundings = 8.0 * steps as f64 + shape.iter().product::<usize>() as f64;
    let change = summary(world, heat.indices().zip(heat.local())).0 - total;
    assert!(change.abs() <= roundings * f64::EPSILON * size.max(1e-290), "the total has changed by {change}");
    if world.rank() == 0 {
        println!("from step {first} to {steps}, with {shape:?} cells on {} PEs", world.size());
        println!("step {each} ns\nverified");
    }
    Ok(())
}

/// The sum of all PEs' cells, the sum of their absolute values, and a hash that is the same in any layout.
fn summary<'a, const N: usize>(
    world: &mut Team,
    cells: impl Iterator<Item = ([usize; N], &'a f64)>,
) -> (f64, f64, u64) {
    let mix =
        |hash: u64, word: u64| (hash ^ hash >> 29 ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (mut total, mut size, mut hash) = (0.0, 0.0, 0u64);
    for (index, cell) in cells {
        let words = [cell.to_bits(), 0].into_iter().chain(index.map(|i| i as u64)).chain([0]);
        (total, size, hash) = (total + cell, size + cell.abs(), hash.wrapping_add(words.fold(0, mix)));
    }
    let [total, size] = [total, size].map(|sum| world.all_reduce(sum, |a, b| a + b));
    (total, size, world.all_reduce(hash, u64::wrapping_add))
}

#[pgas::main]
fn main(world: &mut Team) -> Result<()> {
    let usage = "usage: heat IN.npy OUT.npy STEPS [--checkpoint DIR]";
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, steps, rest @ ..] = &arguments[..] else { return Err(usage.into()) };
    let checkpoints = match rest {
        [] => None,
        [option, directory] if option == "--checkpoint" => Some(Checkpoints::new(directory)),
        _ => return Err(usage.into()),
    };
    let steps = steps.trim().parse().map_err(|_| usage)?;
    let options = Options { input: Npy::new(input), output: Npy::new(output), steps, checkpoints };
    match options.input.shape(world)?[..] {
        [rows, columns] => run(world, [rows, columns], options),
        [planes, rows, columns] => run(world, [planes, rows, columns], options),
        ref shape => Err(format!("{input} has the shape {shape:?}, and heat needs 2 or 3 axes").into()),
    }
}
