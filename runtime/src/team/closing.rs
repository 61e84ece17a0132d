//! The last collective of a job that ends normally.

use super::agreement::Sequence;
use super::communicator::Communicator;
use super::{Team, WORLD};
use crate::call;
use crate::memory::map;
use crate::observe::span::Span;
use crate::progress::Awaited;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A team of all PEs that the program never sees. It may have moved or leaked the world.
pub(crate) struct Closing {
    team: Team,
    world: Arc<Communicator>,
}

impl Closing {
    pub fn new(world: &Team) -> Self {
        Self {
            team: Team::of_all(&world.comm.members.pe, WORLD + 1, map::CLOSING_FLAGS),
            world: world.comm.clone(),
        }
    }

    /// Returns when every PE has finished all that it started, and all have made the same calls on every team.
    pub fn close(mut self) {
        let world = self.world;
        let _span = world.pe().span(|| Span::Ending);
        self.team.collective(call!("!returned from main"), |comm, site| {
            let pe = comm.pe();
            pe.wait(Awaited::Collective(comm), || (!pe.tasks.any()).then_some(()));
            pe.drain(site);
            let mine = [world.call.load(Relaxed), world.history.running(), pe.rank as u64];
            let furthest = comm.agree_now_in(Sequence::ByNode, mine, |a, b| if b[0] > a[0] { b } else { a });
            if furthest[..2] != mine[..2] {
                world.mismatch(furthest[2] as usize);
            }
            pe.check_last_tags(site);
            comm.synchronise_now();
        });
    }
}
