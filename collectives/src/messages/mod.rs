//! Algorithms that pass data in messages and flags.
//!
//! A member's buffers are accessed only on that member's behalf, between its entry and its return. So these algorithms
//! work on private memory, and on windows they always satisfy `IN_MYSYNC | OUT_MYSYNC`. A sender waits only when a
//! channel is full, or for the rendezvous of a long message to another node.

pub(crate) mod all;
pub(crate) mod flags;
pub(crate) mod leaders;
pub(crate) mod reductions;
pub(crate) mod rooted;
mod scratch;

pub(crate) use scratch::Scratch;

use pgas_runtime::support::{Communicator, Partition, Sink, Source, join};
use std::ops::Range;

/// The members that take part in an algorithm, numbered from 0.
#[derive(Clone, Copy)]
pub(crate) struct Peers<'a> {
    pub comm: &'a Communicator,
    pub me: usize,
    pub count: usize,
    who: Who<'a>,
}

#[derive(Clone, Copy)]
enum Who<'a> {
    All,
    /// All, by their positions among the nodes.
    ByNode,
    /// The leader of each part, except that this rank stands for its own.
    Leaders(&'a Partition, usize),
    /// The members of this part.
    Within(&'a Partition, usize),
    Listed(&'a [usize]),
}

/// One edge of a binomial tree.
pub(crate) struct Edge {
    pub peer: usize,
    /// Whether that is this peer's parent, and not a child.
    pub is_parent: bool,
    /// The peers in the subtree below the edge.
    pub below: Range<usize>,
}

impl<'a> Peers<'a> {
    #[inline]
    pub fn all(comm: &'a Communicator) -> Self {
        Self { comm, me: comm.rank(), count: comm.size(), who: Who::All }
    }

    /// All members, with those of a node next to each other.
    #[inline]
    pub fn by_node(comm: &'a Communicator) -> Self {
        match comm.nodes().is_consecutive() {
            true => Self::all(comm),
            false => Self { me: comm.nodes().position_of(comm.rank()), who: Who::ByNode, ..Self::all(comm) },
        }
    }

    /// One member of each of the `parts`, among them `including`. `None` if this member is not one of them.
    pub fn leaders(comm: &'a Communicator, parts: &'a Partition, including: usize) -> Option<Self> {
        let peers = Self {
            comm,
            me: parts.part_of(comm.rank()),
            count: parts.count(),
            who: Who::Leaders(parts, including),
        };
        (peers.rank(peers.me) == comm.rank()).then_some(peers)
    }

    /// The members that are in the same one of the `parts` as this one.
    pub fn within(comm: &'a Communicator, parts: &'a Partition) -> Self {
        let part = parts.part_of(comm.rank());
        let positions = parts.positions(part);
        Self {
            comm,
            me: parts.position_of(comm.rank()) - positions.start,
            count: positions.len(),
            who: Who::Within(parts, part),
        }
    }

    /// These members, in this order. `None` if this member is not one of them.
    pub fn listed(comm: &'a Communicator, ranks: &'a [usize]) -> Option<Self> {
        let me = ranks.iter().position(|&rank| rank == comm.rank())?;
        Some(Self { comm, me, count: ranks.len(), who: Who::Listed(ranks) })
    }

    pub fn rank(self, peer: usize) -> usize {
        match self.who {
            Who::All => peer,
            Who::ByNode => self.comm.nodes().rank_at(peer),
            Who::Leaders(parts, including) if parts.part_of(including) == peer => including,
            Who::Leaders(parts, _) => parts.member(peer, 0),
            Who::Within(parts, part) => parts.member(part, peer),
            Who::Listed(ranks) => ranks[peer],
        }
    }

    pub fn send(self, to: usize, data: Source<'a>) -> impl Future<Output = ()> {
        self.comm.send(self.rank(to), data)
    }

    pub fn receive(self, from: usize, into: Sink<'a>) -> impl Future<Output = ()> {
        self.comm.receive(self.rank(from), into)
    }

    /// The peers `distance` places after and before this one, round the ring.
    pub fn around(self, distance: usize) -> (usize, usize) {
        ((self.me + distance) % self.count, (self.me + self.count - distance) % self.count)
    }

    /// Sends to the peer `distance` places after this one, and receives from the one as far before it.
    pub fn shift(self, distance: usize, data: Source<'a>, into: Sink<'a>) -> impl Future<Output = ()> {
        let (after, before) = self.around(distance);
        join(self.send(after, data), self.receive(before, into))
    }

    /// This peer's edges in the tree under `root`, from the top down.
    ///
    /// The tree halves runs of consecutive peers, so a subtree is a run too. That keeps a reduction in order, and a
    /// subtree's blocks side by side. It halves between nodes first, so that each node has one edge to the network.
    pub fn tree(self, root: usize) -> Vec<Edge> {
        let (mut run, mut top, mut edges) = (0..self.count, root, Vec::new());
        let parts = match self.who {
            Who::All => Some(self.comm.groups()),
            Who::ByNode => Some(self.comm.nodes()),
            _ => None,
        };
        while run.len() > 1 {
            let between_parts = parts.filter(|parts| parts.count() > 1).and_then(|parts| {
                let [first, last] = [run.start, run.end - 1].map(|peer| parts.part_at(peer));
                (first < last).then(|| parts.positions((first + last).div_ceil(2)).start)
            });
            let middle = between_parts.unwrap_or(run.start.midpoint(run.end));
            let (kept, below) = match top < middle {
                true => (run.start..middle, middle..run.end),
                false => (middle..run.end, run.start..middle),
            };
            if self.me == top || self.me == below.start {
                let is_parent = self.me != top;
                edges.push(Edge {
                    peer: if is_parent { top } else { below.start },
                    is_parent,
                    below: below.clone(),
                });
            }
            (top, run) = if below.contains(&self.me) { (below.start, below) } else { (top, kept) };
        }
        edges
    }
}

/// The range of blocks `blocks`, each of `len`.
pub(crate) fn blocks(blocks: Range<usize>, len: usize) -> Range<usize> {
    blocks.start * len..blocks.end * len
}

/// The range of block number `index`, each of `len`.
#[inline(always)]
pub(crate) fn block(index: usize, len: usize) -> Range<usize> {
    index * len..(index + 1) * len
}

/// Part number `index` of `len` things that are divided as evenly as can be into `parts`.
pub(crate) fn part(len: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| len / parts * index + index.min(len % parts);
    start(index)..start(index + 1)
}

/// `0..len` in pieces of `step`.
pub(crate) fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}
