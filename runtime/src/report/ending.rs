//! Ending the job, with one report.

use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::{Place, map};
use crate::pe::{Pe, Site};
use std::sync::atomic::Ordering;
use std::sync::mpsc;
use std::time::Duration;

/// How long a PE waits before it reports what may only follow from another's death: that PE 0 does not say who is to
/// report, or that the network has failed. Open MPI takes a second to stop the survivors.
const AFTERMATH: Duration = Duration::from_secs(2);
/// How long a PE waits for the one that reports to end the job. If it exited first, the report might never show.
pub(crate) const GRACE: Duration = Duration::from_secs(10);

impl Pe {
    /// Prints `report` and ends the job with `status`, unless another PE or thread is ending it already.
    #[cold]
    pub fn end_job(&self, status: u8, report: &str) -> ! {
        self.await_turn_to_report();
        self.boot.abort(status, &format!("pgas: {report}\n"))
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
            std::thread::sleep(AFTERMATH);
        }
        self.fail(cause)
    }

    /// Ends the job because of something that went wrong on this PE.
    #[cold]
    pub fn fail(&self, cause: &str) -> ! {
        self.end_job(1, &format!("PE {}: {cause}", self.rank))
    }

    /// Whether this thread is the first in the job to fail, or cannot find out.
    fn claim_report(&self) -> bool {
        if self.reports.failing.swap(true, Ordering::Relaxed) {
            return false;
        }
        let Some(pe) = self.this.upgrade().filter(|pe| !pe.finished.load(Ordering::Relaxed)) else {
            return true;
        };
        // PE 0 may be out of reach, and this thread may hold a lock, so another one asks.
        let (sender, receiver) = mpsc::channel();
        let ask = move || {
            let word = Place { pe: 0, offset: map::REPORTER };
            let _ =
                sender.send(pe.fetch(Site::here("a report"), word, Atomic::new(Op::Swap, Kind::U64, 1)) == 0);
        };
        crate::os::thread::spawn("pgas-report", ask).is_err()
            || receiver.recv_timeout(AFTERMATH).unwrap_or(true)
    }

    /// Runs `body`, and ends the job if it unwinds: others would wait for this PE forever, or the network would go on
    /// using a buffer that is gone.
    #[inline(always)]
    pub fn without_unwinding<R>(&self, site: Site, body: impl FnOnce() -> R) -> R {
        struct Guard<'a>(&'a Pe, Site);
        impl Drop for Guard<'_> {
            #[cold]
            fn drop(&mut self) {
                let Self(pe, Site { call, at }) = *self;
                // The network of a finished PE is closed, and the simulator stops its own.
                if !pe.finished.load(Ordering::Acquire) && pe.boot.scheduler().is_none() {
                    pe.end_job(101, &format!("PE {} panicked inside {call} at {at}", pe.rank));
                }
            }
        }
        let guard = Guard(self, site);
        let result = body();
        std::mem::forget(guard);
        result
    }
}
