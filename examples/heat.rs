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
use std::array;
use std::error::Error;
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The time between checkpoints is so many times that which the last one took.
const WORK_PER_CHECKPOINT: u32 = 20;

fn step<const N: usize>(world: &mut Team, old: &mut Grid<f64, N>, new: &mut Grid<f64, N>)
where
    Dim<[usize; N]>: Dimension,
{
    old.update_ghosts(world);
    // A part with its ghosts is one slice, so one loop serves all rows. The next update replaces what it puts in ghosts.
    let strides: [usize; N] = array::from_fn(|axis| old.ghosted().strides()[axis] as usize);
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

fn run<const N: usize>(world: &mut Team, shape: [usize; N], job: Job) -> Result<()>
where
    Dim<[usize; N]>: Dimension,
{
    let ghosts = Ghosts::new(1, Edge::Periodic).without_corners();
    let mut heat = Grid::with_ghosts(world, &Layout::blocks(world, shape), ghosts)?;
    let mut spare = heat.like(world)?;
    job.output.check_writable(world)?;
    job.input.load(world, &mut heat)?;
    let before = Summary::of(world, &heat)?;

    let (mut checkpoints, mut first) = (job.directory.map(Checkpoints::new), 0);
    if let Some(checkpoint) =
        checkpoints.as_mut().map_or(Ok(None), |checkpoints| checkpoints.newest(world))?
    {
        let ((done, input), path) = (checkpoint.value::<(u64, u64)>()?, checkpoint.path().display());
        if input != before.hash || done > job.steps {
            return Err(format!("{path} is of another input, or of more steps: use another directory").into());
        }
        checkpoint.load(world, "heat", &mut heat)?;
        first = done;
        say(world, format!("going on from step {done}, in {path}"));
    }

    let start = Instant::now();
    let (mut due, mut saving) = (start, Duration::ZERO);
    for done in first + 1..=job.steps {
        step(world, &mut heat, &mut spare);
        if let Some(checkpoints) = &checkpoints
            && world.broadcast(u8::from(Instant::now() >= due || done == job.steps), 0) == 1
        {
            let began = Instant::now();
            checkpoints.save(world, &[("heat", &heat)], &(done, before.hash))?;
            (due, saving) =
                (Instant::now() + WORK_PER_CHECKPOINT * began.elapsed(), saving + began.elapsed());
        }
    }
    let each = (start.elapsed() - saving).as_nanos() / u128::from(job.steps - first).max(1);
    job.output.save(world, &heat)?;

    say(
        world,
        format!("{} steps of {shape:?} cells on {} PEs\nstep {each} ns", job.steps - first, world.size()),
    );
    Summary::of(world, &heat)?.check(&before, job.steps, shape.iter().product())?;
    say(world, "verified".into());
    Ok(())
}

/// What is checked of a grid.
#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Summary {
    total: f64,
    least: f64,
    most: f64,
    /// Of the cells and their places, and the same in any layout.
    hash: u64,
}

impl Summary {
    fn of<const N: usize>(world: &mut Team, grid: &Grid<f64, N>) -> Result<Self>
    where
        Dim<[usize; N]>: Dimension,
    {
        let mix = |hash: u64, word: u64| {
            (hash ^ hash >> 29 ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let one = |(index, &cell): ([usize; N], &f64)| {
            let hash = mix(index.iter().fold(mix(0, cell.to_bits()), |hash, &i| mix(hash, i as u64)), 0);
            Self { total: cell, least: cell, most: cell, hash }
        };
        let both = |a: Self, b: Self| Self {
            total: a.total + b.total,
            least: a.least.min(b.least),
            most: a.most.max(b.most),
            hash: a.hash.wrapping_add(b.hash),
        };
        let none = Self { total: 0.0, least: f64::MAX, most: f64::MIN, hash: 0 };
        let all = world.all_reduce(grid.indices().zip(grid.local()).map(one).fold(none, both), both);
        if all.total.is_finite() {
            Ok(all)
        } else {
            Err("the cells must have a finite sum, with no NaN".into())
        }
    }

    /// Diffusion keeps the total, and makes no new extremes. A step and a sum each round a little.
    fn check(&self, before: &Self, steps: u64, cells: usize) -> Result<()> {
        let rounding = 8.0 * f64::EPSILON * before.most.max(-before.least).max(f64::MIN_POSITIVE);
        let slack = rounding * steps as f64;
        let is_kept = (self.total - before.total).abs() <= cells as f64 * (slack + rounding * cells as f64);
        match is_kept && self.least >= before.least - slack && self.most <= before.most + slack {
            true => Ok(()),
            false => Err("the total has changed, or there is a new extreme".into()),
        }
    }
}

struct Job {
    input: Npy,
    output: Npy,
    steps: u64,
    directory: Option<String>,
}

fn say(world: &Team, line: String) {
    if world.rank() == 0 {
        println!("{line}");
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<()> {
    let usage = "usage: heat IN.npy OUT.npy STEPS [--checkpoint DIR]";
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (input, output, steps, directory) = match &arguments[..] {
        [input, output, steps] => (input, output, steps, None),
        [input, output, steps, option, directory] if option == "--checkpoint" => {
            (input, output, steps, Some(directory.clone()))
        }
        _ => return Err(usage.into()),
    };
    let steps = steps.trim().parse().map_err(|_| usage)?;
    let job = Job { input: Npy::new(input), output: Npy::new(output), steps, directory };
    match job.input.shape(world)?[..] {
        [rows, columns] => run(world, [rows, columns], job),
        [planes, rows, columns] => run(world, [planes, rows, columns], job),
        ref shape => Err(format!("{input} has the shape {shape:?}, and heat needs 2 or 3 axes").into()),
    }
}
