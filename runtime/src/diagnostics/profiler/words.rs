//! The words that a thread writes on other PEs and waits for on its own, in bounded memory.

use crate::hash::Table;
use crate::profile::record::{Record, WordWaits, WordWrites};
use std::hash::Hash;
use std::ops::Range;

/// The most entries in a table.
const CAPACITY: usize = 2048;

/// By key, how often it was seen and a sum of times.
type Sums<K> = Table<K, (u64, u128)>;

#[derive(Clone, Default)]
pub(super) struct Words {
    /// By PE and offset.
    writes: Sums<(usize, usize)>,
    /// By site and offsets.
    waits: Sums<(usize, Range<usize>)>,
}

/// A full table forgets the keys that it has seen once, or else all.
fn add<K: Hash + Eq>(sums: &mut Sums<K>, key: K, time: u64) {
    if sums.len() == CAPACITY && !sums.contains_key(&key) {
        sums.retain(|_, sum| sum.0 > 1);
        if sums.len() > CAPACITY / 2 {
            sums.clear();
        }
    }
    let sum = sums.entry(key).or_default();
    *sum = (sum.0 + 1, sum.1 + u128::from(time));
}

impl Words {
    pub fn add_write(&mut self, pe: usize, offset: usize, time: u64) {
        add(&mut self.writes, (pe, offset), time);
    }

    pub fn add_wait(&mut self, site: usize, words: Range<usize>, time: u64) {
        add(&mut self.waits, (site, words), time);
    }

    /// The thread's sites are numbered from `first_site` on.
    pub fn add_to(self, record: &mut Record, first_site: usize) {
        for ((pe, offset), (count, times)) in self.writes {
            record.writes.push(WordWrites {
                pe,
                offset,
                count,
                mean_time: (times / u128::from(count)) as u64,
            });
        }
        for ((site, words), (_, time)) in self.waits {
            let (site, offset, len) = (first_site + site, words.start, words.len());
            record.waits.push(WordWaits { site, offset, len, time: time as u64 });
        }
    }
}
