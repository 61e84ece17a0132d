//! Teams, and how a collective is run on one.

pub(crate) mod agreement;
mod any_source;
mod bare;
mod barrier;
mod closing;
pub mod communicator;
pub(crate) mod context;
mod gathering;
mod handle;
pub(crate) mod history;
mod lanes;
pub(crate) mod links;
pub(crate) mod members;
mod mismatch;
mod observing;
pub(crate) mod pending;
pub(crate) mod reclaim;
pub(crate) mod reserve;
mod runtime;
mod serving;
mod split;
mod sync_lines;
pub(crate) mod tuning;

pub use barrier::Notified;
pub(crate) use closing::Closing;
pub use handle::Handle;
pub use pending::Pending;
pub(crate) use runtime::Runtime;

use crate::call;
use crate::memory::map;
use crate::observe::order::Order;
use crate::site::Site;
use crate::team::context::Context;
use crate::team::history::Call;
use crate::topology::Ranks;
use communicator::Communicator;
use lanes::Lanes;
use members::Members;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The id of the world team.
pub(crate) const WORLD: u64 = 0;

/// A group of PEs that call collectives together. `main` is given the team of all PEs, the *world*.
///
/// A call is collective exactly when it takes `&mut Team`: every member must make it, in the same order and with the
/// same arguments. If they do not, the job ends with a report of both sides. Dropping a team is not collective. A mismatch
/// in its last calls is reported once the members have dropped it and reached a barrier, or else when the job ends.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     println!("PE {} of {}", world.rank(), world.size());
///     world.barrier();
/// }
/// ```
pub struct Team {
    handle: Handle,
    pub(crate) comm: Arc<Communicator>,
    /// How many arrays it has allocated, by which reports name them.
    pub(crate) arrays: u64,
    lanes: Lanes,
    /// How many pending collectives it has started that may wait for any member.
    started: u64,
}

impl Team {
    fn new(comm: Communicator) -> Self {
        Self {
            handle: Handle(comm.members.clone()),
            comm: Arc::new(comm),
            arrays: 0,
            lanes: Lanes::default(),
            started: 0,
        }
    }

    /// A team of all PEs, whose sync lines have a fixed place.
    fn of_all(pe: &Arc<Runtime>, id: u64, lines: usize) -> Self {
        Self::new(Communicator::new(Members::new(pe, id, Ranks::run(0..pe.size())), lines, None, None))
    }

    pub(crate) fn world(pe: &Arc<Runtime>) -> Self {
        Self::of_all(pe, WORLD, map::WORLD_FLAGS)
    }

    /// This PE's rank in the team, from 0. Not collective.
    #[inline]
    pub fn rank(&self) -> usize {
        self.handle.rank()
    }

    /// The number of PEs in the team. Not collective.
    #[inline]
    pub fn size(&self) -> usize {
        self.handle.size()
    }

    /// A reference to the team that threads can share. Not collective.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// See [`Handle::translate`].
    #[track_caller]
    pub fn translate(&self, rank: usize, other: &impl AsRef<Handle>) -> Option<usize> {
        self.handle.translate(rank, other)
    }

    /// See [`Handle::context`].
    pub fn context(&self) -> Context {
        self.handle.context()
    }

    /// See [`Handle::abort`].
    #[track_caller]
    pub fn abort(&self, code: i32) -> ! {
        self.handle.abort(code)
    }

    /// Whether a panic in any thread of this PE ends the job at once, which it does unless this is set to `false`.
    /// Not collective.
    ///
    /// Turn it off in a program that catches its panics. One that unwinds out of `main` or out of a collective still
    /// ends the job.
    pub fn end_job_on_panic(&self, end: bool) {
        self.comm.pe().ending.catches_panics.store(!end, Ordering::Relaxed);
    }

    /// Runs `body` as the collective `call`.
    #[inline(always)]
    pub(crate) fn collective<'t, R, const N: usize>(
        &'t mut self,
        call: Call<N>,
        body: impl FnOnce(&'t Communicator, Site) -> R,
    ) -> R {
        self.sealed_collective(call, 0, body)
    }

    /// As `collective`, with a `seal` that is 0 or comes from a keyed hash of all that the members must agree on.
    #[inline(always)]
    pub(crate) fn sealed_collective<'t, R, const N: usize>(
        &'t mut self,
        call: Call<N>,
        seal: u64,
        body: impl FnOnce(&'t Communicator, Site) -> R,
    ) -> R {
        let (comm, lanes) = (&*self.comm, &mut self.lanes);
        comm.run_call(
            call,
            #[inline(always)]
            |site| {
                lanes.finish();
                let (flow, call) = (call.flow, comm.record(call, seal));
                comm.tell_part(Order::Arriving, call.number, flow);
                comm.begin(call, seal);
                let result = body(comm, site);
                if seal != 0 {
                    // Whoever uses the communicator next must not send with this seal.
                    comm.begin(call, 0);
                }
                comm.tell_part(Order::Leaving, call.number, flow);
                result
            },
        )
    }

    /// As `collective`, for one that hands out memory or a view of it, and so must not be imitated. The
    /// members also compare `unshown`.
    pub(crate) fn guarded_collective<R, const N: usize>(
        &mut self,
        call: Call<N>,
        unshown: impl Hash,
        body: impl FnOnce(&Communicator, Site) -> R,
    ) -> R {
        self.sealed_collective(call, call.seal(self.comm.pe().secret, unshown), body)
    }
}

impl Drop for Team {
    /// Leaves word for a member that goes on to call a collective, and would wait forever.
    fn drop(&mut self) {
        let history = &self.comm.history;
        match self.comm.members.id {
            WORLD => history.record_drop(call!("!returned from main")),
            _ => history.record_drop(call!("!dropped the team, or returned from main")),
        }
    }
}

impl AsRef<Handle> for Team {
    #[inline]
    fn as_ref(&self) -> &Handle {
        &self.handle
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Team").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
