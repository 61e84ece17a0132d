//! The operations that `pgas check` verifies and times.

use crate::bench::Failure;
use pgas::prelude::*;
use std::time::{Duration, Instant};

/// Lengths in words, on both sides of those at which transfers change their method.
const LENS: [usize; 4] = [1, 1000, 5000, 1 << 17];
const LONGEST: usize = LENS[LENS.len() - 1];
/// How long each figure is measured.
const EFFORT: Duration = Duration::from_millis(100);

/// Has every PE work on its `partner`'s memory. Several PEs may have the same one.
pub fn verify(world: &mut Team, partner: usize) -> Result<(), Failure> {
    let (me, pes) = (world.rank(), world.size() as u64);
    let (mut data, mut words) = (world.alloc_each::<u64>(LONGEST)?, world.alloc_each::<u64>(2)?);
    let (data, words) = world.enter((data.as_window(), words.as_atomics()));
    let writers = world.all_gather(partner).iter().filter(|&&other| other == me).count() as u64;
    let insist =
        |holds: bool, what: &str| holds.then_some(()).ok_or(format!("{what} went wrong, on PE {me}"));
    for (len, round) in LENS.into_iter().zip(1..) {
        let pattern =
            |pe: usize| -> Vec<u64> { (0..len).map(|at| (at as u64) << 32 | (pe + len) as u64).collect() };
        let holds_pattern = |pe| {
            let mut found = vec![0; len];
            data.get_slice((pe, 0), &mut found);
            found == pattern(pe)
        };
        data.put_signal((partner, 0), &pattern(partner), words, (partner, 0), Signal::Add(1));
        words.wait_until(0, |signals| signals == round * writers);
        insist(writers == 0 || holds_pattern(me), &format!("a put of {} bytes with a signal", 8 * len))?;
        insist(holds_pattern(partner), &format!("a get of {} bytes from PE {partner}", 8 * len))?;
        world.barrier();
    }
    let tickets: u64 = (0..100).map(|_| words.fetch_add((partner, 1), 1)).sum();
    world.barrier();
    let (mine, all) = (words.load((me, 1)), 100 * writers);
    let [tickets, expected, ranks] = world
        .all_reduce([tickets, all * all.saturating_sub(1) / 2, me as u64], |a, b| {
            std::array::from_fn(|index| a[index] + b[index])
        });
    insist(ranks == pes * (pes - 1) / 2, "a reduction")?;
    Ok(insist(mine == all && tickets == expected, "an atomic addition")?)
}

/// The microseconds of a get from `partner` and the MB/s of long puts to it, for a PE that has a `turn`: its node's
/// number, and how many nodes there are. No node is at both ends of two measurements at once.
pub fn time(world: &mut Team, partner: usize, turn: Option<(usize, usize)>) -> Result<(f64, f64), Failure> {
    let mut data = world.alloc_each::<u64>(LONGEST)?;
    let (data, values, mut figures) = (world.enter(data.as_window()), vec![1; LONGEST], (0.0, 0.0));
    for round in 0..3 {
        if turn.is_some_and(|(node, nodes)| round == if node + 1 == nodes { 2 } else { node % 2 }) {
            let get = median_seconds(|| _ = std::hint::black_box(data.get((partner, 0))));
            let puts = median_seconds(|| {
                (0..4).for_each(|_| data.put_slice((partner, 0), &values));
                data.quiet();
            });
            figures = (get * 1e6, (4 * size_of_val(&values[..])) as f64 / puts / 1e6);
        }
        world.barrier();
    }
    Ok(figures)
}

fn median_seconds(operation: impl Fn()) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < EFFORT {
        let before = Instant::now();
        operation();
        times.push(before.elapsed());
    }
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64()
}
