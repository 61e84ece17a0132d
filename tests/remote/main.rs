//! Remote calls, and what is built on them.

mod calls;
mod containers;
mod failures;
mod flow;
mod gossip;
mod kmers;
mod text;

use pgas::Team;
use pgas_runtime::sim::Sim;

/// SplitMix64's mixing of a word, from which any PE can work out what any other does.
fn mix(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// Runs `main` in the simulator, on a few layouts. With every third seed, a PE that nobody wakes stays asleep.
fn simulate(seeds: std::ops::Range<u64>, main: &(dyn Fn(&mut Team, u64) + Sync)) {
    for (seed, (pes, per_node)) in
        seeds.zip([(3, 1), (2, 2), (5, 2), (1, 1), (2, 1), (7, 3), (4, 4)].iter().cycle())
    {
        Sim { sleeps: seed % 3 == 0, ..Sim::new(*pes, *per_node, seed) }
            .run(|world, _| main(world, seed))
            .unwrap();
    }
}
