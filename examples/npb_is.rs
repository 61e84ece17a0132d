//! The NAS Parallel Benchmarks' integer sort, with NASA's 51 checks.
//!
//!     PGAS_PES=4 cargo run --release --example npb_is [S|W|A]
//!
//! Each round deals ranges of values to the PEs, so that they get about equally many keys, and sends each key to its
//! range's PE in one sparse exchange. A key's rank is the number of smaller keys.

use pgas::prelude::*;
use pgas::sparse::{self, Protocol};
use std::ops::Range;
use std::time::Instant;

const ROUNDS: usize = 10;
const BUCKETS: usize = 1024;

struct Class {
    keys: usize,
    /// Every key is below it.
    max: usize,
    /// The indices of five keys, and their ranks before `drift`.
    probes: [(usize, isize); 5],
    /// What a round adds to a probe's rank.
    drift: fn(round: isize, probe: usize) -> isize,
}

const S: Class = Class {
    keys: 1 << 16,
    max: 1 << 11,
    probes: [(48_427, 0), (17_148, 18), (23_627, 346), (62_548, 64_917), (4431, 65_463)],
    drift: |round, probe| if probe < 3 { round } else { -round },
};
const W: Class = Class {
    keys: 1 << 20,
    max: 1 << 16,
    probes: [
        (357_773, 1249),
        (934_767, 11_698),
        (875_723, 1_039_987),
        (898_999, 1_043_896),
        (404_505, 1_048_018),
    ],
    drift: |round, probe| if probe < 2 { round - 2 } else { -round },
};
const A: Class = Class {
    keys: 1 << 23,
    max: 1 << 19,
    probes: [
        (2_112_377, 104),
        (662_041, 17_523),
        (5_336_171, 123_928),
        (3_642_833, 8_288_932),
        (4_250_760, 8_388_264),
    ],
    drift: |round, probe| if probe < 3 { round - 1 } else { 1 - round },
};

/// The keys with these indices. The generator multiplies by 5^13 modulo 2^46, and a key takes four draws.
fn generate(indices: Range<usize>, max: usize) -> Vec<u32> {
    const FACTOR: u64 = 1_220_703_125;
    let times = |a: u64, b: u64| a.wrapping_mul(b) % (1 << 46);
    let mut state = times(314_159_265, FACTOR.wrapping_pow(4 * indices.start as u32));
    let mut draw = || {
        state = times(state, FACTOR);
        state
    };
    indices.map(|_| ((draw() + draw() + draw() + draw()) / ((1 << 48) / max as u64)) as u32).collect()
}

/// The keys whose values this PE was dealt.
struct Ranked {
    values: Range<usize>,
    keys: Vec<u32>,
    /// For each of the values, how many keys of the whole job are smaller.
    ranks: Vec<usize>,
}

fn rank(world: &mut Team, keys: &[u32], class: &Class) -> Ranked {
    let (shift, mut buckets) = ((class.max / BUCKETS).ilog2(), [0; BUCKETS]);
    keys.iter().for_each(|key| buckets[(key >> shift) as usize] += 1);
    world.all_reduce_slice(&mut buckets, |a, b| a + b);
    to_starts(&mut buckets, 0);
    let owners = buckets.map(|start| (start * world.size() / class.keys).min(world.size() - 1));

    let mut outgoing = vec![Vec::new(); world.size()];
    keys.iter().for_each(|&key| outgoing[owners[(key >> shift) as usize]].push(key));
    let outgoing = outgoing.into_iter().enumerate().filter(|(_, keys)| !keys.is_empty());
    let keys = sparse::exchange_varying(world, outgoing, Protocol::Auto).into_values();

    let [first, end] = [0, 1].map(|next| owners.partition_point(|&owner| owner < world.rank() + next));
    let values = first << shift..end << shift;
    let mut ranks = vec![0; values.len()];
    keys.iter().for_each(|&key| ranks[key as usize - values.start] += 1);
    to_starts(&mut ranks, buckets.get(first).copied().unwrap_or(class.keys));
    Ranked { values, keys, ranks }
}

/// Replaces each count with `start` plus the counts before it.
fn to_starts(counts: &mut [usize], mut start: usize) {
    counts.iter_mut().for_each(|count| start += std::mem::replace(count, start));
}

/// Whether placing the keys by their ranks sorts them, with none lost or changed.
fn sorts(world: &mut Team, original: &[u32], Ranked { values, keys, mut ranks }: Ranked) -> bool {
    let first = world.exclusive_scan(keys.len(), |a, b| a + b).unwrap_or(0);
    let mut sorted = vec![0; keys.len()];
    for key in keys {
        let rank = &mut ranks[key as usize - values.start];
        sorted[*rank - first] = key;
        *rank += 1;
    }
    let before = world.exclusive_scan(sorted.last().copied().unwrap_or(0), u32::max).unwrap_or(0);
    let disorder = world.all_reduce(u8::from(![before].iter().chain(&sorted).is_sorted()), u8::max);
    let [then, now] = [original, &sorted].map(|keys| {
        world.all_reduce(keys.iter().map(|&key| (key as u128 + 1).pow(2)).sum::<u128>(), |a, b| a + b)
    });
    disorder == 0 && then == now
}

/// Runs the benchmark, and gives how many checks passed and the seconds that the rounds took.
fn run(world: &mut Team, name: &str) -> Option<(usize, f64)> {
    let class =
        [("S", S), ("W", W), ("A", A)].into_iter().find(|class| class.0.eq_ignore_ascii_case(name))?.1;
    let [first, end] = [0, 1].map(|next| class.keys * (world.rank() + next) / world.size());
    let mut keys = generate(first..end, class.max);
    let offset = |index: usize| (first..end).contains(&index).then(|| index - first);

    world.barrier();
    let (start, mut passed, mut last) = (Instant::now(), 0, None);
    for round in 1..=ROUNDS {
        for (index, key) in [(round, round), (round + ROUNDS, class.max - round)] {
            offset(index).into_iter().for_each(|offset| keys[offset] = key as u32);
        }
        let mut probed =
            class.probes.map(|(index, _)| offset(index).map_or(0, |offset| keys[offset] as usize));
        world.all_reduce_slice(&mut probed, usize::max);

        let Ranked { values, ranks, .. } = last.insert(rank(world, &keys, &class));
        for (probe, key) in probed.into_iter().enumerate().filter(|(_, key)| values.contains(key)) {
            let expected = class.probes[probe].1 + (class.drift)(round as isize, probe);
            passed += usize::from(ranks[key - values.start] as isize == expected);
        }
    }
    let passed = world.all_reduce(passed, |a, b| a + b);
    let seconds = start.elapsed().as_secs_f64();
    Some((passed + usize::from(sorts(world, &keys, last?)), seconds))
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), &'static str> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let class = if arguments.is_empty() { "S".to_owned() } else { arguments.join(" ").trim().to_uppercase() };
    let (passed, seconds) = run(world, &class).ok_or("usage: npb_is [S|W|A]")?;
    if world.rank() == 0 {
        println!("class {class} on {} PEs: {ROUNDS} rounds in {seconds:.3} s", world.size());
        println!("{passed} of 51 checks passed");
        assert_eq!(passed, 51);
        println!("verified");
    }
    Ok(())
}

#[pgas::test(pes = [1, 5], on = [one_node, mixed])]
fn every_class_passes_all_checks(world: &mut Team) {
    for class in ["S", "W", "A"] {
        assert_eq!(run(world, class).unwrap().0, 51, "class {class}");
    }
}
