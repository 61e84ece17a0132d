//! Running a collective, and talking during one.

pub use crate::future::{join, poll_once, until};
pub use crate::message::channels::MAX_BODY;
pub use crate::message::rendezvous::MAX_EAGER;
pub use crate::team::agreement::Doubling;
pub use crate::team::communicator::{Communicator, MAX_FLAG};
pub use crate::team::history::Call;
pub use crate::team::links::{Arrivals, Links, Share};
pub use crate::team::pending::Loan;

use crate::{Handle, Pending, Team};
use std::sync::Arc;

/// Runs `body` on `team` as the collective `call`, once any pending one has finished. Unwinding ends the job.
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

/// The team's communicator, for looking at. Only a collective may talk through it.
#[inline(always)]
pub fn communicator(team: &Team) -> &Communicator {
    &team.comm
}

/// Starts the future that `body` gives as the pending collective `call`, and polls it once.
pub fn defer<F, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    body: impl FnOnce(Loan) -> F,
) -> Pending<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    team.defer(call, body)
}

/// Whether two handles are of one team.
#[inline]
pub fn same_team(a: &Handle, b: &Handle) -> bool {
    Arc::ptr_eq(&a.0, &b.0)
}
