//! A `forall!` sum over this PE's part, against the same sum over a `Vec`.

use crate::comparison::Comparisons;
use pgas::Layout;
use pgas::prelude::*;
use std::hint::black_box;

/// On each PE. It fits in the cache, so that the loop is measured and not the memory.
const LEN: usize = 4000;
const TARGET: f64 = 1.1;

#[inline(never)]
fn sum_local(layout: Layout, mine: &[u64]) -> u64 {
    let mut sum = 0;
    forall!((_, k) in layout => { sum += mine[k] });
    sum
}

#[inline(never)]
fn sum_frozen(frozen: Frozen<'_, u64>) -> u64 {
    let (mut sum, mine) = (0, frozen.local());
    forall!((_, k) in frozen => { sum += mine[k] });
    sum
}

#[inline(never)]
fn sum_vec(values: &[u64]) -> u64 {
    let mut sum = 0;
    for value in values {
        sum += value;
    }
    sum
}

pub fn measure(world: &mut Team, comparisons: &mut Comparisons, name: &str, dist: Dist) -> pgas::Result<()> {
    let pes = if let Dist::On(_) = dist { 1 } else { world.size() };
    let mut array = world.alloc::<u64>(LEN * pes, dist)?;
    let layout = array.layout();
    let mine = world.enter(array.as_local());
    forall!((i, k) in layout => { mine[k] = i as u64 });
    let values = mine.to_vec();
    let mut compare = |phase: &str, sum: &dyn Fn() -> u64| {
        assert_eq!(sum(), sum_vec(&values));
        comparisons.run(
            &format!("sum_{phase}/{name}"),
            values.len(),
            TARGET,
            [("forall", &|| _ = black_box(sum())), ("vec", &|| _ = black_box(sum_vec(&values)))],
        );
    };
    compare("local", &|| sum_local(layout, mine));
    let frozen = world.enter(array.as_frozen());
    compare("frozen", &|| sum_frozen(frozen));
    Ok(())
}
