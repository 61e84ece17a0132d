//! Running a collective, and talking during one.

pub use crate::future::{join, poll_once, until};
pub use crate::memory::private::zeroed_vec;
pub use crate::message::channels::MAX_BODY;
pub use crate::message::rendezvous::MAX_EAGER;
pub use crate::observe::order::{Awaits, Flow};
pub use crate::team::agreement::{Doubling, Sequence};
pub use crate::team::communicator::{Communicator, MAX_FLAG};
pub use crate::team::history::Call;
pub use crate::team::links::{Arrivals, Links, Share};
pub use crate::team::pending::Loan;
pub use crate::topology::Partition;

use crate::os::cpus;
use crate::team::pending::Sequencing;
use crate::{Handle, Pending, Team};
use std::sync::{Arc, LazyLock};

/// Runs `body` on `team` as the collective `call`, once the pending ones have finished. Unwinding ends the job.
#[inline(always)]
pub fn collective<'t, R, const N: usize>(
    team: &'t mut Team,
    call: Call<N>,
    body: impl FnOnce(&'t Communicator) -> R,
) -> R {
    team.collective(
        call,
        #[inline(always)]
        |comm, _| body(comm),
    )
}

/// The bytes of the last cache that a PE can count on. It is 0 where that is not known, and in the simulator.
pub fn cache_share(team: &Team) -> usize {
    static SHARE: LazyLock<usize> = LazyLock::new(|| cpus::cache_share().unwrap_or(0));
    if communicator(team).pe().boot.scheduler().is_some() { 0 } else { *SHARE }
}

/// The team's communicator, for looking at. Only a collective may talk through it.
#[inline(always)]
pub fn communicator(team: &Team) -> &Communicator {
    &team.comm
}

/// Finishes the team's pending collectives, starts the future that `body` gives as the next one, `call`, and polls it once.
pub fn defer<F, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    body: impl FnOnce(Loan) -> F + Send + 'static,
) -> Pending<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    team.defer(call, Sequencing::AtOnce, body)
}

/// As [`defer`], but beside the team's pending collectives.
pub fn start<F, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    body: impl FnOnce(Loan) -> F + Send + 'static,
) -> Pending<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    team.defer(call, Sequencing::Beside, body)
}

/// Whether two handles are of one team.
#[inline]
pub fn same_team(a: &Handle, b: &Handle) -> bool {
    Arc::ptr_eq(&a.0, &b.0)
}

/// Whether the member of this `rank` is on this PE's node.
pub fn is_on_this_node(team: &Handle, rank: usize) -> bool {
    team.0.pe.neighbour(team.0.world.get(rank)).is_some()
}

/// Whether anything listens to this PE's operations, so that none is inlined.
pub fn is_observed(team: &Team) -> bool {
    team.comm.pe().observers.any()
}

/// Sends what the calling thread has left waiting to share a message.
#[inline]
pub fn send_what_is_held(team: &Handle) {
    team.0.pe.send_what_is_held();
}
