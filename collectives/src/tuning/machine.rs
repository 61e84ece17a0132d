//! A team's shape and links, and the times of the patterns that algorithms are made of. Times are in seconds.

use super::level::Level;
use pgas_runtime::support::{Communicator, Model, Sequence};

/// Reading one more member's flag, while others are being fetched.
const FLAG: f64 = 15e-9;

/// PEs that are dealt evenly to nodes, each node with one adapter.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub(crate) pes: usize,
    pub(crate) nodes: usize,
    /// The PEs on the fullest node. That is more than `per_node` if `nodes` counts the runs of ranks that are dealt round-robin.
    sharing: usize,
    pub(crate) node: Level<'a>,
    pub(crate) network: Level<'a>,
}

/// The distances of the rounds that reach `count` PEs by doubling.
pub(crate) fn distances(count: usize) -> impl Iterator<Item = usize> {
    (0..count.next_power_of_two().ilog2()).map(|round| 1 << round)
}

impl<'a> Machine<'a> {
    /// A job of `pes` on `nodes`. `model` stands for the network, or on one node for its memory. Built-in figures stand
    /// for the rest.
    pub fn new(model: Option<&'a Model>, pes: usize, nodes: usize) -> Self {
        assert!((1..=pes).contains(&nodes), "{pes} PEs cannot be on {nodes} nodes");
        Self {
            pes,
            nodes,
            sharing: pes.div_ceil(nodes),
            node: Level::node(model.filter(|_| nodes == 1)),
            network: Level::network(model),
        }
    }

    /// The part of the job that a team has, for an algorithm that takes the members in `sequence`.
    pub(crate) fn of(comm: &'a Communicator, sequence: Sequence) -> Self {
        let node = Level::node(comm.tuning().filter(|_| !comm.job_spans_nodes()));
        let even = Self::new(comm.tuning(), comm.size(), comm.parts(sequence).count());
        Self { node, sharing: comm.nodes().largest(), ..even }
    }

    /// One PE of each node.
    pub(crate) fn leaders(self) -> Self {
        Self { pes: self.nodes, sharing: self.sharing / self.per_node(), ..self }
    }

    pub(crate) fn per_node(self) -> usize {
        self.pes.div_ceil(self.nodes)
    }

    /// For one PE, how many others there are on its node, and how many elsewhere.
    pub(crate) fn others(self) -> (usize, usize) {
        (self.pes / self.nodes - 1, self.pes - self.pes / self.nodes)
    }

    /// The slower of the links that the team has.
    pub(crate) fn outer(self) -> Level<'a> {
        if self.nodes > 1 { self.network } else { self.node }
    }

    /// The same, when every PE uses it at once.
    pub(crate) fn busy(self) -> Level<'a> {
        self.outer().shared(self.sharing)
    }

    /// The same, when every PE sends to the one `distance` places on.
    fn shifted(self, distance: usize) -> Level<'a> {
        self.outer().shared(self.sharing * distance.min(self.per_node()) / self.per_node())
    }

    /// What the PEs of one node have for those of another, in an all-to-all of `bytes`.
    pub(crate) fn pair(self, bytes: usize) -> usize {
        bytes.saturating_mul(self.sharing * self.sharing)
    }

    /// A copy in private memory.
    pub(crate) fn copy(self, bytes: usize) -> f64 {
        self.outer().copy(bytes)
    }

    /// A flag that each PE sets, and reads of `read` others on its node.
    pub(crate) fn flags(self, read: usize) -> f64 {
        if self.per_node() == 1 { 0.0 } else { self.node.model.message_time(0) + FLAG * read as f64 }
    }

    /// The barrier, carrying `bytes`.
    pub(crate) fn agreement(self, bytes: usize) -> f64 {
        let across = if self.nodes > 1 { self.leaders().doubling(bytes) + self.flags(1) } else { 0.0 };
        self.flags(self.per_node() - 1) + across
    }

    /// The longest path down the tree, on whose edge to a subtree of n PEs go `bytes(n)`.
    pub(crate) fn tree(self, bytes: impl Fn(usize) -> usize) -> f64 {
        let path = |level: Level<'_>, count: usize, each: usize| -> f64 {
            distances(count).map(|d| level.message(bytes(count.div_ceil(2 * d) * each)).time).sum()
        };
        path(self.network, self.nodes, self.per_node()) + path(self.node, self.per_node(), 1)
    }

    /// Rounds in which each PE sends `bytes(d)` to the one d places on, for d = 1, 2, 4 and so on. The steps that are
    /// shorter than a node add up to less than one, so a chain of them pays the network's latency once.
    pub(crate) fn shifts(self, bytes: impl Fn(usize) -> usize) -> f64 {
        let round = |distance: usize| match 2 * distance < self.per_node() {
            true => self.short_shift(distance, bytes(distance)),
            false => self.shifted(distance).message(bytes(distance)).round(),
        };
        distances(self.pes).map(round).sum()
    }

    /// A round in which most PEs send within their node. The last ones of each node still keep its adapter busy.
    fn short_shift(self, distance: usize, bytes: usize) -> f64 {
        self.node.message(bytes).round().max(self.shifted(distance).message(bytes).gap)
    }

    /// Recursive doubling. The PEs beyond a power of two hand in their bytes first, and get the result last.
    /// Those that have none to take in run ahead, and hold up the links of those that have.
    pub(crate) fn doubling(self, bytes: usize) -> f64 {
        let (near, far) = (self.node.message(bytes), self.busy().message(bytes));
        let rounds = self.pes.ilog2();
        let aligned = if self.pes.is_multiple_of(self.nodes) { self.per_node().trailing_zeros() } else { 0 };
        let (within, ends) = match self.pes.is_power_of_two() {
            true => (aligned, 0.0),
            false => {
                (aligned.saturating_sub(1), 2.0 * if aligned > 0 { near.time } else { far.time } + far.gap)
            }
        };
        f64::from(within) * near.round() + f64::from(rounds - within) * far.round() + ends
    }

    /// P - 1 rounds between neighbours. A block pays the latency only where it leaves a node, but that link carries
    /// every block.
    pub(crate) fn ring(self, bytes: usize) -> f64 {
        let (rounds, far) = (self.pes - 1, self.shifted(1).message(bytes));
        let crossings = if self.nodes == 1 { rounds } else { self.nodes.min(rounds) };
        (crossings as f64 * far.round()).max(far.series(rounds))
    }

    /// P - 1 rounds, each with other partners.
    pub(crate) fn pairwise(self, bytes: usize) -> f64 {
        let (near, far) = self.others();
        near as f64 * self.short_shift(near.div_ceil(2), bytes)
            + far as f64 * self.busy().message(bytes).round()
    }
}
