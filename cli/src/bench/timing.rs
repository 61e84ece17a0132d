//! Timing something that every PE repeats.

use pgas::prelude::*;
use std::time::{Duration, Instant};

/// How carefully to measure.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The least time of one batch of repeats.
    pub batch: Duration,
    pub batches: usize,
}

/// The nanoseconds of one repeat: the median of the batches. `batch(world, n)` times `n` repeats, and must give the same
/// on every PE.
pub fn median_nanoseconds(
    world: &mut Team,
    effort: Effort,
    mut batch: impl FnMut(&mut Team, usize) -> Duration,
) -> f64 {
    let mut repeats = 2;
    batch(world, repeats);
    while batch(world, repeats) < effort.batch {
        repeats *= 2;
    }
    let mut times: Vec<Duration> = (0..effort.batches).map(|_| batch(world, repeats)).collect();
    times.sort_unstable();
    times[times.len() / 2].as_nanos() as f64 / repeats as f64
}

/// The time of `work` between two barriers, so with remote completion, as PE 0 saw it. Collective.
pub fn between_barriers(world: &mut Team, work: impl FnOnce(&mut Team)) -> Duration {
    world.barrier();
    let start = Instant::now();
    work(world);
    world.barrier();
    Duration::from_nanos(world.broadcast(start.elapsed().as_nanos() as u64, 0))
}
