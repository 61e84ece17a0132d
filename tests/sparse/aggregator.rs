//! The aggregator: delivery, replies, chains and its bounds.

use crate::patterns::Random;
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route, Sender};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const ROUTES: [Route; 2] = [Route::Direct, Route::TwoHops];

/// A number in an item so long that a load holds only 15, which makes a few items try the flow control.
type Long = [u64; 128];

/// The destinations of `pe`'s items. Some members have none, and half of all go to the last.
fn targets(seed: u64, pe: usize, pes: usize, most: usize) -> Vec<usize> {
    let mut random = Random::new(seed, pe);
    (0..most / 3 * random.below(4)).map(|_| random.below(2 * pes).min(pes - 1)).collect()
}

/// Each item is answered with its complement.
fn check_replies<const WORDS: usize>(team: &mut Team, route: Route, seed: u64, most: usize) {
    let (me, pes) = (team.rank(), team.size());
    let mut seen = [(); 2].map(|()| vec![Vec::new(); pes]);
    let handler = |mut batch: Batch<[u64; WORDS]>| {
        assert!(!batch.items().is_empty());
        for item in batch.items() {
            seen[usize::from(batch.is_reply())][batch.source()].push(item[WORDS - 1]);
            if !batch.is_reply() {
                batch.push(batch.source(), item.map(|word| !word));
            }
        }
    };
    let result = sparse::aggregate(team, route, handler, |items| {
        (0..).zip(targets(seed, me, pes, most)).for_each(|(number, pe)| items.push(pe, [number; WORDS]));
        items.poll();
        seed
    });
    let numbers = |from, to| {
        (0..).zip(targets(seed, from, pes, most)).filter(move |item| item.1 == to).map(|item| item.0)
    };
    let requests: Vec<Vec<u64>> = (0..pes).map(|pe| numbers(pe, me).collect()).collect();
    let replies: Vec<Vec<u64>> = (0..pes).map(|pe| numbers(me, pe).map(|number| !number).collect()).collect();
    assert!(seen == [requests, replies] && result == seed, "{route:?}, seed {seed}");
}

/// Item `n` goes to a member at random, and begets `children(n)`. Each below `end` must be handled once.
fn check_descendants(team: &mut Team, route: Route, end: u64, children: fn(u64) -> std::ops::Range<u64>) {
    let (me, pes, mut seen) = (team.rank(), team.size(), Vec::new());
    let owner = |number: u64| Random(number).below(pes);
    let handler = |mut batch: Batch<Long>| {
        for &[number, ..] in batch.items() {
            seen.push(number);
            children(number)
                .filter(|&child| child < end)
                .for_each(|child| batch.push(owner(child), [child; _]));
        }
    };
    sparse::aggregate(team, route, handler, |items| (me == 0).then(|| items.push(owner(1), [1; _])));
    seen.sort_unstable();
    assert!(seen.into_iter().eq((1..end).filter(|&number| owner(number) == me)), "{route:?}");
}

fn check_all(team: &mut Team, route: Route, seed: u64, most: usize) {
    check_replies::<1>(team, route, seed, 0);
    check_replies::<128>(team, route, seed, most);
    check_replies::<128>(team, route, seed + 1, most);
    // A chain, in which all members but one are idle at any time, and a tree that grows faster than credit allows.
    check_descendants(team, route, 40, |number| number + 1..number + 2);
    check_descendants(team, route, 2000, |number| 2 * number..2 * number + 2);
}

#[pgas::test(pes = [1, 2, 5])]
fn every_item_is_handled_once_and_in_order(world: &mut Team) -> pgas::Result<()> {
    let mut half = world.split(Some(world.rank() as u32 % 2), -(world.rank() as i64))?.unwrap();
    for (seed, route) in (0..).zip(ROUTES) {
        check_all(world, route, seed, 3000);
        check_all(&mut half, route, seed, 300);
        check_replies::<1>(world, route, seed + 2, 100_000);
    }
    Ok(())
}

#[test]
fn every_item_is_handled_once_and_in_order_on_a_hostile_network() {
    for (seed, (pes, per_node)) in
        (0..).zip([(2, 1), (3, 1), (3, 2), (5, 1), (7, 3), (9, 9), (11, 1), (18, 4)])
    {
        let both = |world: &mut Team, _: &_| ROUTES.map(|route| check_all(world, route, seed, 600));
        Sim::new(pes, per_node, seed).run(both).unwrap();
    }
    Sim::new(67, 1, 1).run(|world, _| check_replies::<128>(world, Route::Auto, 1, 60)).unwrap();
}

/// The most items that are ever pushed and not yet handled, when all flood a slow member through `relays` handlers.
fn most_in_flight(route: Route, relays: u64, each: usize) -> usize {
    let [pushed, handled, most] = [0; 3].map(AtomicUsize::new);
    let flood = |world: &mut Team, _: &_| {
        let (team, next) = (world.handle(), world.rank() % 3 + 1);
        let target = |left: u64| if left == 0 { 0 } else { next };
        let handler = |mut batch: Batch<Long>| {
            for &[left, ..] in batch.items() {
                match left.checked_sub(1) {
                    Some(left) => batch.push(target(left), [left; _]),
                    None => _ = handled.fetch_add(1, Relaxed),
                }
            }
            if team.rank() == 0 {
                wait_for_time(&team, now(&team) + Duration::from_millis(1));
            }
        };
        sparse::aggregate(world, route, handler, |items| {
            for _ in 0..each {
                most.fetch_max(pushed.fetch_add(1, Relaxed) + 1 - handled.load(Relaxed), Relaxed);
                items.push(target(relays), [relays; _]);
            }
        });
    };
    Sim::new(4, 2, relays).run(flood).unwrap();
    assert_eq!(handled.into_inner(), 4 * each);
    most.into_inner()
}

