//! Breadth-first search of an undirected graph, from its smallest vertex.
//!
//!     PGAS_PES=4 cargo run --release --example bfs [FILE]
//!
//! FILE lists an edge on each line, as SNAP's data sets do, or is a sparse matrix in Matrix Market's format. Without it,
//! the graph is a Kronecker graph as in Graph500.
//!
//! The aggregator deals the edges to their owners, each level is one sparse exchange, and Graph500's rules check the tree.

mod edge_list;
mod format;
mod graph;
mod kronecker;
mod line;
mod tree;

use graph::Graph;
use pgas::prelude::*;
use std::fmt;
use std::path::PathBuf;
use std::time::Instant;
use tree::Tree;

/// An error from `main` is shown by `Debug`, which would put a plain string in quotes.
struct Fault(String);

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Fault> {
    let (files, start): (Vec<PathBuf>, _) =
        (std::env::args_os().skip(1).map(Into::into).collect(), Instant::now());
    let graph = match &files[..] {
        [] => Graph::new(world, kronecker::edges(15, world.rank(), world.size())),
        [file] => {
            edge_list::read(world, file).map_err(|fault| Fault(format!("{}: {fault}", file.display())))?
        }
        _ => return Err(Fault("usage: bfs [FILE]".to_owned())),
    };
    let built = start.elapsed();
    let tree = Tree::search(world, &graph);
    let searched = start.elapsed() - built;
    let faults = tree.faults(world, &graph);

    let mine = [graph.ids.len(), graph.arcs(), tree.levels.iter().filter(|&&level| level > 0).count()];
    let [vertices, arcs, reached] = world.all_reduce(mine, |a, b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]]);
    let most = world.all_reduce(graph.arcs(), usize::max);
    if world.rank() == 0 {
        let (pes, share) = (world.size(), 100 * most / arcs.max(1));
        println!("{vertices} vertices and {} edges on {pes} PEs, at most {share}% on one", arcs / 2);
        println!("built in {built:.3?}, searched from vertex {} in {searched:.3?}", tree.root);
        println!("reached {reached} vertices in {} levels", tree.depth);
        assert_eq!(faults, 0, "the tree breaks Graph500's rules");
        println!("verified");
    }
    Ok(())
}
