//! Sorting a list of indices by owner, removing duplicates, and choosing the order in which the elements are sent.
//!
//! The list is cut into blocks that fit in the cache. An owner sends each distinct offset with the first block that
//! names it, and in rising order within a block. So the owner reads its part once in order, and writes sequentially for
//! each block. The caller's random reads stay within one block at a time.

use super::moves::{CACHED, Moves};
use bytemuck::Pod;
use pgas_runtime::Layout;
use std::collections::BTreeMap;

/// How the entries of the caller's list that one member owns go with the distinct offsets among them.
#[derive(Debug)]
pub(super) struct OwnerRoute {
    all: Moves,
    /// If an offset repeats: the first entry for each, and the later ones.
    repeated: Option<[Moves; 2]>,
}

impl OwnerRoute {
    /// Each entry is a position in the caller's list, and an offset. Also gives the distinct offsets as they travel.
    pub fn new(entries: &[[usize; 2]]) -> (Self, Vec<usize>) {
        let mut sorted: Vec<[usize; 2]> =
            entries.iter().enumerate().map(|(n, entry)| [entry[1], n]).collect();
        sorted.sort_unstable();
        let mut groups: Vec<&[[usize; 2]]> = sorted.chunk_by(|a, b| a[0] == b[0]).collect();
        groups.sort_by_key(|group| group[0][1] / CACHED);

        let (mut pairs, mut is_repeat) = (entries.to_vec(), vec![false; entries.len()]);
        for (place, group) in groups.iter().enumerate() {
            for (nth, &[_, n]) in group.iter().enumerate() {
                (pairs[n][1], is_repeat[n]) = (place, nth > 0);
            }
        }
        let those = |repeats: bool| {
            let chosen = pairs.iter().zip(&is_repeat).filter(|entry| *entry.1 == repeats);
            Moves::new(&chosen.map(|entry| *entry.0).collect::<Vec<_>>())
        };
        let repeated = (groups.len() < entries.len()).then(|| [false, true].map(those));
        (Self { all: Moves::new(&pairs), repeated }, groups.iter().map(|group| group[0][0]).collect())
    }

    /// Gives each entry the value of its offset.
    pub fn spread<T: Pod>(&self, distinct: &[T], values: &mut [T]) {
        self.all.read(distinct, values);
    }

    /// Gives each offset the combination of its entries' values, in the order of the list.
    pub fn merge<T: Pod>(&self, distinct: &mut [T], values: &[T], op: impl Fn(T, T) -> T) {
        let Some([firsts, repeats]) = &self.repeated else {
            return self.all.update(distinct, values, replace);
        };
        firsts.update(distinct, values, replace);
        repeats.update(distinct, values, op);
    }
}

/// Not a closure, so that it is compiled once for each type rather than for each `op`.
fn replace<T>(_: T, new: T) -> T {
    new
}

/// Between a buffer that holds the elements at these distinct `offsets`, and the part.
pub(super) fn in_part(offsets: &[usize]) -> Moves {
    let mut pairs: Vec<[usize; 2]> = offsets.iter().enumerate().map(|(n, &offset)| [n, offset]).collect();
    pairs.sort_by_key(|pair| pair[1]);
    Moves::new(&pairs)
}

/// Whether reading these entries straight from a part of `len` elements would fetch most of its cache lines several times.
/// The PE has `cache` bytes of the last cache, and elements are taken to be words.
pub(super) fn gains_from_blocks(entries: &[[usize; 2]], len: usize, cache: usize) -> bool {
    let jumps = || entries.windows(2).filter(|pair| pair[0][1].abs_diff(pair[1][1]) > CACHED).count();
    len > (4 * CACHED).max(cache / 8) && jumps() > len / 4
}

/// For each owner, the positions of its `indices` with their offsets. Panics if one is out of range.
#[track_caller]
pub(super) fn by_owner(layout: &Layout, indices: &[usize]) -> BTreeMap<usize, Vec<[usize; 2]>> {
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (position, &index) in indices.iter().enumerate() {
        let (owner, offset) = layout.locate(index);
        owners.entry(owner).or_default().push([position, offset]);
    }
    owners
}
