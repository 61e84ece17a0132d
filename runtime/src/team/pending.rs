//! Collectives that go on after their call has returned.
//!
//! Such a collective belongs to the PE, not to its handle. Every wait and the service thread advance it, and the
//! team's next collective finishes it first.

use super::Team;
use super::communicator::Communicator;
use super::history::Call;
use crate::progress::{Awaited, Collective, Task};
use crate::site::Site;
use crate::sync::Mutex;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A team's communicator, lent to one pending collective. Keeping it any longer ends the job, because it could answer for the
/// team's later calls.
pub struct Loan(Arc<Communicator>);

impl Deref for Loan {
    type Target = Communicator;

    #[inline(always)]
    fn deref(&self) -> &Communicator {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Pairs with the Acquire in `Team::defer`.
        self.0.lent.store(false, Ordering::Release);
    }
}

impl Team {
    /// Starts `body` as the pending collective `call`.
    pub(crate) fn defer<F, const N: usize>(
        &mut self,
        call: Call<N>,
        body: impl FnOnce(Loan) -> F,
    ) -> Pending<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (comm, result) = (self.comm.clone(), Arc::new(Mutex::new(None)));
        self.collective(call, |_, site| {
            comm.lent.store(true, Ordering::Relaxed);
            let (future, lender, slot) = (body(Loan(comm.clone())), comm.clone(), result.clone());
            let future = Box::pin(async move {
                let output = future.await;
                if lender.lent.load(Ordering::Acquire) {
                    lender
                        .pe()
                        .fail(&format!("the pending collective at {} has kept its communicator", site.at));
                }
                *slot.lock() = Some(output);
                // Pairs with the Acquire in `finish_pending`.
                lender.busy.store(false, Ordering::Release);
            });
            comm.busy.store(true, Ordering::Relaxed);
            comm.pe().spawn(Task { collective: comm.clone(), site, future });
        });
        Pending { comm, result }
    }
}

impl Communicator {
    /// Waits until the team has no pending collective.
    #[inline(always)]
    pub(super) fn finish_pending(&self) {
        #[cold]
        fn wait(comm: &Communicator) {
            comm.pe().wait(Awaited::Collective(comm), || (!comm.busy.load(Ordering::Acquire)).then_some(()));
        }
        if self.busy.load(Ordering::Acquire) {
            wait(self);
        }
    }
}

/// A collective that has been started, and that gives a `T`.
///
/// It advances in the background, and whenever this PE waits for anything. The team's next collective finishes it
/// first. Dropping this handle does not cancel it.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let count = world.start_all_reduce(1, |a, b| a + b);
///     // Other work goes here.
///     assert_eq!(count.wait(), world.size());
/// }
/// ```
#[must_use = "the collective goes on, but only `wait` shows that it is over"]
pub struct Pending<T> {
    pub(super) comm: Arc<Communicator>,
    pub(super) result: Arc<Mutex<Option<T>>>,
}

impl<T> Pending<T> {
    /// Waits until the collective is complete on this PE.
    pub fn wait(self) -> T {
        let pe = self.comm.pe();
        pe.wait(Awaited::Collective(&*self.comm), || {
            pe.advance_tasks();
            self.result.lock().take()
        })
    }

    /// Advances the collective, and says whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        let steps = self.comm.steps();
        // A collective that has advanced is no stall.
        let has_moved = || (self.result.lock().is_some() || self.comm.steps() != steps).then_some(());
        self.comm.pe().test(Site::here("is_complete"), has_moved).is_some() && self.result.lock().is_some()
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("complete", &self.result.lock().is_some()).finish()
    }
}
