//! The one place that chooses among algorithms. Every member has the same facts, so all choose alike.

use crate::upc::{InSync, Mode, OutSync};
use pgas_runtime::support::{self, Link, MAX_POST};
use pgas_runtime::{Team, call};
use std::sync::atomic::Ordering::Relaxed;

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
}

use Algorithm::*;

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 11] =
        [Board, Direct, Shared, Tree, Pipeline, Linear, Bruck, Ring, Pairwise, Doubling, ReduceScatter];
}

impl Operation {
    /// The algorithms that it has.
    pub fn algorithms(self) -> &'static [Algorithm] {
        match self {
            Self::Broadcast => &[Board, Direct, Shared, Tree, Pipeline],
            Self::Scatter | Self::Gather => &[Board, Direct, Tree, Linear],
            Self::AllGather => &[Board, Direct, Bruck, Ring],
            Self::AllToAll => &[Board, Direct, Bruck, Pairwise],
            Self::Permute => &[Board, Direct, Linear],
            Self::AllReduce => &[Board, Direct, Doubling, ReduceScatter],
        }
    }
}

/// Makes `team` use `algorithm` wherever it can, or choose for itself again. Collective.
#[track_caller]
pub fn force(team: &mut Team, algorithm: Option<Algorithm>) {
    let code = algorithm.map_or(0, |algorithm| algorithm as usize);
    support::collective(team, call!("force(algorithm {code})", code), |link| {
        link.forced.store(code, Relaxed)
    });
}

/// From this size on, sharing one copy among a node's PEs pays for the barriers around it.
const WORTH_SHARING: usize = 16 << 10;
/// Up to this size, a copy into a note is cheaper than the signals that a direct transfer needs.
const EAGER_ON_NODE: usize = 256;
const EAGER_OFF_NODE: usize = 16 << 10;
/// Up to this many members, one of them can talk to all the others.
const FEW: usize = 4;

/// `bytes` is the size of one member's block. `mode` is given if the data is in windows.
#[inline(always)]
pub(crate) fn choose(link: &Link, operation: Operation, bytes: usize, mode: Option<Mode>) -> Algorithm {
    let (size, one_node) = (link.size(), link.groups() == 1);
    let posted = if matches!(operation, Operation::Scatter | Operation::AllToAll) {
        bytes.saturating_mul(size)
    } else {
        bytes
    };
    let fits_board = posted <= MAX_POST && (one_node || operation == Operation::AllReduce);

    if let Some(&forced) = Algorithm::ALL.get(link.forced.load(Relaxed).wrapping_sub(1)) {
        let possible = match forced {
            Board => fits_board,
            Direct => mode.is_some(),
            Shared => mode.is_some() && one_node,
            _ => true,
        };
        if possible && operation.algorithms().contains(&forced) {
            return forced;
        }
    }
    // Only a direct transfer can go ahead before its peer has entered. A reduction needs everybody's time anyway.
    let need_not_wait =
        mode.is_some_and(|mode| mode.entry == InSync::No) && operation != Operation::AllReduce;
    if fits_board && !need_not_wait {
        return Board;
    }
    if let Some(mode) = mode {
        // A shared copy makes every member wait for every other, which a MYSYNC half asks us to avoid.
        let all_wait = mode.entry == InSync::All && mode.exit == OutSync::All;
        if operation == Operation::Broadcast && one_node && all_wait && bytes >= WORTH_SHARING {
            return Shared;
        }
        let is_long = bytes > if one_node { EAGER_ON_NODE } else { EAGER_OFF_NODE };
        let scales = one_node
            || size <= FEW
            || !matches!(operation, Operation::Broadcast | Operation::AllReduce) && is_long;
        if scales && (is_long || need_not_wait) {
            return Direct;
        }
    }
    let total = bytes.saturating_mul(size);
    match operation {
        Operation::Broadcast if size > 2 && bytes >= (32 << 10) * link.groups().max(FEW) => Pipeline,
        Operation::Broadcast => Tree,
        Operation::Scatter | Operation::Gather if size > FEW && bytes <= 1024 && total <= 1 << 20 => Tree,
        Operation::Scatter | Operation::Gather | Operation::Permute => Linear,
        Operation::AllGather if bytes <= 4096 && total <= 1 << 20 => Bruck,
        Operation::AllGather => Ring,
        Operation::AllToAll if size > FEW && bytes <= 512 && total <= 1 << 20 => Bruck,
        Operation::AllToAll => Pairwise,
        Operation::AllReduce if bytes < (32 << 10).max(2048 * size) => Doubling,
        Operation::AllReduce => ReduceScatter,
    }
}
