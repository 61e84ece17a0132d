//! How many messages an idiom takes, and how many rounds, by the simulator's counts.

use pgas::prelude::*;
use pgas::upc::{self, IN_MYSYNC, OUT_MYSYNC};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

/// The words in 256 KiB.
const LONG: usize = 1 << 15;

struct Arrays<'a> {
    data: Window<'a, u64>,
    more: Window<'a, u64>,
    flags: Atomics<'a, u64>,
}

/// For each of two PEs on a network like TCP, the messages that it sends in `idiom`, and the rounds until it returns.
/// Messages that it sends in the next second count too.
fn cost(idiom: impl Fn(&mut Team, &Arrays<'_>) + Sync) -> Vec<(u64, u64)> {
    let sim = Sim { network: Network::ROUNDS, software: true, ordered: true, ..Sim::new(2, 1, 0) };
    let run = sim.run(|world, probe| {
        let [mut data, mut more, mut flags] =
            [4 * LONG, 4 * LONG, 1].map(|len| world.alloc_each(len).unwrap());
        let (data, more, flags) = world.enter((data.as_window(), more.as_window(), flags.as_atomics()));
        let start = Duration::from_secs(1);
        wait_for_time(world, start);
        let before = probe.traffic().messages;
        idiom(world, &Arrays { data, more, flags });
        let rounds = (now(world) - start).as_micros() as u64;
        wait_for_time(world, 2 * start);
        (probe.traffic().messages - before, rounds)
    });
    run.unwrap()
}

fn hand_off(world: &mut Team, Arrays { data, flags, .. }: &Arrays<'_>, len: usize) {
    if world.rank() == 0 {
        data.put_slice((1, 0), &vec![7; len]);
        data.fence();
        flags.store((1, 0), 1);
        // Reading this PE's own part does not wait for the fence.
        assert_eq!(data.get((0, 0)), 0);
    } else {
        flags.wait_until(0, |flag| flag == 1);
        assert_eq!(data.get((1, len - 1)), 7);
    }
}

#[test]
fn a_put_a_fence_and_a_flag_are_one_message() {
    assert_eq!(cost(|world, arrays| hand_off(world, arrays, 128)), [(1, 0), (0, 1)]);
}

#[test]
fn a_put_of_32_kib_still_shares_its_message_with_the_flag() {
    assert_eq!(cost(|world, arrays| hand_off(world, arrays, 4096)), [(1, 0), (0, 1)]);
}

#[test]
fn after_a_long_put_the_flag_follows_without_an_acknowledgement() {
    assert_eq!(cost(|world, arrays| hand_off(world, arrays, LONG)), [(2, 0), (0, 1)]);
}

#[test]
fn a_longer_put_goes_in_pieces_of_about_256_kib_and_waits_for_none() {
    assert_eq!(cost(|world, arrays| hand_off(world, arrays, 4 * LONG)), [(5, 0), (0, 1)]);
}

#[test]
fn a_store_to_this_node_waits_for_the_fence_before_it() {
    let idiom = |world: &mut Team, Arrays { data, flags, .. }: &Arrays<'_>| {
        if world.rank() == 0 {
            data.put((1, 0), 7);
            data.fence();
            flags.store((0, 0), 1);
        }
    };
    assert_eq!(cost(idiom), [(1, 2), (1, 0)]);
}

#[test]
fn many_short_puts_and_a_quiet_are_one_message_and_its_acknowledgement() {
    let idiom = |world: &mut Team, Arrays { data, .. }: &Arrays<'_>| {
        (0..500).filter(|_| world.rank() == 0).for_each(|n| data.put((1, 2 * n), 1));
        data.quiet();
    };
    assert_eq!(cost(idiom), [(1, 2), (1, 0)]);
}

/// The costs of broadcasting `len` words: as a slice, and between windows.
fn broadcast_costs(len: usize) -> [Vec<(u64, u64)>; 2] {
    let slice = |world: &mut Team, _: &Arrays<'_>| {
        let mut values = vec![world.rank() as u64 + 5; len];
        world.broadcast_slice(&mut values, 0);
        assert!(values.iter().all(|&value| value == 5));
    };
    let window = |world: &mut Team, arrays: &Arrays<'_>| {
        upc::broadcast(world, (arrays.data, 0), (arrays.more, 0), len, 0, IN_MYSYNC | OUT_MYSYNC);
    };
    [cost(slice), cost(window)]
}

/// The receiver says that it is ready, and the sender writes and says so.
#[test]
fn a_long_slice_or_window_is_written_once_straight_into_its_place() {
    assert_eq!(broadcast_costs(LONG), [[(2, 1), (1, 2)]; 2]);
}

#[test]
fn a_longer_one_is_written_in_pieces_with_no_further_round() {
    assert_eq!(broadcast_costs(4 * LONG), [[(5, 1), (1, 2)]; 2]);
}
