//! One member's entries, and the hash that places them.
//!
//! The entries are spread over many tables, so that growing copies one small table at a time. The tables get unequal
//! shares of the keys, which differ by up to a factor of two. So they double at different times, and memory grows
//! smoothly with the number of entries.

use foldhash::quality::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

const TABLES: usize = 32;

/// It has no random seed, so it is the same on every PE.
#[inline(always)]
pub(super) fn hash_of<Q: Hash + ?Sized>(key: &Q) -> u64 {
    FixedState::default().hash_one(key)
}

/// Which of `size` members has the key. A table uses the hash's lowest and highest bits, so this mixes them all again.
#[inline(always)]
pub(super) fn owner_of(hash: u64, size: usize) -> usize {
    ((u128::from(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * size as u128) >> 64) as usize
}

#[inline(always)]
fn table_of(hash: u64) -> usize {
    // From 0 to 1, x (4 - x) / 3 goes from 0 to 1, and its slope halves.
    let x = (hash >> 40) % (1 << 16);
    ((x * ((4 << 16) - x) * (TABLES as u64 * 0x5555)) >> 48) as usize % TABLES
}

#[derive(Clone)]
pub(super) struct Tables<K, V>(Box<[HashTable<(K, V)>; TABLES]>);

impl<K, V> Default for Tables<K, V> {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| HashTable::new())))
    }
}

impl<K, V> Tables<K, V> {
    pub fn len(&self) -> usize {
        self.0.iter().map(HashTable::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.0.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut (K, V)> {
        self.0.iter_mut().flatten()
    }

    pub fn into_entries(self) -> impl Iterator<Item = (K, V)> {
        (*self.0).into_iter().flatten()
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(HashTable::clear);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.0.iter_mut().for_each(|table| table.retain(|(key, value)| keep(key, value)));
    }
}

impl<K: Hash + Eq, V> Tables<K, V> {
    #[inline]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let hash = hash_of(key);
        self.0[table_of(hash)].find(hash, |entry| entry.0.borrow() == key).map(|entry| &entry.1)
    }

    #[inline]
    fn entry(&mut self, key: &K) -> Entry<'_, (K, V)> {
        let hash = hash_of(key);
        self.0[table_of(hash)].entry(hash, |entry| entry.0 == *key, |entry| hash_of(&entry.0))
    }

    /// Inserts `value`, or has `combine` add it to the one that is there.
    #[inline]
    pub fn merge(&mut self, key: K, value: V, combine: impl FnOnce(&mut V, V)) {
        match self.entry(&key) {
            Entry::Occupied(entry) => combine(&mut entry.into_mut().1, value),
            Entry::Vacant(entry) => _ = entry.insert((key, value)),
        }
    }

    /// Lets `change` see, set or remove the key's value.
    #[inline]
    pub fn update(&mut self, key: K, change: impl FnOnce(&K, &mut Option<V>)) {
        let (mut value, vacant) = match self.entry(&key) {
            Entry::Occupied(entry) => {
                let ((_, value), vacant) = entry.remove();
                (Some(value), vacant)
            }
            Entry::Vacant(vacant) => (None, vacant),
        };
        change(&key, &mut value);
        if let Some(value) = value {
            vacant.insert((key, value));
        }
    }
}
