//! Rounds and messages, as the simulator counts them.

use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

type Call = fn(&mut Team);

const CALLS: [(&str, Call); 3] = [
    ("barrier", |team| team.barrier()),
    ("broadcast of 8 bytes", |team| assert_eq!(team.broadcast(team.rank(), 5), 5)),
    ("all_reduce of 8 bytes", |team| assert_eq!(team.all_reduce(1, |a, b| a + b), team.size())),
];

/// For each call, the rounds until the last PE has returned, and the most messages that any PE sends.
fn count(pes: usize) -> Vec<(u64, u64)> {
    let sim = Sim { network: Network::ROUNDS, ..Sim::new(pes, 1, 0) };
    let counts = sim.run(|world, probe| {
        [1, 2, 3].map(|call| {
            let start = Duration::from_secs(call as u64);
            wait_for_time(world, start);
            let before = probe.traffic().messages;
            CALLS[call - 1].1(world);
            ((now(world) - start).as_micros() as u64, probe.traffic().messages - before)
        })
    });
    let counts = counts.unwrap();
    (0..CALLS.len())
        .map(|call| counts.iter().fold((0, 0), |most, pe| (pe[call].0.max(most.0), pe[call].1.max(most.1))))
        .collect()
}

#[test]
fn small_collectives_take_logarithmic_rounds_and_messages_as_the_docs_say() {
    let sizes = [16, 100, 256];
    let counts = sizes.map(count);
    for (call, (name, _)) in CALLS.iter().enumerate() {
        let mut row = format!("| {name} |");
        for (pes, (rounds, messages)) in sizes.iter().zip(counts.iter().map(|counts| counts[call])) {
            let bound = u64::from(pes.ilog2()) + 2;
            assert!(
                rounds <= bound && messages <= bound,
                "{name} on {pes} PEs: {rounds} rounds, {messages} messages"
            );
            row += &format!(" {rounds} / {messages} |");
        }
        assert!(include_str!("../../docs/collectives.md").contains(&row), "the docs lack {row}");
    }
}
