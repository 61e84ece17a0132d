//! The search, and Graph500's checks of its result.

use super::graph::{Graph, Place, place, split};
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Protocol, Route};
use std::collections::BTreeMap;

pub struct Tree {
    pub root: u64,
    pub depth: u32,
    /// For each of this PE's vertices: its level, which is 1 for the root and 0 if not reached, and its parent.
    pub levels: Vec<u32>,
    pub parents: Vec<Place>,
}

impl Tree {
    /// Searches from the smallest id. Collective.
    pub fn search(team: &mut Team, graph: &Graph) -> Self {
        let root = team.all_reduce(graph.ids.first().copied().unwrap_or(u64::MAX), u64::min);
        let (mut levels, mut parents) = (vec![0; graph.ids.len()], vec![0; graph.ids.len()]);
        let (rank, mut depth) = (team.rank(), 0);
        // Pairs of a vertex of this PE and a parent that it may take.
        let mut offers = Vec::from_iter((graph.ids.first() == Some(&root)).then_some([place(rank, 0); 2]));
        loop {
            let (mut outgoing, mut grew) = (BTreeMap::<usize, Vec<[Place; 2]>>::new(), 0u8);
            for [here, parent] in offers {
                let (_, vertex) = split(here);
                if levels[vertex] == 0 {
                    (levels[vertex], parents[vertex], grew) = (depth + 1, parent, 1);
                    for &neighbour in graph.neighbours(vertex) {
                        outgoing.entry(split(neighbour).0).or_default().push([neighbour, here]);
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
        let (rank, mut faults) = (team.rank(), 0);
        let compare = |batch: Batch<[u32; 3]>| {
            for &[vertex, its_level, is_child] in batch.items() {
                let level = self.levels[vertex as usize];
                faults += usize::from(((level == 0) != (its_level == 0)) | (level.abs_diff(its_level) > 1));
                faults += usize::from((is_child == 1) & (its_level != level + 1));
            }
        };
        sparse::aggregate(team, Route::Auto, compare, |outgoing| {
            for (vertex, (&level, &parent)) in self.levels.iter().zip(&self.parents).enumerate() {
                for &neighbour in graph.neighbours(vertex) {
                    let ((pe, number), is_child) = (split(neighbour), level > 0 && neighbour == parent);
                    outgoing.push(pe, [number as u32, level, is_child.into()]);
                }
            }
        });
        let is_sound = |vertex: usize| match graph.ids[vertex] == self.root {
            true => (self.levels[vertex], self.parents[vertex]) == (1, place(rank, vertex)),
            false => self.levels[vertex] == 0 || graph.neighbours(vertex).contains(&self.parents[vertex]),
        };
        faults += (0..graph.ids.len()).filter(|&vertex| !is_sound(vertex)).count();
        team.all_reduce(faults, |a, b| a + b)
    }
}
