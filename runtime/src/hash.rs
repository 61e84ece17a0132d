//! A fast hash of words, for tags and for tables with integer keys, and a keyed one for what must not be forged.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

/// Folds `word` into `state`. For a given state, different words give different results, and the other way round.
#[inline]
pub(crate) const fn fold(state: u64, word: u64) -> u64 {
    let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

/// The hash of `value`, the same in every process of one build.
#[inline]
pub(crate) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = Folder::default();
    value.hash(&mut hasher);
    hasher.0
}

/// The SipHash of `value` under `secret`. Unlike with `fold`, nobody who lacks the secret can pick values that collide.
#[expect(deprecated, reason = "no other hasher of `std` takes a key that processes can share")]
pub(crate) fn keyed_hash(secret: u64, value: impl Hash) -> u64 {
    let mut hasher = std::hash::SipHasher::new_with_keys(secret, 0);
    value.hash(&mut hasher);
    hasher.finish()
}

/// A map with small integer keys.
pub(crate) type Table<K, V> = HashMap<K, V, BuildHasherDefault<Folder>>;

pub(crate) struct Folder(u64);

impl Default for Folder {
    #[inline]
    fn default() -> Self {
        Self(0x243f_6a88_85a3_08d3)
    }
}

impl Hasher for Folder {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0 = fold(self.0, u64::from_le_bytes(word));
        }
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0 = fold(self.0, word as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
