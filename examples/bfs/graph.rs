//! A graph whose vertices are dealt to the PEs, each with its list of neighbours.

use pgas::Team;
use pgas::sparse::{self, Batch, Route};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// SplitMix64's mixing function, which maps different words to different words.
pub fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// The PE that holds a vertex. Ids with a pattern in their gaps are spread evenly too.
pub fn owner(id: u64, pes: usize) -> usize {
    (((scramble(id) >> 32) * pes as u64) >> 32) as usize
}

/// A hash so short that many lookups can wait for memory at once.
#[derive(Default)]
pub struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = self.0.rotate_left(8) ^ id;
    }

    /// It differs from the owner's hash, in which a PE's ids are all alike.
    fn finish(&self) -> u64 {
        scramble(!self.0)
    }
}

/// This PE's vertices, which are numbered from 0 in the order of their ids.
pub struct Graph {
    pub ids: Vec<u64>,
    pub numbers: HashMap<u64, usize, BuildHasherDefault<IdHasher>>,
    /// Where each vertex's neighbours start, and then their total.
    starts: Vec<usize>,
    neighbours: Vec<u64>,
}

impl Graph {
    /// Each PE gives any of the edges. Repeats and loops are dropped, but a loop's vertex exists. Collective.
    pub fn new(team: &mut Team, edges: impl Iterator<Item = [u64; 2]>) -> Self {
        let (pes, mut arcs) = (team.size(), Vec::new());
        let keep = |batch: Batch<[u64; 2]>| arcs.extend_from_slice(batch.items());
        sparse::aggregate(team, Route::Auto, keep, |outgoing| {
            for [from, to] in edges {
                outgoing.push(owner(from, pes), [from, to]);
                outgoing.push(owner(to, pes), [to, from]);
            }
        });
        arcs.sort_unstable_by_key(|&[from, to]| (from as u128) << 64 | to as u128);
        arcs.dedup();

        let (mut ids, mut starts, mut neighbours) = (Vec::new(), vec![0], Vec::with_capacity(arcs.len()));
        for arcs in arcs.chunk_by(|a, b| a[0] == b[0]) {
            ids.push(arcs[0][0]);
            neighbours.extend(arcs.iter().filter(|[from, to]| from != to).map(|[_, to]| to));
            starts.push(neighbours.len());
        }
        Self { numbers: ids.iter().copied().zip(0..).collect(), ids, starts, neighbours }
    }

    /// The ids of a vertex's neighbours.
    pub fn neighbours(&self, vertex: usize) -> &[u64] {
        &self.neighbours[self.starts[vertex]..self.starts[vertex + 1]]
    }

    /// How many ends of edges this PE holds.
    pub fn arcs(&self) -> usize {
        self.neighbours.len()
    }
}