#[test]
fn a_slow_member_holds_up_a_flood_through_three_handlers() {
    for (hops, route) in (1..).zip(ROUTES) {
        for relays in [0, 1, 3] {
            // In each stage each of 4 members has a load open, one waiting and four in flight, of 15 items each.
            let bound = hops * (relays as usize + 1) * 4 * 6 * 15 + 4;
            let most = most_in_flight(route, relays, 3000);
            assert!(most <= bound, "{most} items were in flight, with {relays} relays and {route:?}");
        }
    }
}

#[test]
fn a_slow_member_holds_up_a_flood_through_any_number_of_handlers() {
    for route in ROUTES {
        let most = most_in_flight(route, 7, 6000);
        assert!(most <= 6000, "{most} of 24000 items were in flight with {route:?}");
    }
}

/// Each member asks each in turn, and waits for an answer that comes by way of a third.
fn check_flush(team: &mut Team, route: Route) {
    let (me, pes, answers) = (team.rank(), team.size(), Cell::new(0));
    let handler = |mut batch: Batch<[usize; 64]>| {
        for &[asker, left, ..] in batch.items() {
            match left {
                0 => answers.set(answers.get() + 1),
                1 => batch.push(asker, [0; _]),
                _ => batch.push((me + 1) % pes, std::array::from_fn(|n| [asker, left - 1][n % 2])),
            }
        }
    };
    sparse::aggregate(team, route, handler, |items| {
        // The last member is in the rounds that look for the end from the start.
        for pe in (0..pes).filter(|_| me + 1 < pes || pes == 1) {
            // Some of these counts fill their last batch exactly.
            let (count, before) = (29 + pe, answers.get());
            (0..count).for_each(|_| items.push(pe, std::array::from_fn(|n| [me, 2][n % 2])));
            items.flush();
            while answers.get() < before + count {
                items.poll();
            }
        }
    });
}

#[test]
fn a_body_can_wait_for_the_answers_to_what_it_has_flushed() {
    for (seed, (pes, per_node)) in (0..).zip([(1, 1), (2, 1), (3, 2), (5, 1), (7, 3)]) {
        Sim::new(pes, per_node, seed).run(|world, _| ROUTES.map(|route| check_flush(world, route))).unwrap();
    }
}

#[pgas::test(pes = 3, on = mixed)]
fn threads_push_in_order_while_the_caller_handles(world: &mut Team) {
    const EACH: u32 = 30_000;
    for route in ROUTES {
        check_flush(world, route);
        let (pes, mut next) = (world.size(), [[0; 4]; 3]);
        let handler = |batch: Batch<[u32; 2]>| {
            for &[thread, number] in batch.items() {
                let next = &mut next[batch.source()][thread as usize];
                assert_eq!(std::mem::replace(next, number + 1), number);
            }
        };
        let work = |sender: Sender<[u32; 2]>| {
            std::thread::scope(|threads| {
                for (thread, mut sender) in (0..4).zip(std::iter::repeat(sender)) {
                    threads.spawn(move || {
                        for number in 0..EACH {
                            (0..pes).for_each(|pe| sender.push(pe, [thread, number]));
                            (number == 1000 * thread).then(|| sender.flush());
                        }
                    });
                }
            });
            7
        };
        assert_eq!(sparse::aggregate(world, route, handler, |items| items.with_sender(work)), 7);
        assert_eq!(next, [[EACH; 4]; 3]);
    }
}

fn peak_memory() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[pgas::test(pes = 3)]
fn a_flood_toward_a_slow_member_takes_bounded_memory(world: &mut Team) {
    const ITEMS: usize = 64 << 10;
    // Connections take memory of their own.
    check_replies::<128>(world, Route::Direct, 0, 3000);
    let (before, mut handled) = (peak_memory(), 0);
    let handler = |batch: Batch<Long>| {
        std::thread::sleep(Duration::from_micros(if handled == 0 { 500_000 } else { 20 }));
        handled += batch.items().len();
    };
    sparse::aggregate(world, Route::Auto, handler, |items| (0..ITEMS).for_each(|_| items.push(0, [0; _])));
    assert_eq!(handled, if world.rank() == 0 { 3 * ITEMS } else { 0 });
    let grown = peak_memory() - before;
    println!("192 MiB went to PE 0, and this PE grew by {} KiB", grown >> 10);
    assert!(grown < 16 << 20);
}

#[test]
fn a_large_team_fills_buffers_for_a_row_and_a_column_only() {
    let one_for_each = |world: &mut Team, probe: &pgas_runtime::sim::Probe| {
        [Route::Direct, Route::Auto].map(|route| {
            world.barrier();
            let (pes, before, mut handled) = (world.size(), probe.traffic().messages, 0);
            let count = |batch: Batch<u8>| handled += batch.items().len();
            sparse::aggregate(world, route, count, |items| (0..pes).for_each(|pe| items.push(pe, 0)));
            assert_eq!(handled, pes);
            probe.traffic().messages - before
        })
    };
    let messages = Sim { network: Network::ROUNDS, ..Sim::new(128, 1, 0) }.run(one_for_each).unwrap();
    // A row and a column have up to 12 members each, and the column is served twice: with a member's own items, and
    // with those that it relays. Finding the end takes four sums of 7 rounds.
    assert!(messages.iter().all(|&[direct, auto]| direct >= 127 && auto <= 3 * 12 + 4 * 7), "{messages:?}");
}
