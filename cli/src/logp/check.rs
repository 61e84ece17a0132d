//! `pgas logp measure --check`: a plain ping-pong, which shares no code with the measurement.

use super::micros;
use crate::bench::timing::{Effort, median_nanoseconds};
use pgas::logp::Model;
use pgas::prelude::*;
use std::time::{Duration, Instant};

/// Compares the model's round trips with real ones, at 3, 30, 300 bytes and so on. Collective.
pub fn lines(world: &mut Team, [from, to]: [usize; 2], model: &Model) -> pgas::Result<Vec<String>> {
    let largest = model.rows().last().map_or(0, |row| row.bytes);
    let (mut inbox, mut signals) = (world.alloc_each::<u8>(largest)?, world.alloc_each::<u64>(1)?);
    let (inbox, signals) = world.enter((inbox.as_window(), signals.as_atomics()));
    let (me, message, mut trips) = (world.rank(), vec![1; largest], 0);

    let mut lines =
        vec![format!("\n{:>10} {:>12} {:>12} {:>8}", "round trip", "predicted us", "direct us", "error")];
    let sizes = std::iter::successors(Some(3), |size| Some(10 * size)).take_while(|&size| size < largest);
    for bytes in
        sizes.flat_map(|size| (size..largest).find(|&size| model.rows().iter().all(|row| row.bytes != size)))
    {
        let effort = Effort { batch: Duration::from_micros(500), batches: 9 };
        let direct = 1e-9
            * median_nanoseconds(world, effort, |world, count| {
                let start = Instant::now();
                for trip in trips + 1..=trips + count as u64 {
                    if me == from {
                        inbox.put_signal((to, 0), &message[..bytes], signals, (to, 0), Signal::Set(trip));
                        signals.wait_until(0, |signal| signal == trip);
                    } else if me == to {
                        signals.wait_until(0, |signal| signal == trip);
                        inbox.put_signal((from, 0), &[], signals, (from, 0), Signal::Set(trip));
                    }
                }
                trips += count as u64;
                Duration::from_nanos(world.broadcast(start.elapsed().as_nanos() as u64, from))
            });
        let predicted = model.round_trip(bytes);
        let error = 100.0 * (predicted / direct - 1.0);
        lines.push(format!("{bytes:10} {:>12} {:>12} {error:+7.1}%", micros(predicted), micros(direct)));
    }
    Ok(lines)
}
