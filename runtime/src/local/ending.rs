//! Ending the job, with one report.

use super::Local;
use crate::site::Site;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

/// How long a PE waits before it reports what may only follow from another's death: that PE 0 does not say who is to
/// report, or that the network has failed. Open MPI takes a second to stop the survivors.
const SURVIVOR_DELAY: Duration = Duration::from_secs(2);
/// How long a PE waits for the one that reports to end the job. If it exited first, the report might never show.
pub(crate) const GRACE: Duration = Duration::from_secs(10);

/// Saves what can be saved of a job that the given report is about to end.
pub(crate) struct FailureHook(pub Box<dyn Fn(&str) + Send + Sync>);

impl FailureHook {
    /// The longest that it should take. It is less than `GRACE`.
    pub const TIME: Duration = Duration::from_secs(7);
}

#[derive(Default)]
pub(crate) struct FailureState {
    pub hook: OnceLock<FailureHook>,
    /// Asks PE 0 whether this PE is the first in the job to fail. That takes the network, so the job supplies it.
    pub claim: OnceLock<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// The thread of this PE that is ending the job, or 0.
    failing: AtomicI32,
    /// Whether the program catches its own panics.
    pub catches_panics: AtomicBool,
    /// Whether some thread is in a [handler](super::handlers) of the program's.
    pub(super) is_in_handler: AtomicBool,
}

impl Local {
    /// Prints `report` and ends the job with `status`, unless another PE or thread is ending it already.
    #[cold]
    pub fn end_job(&self, status: u8, report: &str) -> ! {
        self.await_turn_to_report();
        self.abort(status, report)
    }

    /// As `end_job`, for the thread whose turn it is.
    pub fn abort(&self, status: u8, report: &str) -> ! {
        self.run_failure_hook(report);
        self.boot.abort(status, &format!("pgas: {report}\n"))
    }

    pub fn run_failure_hook(&self, report: &str) {
        self.ending.hook.get().inspect(|hook| hook.0(report));
    }

    /// Returns at once in the first thread of the job to fail. The others are killed while they wait here.
    pub fn await_turn_to_report(&self) {
        if self.boot.scheduler().is_none() && !self.claim_report() {
            std::thread::sleep(GRACE);
        }
    }

    /// Ends the job because the network has failed, unless the cause is a dead PE, which the launcher reports.
    #[cold]
    pub fn lose_network(&self, cause: &str) -> ! {
        if self.boot.scheduler().is_none() {
            std::thread::sleep(SURVIVOR_DELAY);
        }
        self.fail(cause)
    }

    /// Ends the job because of something that went wrong on this PE.
    #[cold]
    pub fn fail(&self, cause: &str) -> ! {
        self.end_job(1, &format!("PE {}: {cause}{}", self.rank, super::in_handler()))
    }

    #[cold]
    pub fn ended(&self) -> ! {
        panic!("PE {}: the job has ended, so other PEs cannot be reached", self.rank)
    }

    /// Whether this thread is the first in the job to fail, or cannot find out.
    fn claim_report(&self) -> bool {
        let me = nix::unistd::gettid().as_raw();
        // A thread comes here twice if the program's panic hook exits.
        if let Err(first) = self.ending.failing.compare_exchange(0, me, Ordering::Relaxed, Ordering::Relaxed)
        {
            return first == me;
        }
        let claim = self.ending.claim.get().filter(|_| !self.finished.load(Ordering::Relaxed));
        let Some(claim) = claim.cloned() else { return true };
        // PE 0 may be out of reach, and this thread may hold a lock, so another one asks.
        let (sender, receiver) = mpsc::channel();
        let asking = crate::os::thread::spawn("pgas-report", move || _ = sender.send(claim()));
        asking.is_err() || receiver.recv_timeout(SURVIVOR_DELAY).unwrap_or(true)
    }

    /// Runs `body`, and ends the job if it unwinds: others would wait for this PE forever, or the network would go on
    /// using a buffer that is gone.
    #[inline(always)]
    pub fn without_unwinding<R>(&self, site: Site, body: impl FnOnce() -> R) -> R {
        let guard = self.guard(site);
        let result = body();
        std::mem::forget(guard);
        result
    }

    #[inline(always)]
    pub fn guard(&self, site: Site) -> Guard<'_> {
        Guard(self, site)
    }
}

/// Ends the job unless it is forgotten.
pub(crate) struct Guard<'a>(&'a Local, Site);

impl Drop for Guard<'_> {
    #[cold]
    fn drop(&mut self) {
        let Self(pe, Site { call, at }) = *self;
        // The network of a finished PE is closed, and the simulator stops its own.
        if !pe.finished.load(Ordering::Acquire) && pe.boot.scheduler().is_none() {
            pe.end_job(101, &format!("PE {} panicked inside {call} at {at}{}", pe.rank, super::in_handler()));
        }
    }
}
