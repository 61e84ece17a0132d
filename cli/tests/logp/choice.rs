//! The choice of algorithms, against the simulated time of every algorithm. The model is measured on the same network.
//!
//! `LOGP_SWEEP=48x4,256x1x4096` tries those machines instead: PEs, PEs to a node, and the sizes if not all. A large one
//! takes minutes.

use pgas::logp::{self, Model, Options};
use pgas::prelude::*;
use pgas::sparse::{self, Protocol};
use pgas::upc::{self, IN_MYSYNC, Mode, OUT_MYSYNC};
use pgas_collectives::tuning::{self, Algorithm, Machine, Operation};
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support;
use std::time::Duration;

/// Like InfiniBand, and like Ethernet.
const FAST: Network =
    Network { latency: 1500, overhead: 200, gap: |bytes| 300 + bytes as u64 / 8, hostile: false };
const SLOW: Network =
    Network { latency: 20_000, overhead: 2000, gap: |bytes| 3000 + bytes as u64, hostile: false };

/// The most bytes in all members' blocks together, and for the collectives that have one block.
const ALL_BLOCKS: usize = 1 << 20;
const ONE_BLOCK: usize = 1 << 20;
/// Each trial starts at a multiple of this, so that all enter together and no trial disturbs another.
const SLOT: Duration = Duration::from_secs(100);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Case {
    Collective(Operation, usize, Option<Mode>),
    Sparse(usize),
}

/// A way to do a case, or the team's own choice.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Chosen,
    Forced(Algorithm),
    Protocol(Protocol),
}

fn trials(pes: usize, sizes: &[usize]) -> Vec<(Case, Way)> {
    let mut trials = Vec::new();
    for &bytes in sizes {
        for operation in Operation::ALL {
            let is_single =
                matches!(operation, Operation::Broadcast | Operation::Permute | Operation::AllReduce);
            if bytes > if is_single { ONE_BLOCK } else { ALL_BLOCKS / pes } {
                continue;
            }
            for mode in [None, Some(IN_MYSYNC | OUT_MYSYNC)] {
                let applies = |algorithm: &&Algorithm| match algorithm {
                    Algorithm::Board => operation == Operation::AllReduce && bytes <= support::MAX_FLAG,
                    Algorithm::Direct => mode.is_some(),
                    other => **other != Algorithm::Shared,
                };
                let ways =
                    operation.algorithms().iter().filter(applies).map(|&algorithm| Way::Forced(algorithm));
                if operation != Operation::Permute || mode.is_some() {
                    trials.extend(
                        ways.chain([Way::Chosen]).map(|way| (Case::Collective(operation, bytes, mode), way)),
                    );
                }
            }
        }
        if bytes <= 64 << 10 {
            let plain = [Protocol::AllToAll, Protocol::ReduceScatter, Protocol::Accumulate, Protocol::Nbx];
            let protocols = plain.into_iter().chain([2, 3, 4, 8, 16].map(|radix| Protocol::Bruck { radix }));
            trials.extend(
                protocols.map(Way::Protocol).chain([Way::Chosen]).map(|way| (Case::Sparse(bytes), way)),
            );
        }
    }
    trials
}

/// Six other members, scattered.
fn neighbours(world: &Team) -> Vec<usize> {
    let (mut state, mut targets) = (world.rank() as u64, Vec::new());
    while targets.len() < Machine::NEIGHBOURS {
        state = (state ^ state >> 29).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let target = (state >> 33) as usize % world.size();
        if target != world.rank() && !targets.contains(&target) {
            targets.push(target);
        }
    }
    targets
}

