//! The map, the bag and the pool, against serial models.

use crate::{mix, simulate};
use pgas::prelude::*;
use pgas::remote::{self, DistBag, DistMap};
use pgas_runtime::sim::Sim;
use std::collections::BTreeMap;

type Model = BTreeMap<String, Vec<u32>>;

/// Each member has keys of its own, so the order of the members does not matter. They are more than the slots in which a
/// sender merges.
fn operations(seed: u64, pe: usize, count: u32) -> impl Iterator<Item = (u64, String, u32)> {
    (0..count).map(move |n| {
        let word = mix(seed << 48 | (pe as u64) << 32 | u64::from(n));
        (word % 8, format!("{pe}/{}", (word >> 8) % [7, 5000][n as usize % 2]), n)
    })
}

fn toggle(value: &mut Option<Vec<u32>>, number: u32) {
    *value = match value.take() {
        Some(numbers) if numbers.len() % 2 == 1 => None,
        numbers => Some([numbers.unwrap_or_default(), vec![number]].concat()),
    };
}

/// Checks each lookup against `get`, and gives what is left.
fn model(seed: u64, pe: usize, count: u32, mut get: impl FnMut(Option<&Vec<u32>>)) -> Model {
    let mut model = Model::new();
    for (kind, key, number) in operations(seed, pe, count) {
        match kind {
            0 => _ = model.insert(key, vec![number]),
            1 => _ = model.remove(&key),
            2 => get(model.get(&key)),
            _ => model.entry(key).or_default().push(number),
        }
    }
    for (kind, key, number) in operations(seed + 1, pe, count) {
        let mut value = model.remove(&key);
        if kind == 0 {
            value = Some(Vec::new())
        } else {
            toggle(&mut value, number)
        }
        model.extend(value.map(|value| (key, value)));
    }
    model
}

fn check_map(team: &mut Team, seed: u64, count: u32) {
    let (me, mut map) = (team.rank(), DistMap::<String, Vec<u32>>::new(team));
    assert!(map.is_empty(team) && map.top_k(team, 3, |a, b| a.cmp(&b)).is_empty());
    // Joining is associative and not commutative, so it shows the order too.
    let join = |old: &mut Vec<u32>, new| old.extend(new);
    let found = map.combine(team, join, |map| {
        let mut replies = Vec::new();
        for (kind, key, number) in operations(seed, me, count) {
            match kind {
                0 => map.insert(key, vec![number]),
                1 => map.remove(&key),
                2 => replies.push(map.get(&key)),
                _ => map.combine(key, vec![number]),
            }
        }
        replies.into_iter().map(|reply| reply.wait()).collect::<Vec<_>>()
    });
    let change = |_: &String, value: &mut Option<Vec<u32>>, number| toggle(value, number);
    map.update(team, change, |map| {
        for (kind, key, number) in operations(seed + 1, me, count) {
            if kind == 0 { map.insert(key, Vec::new()) } else { map.update(key, number) }
        }
    });

    let mut found = found.iter();
    model(seed, me, count, |value| assert_eq!(found.next().unwrap().as_ref(), value));
    let all: Model = (0..team.size()).flat_map(|pe| model(seed, pe, count, |_| ())).collect();
    let mine: Model = map.local().map(|(key, value)| (key.clone(), value.clone())).collect();
    assert!(mine.iter().eq(all.iter().filter(|entry| map.owner(entry.0.as_str()) == me)));
    assert!(mine.iter().all(|(key, value)| map.get_local(key.as_str()) == Some(value)));
    assert_eq!((map.len(team), map.local_len()), (all.len(), mine.len()));

    let keys: Vec<String> =
        operations(seed, 0, count / 3 * (me as u32 % 3)).map(|operation| operation.1).collect();
    assert!(map.get_many(team, &keys).iter().map(Option::as_ref).eq(keys.iter().map(|key| all.get(key))));
    let mut sorted: Vec<_> = all.into_iter().collect();
    sorted.sort_by(|a, b| (&b.1, &b.0).cmp(&(&a.1, &a.0)));
    for k in [0, 1, 10, usize::MAX] {
        assert!(map.top_k(team, k, |a, b| (a.1, a.0).cmp(&(b.1, b.0))) == sorted[..k.min(sorted.len())]);
    }

    map.local_mut().for_each(|(_, value)| value.push(7));
    map.retain(|_, value| value.len() == 1);
    let left =
        team.all_reduce(map.into_local().inspect(|entry| assert_eq!(entry.1, [7])).count(), |a, b| a + b);
    assert_eq!(left, sorted.iter().filter(|entry| entry.1.is_empty()).count());
}

