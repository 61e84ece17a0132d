//! Plans against a serial model, what they send, and their misuse.

use crate::patterns::Random;
use pgas::prelude::*;
use pgas::sparse::Plan;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::wait_for_time;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

/// Nothing, scattered indices that repeat, long runs, a stride, or a mix.
fn indices(seed: u64, pe: usize, len: usize) -> Vec<usize> {
    let mut random = Random::new(seed, pe);
    let mut list = Vec::new();
    for _ in 0..random.below(4) * len.min(1) {
        let (start, count) = (random.below(len), random.below(len));
        match random.below(3) {
            0 => list.extend((0..count).map(|_| random.below(len))),
            1 => list.extend((start..start + count).map(|index| index % len)),
            _ => list.extend((start..len).step_by(3)),
        }
    }
    list
}

/// Combines and then gathers, with both in flight twice over.
fn check_type<T: Pod + PartialEq + Debug>(
    team: &mut Team,
    seed: u64,
    like: &Shared<u8>,
    plan: &Plan,
    make: fn(u64) -> T,
    op: fn(T, T) -> T,
) {
    let (layout, len, me) = (like.layout(), like.layout().len(), team.rank());
    let value = |pe: usize, k: usize| make(Random::new(k as u64, pe).word());
    let before: Vec<T> = (0..len).map(|index| value(usize::MAX, index)).collect();
    let mut after = before.clone();
    for pe in (0..2).flat_map(|_| 0..team.size()) {
        let mut merged = BTreeMap::new();
        for (k, index) in indices(seed, pe, len).into_iter().enumerate() {
            merged.entry(index).and_modify(|old| *old = op(*old, value(pe, k))).or_insert(value(pe, k));
        }
        merged.into_iter().for_each(|(index, merged)| after[index] = op(after[index], merged));
    }

    let (mine, mut part) =
        (indices(seed, me, len), layout.owned().map(|(i, _)| before[i]).collect::<Vec<T>>());
    let values: Vec<T> = (0..mine.len()).map(|k| value(me, k)).collect();
    let (mut early, mut late) = (values.clone(), values.clone());
    let gathering = plan.start_gather(team, &part, &mut early);
    let combining = plan.start_combine(team, &values, op);
    plan.combine(team, &mut part, &values, op);
    while !combining.is_complete() {}
    combining.wait(&mut part);
    plan.gather(team, &part, &mut late);
    gathering.wait();
    assert!(layout.owned().all(|(i, k)| part[k] == after[i]), "{layout:?}");
    assert!(
        mine.iter().enumerate().all(|(k, &i)| (early[k], late[k]) == (before[i], after[i])),
        "{layout:?}"
    );
}

fn check(team: &mut Team, seed: u64, len: usize) {
    let dists = [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(20), Dist::On(team.size() / 2)];
    let like = match dists.get(seed as usize % 5) {
        Some(&dist) => team.alloc::<u8>(len, dist).unwrap(),
        None => team.alloc_parts([len / 3, 0, len][team.rank() % 3]).unwrap(),
    };
    let plan = Plan::new(team, like.layout(), &indices(seed, team.rank(), like.layout().len()));
    // Sums of these round differently in any other order.
    check_type(team, seed, &like, &plan, |word| (word as i32 as f64).powi(3), |a, b| a + b);
    // Composing linear maps is associative, but not commutative.
    let compose = |[a, b, c]: [u8; 3], [d, e, f]: [u8; 3]| {
        [a.wrapping_mul(d), b.wrapping_mul(d).wrapping_add(e), c ^ f]
    };
    check_type(
        team,
        seed,
        &like,
        &plan,
        |word| [word as u8 | 1, (word >> 8) as u8, (word >> 16) as u8],
        compose,
    );
}

#[test]
fn plans_match_the_serial_model_on_a_hostile_network() {
    for seed in 0..14 {
        let sim = Sim::new(1 + seed as usize % 7, 1 + seed as usize % 3, seed);
        let lens = [0, 3, 300, 300, 301];
        sim.run(|world, _| (0..5).for_each(|n| check(world, 6 * seed + n, lens[n as usize]))).unwrap();
    }
}

#[pgas::test(pes = 3, on = [one_node, mixed])]
fn plans_match_the_serial_model(world: &mut Team) {
    (0..5).for_each(|seed| check(world, seed, 20_000));

    #[derive(Clone, Copy, Pod)]
    #[repr(C, align(256))]
    struct Wide([u64; 32]);
    let mut array = world.alloc::<Wide>(world.size(), Dist::Cyclic).unwrap();
    let (plan, mut values) = (Plan::new(world, &array, &[2, 0]), [Wide([9; 32]); 2]);
    array.local_mut()[0] = Wide([world.rank() as u64; 32]);
    plan.gather(world, array.local(), &mut values);
    assert_eq!(values.map(|wide| wide.0), [[2; 32], [0; 32]]);
}

/// Long lists travel in another order, and are walked with prefetching.
#[pgas::test(pes = 2, on = one_node)]
fn long_lists_match_the_serial_model(world: &mut Team) {
    long_lists(world);
}

/// A simulated PE has no last cache, so its own entries go in blocks too.
#[test]
fn long_lists_match_the_serial_model_in_the_simulator() {
    Sim::new(2, 2, 0).run(|world, _| long_lists(world)).unwrap();
}

