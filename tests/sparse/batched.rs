//! Batched add, count and gather against a serial model.

use crate::patterns::Random;
use pgas::prelude::*;
use pgas::{AtomicNumber, sparse};
use pgas_runtime::sim::Sim;

const LEN: usize = 1009;

/// Rank 1 has none.
fn indices(pe: usize, count: usize) -> Vec<usize> {
    let mut random = Random::new(count as u64, pe);
    (0..count * pe.abs_diff(1).min(2)).map(|_| random.below(LEN)).collect()
}

fn check_add<T>(team: &mut Team, dist: Dist, count: usize, value: fn(usize) -> T, plus: fn(T, T) -> T)
where
    T: AtomicNumber + PartialEq,
{
    let (mut array, mut serial) = (team.alloc::<T>(LEN, dist).unwrap(), vec![value(1); LEN]);
    team.enter(array.as_local()).fill(value(1));
    for pe in 0..team.size() {
        (0..).zip(indices(pe, count)).for_each(|(slot, i)| serial[i] = plus(serial[i], value(slot)));
    }
    let mine = indices(team.rank(), count);
    sparse::add(team, &mut array, &mine, &(0..mine.len()).map(value).collect::<Vec<_>>());
    let (layout, part) = (array.layout(), team.enter(array.as_local()));
    assert!(layout.owned().all(|(i, k)| part[k] == serial[i]), "{dist:?}");
}

fn check_count(team: &mut Team, dist: Dist, count: usize) {
    let (mut array, mut serial) = (team.alloc::<u32>(LEN, dist).unwrap(), vec![u32::MAX; LEN]);
    team.enter(array.as_local()).fill(u32::MAX);
    (0..team.size()).flat_map(|pe| indices(pe, count)).for_each(|i| serial[i] = serial[i].wrapping_add(1));
    sparse::count(team, &mut array, &indices(team.rank(), count));
    let (layout, part) = (array.layout(), team.enter(array.as_local()));
    assert!(layout.owned().all(|(i, k)| part[k] == serial[i]), "{dist:?}, {count} indices");
}

fn check_gather<const BYTES: usize>(team: &mut Team, dist: Dist, count: usize) {
    let element = |index: usize| std::array::from_fn(|byte| Random::new(index as u64, byte).word() as u8);
    let mut array = team.alloc::<[u8; BYTES]>(LEN, dist).unwrap();
    let (layout, part) = (array.layout(), team.enter(array.as_local()));
    forall!((i, k) in layout => { part[k] = element(i) });

    let (mine, array) = (indices(team.rank(), count), team.enter(array.as_frozen()));
    let mut found = vec![[0; BYTES]; mine.len()];
    sparse::gather(team, array, &mine, &mut found);
    assert!(found.into_iter().eq(mine.into_iter().map(element)), "{dist:?}, {BYTES} bytes");
}

fn check(team: &mut Team, dist: Dist, count: usize) {
    check_add(team, dist, count, |slot| i32::MAX - slot as i32, i32::wrapping_add);
    // Halves add up exactly in any order.
    check_add(team, dist, count, |slot| slot as f64 / 2.0 - 9.0, |a, b| a + b);
    check_count(team, dist, count);
    check_gather::<3>(team, dist, count);
    // Its five words straddle the loads.
    check_gather::<35>(team, dist, count);
}

#[pgas::test(pes = [1, 3])]
fn batched_calls_equal_the_model(world: &mut Team) {
    for dist in [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(7), Dist::On(world.size() - 1)] {
        check(world, dist, 20_000);
    }
}

#[pgas::test(pes = 3)]
fn lists_may_end_anywhere_near_the_look_ahead_or_a_load(world: &mut Team) {
    // A load holds 5376 counts.
    for count in [0, 1, 2, 127, 128, 131, 132, 5375, 5376, 5377, 5378, 5376 + 131, 2 * 5376 + 1] {
        check_count(world, Dist::On(0), count);
    }
}

#[pgas::test(pes = 2)]
fn offsets_at_and_past_three_bytes_reach_their_elements(world: &mut Team) {
    const LAST: usize = 3000;
    for len in [1 << 24, (1 << 24) + 1, (1 << 24) + LAST / 2] {
        let mut array = world.alloc::<u32>(len, Dist::On(1)).unwrap();
        let indices: Vec<usize> = (len - LAST..len).cycle().take(10 * LAST).collect();
        sparse::count(world, &mut array, &indices);
        sparse::add(world, &mut array, &indices, &indices.iter().map(|&i| i as u32).collect::<Vec<_>>());
        let part = world.enter(array.as_local());
        if world.rank() == 1 {
            assert!(part[..LAST].iter().all(|&element| element == 0));
            assert!((len - LAST..len).all(|i| part[i] == 20 * (1 + i as u32)), "{len} elements");
        }
    }
}

#[test]
fn long_lists_are_counted_over_two_hops() {
    let count = |world: &mut Team, _: &_| {
        let mut array = world.alloc::<u64>(LEN, Dist::Cyclic).unwrap();
        // They are on two PEs, so loads fill up.
        sparse::count(world, &mut array, &[5, 5, 700].repeat(3000));
        let (layout, part) = (array.layout(), world.enter(array.as_local()));
        let each = |i: usize| 3000 * (2 * u64::from(i == 5) + u64::from(i == 700));
        assert!(layout.owned().all(|(i, k)| part[k] == 66 * each(i)));
    };
    Sim::new(66, 6, 2).run(count).unwrap();
}

#[test]
fn batched_calls_equal_the_model_on_a_hostile_network() {
    Sim::new(5, 2, 0).run(|world, _| check(world, Dist::Cyclic, 20_000)).unwrap();
    // So many take two hops.
    Sim::new(66, 6, 1).run(|world, _| check(world, Dist::BlockCyclic(3), 100)).unwrap();
}
