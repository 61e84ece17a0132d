//! Algorithms that pass data in messages and flags.
//!
//! Only its owner ever touches a member's memory, between its entry and its return. So they work on private memory, and
//! on windows they meet `IN_MYSYNC | OUT_MYSYNC` by construction. A sender waits only when a channel is full, or to
//! write a long message straight into its place on another node.

pub(crate) mod all;
pub(crate) mod flags;
pub(crate) mod reductions;
pub(crate) mod rooted;
mod scratch;

pub(crate) use scratch::Scratch;

use pgas_runtime::support::{Communicator, Sink, Source, join};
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
    /// The leader of each group, except that this rank stands for its own.
    Leaders(usize),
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

    /// One member of each group, among them `including`. `None` if this member is not one of them.
    pub fn leaders(comm: &'a Communicator, including: usize) -> Option<Self> {
        let peers =
            Self { comm, me: comm.group_of(comm.rank()), count: comm.groups(), who: Who::Leaders(including) };
        (peers.rank(peers.me) == comm.rank()).then_some(peers)
    }

    /// These members, in this order. `None` if this member is not one of them.
    pub fn listed(comm: &'a Communicator, ranks: &'a [usize]) -> Option<Self> {
        let me = ranks.iter().position(|&rank| rank == comm.rank())?;
        Some(Self { comm, me, count: ranks.len(), who: Who::Listed(ranks) })
    }

    pub fn rank(self, peer: usize) -> usize {
        match self.who {
            Who::All => peer,
            Who::Leaders(including) if self.comm.group_of(including) == peer => including,
            Who::Leaders(_) => self.comm.ranks_of(peer).start,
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
        while run.len() > 1 {
            let groups = matches!(self.who, Who::All)
                .then(|| [run.start, run.end - 1].map(|rank| self.comm.group_of(rank)));
            let middle = match groups {
                Some([first, last]) if first < last => self.comm.ranks_of((first + last).div_ceil(2)).start,
                _ => run.start.midpoint(run.end),
            };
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
