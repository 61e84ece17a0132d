//! What scattered and strided reads cost beside the same writes, and a bulk sum beside a put.
//!
//!     PGAS_PES=2 [PGAS_NODES=2] cargo run --release -p pgas-benches --bin transfers
//!
//! PE 0 works on PE 1's part, while PE 1 waits in a barrier. A write is timed with the `quiet` that completes it.

use pgas::prelude::*;
use std::time::Instant;

const WORDS: usize = 20_000;
const PART: usize = 1 << 20;
const MIB: usize = (1 << 20) / size_of::<f64>();
const SAMPLES: usize = 101;

/// Times two routines in turn, and prints the sample with the median ratio.
fn compare(name: &str, target: f64, mut routines: [&mut dyn FnMut(); 2]) {
    let mut sample = || {
        routines.each_mut().map(|routine| {
            // The first call fills the caches with this routine's data.
            routine();
            let start = Instant::now();
            routine();
            1e6 * start.elapsed().as_secs_f64()
        })
    };
    let mut samples: Vec<[f64; 2]> = (0..SAMPLES).map(|_| sample()).collect();
    samples.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    let [ours, baseline] = samples[SAMPLES / 2];
    println!("{name:48}{ours:10.1}{baseline:10.1}{:8.2}{target:8.2}", ours / baseline);
}

fn reads(data: Window<'_, f64>, words: Atomics<'_, u64>) {
    let indices: Vec<usize> = (0..WORDS).map(|n| PART + n * 611_953 % PART).collect();
    let (values, mut found) = (Vec::from_iter((0..WORDS).map(|n| n as f64)), vec![0.0; WORDS]);
    let mut scatter = || (data.scatter(&indices, &values), data.quiet()).1;
    compare("gather, scatter", 2.5, [&mut || data.gather(&indices, &mut found), &mut scatter]);
    assert_eq!(std::mem::replace(&mut found, vec![0.0; WORDS]), values);

    let mut gets = || {
        pgas::nonblocking(|scope| {
            indices.iter().zip(&mut found).for_each(|(&at, to)| _ = scope.get(data, at, to))
        })
    };
    compare("gets in a scope, scatter", 2.5, [&mut gets, &mut scatter]);
    assert_eq!(std::mem::replace(&mut found, vec![0.0; WORDS]), values);

    let shape = Strided { count: WORDS, block: 1, local_stride: 1, remote_stride: 50 };
    let mut put = || (data.put_strided(PART, &values, shape), data.quiet()).1;
    compare("get_strided, put_strided", 2.5, [&mut || data.get_strided(PART, &mut found, shape), &mut put]);
    assert_eq!(found, values);

    let mut olds = vec![0; WORDS];
    let mut fetch = || {
        pgas::nonblocking(|scope| {
            indices.iter().zip(&mut olds).for_each(|(&at, old)| _ = scope.fetch_add(words, at, 1, old))
        })
    };
    let mut add = || (indices.iter().for_each(|&at| words.add(at, 1)), words.quiet()).1;
    compare("fetch_add in a scope, add", 2.5, [&mut fetch, &mut add]);
    assert!(olds.iter().all(|&old| old == 4 * SAMPLES as u64 - 3));
}

fn sums(data: Window<'_, f64>) {
    let (ones, mut found) = (vec![1.0; MIB], vec![0.0; MIB]);
    data.fill(PART, MIB, 0.0);
    let mut accumulate = || (data.accumulate(PART, &ones), data.quiet()).1;
    let mut put = || (data.put_slice(PART + MIB, &ones), data.quiet()).1;
    compare("accumulate of 1 MiB, put", 3.0, [&mut accumulate, &mut put]);
    data.get_slice(PART, &mut found);
    assert!(found.iter().all(|&sum| sum == 2.0 * SAMPLES as f64));
}

#[pgas::main]
fn main(world: &mut Team) -> pgas::Result<()> {
    assert_eq!(world.size(), 2, "run it on 2 PEs");
    let (mut data, mut words) = (world.alloc_each(PART)?, world.alloc_each(PART)?);
    let (data, words) = world.enter((data.as_window(), words.as_atomics()));
    if world.rank() == 0 {
        println!("{:48}{:>10}{:>10}{:>8}{:>8}", "median sample", "µs", "baseline", "ratio", "target");
        reads(data, words);
        sums(data);
    }
    world.barrier();
    Ok(())
}
