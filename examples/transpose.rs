//! The Parallel Research Kernels' transpose: `B += transpose(A)` and `A += 1`, by strided gets.
//!
//!     PGAS_PES=4 cargo run --release --example transpose [ORDER [ITERATIONS]]
//!
//! Each PE holds a band of rows of both matrices. The order need not be a multiple of the number of PEs.

use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

/// The rows of `A` that are fetched at a time.
const STRIP: usize = 32;

/// `A`, in which each element holds its index, and `B`, which is zero.
fn new_matrices(world: &mut Team, order: usize) -> pgas::Result<(Shared<f64>, Shared<f64>)> {
    let band = order.div_ceil(world.size()) * order;
    let mut a = shared_array![world; f64; order * order; block = band]?;
    let layout = a.layout();
    let mine = world.enter(a.as_local());
    forall!((i, k) in layout => { mine[k] = i as f64 });
    Ok((a, shared_array![world; f64; order * order; block = band]?))
}

/// Adds to this PE's rows of `B` the columns of `A` that have the same numbers.
fn add_columns(a: Frozen<'_, f64>, b: &mut [f64], order: usize) {
    let Some((first, _)) = a.layout().owned().next() else { return };
    let (column, width) = (first / order, b.len() / order);
    let mut tile = vec![0.0; STRIP * width];
    // Each PE starts at its own rows, so that they do not all fetch from the same one.
    let strips = order.div_ceil(STRIP);
    for row in (0..strips).map(|strip| (column / STRIP + strip) % strips * STRIP) {
        let count = STRIP.min(order - row);
        let shape = Strided { count, block: width, local_stride: width, remote_stride: order };
        a.get_strided(row * order + column, &mut tile, shape);
        for (j, line) in b.chunks_mut(order).enumerate() {
            line[row..][..count].iter_mut().enumerate().for_each(|(i, sum)| *sum += tile[i * width + j]);
        }
    }
}

fn sweep(world: &mut Team, a: &mut Shared<f64>, b: &mut Shared<f64>, order: usize) {
    let (from, to) = world.enter((a.as_frozen(), b.as_local()));
    add_columns(from, to, order);
    world.enter(a.as_local()).iter_mut().for_each(|value| *value += 1.0);
}

/// The summed absolute error of `B`.
fn error(world: &mut Team, b: &mut Shared<f64>, order: usize, sweeps: usize) -> f64 {
    let (layout, mut error) = (b.layout(), 0.0);
    let mine = world.enter(b.as_local());
    forall!((i, k) in layout => {
        let expected = (i % order * order + i / order) * sweeps + sweeps * (sweeps - 1) / 2;
        error += (mine[k] - expected as f64).abs();
    });
    world.all_reduce(error, |a, b| a + b)
}

fn argument(position: usize, default: usize) -> Result<usize, &'static str> {
    let given = std::env::args().nth(position).map_or(Some(default), |text| text.trim().parse().ok());
    let usage = "usage: transpose [ORDER [ITERATIONS]], whole numbers from 1 to 1000000";
    given.filter(|number| (1..=1_000_000).contains(number)).ok_or(usage)
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let (order, iterations) = (argument(1, 1000)?, argument(2, 10)?);
    let (mut a, mut b) = new_matrices(world, order)?;
    // The first sweep warms up.
    sweep(world, &mut a, &mut b, order);
    let start = Instant::now();
    (0..iterations).for_each(|_| sweep(world, &mut a, &mut b, order));
    let seconds = world.all_reduce(start.elapsed().as_secs_f64(), f64::max) / iterations as f64;

    let error = error(world, &mut b, order, iterations + 1);
    if world.rank() == 0 {
        let bytes = 2 * a.len() * size_of::<f64>();
        println!("{iterations} iterations on matrices of order {order} on {} PEs", world.size());
        println!("{:.1} MB/s, {seconds:.6} s for each, error {error}", 1e-6 * bytes as f64 / seconds);
        assert!(error < 1e-8);
        println!("verified");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[pgas::test(pes = [1, 2, 5])]
    fn the_result_equals_a_serial_run(world: &mut Team) -> pgas::Result<()> {
        for order in [1, 3, 32, 71] {
            let ((mut a, mut b), mut serial) = (new_matrices(world, order)?, vec![0.0; order * order]);
            for done in 0..3 {
                sweep(world, &mut a, &mut b, order);
                for (i, j) in (0..order).flat_map(|i| (0..order).map(move |j| (i, j))) {
                    serial[j * order + i] += (i * order + j + done) as f64;
                }
            }
            assert!(world.enter(b.as_frozen()).iter().eq(serial));
            assert!(error(world, &mut b, order, 3) == 0.0 && error(world, &mut b, order, 4) >= 3.0);
        }
        Ok(())
    }
}
