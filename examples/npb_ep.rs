//! NAS EP: sums of Gaussian deviates, checked against NASA's.
//!
//!     PGAS_PES=4 cargo run --release --example npb_ep [S|W|A]

use pgas::prelude::*;
use std::time::Instant;

/// NAS's generator multiplies by this, modulo 2^46.
const MULTIPLIER: u64 = 1_220_703_125;
const MODULUS: u64 = 1 << 46;
const SEED: u64 = 271_828_183;

/// Each class, the log of its number of pairs, and the sums that NASA publishes.
const CLASSES: [(&str, u32, [f64; 2]); 3] = [
    ("S", 24, [-3.247_834_652_034_74e3, -6.958_407_078_382_297e3]),
    ("W", 25, [-2.863_319_731_645_753e3, -6.320_053_679_109_499e3]),
    ("A", 28, [-4.295_875_165_629_892e3, -1.580_732_573_678_431e4]),
];

/// The sums over the pairs with these numbers, by Marsaglia's polar method.
fn sums(pairs: std::ops::Range<u32>) -> [f64; 2] {
    let mut state = SEED.wrapping_mul(MULTIPLIER.wrapping_pow(2 * pairs.start));
    let mut draw = || {
        state = state.wrapping_mul(MULTIPLIER) % MODULUS;
        2.0 * state as f64 / MODULUS as f64 - 1.0
    };
    pairs.fold([0.0; 2], |[sx, sy], _| {
        let (x, y) = (draw(), draw());
        let t = x * x + y * y;
        let scale = if t <= 1.0 { (-2.0 * t.ln() / t).sqrt() } else { 0.0 };
        [sx + x * scale, sy + y * scale]
    })
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), &'static str> {
    let name = std::env::args().nth(1).unwrap_or("S".into());
    let (class, log2_pairs, published) = CLASSES
        .into_iter()
        .find(|class| class.0.eq_ignore_ascii_case(name.trim()))
        .ok_or("usage: npb_ep [S|W|A]")?;

    world.barrier();
    let start = Instant::now();
    let edge = |rank: usize| ((rank << log2_pairs) / world.size()) as u32;
    let mut totals = sums(edge(world.rank())..edge(world.rank() + 1));
    world.all_reduce_slice(&mut totals, |a, b| a + b);

    if world.rank() == 0 {
        println!("class {class}: 2^{log2_pairs} pairs on {} PEs in {:.3?}", world.size(), start.elapsed());
        println!("sums {:.15e} {:.15e}", totals[0], totals[1]);
        assert!(totals.iter().zip(published).all(|(ours, theirs)| (ours / theirs - 1.0).abs() <= 1e-8));
        println!("verified");
    }
    Ok(())
}
