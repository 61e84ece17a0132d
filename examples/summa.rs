//! SUMMA: the product of two block-cyclic matrices.
//!
//!     PGAS_PES=4 cargo run --release --example summa [ORDER [BLOCK]]
//!
//! In each step a column of blocks of `A` is broadcast along the rows of the process grid, and a row of blocks of `B` along
//! its columns. Every PE adds their product to its part of `C`.
//!
//! With `RUSTFLAGS="--cfg faer -C target-cpu=native"` that local product is `faer`'s. Otherwise it is `ndarray`'s, because
//! `faer` takes minutes to build, and every example and test would wait for it.

use pgas::grid::ndarray::{Array2, ArrayViewMut2, Axis, Slice};
use pgas::grid::{Grid, Layout, Split};
use pgas::prelude::*;
use std::error::Error;
use std::ops::Range;
use std::time::Instant;

type Matrix = Grid<f64, 2>;

/// This PE's share of the rows or the columns with these `indices`, which are in one block. `team` runs along that `axis`.
fn panel(team: &mut Team, matrix: &Matrix, axis: usize, indices: Range<usize>) -> Array2<f64> {
    let (owner, local) = matrix.layout().locate([indices.start; 2]);
    let (root, part) = (matrix.layout().coordinates(owner)[axis], matrix.local());
    let mut shape = part.raw_dim();
    shape[axis] = indices.len();
    let mut panel = Array2::zeros(shape);
    if team.rank() == root {
        panel.assign(&part.slice_axis(Axis(axis), Slice::from(local[axis]..local[axis] + indices.len())));
    }
    team.broadcast_slice(panel.as_slice_mut().expect("a new array is one slice"), root);
    panel
}

#[cfg(faer)]
fn add_product(a: &Array2<f64>, b: &Array2<f64>, c: ArrayViewMut2<'_, f64>) {
    use faer::{Accum, MatMut, MatRef, Par};
    let (rows, columns) = c.dim();
    let c = MatMut::from_row_major_slice_mut(c.into_slice().expect("it has no ghosts"), rows, columns);
    let [a, b] = [a, b].map(|panel| {
        MatRef::from_row_major_slice(panel.as_slice().expect("it is one slice"), panel.nrows(), panel.ncols())
    });
    faer::linalg::matmul::matmul(c, Accum::Add, a, b, 1.0, Par::Seq);
}

#[cfg(not(faer))]
fn add_product(a: &Array2<f64>, b: &Array2<f64>, mut c: ArrayViewMut2<'_, f64>) {
    pgas::grid::ndarray::linalg::general_mat_mul(1.0, a, b, 1.0, &mut c);
}

/// `c += a * b`.
fn multiply(world: &mut Team, a: &Matrix, b: &Matrix, c: &mut Matrix, block: usize) -> pgas::Result<()> {
    let (mut row, mut column) = world.split_2d(c.layout().pes()[1])?;
    let order = c.shape()[0];
    for first in (0..order).step_by(block) {
        let indices = first..order.min(first + block);
        let (a, b) = (panel(&mut row, a, 1, indices.clone()), panel(&mut column, b, 0, indices));
        add_product(&a, &b, c.local_mut());
    }
    Ok(())
}

/// The product with a vector that all PEs have.
fn times(world: &mut Team, matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; vector.len()];
    matrix.indices().zip(matrix.local()).for_each(|([i, j], entry)| product[i] += entry * vector[j]);
    world.all_reduce_slice(&mut product, |a, b| a + b);
    product
}

/// An arbitrary whole number from 1 to 8. All sums of products of those are exact.
fn entry(seed: usize) -> f64 {
    let mixed = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1 + ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61)) as f64
}

fn argument(position: usize, default: usize) -> Result<usize, &'static str> {
    let given = std::env::args().nth(position).map_or(Some(default), |text| text.trim().parse().ok());
    let usage = "usage: summa [ORDER [BLOCK]], whole numbers from 1 to 1000000";
    given.filter(|number| (1..=1_000_000).contains(number)).ok_or(usage)
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let (order, block) = (argument(1, 1000)?, argument(2, 128)?);
    let layout = Layout::new(world, [order; 2], [Split::Cyclic(block), Split::Cyclic(block)]);
    let mut a = Matrix::new(world, &layout)?;
    let (mut b, mut c) = (a.like(world)?, a.like(world)?);
    a.fill_with(|[i, j]| entry(i * order + j));
    b.fill_with(|[i, j]| entry((order + i) * order + j));

    world.barrier();
    let start = Instant::now();
    multiply(world, &a, &b, &mut c, block)?;
    let seconds = world.all_reduce(start.elapsed().as_secs_f64(), f64::max);

    // Freivalds' check: C x must equal A (B x).
    let x: Vec<f64> = (0..order).map(|i| entry(2 * order * order + i)).collect();
    let bx = times(world, &b, &x);
    assert!(times(world, &c, &x) == times(world, &a, &bx), "the product is wrong");
    if world.rank() == 0 {
        println!("order {order} in blocks of {block} on {:?} PEs", layout.pes());
        println!("{seconds:.3} s, {:.2} Gflop/s", 2e-9 * (order as f64).powi(3) / seconds);
        println!("verified");
    }
    Ok(())
}
