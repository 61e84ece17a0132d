//! What can be asked of a team without calling a collective.

use super::members::Members;
use crate::team::context::Context;
use std::fmt;
use std::sync::Arc;

/// A cheap reference to a [`Team`](crate::Team), for other threads and for code that runs while the team is borrowed.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let handle = world.handle();
///     let worker = std::thread::spawn(move || handle.rank());
///     assert_eq!(worker.join().unwrap(), world.rank());
/// }
/// ```
#[derive(Clone)]
pub struct Handle(pub(crate) Arc<Members>);

impl Handle {
    /// This PE's rank in the team. Not collective.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of PEs in the team. Not collective.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The rank in `other` of this team's member `rank`, or `None` if it is not in `other`. Not collective.
    ///
    /// Panics if this team has no such member.
    #[track_caller]
    pub fn translate(&self, rank: usize, other: &impl AsRef<Handle>) -> Option<usize> {
        assert!(rank < self.size(), "rank {rank} is out of range for a team of {} PEs", self.size());
        other.as_ref().0.rank_of(self.0.world.get(rank))
    }

    /// Makes an explicit context, which serves all of this PE's teams. Not collective.
    pub fn context(&self) -> Context {
        Context::new(&self.0.pe)
    }

    /// Ends the whole job at once, with `code` as its exit status wherever the launcher allows. Not collective.
    #[track_caller]
    pub fn abort(&self, code: i32) -> ! {
        // An exit status has 8 bits, and a failure must not wrap round to success.
        let status = if code != 0 && code as u8 == 0 { 1 } else { code as u8 };
        let (pe, at) = (&self.0.pe, std::panic::Location::caller());
        pe.end_job(status, &format!("PE {} called abort({code}) at {at}", pe.rank))
    }
}

impl AsRef<Handle> for Handle {
    #[inline]
    fn as_ref(&self) -> &Handle {
        self
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