fn check_bag(team: &mut Team, seed: u64, most: usize) {
    let (me, pes) = (team.rank(), team.size());
    let count = |pe: usize| (mix(seed << 32 | pe as u64) as usize % (2 * most)).saturating_sub(most);
    let items = |pe: usize| (0..count(pe)).map(move |n| (pe, n));
    let (mut bag, total): (DistBag<_>, usize) = (items(me).collect(), (0..pes).map(count).sum());
    bag.rebalance(team);
    let share = total / pes + usize::from(me < total % pes);
    assert_eq!((bag.local().len(), bag.len(team)), (share, total));
    assert_eq!(
        bag.local().iter().filter(|item| item.0 == me).count(),
        share.min(count(me)),
        "too many have moved"
    );
    bag.redistribute(team, |item| item.0);
    bag.local_mut().sort_unstable();
    assert!(bag.into_local().into_iter().eq(items(me)));
}

/// Task `n` makes `2n` and `2n + 1`, but some branches are cut. Each that is left must run once.
fn check_pool(team: &mut Team, seed: u64, end: u64) {
    let children = |task: u64| {
        [2 * task, 2 * task + 1].into_iter().filter(|&n| n < end && !mix(n ^ seed).is_multiple_of(9))
    };
    let (mut expected, mut next, mut ran) = (Vec::from_iter(4..8), 0, Vec::new());
    let first = (4..8).filter(|&task| (mix(seed) + task % 2) as usize % team.size() == team.rank());
    remote::run_pool(team, first.collect::<Vec<_>>(), |task, pool| {
        ran.push(task);
        pool.extend(children(task));
    });
    while let Some(&task) = expected.get(next) {
        expected.extend(children(task));
        next += 1;
    }
    if let Some(ran) = team.gather_varying(&ran, 0) {
        let mut ran = ran.concat();
        ran.sort_unstable();
        assert!(ran == expected, "seed {seed}");
    }
}

#[pgas::test(pes = 3)]
fn they_equal_their_models(world: &mut Team) {
    check_map(world, 0, 20_000);
    (0..4).for_each(|seed| check_bag(world, seed, 30_000));
    check_pool(world, 0, 1 << 21);
    remote::run_pool(world, None, |_: u64, _| unreachable!());
}

#[test]
fn they_equal_their_models_on_a_hostile_network() {
    simulate(0..21, &|world, seed| {
        check_map(world, seed, 200);
        check_bag(world, seed, 20);
        check_pool(world, seed, 1 << 14);
    });
    Sim::new(70, 4, 1).run(|world, _| check_pool(world, 1, 1 << 16)).unwrap();
}

#[test]
fn keys_with_a_pattern_spread_evenly() {
    let spread = |world: &mut Team, _: &_| {
        let map = DistMap::<u64, ()>::new(world);
        for shift in [0, 7, 32, 50] {
            let mine = (0..7000).filter(|n| map.owner(&(n << shift)) == world.rank()).count();
            // A share is 1000 keys, with a standard deviation of 29.
            assert!(mine.abs_diff(1000) < 150, "{mine} keys with a shift of {shift}");
        }
    };
    Sim::new(7, 7, 0).run(spread).unwrap();
}
