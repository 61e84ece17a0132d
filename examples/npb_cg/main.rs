//! NAS CG: an eigenvalue of a random sparse matrix by inverse iteration, checked against NASA's.
//!
//!     PGAS_PES=4 cargo run --release --example npb_cg [S|W|A]

mod problem;
mod solver;

use pgas::prelude::*;
use problem::CLASSES;
use solver::{Matrix, Solver, dot, update};
use std::time::Instant;

const ITERATIONS: usize = 15;
const STEPS: usize = 25;

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or("S".into());
    let class = CLASSES.iter().find(|class| class.name.eq_ignore_ascii_case(name.trim()));
    let class = class.ok_or("usage: npb_cg [S|W|A]")?;

    let mut x = world.alloc::<f64>(class.order, Dist::Blocked)?;
    let mut z = world.alloc::<f64>(class.order, Dist::Blocked)?;
    let rows = class.rows(&x.layout(), world.rank());
    let non_zeros = world.all_reduce(rows.iter().map(Vec::len).sum::<usize>(), |a, b| a + b);
    let (mut matrix, mut solver) = (Matrix::new(world, &x, &rows), Solver::new(world, &x, 0.0)?);
    drop(rows);

    x.local_mut().fill(1.0);
    let (start, mut zeta, mut residual) = (Instant::now(), 0.0, 0.0);
    for _ in 0..ITERATIONS {
        residual = solver.solve(world, &mut matrix, &x, &mut z, STEPS);
        zeta = class.shift + 1.0 / dot(world, &x, &z);
        let norm = dot(world, &z, &z).sqrt();
        update(&mut x, &z, |_, z| z / norm);
    }

    if world.rank() == 0 {
        let (order, pes, time) = (class.order, world.size(), start.elapsed());
        println!("class {}: {order} rows with {non_zeros} non-zeros on {pes} PEs in {time:.3?}", class.name);
        println!("zeta {zeta:.15}");
        println!("residual {residual:.3e}");
        assert!((zeta / class.zeta - 1.0).abs() <= 1e-10, "NASA's zeta is {}", class.zeta);
        println!("verified");
    }
    Ok(())
}