fn long_lists(world: &mut Team) {
    const LEN: usize = 300_000;
    let list = |pe| {
        let mut random = Random::new(0, pe);
        (0..200_000).map(move |_| random.below(LEN))
    };
    let mut serial = vec![0; LEN];
    (0..2).flat_map(|pe| list(pe).enumerate()).for_each(|(k, index)| serial[index] += k);
    for dist in [Dist::Cyclic, Dist::On(1)] {
        let (mut x, mine) = (world.alloc::<usize>(LEN, dist).unwrap(), Vec::from_iter(list(world.rank())));
        let (plan, mut values) = (Plan::new(world, &x, &mine), Vec::from_iter(0..mine.len()));
        plan.combine(world, x.local_mut(), &values, |a, b| a + b);
        plan.gather(world, x.local(), &mut values);
        assert!(x.layout().owned().all(|(i, k)| x.local()[k] == serial[i]));
        assert!(values.into_iter().eq(mine.iter().map(|&index| serial[index])));
    }
}

#[test]
fn each_distinct_index_travels_once_and_only_between_neighbours() {
    let run = Sim { network: Network::ROUNDS, ..Sim::new(5, 1, 0) }.run(|world, probe| {
        let mut array = world.alloc_each::<u64>(100).unwrap();
        // PEs 0 and 1 each name the other's elements 50 times over, and the others name their own.
        let owner = if world.rank() < 2 { 1 - world.rank() } else { world.rank() };
        let indices: Vec<usize> = (0..5000).map(|k| 100 * owner + k * 7 % 100).collect();
        let (plan, mut values) = (Plan::new(world, array.layout(), &indices), vec![1; 5000]);
        let mut both = || {
            plan.combine(world, array.local_mut(), &values, u64::max);
            plan.gather(world, array.local(), &mut values);
            probe.traffic()
        };
        let [_, before, after] = [(); 3].map(|()| both());
        // Ending the job takes messages too.
        wait_for_time(world, Duration::from_secs(1));
        (after.messages - before.messages, after.bytes - before.bytes)
    });
    let sent = run.unwrap();
    assert!(
        sent[..2].iter().all(|&(messages, bytes)| messages == 2 && (1600..1900).contains(&bytes)),
        "{sent:?}"
    );
    assert_eq!(sent[2..], [(0, 0); 3]);
}

/// The file and the message of the panic in `misuse`.
fn panic_of(misuse: impl FnOnce()) -> String {
    let (sender, receiver) = std::sync::mpsc::channel();
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| sender.send(panic.to_string()).unwrap()));
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(misuse));
    std::panic::set_hook(hook);
    assert!(outcome.is_err());
    receiver.recv().unwrap()
}

#[pgas::test(pes = 2, on = one_node)]
fn misuse_panics_at_the_callers_line_and_leaves_the_plan_usable(world: &mut Team) {
    let [mut x, mut longer, mut cyclic] = [(8, Dist::Blocked), (10, Dist::Blocked), (8, Dist::Cyclic)]
        .map(|(len, dist)| world.alloc::<f64>(len, dist).unwrap());
    let (plan, mut values) = (Plan::new(world, x.layout(), &[7, 0]), [0.0; 2]);
    let mut twin = world.split(Some(0), 0).unwrap().unwrap();
    let mut alone = world.split(Some(world.rank() as _), 0).unwrap().unwrap();
    macro_rules! refused {
        ($text:literal, $call:expr) => {
            let panic = panic_of(|| _ = $call);
            assert!(panic.contains($text) && panic.contains(&format!("{}:{}:", file!(), line!())), "{panic}");
        };
    }
    refused!("index 8 is out of range for an array of length 8", Plan::new(world, x.layout(), &[1, 8]));
    refused!("the layout is of another team", Plan::new(&mut alone, x.layout(), &[]));
    refused!("planned on another team", plan.gather(&mut twin, x.local(), &mut values));
    refused!("has 2 indices, but the slice of values has 3", plan.gather(world, x.local(), &mut [0.0; 3]));
    refused!("has 2 indices, but", plan.combine(world, x.local_mut(), &[0.0], f64::max));
    refused!("holds 4 of that one's 8 elements", plan.gather(world, longer.local(), &mut values));
    refused!("but was given 5", plan.combine(world, longer.local_mut(), &values, f64::max));
    refused!("with another layout", plan.gather(world, cyclic.local(), &mut values));
    refused!("another layout", plan.start_combine(world, &values, f64::max).wait(cyclic.local_mut()));

    // The same layout by another name, and the start of a longer part, are both fine.
    let mut same = world.alloc::<f64>(8, Dist::BlockCyclic(4)).unwrap();
    longer.local_mut().fill(world.rank() as f64 + 1.0);
    plan.gather(world, &longer.local()[..4], &mut values);
    plan.combine(world, same.local_mut(), &values, f64::max);
    assert_eq!(same.local(), [[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 2.0]][world.rank()]);
}

#[pgas::test(pes = 2, on = one_node, fails_with = "called sparse::Plan::new(a layout of 8 elements, ..) at")]
fn members_that_plan_for_different_layouts_are_a_mismatch(world: &mut Team) {
    let arrays = [Dist::Blocked, Dist::Cyclic].map(|dist| world.alloc::<u8>(8, dist).unwrap());
    Plan::new(world, arrays[world.rank()].layout(), &[3]);
}

#[pgas::test(pes = 2, on = one_node, fails_with = ["PE 0 called Plan::gather::<u8>(..)", "PE 1 called Plan::combine::<u8>(..)"])]
fn a_gather_and_a_combine_are_a_mismatch(world: &mut Team) {
    let mut x = world.alloc::<u8>(2, Dist::Blocked).unwrap();
    let plan = Plan::new(world, x.layout(), &[0, 1]);
    match world.rank() {
        0 => plan.gather(world, x.local(), &mut [0; 2]),
        _ => plan.combine(world, x.local_mut(), &[0; 2], u8::max),
    }
}
