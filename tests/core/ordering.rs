//! The ordering contract, and progress at a target that makes no call.

use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use std::time::Duration;

/// Short puts are combined, longer ones are copied, and the longest are sent from their source.
const LENS: [usize; 3] = [1, 1000, 5000];

fn operations_on_one_element_keep_program_order(world: &mut Team) {
    let (mut data, mut words) = (world.alloc_each::<u64>(5000).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (data, words) = world.enter((data.as_window(), words.as_atomics()));
    let at = ((world.rank() + 1) % world.size(), 0);
    for round in 0..54 {
        let (value, mut source) = (10 * round as u64, [0; 5000]);
        for (step, len) in [LENS[round % 3], LENS[round / 3 % 3], LENS[round / 9 % 3]].into_iter().enumerate()
        {
            // The source is reused at once.
            source.fill(value + step as u64);
            data.put_slice(at, &source[..len]);
        }
        source.fill(0);
        assert_eq!(data.get(at), value + 2);

        words.store(at, value);
        words.add(at, 3);
        words.xor(at, 1);
        words.max(at, 5);
        assert_eq!(words.swap(at, 0), ((value + 3) ^ 1).max(5));
    }
}

on_every_transport!(operations_on_one_element_keep_program_order, pes = [3]);

/// PE 0 writes to the last PE, calls `order`, and raises a flag on PE 1, which then reads the data.
fn pass_a_message(world: &mut Team, order: fn(Window<'_, u64>)) {
    let (mut data, mut flags) = (world.alloc_each::<u64>(5000).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
    let last = world.size() - 1;
    for (round, len) in (1..=60).zip(LENS.into_iter().cycle()) {
        if world.rank() == 0 {
            data.put_slice((last, 0), &vec![round; len]);
            order(data);
            flags.store((1, 0), round);
            flags.wait_until(0, |flag| flag == round);
        } else if world.rank() == 1 {
            let mut found = vec![0; len];
            flags.wait_until(0, |flag| flag == round);
            data.get_slice((last, 0), &mut found);
            assert!(found.iter().all(|&word| word == round), "the flag overtook the data");
            flags.store((0, 0), round);
        }
    }
}

fn fence_and_quiet_put_the_data_before_the_flag(world: &mut Team) {
    pass_a_message(world, |data| data.fence());
    pass_a_message(world, |data| data.quiet());
}

on_every_transport!(fence_and_quiet_put_the_data_before_the_flag, pes = [3]);

/// Everybody's first act, far past any queue's depth.
fn a_barrier_completes_a_flood(world: &mut Team) {
    flood(world, 20_000);
}

fn flood(world: &mut Team, count: usize) {
    let (me, pes) = (world.rank(), world.size());
    let mut data = world.alloc_each::<usize>(count * pes).unwrap();
    let window = world.enter(data.as_window());
    (0..count).for_each(|n| (0..pes).for_each(|pe| window.put((pe, n * pes + me), n * pes + me)));
    assert!(world.enter(data.as_local()).iter().copied().eq(0..count * pes));
}

on_every_transport!(a_barrier_completes_a_flood, pes = [3]);

#[test]
fn the_contract_holds_on_a_hostile_network() {
    for seed in 0..12 {
        let check = |world: &mut Team| {
            operations_on_one_element_keep_program_order(world);
            fence_and_quiet_put_the_data_before_the_flag(world);
            flood(world, 200);
        };
        Sim::new(2 + seed as usize / 4, 1, seed).run(|world, _| check(world)).unwrap();
    }
}

#[test]
fn the_simulator_catches_a_missing_fence_and_its_seed_repeats() {
    for software in [false, true] {
        let run = |seed| {
            Sim { software, ..Sim::new(3, 1, seed) }.run(|world, _| pass_a_message(world, |_| ())).err()
        };
        let failure = (0..10).find_map(run).expect("one of these seeds should reorder");
        assert!(failure.cause.contains("the flag overtook the data"), "{failure:?}");
        assert_eq!(run(failure.seed).unwrap().cause, failure.cause);
    }
}

#[test]
fn the_simulator_reports_a_deadlock() {
    let wait_in_vain = |world: &mut Team| {
        let mut flag = world.alloc_each::<u64>(1).unwrap();
        world.enter(flag.as_atomics()).wait_until(0, |flag| flag == 1);
    };
    assert!(Sim::new(2, 1, 0).run(|world, _| wait_in_vain(world)).unwrap_err().cause.contains("deadlock"));
}

/// The target sleeps for 3 s, and finds on waking that the origin has finished.
fn a_sleeping_target_is_served(world: &mut Team) {
    let (mut data, mut count) = (world.alloc_each::<u64>(2).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (data, count) = world.enter((data.as_window(), count.as_atomics()));
    if world.rank() == 1 {
        std::thread::sleep(Duration::from_secs(3));
        assert_eq!(data.get((1, 1)), 1, "the origin had not finished");
    } else {
        std::thread::sleep(Duration::from_millis(200));
        data.put((1, 0), 7);
        data.quiet();
        assert_eq!([data.get((1, 0)), count.fetch_add((1, 0), 5), count.load((1, 0))], [7, 0, 5]);
        data.put((1, 1), 1);
    }
}

#[pgas::test(pes = [2], on = [all_network])]
fn a_put_a_get_and_a_fetch_add_finish_while_the_target_sleeps(world: &mut Team) {
    a_sleeping_target_is_served(world);
}

#[pgas::test(pes = [2], on = [all_network], env = [("PGAS_NET_FORCE", "direct")])]
fn they_do_as_the_networks_own_operations(world: &mut Team) {
    a_sleeping_target_is_served(world);
}

/// A token goes round a ring. Each PE only looks at its own memory, and calls nothing after its put.
fn a_put_arrives_without_any_further_call(world: &mut Team) {
    let mut token = world.alloc_each::<usize>(1).unwrap();
    let (token, me, pes) = (world.enter(token.as_window()), world.rank(), world.size());
    for hop in (me..=6 * pes).step_by(pes) {
        while token.get((me, 0)) != hop {
            std::thread::sleep(Duration::from_millis(if hop < 3 * pes { 1 } else { 20 }));
        }
        token.put(((me + 1) % pes, 0), hop + 1);
    }
}

on_every_transport!(a_put_arrives_without_any_further_call, pes = [3]);

/// PE 0 falls asleep in the aggregator, and is woken to run a handler that returns only once PE 1's store has been applied.
#[pgas::test(pes = [2], on = [all_network], timeout = 30)]
fn a_target_is_served_while_a_handler_runs_in_its_wait(world: &mut Team) -> pgas::Result<()> {
    use pgas::sparse::{self, Batch, Route};
    let (me, mut array) = (world.rank(), world.alloc_each::<u64>(2)?);
    let words = world.enter(array.as_atomics());
    let handler = |batch: Batch<[u64; 512]>| {
        words.store((0, 0), batch.items().len() as u64);
        while words.load((0, 1)) == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    sparse::aggregate(world, Route::Direct, handler, |items| {
        if me == 1 {
            std::thread::sleep(Duration::from_millis(300));
            (0..4).for_each(|_| items.push(0, [0; 512]));
            while words.load((0, 0)) == 0 {}
            words.store((0, 1), 1);
        }
    });
    Ok(())
}
