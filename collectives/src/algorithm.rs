//! The collectives that have more than one algorithm, and those algorithms. `tuning` chooses among them.

use pgas_runtime::support::Sequence;

/// A collective that has more than one algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    Broadcast,
    Scatter,
    Gather,
    AllGather,
    AllToAll,
    Permute,
    AllReduce,
}

/// A way to do a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// A few words ride in the cache lines of the barrier. Within one node, except for `AllReduce`.
    Board = 1,
    /// Each member puts or gets its own data, straight between windows.
    Direct,
    /// Each member of one node copies a slice of everybody's data, straight between windows.
    Shared,
    /// A binomial tree.
    Tree,
    /// A chain, in pieces.
    Pipeline,
    /// One message between the root and each member, or from each member to its target.
    Linear,
    /// Bruck's algorithm, in log P rounds.
    Bruck,
    /// P - 1 rounds between neighbours.
    Ring,
    /// P - 1 rounds, each with other partners.
    Pairwise,
    /// Recursive doubling.
    Doubling,
    /// A pairwise reduce-scatter, then a ring.
    ReduceScatter,
    /// Each node's leader collects from its members, works with the other leaders, and hands out the result.
    Leaders,
}

use Algorithm::*;

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 12] = [
        Board,
        Direct,
        Shared,
        Tree,
        Pipeline,
        Linear,
        Bruck,
        Ring,
        Pairwise,
        Doubling,
        ReduceScatter,
        Leaders,
    ];
}

impl Operation {
    /// Every operation.
    pub const ALL: [Self; 7] = [
        Self::Broadcast,
        Self::Scatter,
        Self::Gather,
        Self::AllGather,
        Self::AllToAll,
        Self::Permute,
        Self::AllReduce,
    ];

    /// The order in which it may take the members. A reduction's function need not be commutative.
    #[inline(always)]
    pub(crate) fn sequence(self) -> Sequence {
        if self == Self::AllReduce { Sequence::ByRank } else { Sequence::ByNode }
    }

    /// The algorithms that it has.
    pub fn algorithms(self) -> &'static [Algorithm] {
        match self {
            Self::Broadcast => &[Board, Direct, Shared, Tree, Pipeline],
            Self::Scatter | Self::Gather => &[Board, Direct, Tree, Linear],
            Self::AllGather => &[Board, Direct, Bruck, Ring, Leaders],
            Self::AllToAll => &[Board, Direct, Bruck, Pairwise, Leaders],
            Self::Permute => &[Board, Direct, Linear],
            Self::AllReduce => &[Board, Direct, Doubling, ReduceScatter, Leaders],
        }
    }
}
