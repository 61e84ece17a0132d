//! The Parallel Research Kernels' star stencil, with halos that travel by put with signal.
//!
//!     PGAS_PES=4 cargo run --release --example stencil [ORDER [ITERATIONS]]
//!
//! Each PE holds a band of the grid's rows, and waits only for its two neighbours: there is no barrier in the loop.

use pgas::prelude::*;
use std::error::Error;
use std::ops::Range;
use std::time::Instant;

const RADIUS: usize = 2;
const ABOVE: usize = 0;
const BELOW: usize = 1;

/// One PE's rows of a square grid.
struct Band {
    order: usize,
    rows: Range<usize>,
    /// With a halo of `RADIUS` rows above and below.
    input: Vec<f64>,
    output: Vec<f64>,
}

impl Band {
    fn new(world: &Team, order: usize, initial: impl Fn(usize, usize) -> f64) -> Self {
        let rows = order * world.rank() / world.size()..order * (world.rank() + 1) / world.size();
        let mut input = vec![0.0; RADIUS * order];
        input.extend(rows.clone().flat_map(|i| (0..order).map(move |j| (i, j))).map(|(i, j)| initial(i, j)));
        input.resize(input.len() + RADIUS * order, 0.0);
        Self { order, output: vec![0.0; rows.len() * order], rows, input }
    }

    /// Adds the stencil of the input to each interior point of the output, and then 1 to the input.
    fn sweep(&mut self) {
        let (order, width) = (self.order, self.order - 2 * RADIUS);
        for i in self.rows.start.max(RADIUS)..self.rows.end.min(order - RADIUS) {
            let first = (i - self.rows.start) * order + RADIUS;
            let (output, centre) = (&mut self.output[first..][..width], first + RADIUS * order);
            for k in 1..=RADIUS {
                let weight = 1.0 / (2 * k * RADIUS) as f64;
                let [left, right, up, down] =
                    [centre - k, centre + k, centre - k * order, centre + k * order]
                        .map(|start| &self.input[start..][..width]);
                for j in 0..width {
                    output[j] += weight * (right[j] - left[j] + down[j] - up[j]);
                }
            }
        }
        self.input.iter_mut().for_each(|value| *value += 1.0);
    }
}

/// Runs the sweeps, and gives the seconds that all but the first took.
fn run(world: &mut Team, band: &mut Band, sweeps: usize) -> pgas::Result<f64> {
    let (me, halo, end) = (world.rank(), RADIUS * band.order, band.input.len());
    // A neighbour can be one sweep ahead, so each side has a slot for even sweeps and one for odd.
    let (mut inbox, mut arrived) = (world.alloc_each::<f64>(4 * halo)?, world.alloc_each::<u64>(4)?);
    let (inbox, arrived) = world.enter((inbox.as_window(), arrived.as_atomics()));

    // The neighbour, its side, where the rows that it needs start, and where its own go.
    let above = me.checked_sub(1).map(|pe| (pe, ABOVE, halo, 0));
    let below = (me + 1 < world.size()).then_some((me + 1, BELOW, end - 2 * halo, end - halo));
    let mut start = Instant::now();
    for sweep in 0..sweeps {
        let (slot, stamp) = (|side: usize| 2 * side + sweep % 2, sweep as u64 + 1);
        for (pe, side, edge, _) in above.into_iter().chain(below) {
            let (rows, theirs) = (&band.input[edge..][..halo], slot(ABOVE + BELOW - side));
            inbox.put_signal((pe, theirs * halo), rows, arrived, (pe, theirs), Signal::Set(stamp));
        }
        for (_, side, _, ghost) in above.into_iter().chain(below) {
            arrived.wait_until(slot(side), |seen| seen == stamp);
            inbox.get_slice((me, slot(side) * halo), &mut band.input[ghost..][..halo]);
        }
        band.sweep();
        if sweep == 0 {
            start = Instant::now();
        }
    }
    Ok(world.all_reduce(start.elapsed().as_secs_f64(), f64::max))
}

fn argument(position: usize, default: usize) -> Result<usize, &'static str> {
    let given = std::env::args().nth(position).map_or(Some(default), |text| text.trim().parse().ok());
    let usage = "usage: stencil [ORDER [ITERATIONS]], whole numbers from 1 to 1000000";
    given.filter(|number| (1..=1_000_000).contains(number)).ok_or(usage)
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let (order, iterations) = (argument(1, 1000)?, argument(2, 20)?);
    let least = (RADIUS * world.size()).max(2 * RADIUS + 1);
    if order < least {
        return Err(format!("ORDER is {order}, and on {} PEs must be at least {least}", world.size()).into());
    }
    let (mut band, sweeps) = (Band::new(world, order, |i, j| (i + j) as f64), iterations + 1);
    let seconds = run(world, &mut band, sweeps)? / iterations as f64;

    let interior = (order - 2 * RADIUS).pow(2) as f64;
    let norm = world.all_reduce(band.output.iter().map(|x| x.abs()).sum::<f64>(), |a, b| a + b) / interior;
    if world.rank() == 0 {
        let flops = (8 * RADIUS + 3) as f64 * interior;
        println!("{iterations} iterations on a grid of order {order} on {} PEs", world.size());
        println!("{:.1} MFLOP/s, {seconds:.6} s for each, norm {norm}", 1e-6 * flops / seconds);
        assert!((norm - 2.0 * sweeps as f64).abs() < 1e-8, "the norm should be {}", 2 * sweeps);
        println!("verified");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The errors of two stale halos cancel in the norm, so this looks at every point, of an input that is not linear.
    #[pgas::test(pes = [1, 2, 5])]
    fn every_point_equals_the_formula(world: &mut Team) -> pgas::Result<()> {
        let initial = |i: usize, j: usize| ((i * i * 7 + j * j * 3 + i * j) % 101) as f64;
        for order in [10, 37] {
            let mut band = Band::new(world, order, initial);
            run(world, &mut band, 25)?;
            for (n, &found) in band.output.iter().enumerate() {
                let (i, j) = (band.rows.start + n / order, n % order);
                let arm = |k| initial(i + k, j) - initial(i - k, j) + initial(i, j + k) - initial(i, j - k);
                let inside = [i, j].iter().all(|at| (2..order - 2).contains(at));
                assert_eq!(found, if inside { 25.0 * (arm(1) / 4.0 + arm(2) / 8.0) } else { 0.0 });
            }
        }
        Ok(())
    }
}
