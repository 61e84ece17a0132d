//! bale's histo and index-gather on a cyclic table: with one operation for each index, and aggregated.
//!
//!     PGAS_PES=4 cargo run --release --example histogram [INDICES_PER_PE [WORDS_PER_PE]]
//!
//! Each rate is that of the best of five passes. As in bale, the histo with a handler of its own has its indices split
//! into a PE and an offset beforehand. The others split them as they go.

use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route};
use std::error::Error;
use std::time::{Duration, Instant};

const PASSES: u64 = 5;

/// Prints the rate of `pass`, which gives how many indices it has done.
fn measure(world: &mut Team, name: &str, mut pass: impl FnMut(&mut Team) -> usize) {
    let mut best: f64 = 0.0;
    for _ in 0..PASSES {
        world.barrier();
        let (start, done) = (Instant::now(), pass(world));
        world.barrier();
        best = best.max(world.all_reduce(done as f64 / start.elapsed().as_secs_f64(), f64::min));
    }
    if world.rank() == 0 {
        println!("{name:24} {:9.2} million a second for each PE", best / 1e6);
    }
}

fn total(world: &mut Team, table: &mut Shared<u64>) -> u64 {
    let mine = world.enter(table.as_local()).iter().sum::<u64>();
    world.all_reduce(mine, |a, b| a + b)
}

/// Counts the indices in three aggregated ways, and then undoes every update by itself.
fn histo(world: &mut Team, table: &mut Shared<u64>, indices: &[usize]) {
    let (layout, updates) = (table.layout(), PASSES * (indices.len() * world.size()) as u64);
    measure(world, "histo, aggregated", |world| {
        sparse::count(world, table, indices);
        indices.len()
    });
    assert_eq!(total(world, table), updates);

    let places: Vec<_> =
        indices.iter().map(|&i| layout.locate(i)).map(|(pe, k)| (pe as u32, k as u32)).collect();
    let mine = world.enter(table.as_local());
    measure(world, "histo, own handler", |world| {
        let count = |batch: Batch<u32>| batch.items().iter().for_each(|&offset| mine[offset as usize] += 1);
        sparse::aggregate(world, Route::Auto, count, |updates| {
            places.iter().for_each(|&(pe, offset)| updates.push(pe as usize, offset));
        });
        indices.len()
    });
    assert_eq!(total(world, table), 2 * updates);

    let ones = vec![1; indices.len()];
    measure(world, "histo, batched add", |world| {
        sparse::add(world, table, indices, &ones);
        indices.len()
    });
    assert_eq!(total(world, table), 3 * updates);

    let counts = world.enter(table.as_atomics());
    measure(world, "histo, direct", |_| {
        indices.iter().for_each(|&index| counts.sub(index, 3));
        indices.len()
    });
    assert!(world.enter(table.as_local()).iter().all(|&count| count == 0));
}

/// Reads a table whose entry `i` is `-(i + 1)`, which is `!i`.
fn index_gather(world: &mut Team, table: &mut Shared<u64>, indices: &[usize]) {
    let (layout, mine) = (table.layout(), world.enter(table.as_local()));
    forall!((i, k) in layout => { mine[k] = !i as u64 });
    let (table, mut found) = (world.enter(table.as_frozen()), vec![0; indices.len()]);
    let is_right = |found: &[u64]| found.iter().zip(indices).all(|(&entry, &i)| entry == !i as u64);

    measure(world, "index-gather, aggregated", |world| {
        sparse::gather(world, table, indices, &mut found);
        indices.len()
    });
    assert!(is_right(&found));

    // Across a network each get is a round trip, so a pass stops early.
    let mut done = 0;
    found.fill(0);
    measure(world, "index-gather, direct", |_| {
        let deadline = Instant::now() + Duration::from_millis(100);
        done = 0;
        while done == 0 || done < indices.len() && Instant::now() < deadline {
            let end = indices.len().min(done + 1024);
            (done..end).for_each(|slot| found[slot] = table.get(indices[slot]));
            done = end;
        }
        done
    });
    assert!(is_right(&found[..done]));
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let number = |text: String| text.trim().parse().ok().filter(|number| (1..=1 << 28).contains(number));
    let numbers: Option<Vec<usize>> = std::env::args().skip(1).map(number).collect();
    let (count, words) = match numbers.as_deref() {
        Some([]) => ((4_000_000 / world.size()).max(10_000), 100_000),
        Some(&[count]) => (count, 100_000),
        Some(&[count, words]) => (count, words),
        _ => Err("usage: histogram [INDICES_PER_PE [WORDS_PER_PE]], whole numbers from 1 to 268435456")?,
    };
    let mut table = world.alloc::<u64>(words * world.size(), Dist::Cyclic)?;
    // Knuth's 64-bit congruential generator, scaled by its high bits.
    let mut state = world.rank() as u64;
    let mut draw = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state as u128 * table.len() as u128) >> 64) as usize
    };
    let indices: Vec<usize> = (0..count).map(|_| draw()).collect();

    if world.rank() == 0 {
        println!("{count} indices and {words} words for each of {} PEs", world.size());
    }
    histo(world, &mut table, &indices);
    index_gather(world, &mut table, &indices);
    world.barrier();
    if world.rank() == 0 {
        println!("verified");
    }
    Ok(())
}
