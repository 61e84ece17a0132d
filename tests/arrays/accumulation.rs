//! Adding runs to an array from every PE at once, against a serial sum.

use crate::model::{Random, assert_holds, for_seeds};
use pgas::prelude::*;
use pgas::{Complex, Summable};
use std::fmt::Debug;

everywhere! {
    pes = [1, 3];
    every_members_runs_and_blocks_are_summed,
    a_scaled_run_is_multiplied_first,
    a_sum_keeps_its_place_in_program_order,
}

#[pgas::test(pes = 3, on = mixed, env = [("PGAS_NET_FORCE", "direct,nic_atomics,mr_allocated")])]
fn as_on_hardware(world: &mut Team) -> pgas::Result<()> {
    on_real_pes(world)
}

/// `make` gives small whole numbers, whose sums are exact in any order.
fn sums<T: Summable + PartialEq + Debug>(
    world: &mut Team,
    random: &mut Random,
    make: fn(usize) -> T,
    add: fn(T, T) -> T,
) -> pgas::Result<()> {
    let len = 10 + random.below(9000);
    let (mut array, mut model) = (world.alloc::<T>(len, random.dist(world.size()))?, vec![T::zeroed(); len]);
    let window = world.enter(array.as_window());
    for step in 0..8 * world.size() {
        let block = 1 + random.size(len - 1) / [1, 200][step % 2];
        let (local_stride, remote_stride) = (block + random.below(3), block + random.below(3));
        let count = if step % 3 == 0 { 1 } else { 1 + random.below((len - block) / remote_stride + 1) };
        let at = random.below(len - (count - 1) * remote_stride - block + 1);
        let values: Vec<T> = (0..count * local_stride).map(|_| make(random.below(100))).collect();
        for (n, k) in (0..count).flat_map(|n| (0..block).map(move |k| (n, k))) {
            let sum = &mut model[at + n * remote_stride + k];
            *sum = add(*sum, values[n * local_stride + k]);
        }
        match count {
            _ if step / 8 != world.rank() => {}
            1 => window.accumulate(at, &values[..block]),
            _ => {
                window.accumulate_strided(at, &values, Strided { count, block, local_stride, remote_stride })
            }
        }
    }
    assert_holds(world, &mut array, &model);
    Ok(())
}

fn every_members_runs_and_blocks_are_summed(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 2, |world, random| {
        sums(world, random, |n| Complex::new(n as f64, 50.0 - n as f64), |a, b| a + b)?;
        sums(world, random, |n| [n as f32, 1.0, -2.0], |a, b| std::array::from_fn(|k| a[k] + b[k]))?;
        sums(world, random, |n| i32::MAX - n as i32, i32::wrapping_add)?;
        sums(world, random, |n| u64::MAX - n as u64, u64::wrapping_add)
    })
}

fn a_scaled_run_is_multiplied_first(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc::<Complex<f64>>(20_001, Dist::Blocked)?;
    let values = Vec::from_iter((1..20_001).map(|n| Complex::new(n as f64, 1.0)));
    world.enter(array.as_window()).accumulate_scaled(1, Complex::I, &values);
    let pes = world.size() as f64;
    let expected = (0..20_001).map(|n| Complex::new(if n == 0 { 0.0 } else { -pes }, pes * n as f64));
    assert_holds(world, &mut array, &Vec::from_iter(expected));
    Ok(())
}

/// Long puts and gets go outside the stream of messages, and sums inside it.
fn a_sum_keeps_its_place_in_program_order(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(3000)?;
    let (window, at) = (world.enter(array.as_window()), ((world.rank() + 1) % world.size(), 0));
    for (len, round) in [3000, 1, 600, 3000].into_iter().zip(1..) {
        let mut values = vec![round; len];
        window.accumulate(at, &values);
        window.put_slice(at, &values);
        window.accumulate(at, &values);
        window.get_slice(at, &mut values);
        assert_eq!(values, vec![2 * round; len]);
    }
    Ok(())
}

/// The owner's threads, its neighbour and its handler all add to the same words, so a missing lock loses terms.
#[pgas::test(pes = 3, on = mixed)]
fn no_term_is_lost_under_contention(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc::<f64>(5000, Dist::On(0))?;
    let (window, ones) = (world.enter(array.as_window()), [1.0; 5000]);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..300).for_each(|_| window.accumulate(0, &ones)));
        }
    });
    assert_holds(world, &mut array, &[1800.0; 5000]);
    Ok(())
}
