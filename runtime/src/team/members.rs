//! Who is in a team.

use super::Runtime;
use crate::rma::inline::Tables;
use std::sync::Arc;

pub(crate) struct Members {
    pub pe: Arc<Runtime>,
    /// No other team or array of the job has it.
    pub id: u64,
    pub rank: usize,
    /// Each member's rank in the world.
    pub world: Arc<[u32]>,
    /// The ranks, in the order of the members' ranks in the world.
    by_world: Box<[u32]>,
    pub tables: Tables,
}

impl Members {
    /// `world` includes this PE.
    pub fn new(pe: &Arc<Runtime>, id: u64, world: Arc<[u32]>) -> Arc<Self> {
        let mut by_world: Box<[u32]> = (0..world.len() as u32).collect();
        by_world.sort_unstable_by_key(|&rank| world[rank as usize]);
        let rank = world.iter().position(|&member| member as usize == pe.rank).expect("this PE is a member");
        Arc::new(Self { pe: pe.clone(), id, rank, by_world, tables: pe.new_tables(&world), world })
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.world.len()
    }

    /// The rank in this team of a PE of the world.
    #[inline]
    pub fn rank_of(&self, pe: usize) -> Option<usize> {
        let found = self.by_world.binary_search_by_key(&pe, |&rank| self.world[rank as usize] as usize);
        found.ok().map(|index| self.by_world[index] as usize)
    }
}
