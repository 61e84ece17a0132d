//! The persistent neighbour exchange, against patterns that any PE can work out.

use crate::misuse::fails_with;
use crate::patterns::{Pattern, Random};
use pgas::prelude::*;
use pgas_collectives::neighbours::{Direction, Exchange, Neighbour, Round};
use pgas_runtime::call;
use pgas_runtime::sim::{Network, Sim};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A round, and what its data follows from.
struct Started<'a> {
    round: Round<'a, u32>,
    number: usize,
    senders: &'a [Neighbour],
    width: usize,
}

fn targets(pattern: Pattern, seed: u64, pe: usize, pes: usize) -> Vec<Neighbour> {
    let counts: BTreeMap<usize, u64> = pattern.targets(seed, pe, pes).into_iter().collect();
    counts.into_iter().map(|(rank, word)| Neighbour { rank, count: 1 + word as usize % 9 }).collect()
}

fn data(number: usize, from: usize, to: usize) -> impl Iterator<Item = u32> {
    Random::new(number as u64, from << 16 | to).word() as u32 / 2..
}

fn start<'a>(
    team: &mut Team,
    exchange: &'a Exchange,
    number: usize,
    way: Direction,
    width: usize,
) -> Started<'a> {
    let (mut receivers, mut senders, me) = (exchange.targets(), exchange.sources(), team.rank());
    if way == Direction::Reverse {
        (receivers, senders) = (senders, receivers);
    }
    let round = exchange.start(team, call!("shift()"), way, width, |position, buffer: &mut [u32]| {
        assert_eq!((buffer.len(), buffer.as_ptr().addr() % 64), (receivers[position].count * width, 0));
        buffer.iter_mut().zip(data(number, me, receivers[position].rank)).for_each(|(to, value)| *to = value);
    });
    Started { round, number, senders, width }
}

fn finish(me: usize, Started { round, number, senders, width }: Started<'_>) {
    let mut next = 0;
    round.finish(|position, found| {
        let Neighbour { rank, count } = senders[position];
        assert!(position == next && found.iter().copied().eq(data(number, rank, me).take(count * width)));
        next += 1;
    });
    assert_eq!(next, senders.len());
}

/// All members start the same rounds, but each finishes, drops or forgets them as it likes.
fn run_at_random(team: &mut Team, seed: u64, rounds: usize, widths: &[usize]) {
    let (me, pes) = (team.rank(), team.size());
    let exchanges = Pattern::ALL.map(|pattern| {
        let exchange = Exchange::new(team, call!("plan()"), targets(pattern, seed, me, pes));
        let to_me = |pe| targets(pattern, seed, pe, pes).into_iter().find(|target| target.rank == me);
        let sources = (0..pes).filter_map(|rank| Some(Neighbour { rank, ..to_me(rank)? }));
        assert!(exchange.sources().iter().copied().eq(sources));
        exchange
    });
    let (mut common, mut own, mut open) = (Random(seed), Random::new(seed, me), Vec::new());
    for number in 0..rounds {
        let (exchange, width) = (&exchanges[common.below(4)], widths[common.below(widths.len())]);
        open.push(start(
            team,
            exchange,
            number,
            [Direction::Forward, Direction::Reverse][common.below(2)],
            width,
        ));
        if common.below(16) == 0 {
            team.barrier();
        }
        while !open.is_empty() && own.below(3) > 0 {
            let started = open.swap_remove(own.below(open.len()));
            match own.below(16) {
                0 => std::mem::forget(started),
                1 => drop(started),
                2 => {
                    while !started.round.is_complete() {}
                    finish(me, started);
                }
                _ => finish(me, started),
            }
        }
    }
    open.into_iter().for_each(|started| finish(me, started));
}

#[test]
fn rounds_deliver_in_any_order_on_a_hostile_network() {
    for seed in 0..24 {
        let sim =
            Sim { sleeps: seed % 3 == 0, ..Sim::new(1 + seed as usize % 7, 1 + seed as usize / 8, seed) };
        sim.run(|world, _| run_at_random(world, seed, 40, &[0, 1, 1, 3, 1500])).unwrap();
    }
}

#[pgas::test(pes = 3)]
fn rounds_deliver_from_a_few_bytes_to_megabytes(world: &mut Team) {
    run_at_random(world, 1, 400, &[1, 2, 500, 1500]);
    run_at_random(world, 2, 16, &[1, 150_000]);
}

