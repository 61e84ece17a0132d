//! Every protocol against a serial model.

use crate::patterns::{PROTOCOLS, Pattern, Random};
use pgas::prelude::*;
use pgas::sparse::{self, Protocol, Received};
use pgas_runtime::sim::Sim;
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

/// In elements of 4 bytes: none, a few, either side of what Bruck relays and of what a letter holds, and more than a
/// channel does.
const LENS: [usize; 9] = [0, 1, 3, 128, 129, 4028, 4029, 9000, 70_000];

/// The map `x -> a x + b`. Composing them is associative and not commutative.
type Map = [u16; 2];

fn compose([a, b]: Map, [c, d]: Map) -> Map {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

fn contents(seed: u64, len: usize) -> Vec<Map> {
    let mut random = Random(seed);
    // An odd factor forgets nothing.
    (0..len).map(|_| random.word()).map(|word| [word as u16 | 1, (word >> 16) as u16]).collect()
}

fn listed(received: &Received<Map>) -> Vec<(usize, Vec<Map>)> {
    assert!(received.iter().all(|(source, message)| received.get(source) == Some(message)));
    assert!(received.iter().map(|(source, _)| source).eq(received.sources().iter().copied()));
    assert!(received.iter().flat_map(|(_, message)| message).eq(received.values()));
    received.iter().map(|(source, message)| (source, message.to_vec())).collect()
}

/// Makes each of the three calls with lengths among `lens`, and compares.
fn check(team: &mut Team, protocol: Protocol, pattern: Pattern, seed: u64, lens: &[usize]) {
    let (me, pes, case) = (team.rank(), team.size(), format!("{protocol:?}, {pattern:?}, seed {seed}"));
    let len_of = |seed: u64| lens[(seed >> 32) as usize % lens.len()];
    let sent = |pe: usize, only: Option<usize>, len: Option<usize>| {
        let targets = pattern.targets(seed, pe, pes).into_iter();
        let wanted = targets.filter(move |&(target, _)| only.is_none_or(|only| only == target));
        wanted.map(move |(target, seed)| (target, contents(seed, len.unwrap_or(len_of(seed)))))
    };
    let blocks = |pe, len| sent(pe, Some(me), len).map(|(_, block)| block);
    let joined = |len| -> Vec<_> {
        let join = |pe| Some((pe, blocks(pe, len).reduce(|a, b| [a, b].concat())?));
        (0..pes).filter_map(join).collect()
    };

    let received = sparse::exchange_varying(team, sent(me, None, None), protocol);
    assert!(listed(&received) == joined(None), "exchange_varying: {case}");

    let len = len_of(Random(seed).word());
    let received = sparse::exchange(team, sent(me, None, Some(len)), len, protocol);
    assert!(listed(&received) == joined(Some(len)), "exchange of {len}: {case}");

    let reduced = sparse::reduce_scatter(team, sent(me, None, Some(len)), len, compose, protocol);
    let expected = (0..pes)
        .flat_map(|pe| blocks(pe, Some(len)))
        .reduce(|left, right| left.into_iter().zip(right).map(|(a, b)| compose(a, b)).collect());
    assert!(reduced == expected, "reduce_scatter of {len}: {case}");
}

/// Small rounds with nothing in between, each with one member that is late.
fn back_to_back(team: &mut Team, protocol: Protocol, rounds: u64) {
    for round in 0..rounds {
        if Random(round).below(team.size()) == team.rank() {
            wait_for_time(team, now(team) + Duration::from_micros(500));
        }
        check(team, protocol, Pattern::Random, round, &LENS[..5]);
    }
}

#[pgas::test(pes = [1, 2, 3, 5])]
fn every_protocol_equals_the_model(world: &mut Team) -> pgas::Result<()> {
    // Its ranks are not the world's, and its rounds are mixed with the world's.
    let mut half = world.split(Some(world.rank() as u32 % 2), -(world.rank() as i64))?.unwrap();
    for (index, protocol) in PROTOCOLS.into_iter().enumerate() {
        for (number, pattern) in Pattern::ALL.into_iter().enumerate() {
            check(world, protocol, pattern, (4 * index + number) as u64, &LENS);
            check(&mut half, protocol, pattern, (4 * index + number) as u64, &LENS);
        }
        for len in LENS {
            check(world, protocol, Pattern::Random, (index + len) as u64, &[len]);
        }
        back_to_back(world, protocol, 8);
    }
    Ok(())
}

fn check_256_mib(world: &mut Team) {
    let message = || (0..32u64 << 20).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let messages = Vec::from_iter((world.rank() == 2).then(|| (1, message().collect::<Vec<_>>())));
    for &protocol in &PROTOCOLS[1..6] {
        let received =
            sparse::exchange_varying(world, messages.iter().map(|(to, data)| (*to, data)), protocol);
        assert_eq!(received.sources(), if world.rank() == 1 { &[2][..] } else { &[] });
        assert!(world.rank() != 1 || received.into_values().into_iter().eq(message()), "{protocol:?}");
    }
}

#[pgas::test(pes = 3, timeout = 300)]
fn one_message_of_256_mib_arrives(world: &mut Team) {
    check_256_mib(world);
}

#[test]
fn one_message_of_256_mib_arrives_on_a_hostile_network() {
    Sim::new(3, 1, 0).run(|world, _| check_256_mib(world)).unwrap();
}

#[test]
fn every_protocol_equals_the_model_on_a_hostile_network() {
    let shapes = [(2, 1), (4, 1), (7, 1), (7, 3), (9, 9), (12, 1), (17, 4), (27, 1), (64, 8), (64, 1)];
    for (seed, (pes, per_node)) in (0..).zip(shapes) {
        let all = |world: &mut Team, _: &_| {
            for (index, protocol) in (0..).zip(PROTOCOLS) {
                for pattern in Pattern::ALL {
                    let is_heavy = pes > 9 && matches!(pattern, Pattern::AllToAll);
                    check(world, protocol, pattern, 10 * seed + index, &LENS[..if is_heavy { 5 } else { 8 }]);
                }
                back_to_back(world, protocol, if pes > 20 { 1 } else { 6 });
            }
        };
        Sim::new(pes, per_node, seed).run(all).unwrap();
    }
}
