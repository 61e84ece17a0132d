//! Who is in a team.

use super::Runtime;
use crate::hash::Table;
use crate::rma::inline::Tables;
use crate::topology::{Partition, Ranks};
use std::sync::Arc;

pub(crate) struct Members {
    pub pe: Arc<Runtime>,
    /// No other team or array of the job has it.
    pub id: u64,
    pub rank: usize,
    /// Each member's rank in the world.
    pub world: Ranks,
    /// The members of each node, and the runs of consecutive ranks among those.
    pub nodes: Partition,
    pub groups: Partition,
    pub tables: Tables,
}

impl Members {
    /// `world` includes this PE.
    pub fn new(pe: &Arc<Runtime>, id: u64, world: Ranks) -> Arc<Self> {
        let rank = world.index_of(pe.rank).expect("this PE is a member");
        let nodes = if world == Ranks::run(0..pe.size()) {
            pe.topology.nodes.clone()
        } else {
            let mut nodes: Table<usize, Vec<usize>> = Table::default();
            for (rank, member) in world.iter().enumerate() {
                nodes.entry(pe.topology.nodes.part_of(member)).or_default().push(rank);
            }
            Partition::new(nodes.into_values().map(Ranks::from_iter).collect())
        };
        let (groups, here) = (nodes.runs(), nodes.ranks_of(nodes.part_of(rank)));
        let tables = pe.new_tables(&world, &here, groups.positions(groups.part_of(rank)));
        Arc::new(Self { pe: pe.clone(), id, rank, world, nodes, groups, tables })
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.world.len()
    }

    /// The rank in this team of a PE of the world.
    #[inline]
    pub fn rank_of(&self, pe: usize) -> Option<usize> {
        self.world.index_of(pe)
    }
}