fn on_windows(world: &mut Team, operation: Operation, len: usize, mode: Mode, windows: [Window<'_, u64>; 2]) {
    let ([to, from], pes) = (windows.map(|window| (window, 0)), world.size());
    match operation {
        Operation::Broadcast => upc::broadcast(world, to, from, len, 0, mode),
        Operation::Scatter => upc::scatter(world, to, from, len, 0, mode),
        Operation::Gather => upc::gather(world, to, from, len, 0, mode),
        Operation::AllGather => upc::gather_all(world, to, from, len, mode),
        Operation::AllToAll => upc::exchange(world, to, from, len, mode),
        Operation::Permute => upc::permute(world, to, from, len, &(0..pes).rev().collect::<Vec<_>>(), mode),
        Operation::AllReduce => upc::all_reduce(world, to, from, len, upc::Add, mode),
    }
}

fn on_slices(world: &mut Team, operation: Operation, len: usize) {
    let (one, all) = (|| vec![0u64; len], |pes: usize| vec![0u64; len * pes]);
    let (pes, at_root) = (world.size(), if world.rank() == 0 { world.size() } else { 0 });
    match operation {
        Operation::Broadcast => world.broadcast_slice(&mut one(), 0),
        Operation::Scatter => world.scatter_slice(&mut one(), &all(at_root), 0),
        Operation::Gather => world.gather_slice(&mut all(at_root), &one(), 0),
        Operation::AllGather => world.all_gather_slice(&mut all(pes), &one()),
        Operation::AllToAll => world.all_to_all_slice(&mut all(pes), &all(pes)),
        Operation::AllReduce | Operation::Permute => world.all_reduce_slice(&mut one(), |a, b| a + b),
    }
}

/// The time of each trial on this member.
fn run(world: &mut Team, model: &Model, trials: &[(Case, Way)]) -> Vec<Duration> {
    support::tune(world, (world.rank() == 0).then_some(model));
    let mut arrays = [(); 2].map(|()| world.alloc_each::<u64>(ALL_BLOCKS.max(ONE_BLOCK) / 8).unwrap());
    let [dst, src] = &mut arrays;
    let windows = world.enter((dst.as_window(), src.as_window())).into();
    let time = |(&(case, way), slot): (&(Case, Way), u32)| {
        tuning::force(world, if let Way::Forced(algorithm) = way { Some(algorithm) } else { None });
        support::wait_for_time(world, SLOT * slot);
        match case {
            Case::Collective(operation, bytes, Some(mode)) => {
                on_windows(world, operation, bytes / 8, mode, windows)
            }
            Case::Collective(operation, bytes, None) => on_slices(world, operation, bytes / 8),
            Case::Sparse(bytes) => {
                let protocol = if let Way::Protocol(protocol) = way { protocol } else { Protocol::Auto };
                let messages = neighbours(world).into_iter().map(|target| (target, vec![0u8; bytes]));
                sparse::exchange(world, messages, bytes, protocol);
            }
        }
        let time = support::now(world) - SLOT * slot;
        assert!(time < SLOT / 2, "{case:?} by {way:?} stood still until the next trial");
        time
    };
    let times = trials.iter().zip(1..).map(time).collect();
    support::wait_for_time(world, SLOT * (trials.len() as u32 + 1));
    times
}

/// Prints every case, and gives those in which the choice is more than 15% slower than the best.
fn misses(network: Network, pes: usize, per_node: usize, sizes: &[usize]) -> Vec<String> {
    let sim = |pes, per_node| Sim { network, software: true, ..Sim::new(pes, per_node, 1) };
    let model = sim(2, 1)
        .run(|world, _| logp::measure(world, [0, 1], &Options::default()).unwrap())
        .unwrap()
        .remove(0);
    let (trials, machine) = (trials(pes, sizes), Machine::new(Some(&model), pes, pes.div_ceil(per_node)));
    let each = sim(pes, per_node).run(|world, _| run(world, &model, &trials)).unwrap();
    let slowest = |trial: usize| 1e6 * each.iter().map(|times| times[trial]).max().unwrap().as_secs_f64();
    let results: Vec<_> =
        trials.iter().enumerate().map(|(trial, &(case, way))| (case, way, slowest(trial))).collect();

    let mut misses = Vec::new();
    for ways in results.chunk_by(|a, b| a.0 == b.0) {
        let (&(case, _, chosen), forced) = ways.split_last().unwrap();
        let ratio = chosen / forced.iter().map(|way| way.2).fold(f64::INFINITY, f64::min);
        let describe = |&(_, way, time): &(Case, Way, f64)| match (case, way) {
            (Case::Collective(operation, bytes, mode), Way::Forced(algorithm)) => {
                format!(
                    "{algorithm:?} {time:.0} ({:.0})",
                    1e6 * machine.time(operation, algorithm, bytes, mode)
                )
            }
            (Case::Sparse(bytes), Way::Protocol(protocol)) => {
                format!("{protocol:?} {time:.0} ({:.0})", 1e6 * machine.exchange_time(protocol, bytes))
            }
            _ => unreachable!("only the last way is the chosen one"),
        };
        let what = match case {
            Case::Collective(operation, bytes, None) => format!("{operation:?} of {bytes} B"),
            Case::Collective(operation, bytes, Some(_)) => format!("{operation:?} of {bytes} B in windows"),
            Case::Sparse(bytes) => format!("Sparse of {bytes} B"),
        };
        let line = format!(
            "{ratio:.2} x best: L {} ns, {pes} PEs, {per_node} a node, {what}: us (predicted) {}",
            network.latency,
            forced.iter().map(describe).collect::<Vec<_>>().join(", ")
        );
        println!("{line}");
        misses.extend((ratio > 1.15).then_some(line));
    }
    misses
}

fn check(network: Network, machines: &[(usize, usize, &[usize])]) {
    let sizes = [8, 64, 512, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20];
    let numbers = |shape: &str| shape.split('x').map(|number| number.parse().unwrap()).collect();
    let asked: Vec<Vec<usize>> =
        std::env::var("LOGP_SWEEP").iter().flat_map(|shapes| shapes.split(',')).map(numbers).collect();
    let asked: Vec<_> =
        asked.iter().map(|n| (n[0], n[1], if n.len() > 2 { &n[2..] } else { &sizes[..] })).collect();
    let machines = if asked.is_empty() { machines } else { &asked };
    let misses: Vec<String> =
        machines.iter().flat_map(|&(pes, per_node, sizes)| misses(network, pes, per_node, sizes)).collect();
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn on_a_fast_network_the_choice_is_within_15_percent_of_the_best() {
    check(FAST, &[(16, 1, &[8, 512, 4096, 64 << 10, 1 << 20]), (27, 3, &[8, 512, 16 << 10, 256 << 10])]);
}

#[test]
fn on_a_slow_network_the_choice_is_within_15_percent_of_the_best() {
    check(SLOW, &[(16, 4, &[8, 512, 4096, 64 << 10, 1 << 20]), (64, 1, &[64, 4096, 256 << 10])]);
}