#[pgas::test(pes = 2, on = all_network, env = [("PGAS_NET_FORCE", "direct,short_transfers,mr_local,mr_allocated,mr_virt_addr")])]
fn rounds_deliver_under_the_restrictions_of_hardware(world: &mut Team) {
    run_at_random(world, 3, 40, &[1, 1500, 150_000]);
}

fn ring(team: &mut Team, steps: &[usize]) -> Exchange {
    let mut ranks: Vec<usize> = steps.iter().map(|step| (team.rank() + step) % team.size()).collect();
    ranks.sort_unstable();
    Exchange::new(team, call!("ring()"), ranks.into_iter().map(|rank| Neighbour { rank, count: 1 }).collect())
}

#[test]
fn a_round_is_one_send_for_each_neighbour_or_two_if_it_is_very_long() {
    for (width, each) in [(100, 1), (10_000, 1), (200_000, 1), (262_144, 2)] {
        let sim = Sim { network: Network::ROUNDS, ..Sim::new(9, 1, 0) };
        let sent = sim.run(|world, probe| {
            let exchange = ring(world, &[1, 8]);
            let mut rounds = |count| {
                (0..count).for_each(|n| {
                    finish(world.rank(), start(world, &exchange, n, Direction::Forward, width))
                });
                probe.traffic().messages
            };
            let before = rounds(3);
            rounds(10) - before
        });
        assert_eq!(sent.unwrap(), [10 * 2 * each; 9]);
    }
}

#[pgas::test(pes = 2, on = one_node)]
fn unwinding_from_unpack_loses_only_that_round_and_dropping_frees_the_buffers(world: &mut Team) {
    world.end_job_on_panic(false);
    let mut places = Vec::new();
    for _ in 0..4 {
        let exchange = ring(world, &[0, 1]);
        let round = start(world, &exchange, 0, Direction::Forward, 100_000).round;
        let fail = |_, data: &[u32]| {
            places.push(data.as_ptr());
            std::panic::resume_unwind(Box::new(()))
        };
        assert!(catch_unwind(AssertUnwindSafe(|| round.finish(fail))).is_err());
        (1..4).for_each(|n| finish(world.rank(), start(world, &exchange, n, Direction::Forward, 100_000)));
    }
    assert!(places.iter().all(|&place| place == places[0]), "{places:?}");
}

/// Releases travel with the data, so the member that finishes nothing must find them in rounds that are still open.
#[test]
fn a_member_can_start_many_rounds_before_it_finishes_any() {
    for seed in 0..4 {
        let run = Sim::new(2, 1, seed).run(|world, _| {
            let (exchange, me, mut open) = (ring(world, &[1]), world.rank(), Vec::new());
            for number in 0..12 {
                open.push(start(world, &exchange, number, Direction::Forward, 2000));
                if me == 0 || number == 11 {
                    open.drain(..).for_each(|started| finish(me, started));
                }
            }
        });
        run.unwrap();
    }
}

#[test]
fn a_sender_cannot_run_far_ahead_of_its_receiver() {
    for per_node in [1, 2] {
        let progress = std::sync::Mutex::new([0, 0]);
        let run = Sim::new(2, per_node, 0).run(|world, _| {
            let targets = if world.rank() == 0 { vec![Neighbour { rank: 1, count: 1 }] } else { Vec::new() };
            let exchange = Exchange::new(world, call!("pipe()"), targets);
            for n in 0..50 {
                finish(world.rank(), start(world, &exchange, n, Direction::Forward, 1));
                let mut progress = progress.lock().unwrap();
                progress[world.rank()] = n;
                assert!(progress[0] <= progress[1] + 3);
            }
        });
        run.unwrap();
    }
}

#[test]
fn neighbours_that_differ_are_reported() {
    fails_with("collective mismatch", |world| {
        let (exchange, me) = (ring(world, &[1]), world.rank());
        finish(me, start(world, &exchange, 0, Direction::Forward, 2));
        finish(me, start(world, &exchange, 1, Direction::Forward, 1 + me));
    });
    fails_with("planned on another team", |world| {
        let (exchange, mut twin) = (ring(world, &[1]), world.split(Some(0), 0).unwrap().unwrap());
        drop(start(&mut twin, &exchange, 0, Direction::Forward, 1));
    });
}

#[pgas::test(pes = 2, on = one_node, fails_with = ["PE 0 called shift()", "PE 1 called barrier()"])]
fn a_neighbour_that_calls_something_else_is_reported(world: &mut Team) {
    let exchange = ring(world, &[1]);
    match world.rank() {
        0 => finish(0, start(world, &exchange, 0, Direction::Forward, 1)),
        _ => world.barrier(),
    }
}
