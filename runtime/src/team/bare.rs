//! What the raw layer needs of teams: blocks that are no array, and teams that have no parent.

use super::Team;
use super::link::{Link, NO_BOARD};
use super::members::Members;
use super::reserve::Request;
use crate::call;
use crate::error::Result;
use crate::hash::hash_of;
use crate::pe::Pe;
use crate::pe::reclaim::Block;
use std::sync::Arc;

impl Team {
    /// Sets aside `bytes` of zeros at the same offset on every member. Collective, and a barrier.
    pub(crate) fn reserve_block(&mut self, bytes: usize, align: usize, capped: bool) -> Result<Block> {
        let request = Request { bytes: &|_| bytes, longest: bytes, align, capped, ids: 0 };
        let call = call!("reserve({bytes}, {align})", bytes, align);
        let (extent, _) = self.guarded_collective(call, (), |link, site| {
            link.pe().drain(site);
            link.reserve(site, &request)
        })?;
        Ok(Block { pe: self.link.members.pe.clone(), extent })
    }

    /// A team of these PEs that needs no memory, and so exists as soon as each says so. It talks by notes alone. The same
    /// PEs may use a `name` only once.
    pub(crate) fn provisional(pe: &Arc<Pe>, world: Arc<[u32]>, name: u64) -> Self {
        // The ids that are handed out never reach the top bit.
        let id = hash_of((&*world, name)) | 1 << 63;
        Self::new(Link::new(Members::new(pe, id, world), NO_BOARD, None))
    }
}
