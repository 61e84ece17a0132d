//! Graph500's kind of graph, with its parameters and a generator of our own.

use super::graph::scramble;

const EDGES_PER_VERTEX: u64 = 16;

/// One PE's share of the edges among `2^scale` vertices. The graph is the same for any number of PEs.
pub fn edges(scale: u64, rank: usize, pes: usize) -> impl Iterator<Item = [u64; 2]> {
    (rank as u64..EDGES_PER_VERTEX << scale).step_by(pes).map(move |edge| {
        // Each bit picks a quarter of the adjacency matrix.
        let ends = (0..scale).fold([0, 0], |[row, column], bit| {
            let (down, right) = match scramble((edge * scale + bit).wrapping_mul(0x9e37_79b9_7f4a_7c15)) % 100
            {
                0..57 => (0, 0),
                57..76 => (0, 1),
                76..95 => (1, 0),
                _ => (1, 1),
            };
            [2 * row + down, 2 * column + right]
        });
        // A permutation, so that an id says little of its vertex's degree.
        ends.map(|id: u64| (id ^ id >> 3).wrapping_mul(0x9e37_79b9).wrapping_add(12_345) % (1 << scale))
    })
}
