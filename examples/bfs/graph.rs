//! A graph whose vertices are dealt to the PEs, each with its list of neighbours.

use pgas::Team;
use pgas::sparse::{self, Batch, Route};

/// SplitMix64's mixing function, which maps different words to different words.
pub fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// The PE that holds a vertex. Ids with a pattern in their gaps are spread evenly too.
fn owner(id: u64, pes: usize) -> usize {
    (((scramble(id) >> 32) * pes as u64) >> 32) as usize
}

/// A vertex as its PE and its number there, in one word.
pub type Place = u64;

pub fn place(pe: usize, vertex: usize) -> Place {
    (pe as u64) << 32 | u64::from(u32::try_from(vertex).expect("a PE holds at most 2^32 vertices"))
}

/// The PE and the number.
pub fn split(place: Place) -> (usize, usize) {
    ((place >> 32) as usize, place as u32 as usize)
}

/// This PE's vertices, which are numbered from 0 in the order of their ids.
pub struct Graph {
    pub ids: Vec<u64>,
    /// Where each vertex's neighbours start, and then their total.
    starts: Vec<usize>,
    neighbours: Vec<Place>,
}

impl Graph {
    /// Each PE gives any of the edges. Repeats and loops are dropped, but a loop's vertex exists. Collective.
    pub fn new(team: &mut Team, edges: impl Iterator<Item = [u64; 2]>) -> Self {
        let (rank, pes, mut arcs) = (team.rank(), team.size(), Vec::new());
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

        // Each vertex tells its neighbours its place. Looking ids up would cost a cache miss for each arc.
        arcs.clear();
        let keep = |batch: Batch<[u64; 2]>| arcs.extend_from_slice(batch.items());
        sparse::aggregate(team, Route::Auto, keep, |outgoing| {
            for (vertex, range) in starts.windows(2).enumerate() {
                for &id in &neighbours[range[0]..range[1]] {
                    outgoing.push(owner(id, pes), [id, place(rank, vertex)]);
                }
            }
        });
        // A vertex hears from as many as it told, so `starts` still holds.
        arcs.sort_unstable_by_key(|&[id, _]| id);
        neighbours.clear();
        neighbours.extend(arcs.iter().map(|[_, neighbour]| neighbour));
        Self { ids, starts, neighbours }
    }

    pub fn neighbours(&self, vertex: usize) -> &[Place] {
        &self.neighbours[self.starts[vertex]..self.starts[vertex + 1]]
    }

    /// How many ends of edges this PE holds.
    pub fn arcs(&self) -> usize {
        self.neighbours.len()
    }
}
