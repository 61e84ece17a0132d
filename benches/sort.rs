//! The distributed sort beside the standard library's on one PE.
//!
//!     PGAS_PES=2 cargo run --release -p pgas-benches --bin sort [ELEMENTS]
//!
//! Both sort the same keys, and take turns. While PE 0 sorts alone, the others sleep in a barrier.

use pgas::prelude::*;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Instant;

const TURNS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Vec,
    MostlyEqual,
    Stable,
    Array(Dist),
}

const CASES: [(&str, Case); 5] = [
    ("Vec", Case::Vec),
    ("Vec, 9 in 10 keys equal", Case::MostlyEqual),
    ("Vec, both stable", Case::Stable),
    ("blocked array", Case::Array(Dist::Blocked)),
    ("cyclic array", Case::Array(Dist::Cyclic)),
];

#[pgas::main]
fn main(world: &mut Team) -> pgas::Result<()> {
    let len = std::env::args().nth(1).map_or(10_000_000, |text| text.parse().expect("ELEMENTS is a number"));
    if world.rank() == 0 {
        println!(
            "{:28}{:>10}{:>10}{:>8}",
            format!("{len} u64, {} PEs", world.size()),
            "ms",
            "one PE",
            "ratio"
        );
    }
    for (name, case) in CASES {
        let key = |index| match BuildHasherDefault::<DefaultHasher>::new().hash_one(index) {
            key if case == Case::MostlyEqual && key % 10 != 0 => 1 << 63,
            key => key,
        };
        let keys: Vec<u64> = (0..len).map(key).collect();
        let mut turns = (0..TURNS).map(|_| turn(world, case, &keys)).collect::<pgas::Result<Vec<_>>>()?;
        turns.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        let [ours, alone] = turns[TURNS / 2];
        if world.rank() == 0 {
            println!("{name:28}{ours:10.1}{alone:10.1}{:8.2}", ours / alone);
        }
    }
    Ok(())
}

/// The times of all PEs and of one, whose results must be equal.
fn turn(world: &mut Team, case: Case, keys: &[u64]) -> pgas::Result<[f64; 2]> {
    let (ours, sorted) = if let Case::Array(dist) = case {
        let mut array = world.alloc::<u64>(keys.len(), dist)?;
        array.layout().owned().for_each(|(index, offset)| array.local_mut()[offset] = keys[index]);
        let time = time(world, |world| world.sort_unstable_by_key(&mut array, |&key| key));
        let mut sorted = vec![0; if world.rank() == 0 { keys.len() } else { 0 }];
        world.enter(array.as_frozen()).get_slice(0, &mut sorted);
        (time, sorted)
    } else {
        let start = |rank: usize| keys.len() * rank / world.size();
        let mut mine = keys[start(world.rank())..start(world.rank() + 1)].to_vec();
        let time = time(world, |world| match case {
            Case::Stable => world.sort_by_key(&mut mine, |&key| key),
            _ => world.sort_unstable_by_key(&mut mine, |&key| key),
        });
        (time, world.gather_varying(&mine, 0).unwrap_or_default().concat())
    };
    let mut all = if world.rank() == 0 { keys.to_vec() } else { Vec::new() };
    let alone = time(world, |_| if case == Case::Stable { all.sort() } else { all.sort_unstable() });
    assert!(sorted == all, "the two sorts differ");
    Ok([ours, alone])
}

/// In milliseconds, until the last PE has finished.
fn time(world: &mut Team, work: impl FnOnce(&mut Team)) -> f64 {
    world.barrier();
    let start = Instant::now();
    work(world);
    world.barrier();
    1e3 * start.elapsed().as_secs_f64()
}
