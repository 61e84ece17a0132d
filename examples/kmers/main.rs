//! Counts the canonical k-mers of a FASTA or FASTQ file, which may be gzipped, in a distributed map.
//!
//!     PGAS_PES=4 cargo run --release --example kmers FILE K

mod count;
mod sequences;

use pgas::prelude::*;
use std::time::Instant;

#[pgas::main]
fn main(world: &mut Team) -> Result<(), String> {
    let usage = "usage: kmers FILE K, where K is from 1 to 31";
    let [path, k] = std::env::args_os().skip(1).collect::<Vec<_>>().try_into().map_err(|_| usage)?;
    let k = k.to_str().and_then(|k| k.trim().parse().ok()).filter(|k| (1..=31).contains(k)).ok_or(usage)?;

    let start = Instant::now();
    let [total, distinct, unique] =
        count::count(world, path.as_ref(), k).map_err(|error| error.to_string())?;
    if world.rank() == 0 {
        println!("{total} k-mers, {distinct} distinct, {unique} unique");
        println!("{:.3} s on {} PEs", start.elapsed().as_secs_f64(), world.size());
        println!("verified");
    }
    Ok(())
}
