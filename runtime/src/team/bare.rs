//! What the `raw` layer needs of teams: reserving a block that is not an array, and making a team without a parent.

use super::Runtime;
use super::Team;
use super::communicator::{Communicator, NO_SYNC_LINES};
use super::members::Members;
use super::reserve::Reservation;
use crate::call;
use crate::error::Result;
use crate::hash::hash_of;
use crate::team::reclaim::Block;
use crate::topology::Ranks;
use std::sync::Arc;

impl Team {
    /// Sets aside `bytes` of zeros at the same offset on every member. Collective, and a barrier.
    pub(crate) fn reserve_block(&mut self, bytes: usize, align: usize, capped: bool) -> Result<Block> {
        let request = Reservation { bytes: &|_| bytes, longest: bytes, align, capped, ids: 0 };
        let call = call!("reserve({bytes}, {align})", bytes, align);
        let (extent, _) = self.guarded_collective(call, (), |comm, site| {
            comm.pe().drain(site);
            comm.tell_drained();
            comm.reserve(site, &request)
        })?;
        Ok(Block { pe: self.comm.members.pe.clone(), extent })
    }

    /// A team of these PEs that needs no memory, and so exists as soon as each says so. It talks by messages alone. The same
    /// PEs may use a `name` only once.
    pub(crate) fn provisional(pe: &Arc<Runtime>, world: Ranks, name: u64) -> Self {
        // The ids that are handed out never reach the top bit.
        let id = hash_of((&world, name)) | 1 << 63;
        Self::new(Communicator::new(
            Members::new(pe, id, world.clone()),
            NO_SYNC_LINES,
            None,
            Some((world, None)),
        ))
    }
}
