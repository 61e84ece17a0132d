//! The search, and Graph500's checks of its result.

use super::graph::{Graph, owner};
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Protocol, Route};
use std::collections::BTreeMap;

pub struct Tree {
    pub root: u64,
    pub depth: u64,
    /// For each of this PE's vertices: its level, which is 1 for the root and 0 if not reached, and its parent's id.
    pub levels: Vec<u64>,
    pub parents: Vec<u64>,
}

impl Tree {
    /// Searches from the smallest id. Collective.
    pub fn search(team: &mut Team, graph: &Graph) -> Self {
        let root = team.all_reduce(graph.ids.first().copied().unwrap_or(u64::MAX), u64::min);
        let (mut levels, mut parents) = (vec![0; graph.ids.len()], vec![0; graph.ids.len()]);
        // Pairs of a vertex of this PE and a parent that it may take.
        let (mut offers, mut depth) = (Vec::from_iter(graph.numbers.get(&root).map(|_| [root, root])), 0);
        loop {
            let (mut outgoing, mut grew) = (BTreeMap::<usize, Vec<[u64; 2]>>::new(), 0u8);
            // The lookups have a loop of their own, so that their cache misses overlap.
            offers.iter_mut().for_each(|[vertex, _]| *vertex = graph.numbers[vertex] as u64);
            for [vertex, parent] in offers {
                let vertex = vertex as usize;
                if levels[vertex] == 0 {
                    (levels[vertex], parents[vertex], grew) = (depth + 1, parent, 1);
                    for &neighbour in graph.neighbours(vertex) {
                        outgoing
                            .entry(owner(neighbour, team.size()))
                            .or_default()
                            .push([neighbour, graph.ids[vertex]]);
                    }
                }
            }
            if team.all_reduce(grew, u8::max) == 0 {
                return Self { root, depth, levels, parents };
            }
            offers = sparse::exchange_varying(team, outgoing, Protocol::Auto).into_values();
            depth += 1;
        }
    }

    /// How many edges and vertices break a rule. Collective.
    ///
    /// An edge spans at most one level, or lies wholly outside the tree. Every vertex in the tree but the root has an
    /// edge to its parent, one level up. So there is no cycle, and the tree spans the root's component.
    pub fn faults(&self, team: &mut Team, graph: &Graph) -> usize {
        let (pes, mut faults, mut is_linked) = (team.size(), 0, vec![false; graph.ids.len()]);
        let compare = |batch: Batch<[u64; 3]>| {
            let vertices: Vec<usize> = batch.items().iter().map(|[id, ..]| graph.numbers[id]).collect();
            for (&[_, neighbour, its_level], vertex) in batch.items().iter().zip(vertices) {
                let level = self.levels[vertex];
                faults += usize::from((level == 0) != (its_level == 0) || level.abs_diff(its_level) > 1);
                is_linked[vertex] |=
                    (self.parents[vertex] == neighbour) & (its_level > 0) & (its_level + 1 == level);
            }
        };
        sparse::aggregate(team, Route::Auto, compare, |outgoing| {
            for (vertex, &id) in graph.ids.iter().enumerate() {
                for &neighbour in graph.neighbours(vertex) {
                    outgoing.push(owner(neighbour, pes), [neighbour, id, self.levels[vertex]]);
                }
            }
        });
        let is_sound = |vertex: usize| match graph.ids[vertex] == self.root {
            true => (self.levels[vertex], self.parents[vertex]) == (1, self.root),
            false => self.levels[vertex] == 0 || is_linked[vertex],
        };
        faults += (0..graph.ids.len()).filter(|&vertex| !is_sound(vertex)).count();
        team.all_reduce(faults, |a, b| a + b)
    }
}
