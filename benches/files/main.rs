//! Times saving beside one plain write, and a plain loop for `heat`'s step. `benches/peers/compare-files` runs it.
//!
//!     PGAS_PES=2 files save DIRECTORY blocked|cyclic|on|grid|checkpoint
//!     files loop STEPS [PLANES] ROWS COLUMNS

use pgas::grid::Split::{Blocks, Whole};
use pgas::grid::files::{Array, Checkpoints, Npy};
use pgas::grid::{Edge, Ghosts, Grid, Layout};
use pgas::prelude::*;
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// That of a cube of 1 GiB of doubles.
const SIDE: usize = 512;

/// The most memory that this process has had, in KiB.
fn peak() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse().unwrap()
}

fn time(world: &mut Team, name: &str, work: impl FnOnce(&mut Team) -> Result<()>) -> Result<()> {
    world.barrier();
    let start = Instant::now();
    work(world)?;
    if world.rank() == 0 {
        println!("{name} {} ns", start.elapsed().as_nanos());
    }
    Ok(())
}

fn save(world: &mut Team, directory: &Path, kind: &str) -> Result<()> {
    let array: Box<dyn Array> = if let "grid" | "checkpoint" = kind {
        // Halved along the last axis, so that half of every chunk comes from another PE.
        let splits = [Whole, Whole, Blocks];
        let layout = Layout::new(world, [SIDE; 3], splits);
        let mut grid = Grid::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic))?;
        grid.ghosted_mut().fill(0.1);
        Box::new(grid)
    } else {
        let dists = [("blocked", Dist::Blocked), ("cyclic", Dist::Cyclic), ("on", Dist::On(0))];
        let dist = dists.iter().find(|dist| dist.0 == kind).ok_or("there is no such layout")?.1;
        let mut array = world.alloc(SIDE.pow(3), dist)?;
        array.local_mut().fill(0.1);
        Box::new(array)
    };
    let (ours, before) = (directory.join("ours"), peak());
    time(world, "save", |world| match kind {
        "checkpoint" => Ok(Checkpoints::new(&ours).save(world, &[("cube", &*array)], &())?),
        _ => Ok(Npy::new(&ours).save(world, &*array)?),
    })?;
    let extra = world.all_reduce(peak() - before, usize::max);
    if world.rank() == 0 {
        println!("extra {} MiB", extra.div_ceil(1024));
        fs::remove_file(&ours).or_else(|_| fs::remove_dir_all(&ours))?;
        File::open(directory)?.sync_all()?;
    }

    let (plain, bytes) =
        (directory.join("plain"), vec![1; if world.rank() == 0 { 8 * SIDE.pow(3) } else { 0 }]);
    time(world, "plain", |world| {
        if world.rank() == 0 {
            let mut file = File::create(&plain)?;
            file.write_all(&bytes)?;
            file.sync_all()?;
        }
        Ok(())
    })?;
    if world.rank() == 0 {
        fs::remove_file(plain)?;
        File::open(directory)?.sync_all()?;
    }
    Ok(())
}

/// One row of a step, from the row itself and the `K` rows beside it. Only its two ends wrap round.
fn row<const K: usize>(to: &mut [f64], from: &[f64], near: [&[f64]; K]) {
    let len = to.len();
    let (from, near) = (&from[..len], near.map(|row| &row[..len]));
    let cell = |i: usize, before: usize, after: usize| {
        let sum = near.iter().fold(-0.0, |sum, row| sum + row[i]) + from[before] + from[after];
        from[i] + 0.1 * (sum - (K + 2) as f64 * from[i])
    };
    (to[0], to[len - 1]) = (cell(0, len - 1, 1), cell(len - 1, len - 2, 0));
    (1..len - 1).for_each(|i| to[i] = cell(i, i - 1, i + 1));
}

fn plain_loop(steps: usize, [planes, rows, columns]: [usize; 3]) {
    let mut old: Vec<f64> = (0..planes * rows * columns).map(|i| (i % 97) as f64).collect();
    let mut new = old.clone();
    let round =
        |i: usize, len: usize| (if i == 0 { len - 1 } else { i - 1 }, if i + 1 == len { 0 } else { i + 1 });
    let start = Instant::now();
    for _ in 0..steps {
        let at = |i: usize, j: usize| &old[(i * rows + j) * columns..];
        for (i, plane) in new.chunks_exact_mut(rows * columns).enumerate() {
            for (j, to) in plane.chunks_exact_mut(columns).enumerate() {
                let ((front, back), (up, down)) = (round(i, planes), round(j, rows));
                match planes {
                    1 => row(to, at(i, j), [at(i, up), at(i, down)]),
                    _ => row(to, at(i, j), [at(front, j), at(back, j), at(i, up), at(i, down)]),
                }
            }
        }
        std::mem::swap(&mut old, black_box(&mut new));
    }
    println!("step {} ns", start.elapsed().as_nanos() / steps as u128);
}

#[pgas::main]
fn main(world: &mut Team) -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let numbers: Vec<usize> = arguments.iter().filter_map(|word| word.parse().ok()).collect();
    match (&arguments.iter().map(String::as_str).collect::<Vec<_>>()[..], &numbers[..]) {
        (["save", directory, kind], _) => save(world, directory.as_ref(), kind)?,
        (["loop", ..], &[steps, rows, columns]) => plain_loop(steps, [1, rows, columns]),
        (["loop", ..], &[steps, planes, rows, columns]) => plain_loop(steps, [planes, rows, columns]),
        _ => return Err("usage: files save DIRECTORY LAYOUT, or files loop STEPS SHAPE..".into()),
    }
    Ok(())
}
