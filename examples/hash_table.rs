//! A distributed hash table that counts keys, with no lock: chains of global pointers, extended by compare-exchange.
//!
//!     PGAS_PES=4 cargo run --release --example hash_table [KEYS]
//!
//! A bucket is on the PE that its key hashes to, and an entry on the PE that first saw its key.

use pgas::Arena;
use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

type Link = GlobalPtr<Entry>;

/// It never changes once it is in a chain.
#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Entry {
    key: u64,
    next: Link,
}

/// The memory of a table.
struct Storage {
    buckets: Shared<Link>,
    entries: Shared<Entry>,
    /// One for each entry, at the same index.
    counts: Shared<u64>,
    arena: Arena<Entry>,
}

impl Storage {
    /// Room for each PE to add `keys` new keys. Collective.
    fn new(world: &mut Team, keys: usize) -> pgas::Result<Self> {
        let (buckets, counts) = (world.alloc_each(keys)?, world.alloc_each(keys)?);
        let entries = world.alloc_each(keys)?;
        Ok(Self { arena: world.new_arena(&entries)?, buckets, entries, counts })
    }

    /// Collective.
    fn open(&mut self, world: &mut Team) -> Table<'_> {
        let (buckets, entries, counts) =
            world.enter((self.buckets.as_atomics(), self.entries.as_window(), self.counts.as_atomics()));
        Table { buckets, entries, counts, arena: &self.arena }
    }
}

/// No call on it is collective.
struct Table<'a> {
    buckets: Atomics<'a, Link>,
    entries: Window<'a, Entry>,
    counts: Atomics<'a, u64>,
    arena: &'a Arena<Entry>,
}

impl Table<'_> {
    fn bucket(&self, key: u64) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }

    /// The key's entry, in the chain from `link` up to `end`.
    fn find(&self, key: u64, mut link: Link, end: Link) -> Option<Link> {
        while link != end {
            let entry = self.entries.get(link);
            if entry.key == key {
                return Some(link);
            }
            link = entry.next;
        }
        None
    }

    fn find_or_insert(&self, key: u64) -> Link {
        let bucket = self.bucket(key);
        let mut head = self.buckets.load(bucket);
        if let Some(found) = self.find(key, head, Link::null()) {
            return found;
        }
        let new = self.arena.alloc().expect("this PE's share of the table is full");
        loop {
            self.entries.put(new, Entry { key, next: head });
            // Whoever sees the pointer must see the entry.
            self.entries.fence();
            let Err(newer) = self.buckets.compare_exchange(bucket, head, new) else { return new };
            // Another PE was faster, perhaps with the same key.
            if let Some(found) = self.find(key, newer, head) {
                self.arena.free(new);
                return found;
            }
            head = newer;
        }
    }

    fn counter(&self, entry: Link) -> usize {
        self.entries.index_of(entry).expect("a chain holds only this table's entries")
    }

    fn add(&self, key: u64) {
        self.counts.add(self.counter(self.find_or_insert(key)), 1);
    }

    fn count(&self, key: u64) -> Option<u64> {
        let entry = self.find(key, self.buckets.load(self.bucket(key)), Link::null())?;
        Some(self.counts.load(self.counter(entry)))
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let keys = std::env::args().nth(1).map_or(Some(10_000), |text| text.trim().parse::<usize>().ok());
    let keys = keys.filter(|keys| (1..=1 << 40).contains(keys));
    let keys = keys.ok_or("usage: hash_table [KEYS], a whole number from 1 to 2^40")?;
    let (me, pes) = (world.rank(), world.size());
    let mut storage = Storage::new(world, 3 * keys.div_ceil(pes))?;
    let table = storage.open(world);

    // Each key is added one, two or three times, by neighbouring PEs at about the same moment.
    let (times, start) = (|key: usize| key % 3 + 1, Instant::now());
    for last in (me..keys + 2).step_by(pes) {
        let due = (last.saturating_sub(2)..keys.min(last + 1)).filter(|&key| last - key < times(key));
        due.for_each(|key| table.add(key as u64));
    }
    world.barrier();
    let seconds = start.elapsed().as_secs_f64();

    // Half of these keys are absent.
    let is_wrong = |&key: &usize| table.count(key as u64) != (key < keys).then_some(times(key) as u64);
    let errors = world.all_reduce((me..2 * keys).step_by(pes).filter(is_wrong).count(), |a, b| a + b);
    if me == 0 {
        let additions: usize = (0..keys).map(times).sum();
        println!("{additions} additions of {keys} keys on {pes} PEs in {seconds:.3} s");
        println!("{:.3} million each second, {errors} errors", 1e-6 * additions as f64 / seconds);
        assert_eq!(errors, 0);
        println!("verified");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    /// All PEs race to insert the same keys. The entries of the losers must come back to the arena.
    #[pgas::test(pes = [1, 2, 5])]
    fn the_counts_equal_a_serial_map(world: &mut Team) -> pgas::Result<()> {
        let (keys, mut serial) = (|| (0..300u64).map(|n| n * n % 211), HashMap::new());
        keys().for_each(|key| *serial.entry(key).or_insert(0) += world.size() as u64);
        let mut storage = Storage::new(world, serial.len())?;
        let table = storage.open(world);
        keys().for_each(|key| table.add(key));
        world.barrier();
        assert!((0..211).all(|key| table.count(key) == serial.get(&key).copied()));
        let free = world.all_reduce(std::iter::from_fn(|| table.arena.alloc()).count(), |a, b| a + b);
        assert_eq!(free, table.entries.len() - serial.len());
        Ok(())
    }
}
