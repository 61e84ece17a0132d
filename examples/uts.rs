//! Unbalanced Tree Search: counts the nodes of a random tree, whose shape nobody knows in advance, by work stealing.
//!
//!     PGAS_PES=4 cargo run --release --example uts -- [T1|T3|T1L|T3L] [--serial]
//!     PGAS_PES=4 cargo run --release --example uts -- --binomial B Q M --seed S [--serial]
//!
//! With `--serial`, PE 0 walks the tree alone, with a plain stack.

use pgas::prelude::*;
use sha1::{Digest, Sha1};
use std::time::Instant;

#[derive(Clone, Copy)]
enum Shape {
    /// A node above this depth has 4 children on average.
    Geometric { depth: u32 },
    /// The root has `b` children, and any other node has `m` with the probability `q`.
    Binomial { b: u32, q: f64, m: u32 },
}

/// Each tree's name, shape and seed, and its published nodes, depth and leaves.
const TREES: [(&str, Shape, u32, [u64; 3]); 4] = [
    ("T1", Shape::Geometric { depth: 10 }, 19, [4_130_071, 10, 3_305_118]),
    ("T3", Shape::Binomial { b: 2000, q: 0.124875, m: 8 }, 42, [4_112_897, 1572, 3_599_034]),
    ("T1L", Shape::Geometric { depth: 13 }, 29, [102_181_082, 13, 81_746_377]),
    ("T3L", Shape::Binomial { b: 2000, q: 0.200014, m: 5 }, 7, [111_345_631, 17_844, 89_076_904]),
];

/// A node's state and its depth.
type Node = ([u8; 20], u32);

/// Inlined, the length is a constant, and the hasher's buffering compiles to nothing.
#[inline(always)]
fn hash(state: &[u8], number: u32) -> [u8; 20] {
    Sha1::new().chain_update(state).chain_update(number.to_be_bytes()).finalize().into()
}

/// Counts `node` in `[nodes, depth, leaves]`, and gives its children.
fn visit(shape: Shape, (state, depth): Node, counts: &mut [u64; 3]) -> impl Iterator<Item = Node> + use<> {
    let [.., a, b, c, d] = state;
    let random = f64::from(u32::from_be_bytes([a & 0x7f, b, c, d])) / 2f64.powi(31);
    let children = match shape {
        Shape::Geometric { depth: most } if depth < most => {
            (((1.0 - random).ln() / 0.8f64.ln()) as u32).min(100)
        }
        Shape::Binomial { b, .. } if depth == 0 => b,
        Shape::Binomial { q, m, .. } if random < q => m,
        _ => 0,
    };
    *counts = [counts[0] + 1, counts[1].max(depth.into()), counts[2] + u64::from(children == 0)];
    (0..children).map(move |child| (hash(&state, child), depth + 1))
}

fn parse(arguments: &[&str]) -> Option<(Shape, u32, Option<[u64; 3]>)> {
    match *arguments {
        [] => parse(&["T1"]),
        [name] => {
            TREES.iter().find(|tree| tree.0.eq_ignore_ascii_case(name)).map(|it| (it.1, it.2, Some(it.3)))
        }
        ["--binomial", b, q, m] => parse(&["--binomial", b, q, m, "--seed", "0"]),
        ["--binomial", b, q, m, "--seed", seed] | ["--seed", seed, "--binomial", b, q, m] => {
            let b = b.parse().ok().filter(|b| (0.0..1e9).contains(b)).map(|b: f64| b as u32)?;
            let q = q.parse().ok().filter(|q| (0.0..1.0).contains(q))?;
            // Well above one child a node, the tree would most likely never end.
            let m = m.parse().ok().filter(|&m| q * f64::from(m) < 1.001)?;
            Some((Shape::Binomial { b, q, m }, seed.parse().ok()?, None))
        }
        _ => None,
    }
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), &'static str> {
    let (serial, arguments): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--serial");
    let (shape, seed, published) = parse(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).ok_or(
        "usage: uts [T1|T3|T1L|T3L], or uts --binomial B Q M --seed S, where Q is a probability and Q * M < 1.001",
    )?;

    world.barrier();
    let (start, mut counts) = (Instant::now(), [0; 3]);
    let root = (world.rank() == 0).then(|| (hash(&[0; 16], seed), 0));
    if serial.is_empty() {
        pgas::remote::run_pool(world, root, |node, pool| pool.extend(visit(shape, node, &mut counts)));
    } else {
        let mut stack = Vec::from_iter(root);
        while let Some(node) = stack.pop() {
            stack.extend(visit(shape, node, &mut counts));
        }
    }
    let [nodes, depth, leaves] = world.all_reduce(counts, |a, b| [a[0] + b[0], a[1].max(b[1]), a[2] + b[2]]);

    if world.rank() == 0 {
        let seconds = start.elapsed().as_secs_f64();
        println!("{nodes} nodes, depth {depth}, {leaves} leaves");
        println!(
            "{seconds:.3} s on {} PEs, {:.2} million nodes a second",
            world.size(),
            nodes as f64 / seconds / 1e6
        );
        assert!(published.is_none_or(|published| published == [nodes, depth, leaves]));
        if let Shape::Binomial { b: b @ 1.., m, .. } = shape {
            // Every node but the root is a child, so a task that was lost or ran twice shows here.
            assert_eq!(nodes - 1, u64::from(b) + u64::from(m) * (nodes - leaves - 1));
        }
        println!("verified");
    }
    Ok(())
}
