//! What each protocol sends, by the simulator's counts, and the table of them in the docs.

use crate::patterns::{PROTOCOLS, Random};
use pgas::sparse::{self, Protocol};
use pgas_runtime::sim::{Network, Sim, Traffic};
use std::collections::BTreeSet;

const SIZES: [usize; 3] = [16, 64, 256];
const NEIGHBOURS: usize = 6;
const LEN: usize = 8;

fn neighbours(pe: usize, pes: usize) -> BTreeSet<usize> {
    let (mut random, mut chosen) = (Random::new(1, pe), BTreeSet::new());
    while chosen.len() < NEIGHBOURS {
        chosen.insert((pe + 1 + random.below(pes - 1)) % pes);
    }
    chosen
}

/// For each PE, what it sends in one exchange by each protocol.
fn traffic(pes: usize, protocols: &[Protocol]) -> Vec<Vec<Traffic>> {
    let sim = Sim { network: Network::ROUNDS, software: false, ..Sim::new(pes, 1, 0) };
    let result = sim.run(|world, probe| {
        let once = |&protocol| {
            let (before, targets) = (probe.traffic(), neighbours(world.rank(), pes));
            sparse::exchange(world, targets.into_iter().map(|pe| (pe, [0u8; LEN])), LEN, protocol);
            let after = probe.traffic();
            Traffic { messages: after.messages - before.messages, bytes: after.bytes - before.bytes }
        };
        protocols.iter().map(once).collect()
    });
    result.unwrap()
}

#[test]
fn the_protocols_scale_as_the_docs_say() {
    let protocols = [&PROTOCOLS[1..6], &[Protocol::Bruck { radix: 4 }]].concat();
    let mut rows: Vec<String> = protocols.iter().map(|protocol| format!("| `{protocol:?}` |")).collect();
    for pes in SIZES {
        let (all, log) = (traffic(pes, &protocols), pes.ilog2() as usize);
        let targets: Vec<usize> = (0..pes).flat_map(|pe| neighbours(pe, pes)).collect();
        for (index, (&protocol, row)) in protocols.iter().zip(&mut rows).enumerate() {
            for (pe, traffic) in all.iter().enumerate() {
                let sources = targets.iter().filter(|&&target| target == pe).count();
                let (messages, counts) = match protocol {
                    Protocol::AllToAll => (pes - 1 + NEIGHBOURS, 8 * (pes - 1)),
                    Protocol::ReduceScatter => (log + NEIGHBOURS, 4 * (pes - 1)),
                    // On such hardware, even reading one's own counter goes through the adapter.
                    Protocol::Accumulate => (log + 2 * NEIGHBOURS + 1, 0),
                    Protocol::Nbx => (log + NEIGHBOURS + sources, 0),
                    Protocol::Bruck { radix: 2 } => (log, 0),
                    _ => (3 * log / 2, 0),
                };
                let (sent, bytes) = (traffic[index].messages as usize, traffic[index].bytes as usize);
                let relayed = if matches!(protocol, Protocol::Bruck { .. }) {
                    log * NEIGHBOURS * (16 + LEN)
                } else {
                    0
                };
                assert_eq!(sent, messages, "{protocol:?} on PE {pe} of {pes}");
                // No message has more than 96 bytes of its own and of headers.
                assert!(
                    (counts..=counts + relayed + 96 * sent).contains(&bytes),
                    "{protocol:?}: {bytes} on {pes}"
                );
            }
            let mean = |of: fn(Traffic) -> u64| all.iter().map(|pe| of(pe[index])).sum::<u64>() / pes as u64;
            *row += &format!(" {} | {} |", mean(|traffic| traffic.messages), mean(|traffic| traffic.bytes));
        }
    }
    let table = rows.join("\n");
    assert!(include_str!("../../docs/sparse.md").contains(&table), "docs/sparse.md should have:\n{table}");
}
