//! What `pgas-collectives`, the macros and the `pgas` command build on. All of it is safe, and none of it is stable.

pub use crate::array::expansion::{declared, declared_atomic, field_size, owned, zero};
pub use crate::array::layout::QuickLayout;
pub use crate::array::owners::{array_id, longest_part, one, wrapping_sum};
pub use crate::array::span::{Lease, Span, Transfers};
pub use crate::array::statics::{Declared, PGAS_STATICS};
pub use crate::boot::Launcher;
pub use crate::copy::CopyPolicy;
pub use crate::job::run_main;
pub use crate::launch::Launch;
pub use crate::logp::tuning::tune;
pub use crate::logp::{Estimate, LogGp, Model, Row};
pub use crate::mail::MAX_NOTE;
pub use crate::memory::combine::{combine, spread};
pub use crate::memory::lanes::Lanes;
pub use crate::memory::packed::Packed;
pub use crate::memory::racy::{Sink, Source};
pub use crate::net::fabric::{Survey, survey};
pub use crate::report::history::Call;
pub use crate::settings::{MAX_LAUNCHED_PES, Settings, VARIABLES, Variable};
pub use crate::team::agreement::Doubling;
pub use crate::team::link::{Link, MAX_POST, join, poll_once, until};
pub use crate::team::pending::Loan;
pub use crate::testing::TestJob;
pub use crate::units::Bytes;
pub use crate::whole_file::{check_writable, write_whole};
pub use linkme;

use crate::pe::{Awaited, Site};
use crate::{Handle, Layout, Pending, Team};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Runs `body` on `team` as the collective `call`, once any pending one has finished. Unwinding ends the job.
#[inline(always)]
pub fn collective<'t, R, const N: usize>(
    team: &'t mut Team,
    call: Call<N>,
    body: impl FnOnce(&'t Link) -> R,
) -> R {
    team.collective(
        call,
        #[inline(always)]
        |link, _| body(link),
    )
}

/// The team's link, for looking at. Only a collective may talk through it.
#[inline(always)]
pub fn link(team: &Team) -> &Link {
    &team.link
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

/// The time since some fixed moment: real, or in the simulator simulated.
pub fn now(team: &impl AsRef<Handle>) -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    team.as_ref().0.pe.boot.scheduler().map_or_else(|| START.elapsed(), |scheduler| scheduler.now())
}

/// Waits until [`now`] has reached `time`, making progress meanwhile.
#[track_caller]
pub fn wait_for_time(team: &impl AsRef<Handle>, time: Duration) {
    let pe = &team.as_ref().0.pe;
    pe.boot.scheduler().into_iter().for_each(|scheduler| scheduler.set_alarm(time));
    pe.wait(Awaited::Call(Site::here("wait_for_time")), || (now(team) >= time).then_some(()));
}

/// Lets [`now`] reach `time` without making progress, as a program that computes does.
pub fn compute_until(team: &impl AsRef<Handle>, time: Duration) {
    let pe = &team.as_ref().0.pe;
    pe.boot.scheduler().into_iter().for_each(|scheduler| scheduler.set_alarm(time));
    while now(team) < time {
        match pe.boot.scheduler() {
            Some(scheduler) => scheduler.pause(true),
            None if pe.crowded => std::thread::yield_now(),
            None => {}
        }
    }
}

/// An [`Error::LogP`](crate::Error::LogP).
pub fn logp_error(reason: String) -> crate::Error {
    crate::Error::logp(reason)
}

/// Makes this PE copy as if `PGAS_COPY` said `policy`.
pub fn set_copy_policy(team: &Team, policy: CopyPolicy) {
    *team.as_ref().0.pe.copier.policy.lock() = policy;
}

/// The offsets in `pe`'s part of the elements with these global indices.
pub fn share(layout: &Layout, pe: usize, indices: Range<usize>) -> Range<usize> {
    layout.count_below(pe, indices.start)..layout.count_below(pe, indices.end)
}

/// The number of elements in a block, and the number of PEs.
pub fn blocking(layout: &Layout) -> (usize, usize) {
    (layout.block(), layout.pes())
}
