//! A plan's gather and combine, for `peers/compare-plan`. `peers/scatter.c` does the same with PETSc, on the same indices.
//!
//!     plan PATTERN_COUNT...
//!
//! For each row it prints `row time ns` for a gather, and `row_add time ns` for adding the values back.

use pgas::prelude::*;
use pgas::sparse::Plan;
use std::time::{Duration, Instant};

/// The doubles on each PE.
const PART: usize = 1 << 20;
const BATCH: Duration = Duration::from_millis(8);

/// The `k`th random word of a PE, by SplitMix64.
fn random(pe: usize, k: usize) -> usize {
    let word = (pe << 32 | k).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// A boundary has half its indices on the PE before this one and half on the one after: the nearest elements of a `grid`,
/// or one in 8 of them for a `mesh`. `random` indices are anywhere in the array.
fn indices(row: &str, me: usize, pes: usize) -> Option<Vec<usize>> {
    let (pattern, count) = row.split_once('_')?;
    let (count, len): (usize, _) = (count.parse().ok()?, PART * pes);
    let boundary = |spacing: usize| {
        let starts = [len + me * PART - count / 2 * spacing, (me + 1) * PART];
        let index =
            |k: usize| (starts[k / (count / 2)] + k % (count / 2) * spacing + random(me, k) % spacing) % len;
        (count % 2 == 0 && count * spacing <= PART).then(|| (0..count).map(index).collect())
    };
    match pattern {
        "grid" => boundary(1),
        "mesh" => boundary(8),
        "random" => Some((0..count).map(|k| random(me, k) % len).collect()),
        _ => None,
    }
}

/// The nanoseconds of one call on the slowest PE: the median of seven batches.
fn time(world: &mut Team, mut call: impl FnMut(&mut Team)) -> f64 {
    let mut batch = |repeats: u32| {
        world.barrier();
        let start = Instant::now();
        (0..repeats).for_each(|_| call(world));
        world.all_reduce(start.elapsed().as_secs_f64(), f64::max)
    };
    let mut repeats = 2;
    batch(repeats);
    while batch(repeats) < BATCH.as_secs_f64() {
        repeats *= 2;
    }
    let mut times = [(); 7].map(|()| batch(repeats));
    times.sort_by(f64::total_cmp);
    1e9 * times[3] / f64::from(repeats)
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn std::error::Error>> {
    let mut x = world.alloc_each::<f64>(PART)?;
    for row in std::env::args().skip(1) {
        let indices = indices(&row, world.rank(), world.size()).ok_or(format!("there is no row {row}"))?;
        let (layout, part) = (x.layout(), x.local_mut());
        forall!((i, k) in layout => { part[k] = i as f64 });
        let (plan, mut values) = (Plan::new(world, x.layout(), &indices), vec![0.0; indices.len()]);

        let gather = time(world, |world| plan.gather(world, x.local(), &mut values));
        assert!(values.iter().zip(&indices).all(|(&value, &index)| value == index as f64));
        let add = time(world, |world| plan.combine(world, x.local_mut(), &values, |a, b| a + b));
        if world.rank() == 0 {
            println!("{row} {gather:.1} ns\n{row}_add {add:.1} ns");
        }
    }
    Ok(())
}
