//! Jacobi's iteration on a sparse matrix, in the three versions that docs/profiling.md goes through.
//!
//!     PGAS_PES=4 cargo run --release --example jacobi [gets | plan | balanced [ROWS]]
//!
//! The first rows have far more entries than the last, as in a graph that is sorted by degree.

use pgas::prelude::*;
use pgas::sparse::Plan;
use std::error::Error;
use std::ops::Range;

/// The diagonal is twice the sum of the rest of its row, so each step halves the error.
const STEPS: i32 = 30;

fn entries(row: usize, rows: usize) -> usize {
    4 + (200.0 * (1.0 - row as f64 / rows as f64).powi(3)) as usize
}

/// The columns of a row's entries, which are all -1. Most are near the diagonal, and a few are anywhere.
fn columns(row: usize, rows: usize) -> impl Iterator<Item = usize> {
    (0..entries(row, rows)).map(move |entry| {
        let random = (256 * row + entry).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
        if random.is_multiple_of(97) {
            random % rows
        } else {
            (row + rows - rows / 50 + random % (rows / 25)) % rows
        }
    })
}

fn solution(row: usize) -> f64 {
    (row % 7) as f64
}

/// This PE's share of the rows, when each has the same `cost` in all.
fn share(world: &Team, rows: usize, cost: impl Fn(usize) -> usize) -> Range<usize> {
    let before: Vec<usize> =
        (0..rows).scan(0, |sum, row| Some(std::mem::replace(sum, *sum + cost(row)))).collect();
    let start = |pe| before.partition_point(|&sum| sum * world.size() < pe * (before[rows - 1] + 1));
    start(world.rank())..start(world.rank() + 1)
}

/// Some rows of the system.
struct Rows {
    columns: Vec<Vec<usize>>,
    right_side: Vec<f64>,
}

impl Rows {
    fn new(mine: Range<usize>, rows: usize) -> Self {
        let columns: Vec<Vec<usize>> = mine.clone().map(|row| columns(row, rows).collect()).collect();
        let product = |(row, columns): (usize, &Vec<usize>)| {
            columns.iter().map(|&column| 2.0 * solution(row) - solution(column)).sum()
        };
        Self { right_side: mine.zip(&columns).map(product).collect(), columns }
    }

    /// The next value for each row, where `x` gives the present one for a column.
    fn relax(&self, x: impl Fn(usize) -> f64) -> Vec<f64> {
        let next = |(columns, right_side): (&Vec<usize>, &f64)| {
            (right_side + columns.iter().map(|&column| x(column)).sum::<f64>()) / (2 * columns.len()) as f64
        };
        self.columns.iter().zip(&self.right_side).map(next).collect()
    }
}

fn solve_by_gets(world: &mut Team, rows: Rows, x: &mut Shared<f64>) {
    for _ in 0..STEPS {
        let old = world.enter(x.as_frozen());
        let new = rows.relax(|column| old.get(column));
        world.enter(x.as_local()).copy_from_slice(&new);
    }
}

fn solve_by_plan(world: &mut Team, mut rows: Rows, x: &mut Shared<f64>) {
    let planning = world.region("plan");
    let mut wanted = rows.columns.concat();
    wanted.sort_unstable();
    wanted.dedup();
    rows.columns
        .iter_mut()
        .flatten()
        .for_each(|column| *column = wanted.partition_point(|other| other < column));
    let (plan, mut old) = (Plan::new(world, x.layout(), &wanted), vec![0.0; wanted.len()]);
    drop(planning);
    for _ in 0..STEPS {
        let _step = world.region("step");
        plan.gather(world, x.local(), &mut old);
        x.local_mut().copy_from_slice(&rows.relax(|position| old[position]));
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let usage = "usage: jacobi [gets | plan | balanced [ROWS]], with 100 to 100000000 rows";
    let version = std::env::args().nth(1).unwrap_or("balanced".into());
    let rows = std::env::args().nth(2).map_or(Some(10_000), |text| text.trim().parse().ok());
    let rows = rows.filter(|rows| (100..=100_000_000).contains(rows)).ok_or(usage)?;
    let mine = match version.as_str() {
        "gets" | "plan" => share(world, rows, |_| 1),
        "balanced" => share(world, rows, |row| entries(row, rows)),
        _ => Err(usage)?,
    };
    let mut x = world.alloc_parts::<f64>(mine.len())?;
    let solve = if version == "gets" { solve_by_gets } else { solve_by_plan };
    solve(world, Rows::new(mine.clone(), rows), &mut x);

    let errors = mine.zip(x.local()).map(|(row, value)| (value - solution(row)).abs());
    let error = world.all_reduce(errors.fold(0.0, f64::max), f64::max);
    if world.rank() == 0 {
        println!("{STEPS} steps on {rows} rows and {} PEs, with an error of {error:.1e}", world.size());
        assert!(error <= 6.0 * 0.5f64.powi(STEPS), "each step should halve the error");
        println!("verified");
    }
    Ok(())
}
