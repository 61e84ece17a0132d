//! HPCC RandomAccess: updates to random words of one large table, in giga-updates per second.
//!
//!     PGAS_PES=4 cargo run --release --example gups [LOG2_WORDS]
//!
//! Every update is an atomic of its own, and a PE never has more than 1024 outstanding, as HPCC's rules demand.

use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

const LOOK_AHEAD: usize = 1024;

/// HPCC's generator multiplies by x, in the polynomials over GF(2) modulo x^64 + x^2 + x + 1.
fn step(state: u64) -> u64 {
    state << 1 ^ if state >> 63 == 1 { 7 } else { 0 }
}

/// The state after `steps` steps from 1, which is x to that power.
fn state_after(steps: usize) -> u64 {
    let multiply =
        |a: u64, b: u64| (0..64).rev().fold(0, |product, bit| step(product) ^ (a * (b >> bit & 1)));
    (0..64).rev().fold(1, |power, bit| {
        let square = multiply(power, power);
        if steps >> bit & 1 == 1 { step(square) } else { square }
    })
}

/// A table of `words` words, each holding its index.
fn new_table(world: &mut Team, words: usize) -> pgas::Result<Shared<u64>> {
    let mut table = world.alloc(words, Dist::Blocked)?;
    let layout = table.layout();
    let mine = world.enter(table.as_local());
    forall!((i, k) in layout => { mine[k] = i as u64 });
    Ok(table)
}

/// Applies this PE's share of the updates: four for each word that it owns.
fn update(table: Atomics<'_, u64>) {
    let mut owned = table.layout().owned();
    let (count, first) = (4 * owned.len(), owned.next().map_or(0, |(index, _)| index));
    let mut state = state_after(4 * first);
    for done in 1..=count {
        state = step(state);
        table.xor(state as usize & (table.len() - 1), state);
        if done % LOOK_AHEAD == 0 {
            table.quiet();
        }
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let log2_words = std::env::args().nth(1).map_or(Some(24), |text| text.trim().parse::<u32>().ok());
    let words = 1
        << log2_words
            .filter(|&log2| log2 <= 60)
            .ok_or("usage: gups [LOG2_WORDS], a whole number up to 60")?;

    let mut table = new_table(world, words)?;
    let atomics = world.enter(table.as_atomics());
    let start = Instant::now();
    update(atomics);
    world.barrier();
    let seconds = start.elapsed().as_secs_f64();

    // The same updates again put every word back.
    update(atomics);
    let layout = table.layout();
    let mine = world.enter(table.as_local());
    let errors = world.all_reduce(layout.owned().filter(|&(i, k)| mine[k] != i as u64).count(), |a, b| a + b);
    if world.rank() == 0 {
        println!("{} updates to {words} words on {} PEs in {seconds:.3} s", 4 * words, world.size());
        println!("{:.6} GUPS, {errors} errors", 4e-9 * words as f64 / seconds);
        assert_eq!(errors, 0);
        println!("verified");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jumping_ahead_equals_stepping() {
        assert_eq!([0, 64, 128, 1000].map(state_after), [1, 0x7, 0x15, 0xb6b6_db00_0000_0103]);
        assert_eq!(state_after(1_317_624_576_693_539_401), 1, "HPCC's period");
    }

    #[pgas::test(pes = [1, 2, 3, 5])]
    fn the_table_equals_a_serial_run(world: &mut Team) -> pgas::Result<()> {
        for words in [1, 4, 1 << 14] {
            let (mut serial, mut state): (Vec<u64>, u64) = ((0..words as u64).collect(), 1);
            for _ in 0..4 * words {
                state = step(state);
                serial[state as usize % words] ^= state;
            }
            let mut table = new_table(world, words)?;
            update(world.enter(table.as_atomics()));
            assert!(world.enter(table.as_frozen()).iter().eq(serial));
        }
        Ok(())
    }
}
