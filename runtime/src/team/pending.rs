//! Collectives that go on after their call has returned.
//!
//! Such a collective belongs to the PE, not to its handle. Every wait and the service thread advance it, on a
//! [lane](super::lanes) of the team. The team's next blocking collective finishes them all first.

use super::Team;
use super::communicator::{Communicator, Recorded};
use super::history::Call;
use super::lanes::Turn;
use crate::future::until;
use crate::observe::order::Order;
use crate::profile::Activity;
use crate::progress::{Awaited, Collective, Task};
use crate::site::Site;
use crate::sync::Mutex;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// One in this many pending collectives begins with a barrier. Each lane would let a root run ahead by itself, and
/// together they would take it further than its history reaches, which a mismatch report needs.
const BARRIER_INTERVAL: u64 = 32;

/// How a pending collective stands to those that the team has started before it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sequencing {
    /// It runs beside them.
    Beside,
    /// It begins once they are finished, which the call does not wait for.
    After,
    /// The call finishes them, and then does all that it can without waiting for another member.
    AtOnce,
}

/// One of a team's communicators, lent to one pending collective. Keeping it any longer ends the job, because it could answer for the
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
        // Pairs with the Acquire in `Start::end`.
        self.0.lent.store(false, Ordering::Release);
    }
}

impl Team {
    /// Starts `body` as the pending collective `call`.
    pub(crate) fn defer<F, const N: usize>(
        &mut self,
        call: Call<N>,
        order: Sequencing,
        body: impl FnOnce(Loan) -> F + Send + 'static,
    ) -> Pending<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let result = Arc::new(Mutex::new(None));
        let (slot, comm) = (result.clone(), self.comm.clone());
        let (lane, number) = comm.run_call(call, |site| {
            if order == Sequencing::AtOnce {
                self.lanes.finish();
            }
            let start = self.queue(order, site, comm.record(call, 0));
            let (collective, number) = (start.turn.lane.clone(), start.call.number);
            comm.tell_part(Order::Starting, number, call.flow);
            let future = Box::pin(async move {
                let output = body(start.begin().await).await;
                start.end(|| *slot.lock() = Some(output));
            });
            comm.pe().spawn(Task { collective: collective.clone(), site, future });
            (collective, number)
        });
        Pending { comm: lane, call: number, result }
    }

    fn queue(&mut self, order: Sequencing, site: Site, call: Recorded) -> Start {
        self.started += u64::from(order != Sequencing::AtOnce);
        Start {
            earlier: if order == Sequencing::After { self.lanes.ends() } else { Vec::new() },
            turn: self.lanes.take_turn(&self.comm),
            has_barrier: order != Sequencing::AtOnce && self.started.is_multiple_of(BARRIER_INTERVAL),
            own: self.comm.clone(),
            call,
            site,
        }
    }
}

/// What a pending collective does around its body.
struct Start {
    turn: Turn,
    /// Turns on any lanes that must have come too.
    earlier: Vec<Turn>,
    has_barrier: bool,
    /// The team's own communicator, which keeps the sync lines of all lanes from being freed.
    own: Arc<Communicator>,
    call: Recorded,
    site: Site,
}

impl Start {
    async fn begin(&self) -> Loan {
        let lane = &self.turn.lane;
        until(|| self.turn.has_come().then_some(())).await;
        lane.begin(self.call, 0);
        lane.forced.store(self.own.forced.load(Ordering::Relaxed), Ordering::Relaxed);
        until(|| self.earlier.iter().all(Turn::has_come).then_some(())).await;
        if self.has_barrier {
            lane.synchronise().await;
        }
        lane.lent.store(true, Ordering::Relaxed);
        Loan(lane.clone())
    }

    /// The result is delivered first, so that whoever has waited for the lane finds it there.
    fn end(self, deliver: impl FnOnce()) {
        // Pairs with the Release in the drop of the loan.
        if self.turn.lane.lent.load(Ordering::Acquire) {
            self.own
                .pe()
                .fail(&format!("the pending collective at {} has kept its communicator", self.site.at));
        }
        deliver();
        self.turn.end();
    }
}

/// A collective that has been started, and that gives a `T`.
///
/// It advances in the background, and whenever this PE waits for anything. A team may have several, which overlap and can
/// be waited for in any order, a different one on each member. Eight run side by side, and up to 64 are queued before a
/// start waits for room. The team's next blocking collective finishes them all first. Dropping this handle does not cancel it.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let count = world.start_all_reduce(1, |a, b| a + b);
///     let last = world.start_all_reduce(world.rank(), usize::max);
///     // Other work goes here.
///     assert_eq!(last.wait() + 1, count.wait());
/// }
/// ```
#[must_use = "the collective goes on, but only `wait` shows that it is over"]
pub struct Pending<T> {
    pub(super) comm: Arc<Communicator>,
    /// Its number among the team's calls.
    call: u64,
    pub(super) result: Arc<Mutex<Option<T>>>,
}

impl<T> Pending<T> {
    /// Waits until the collective is complete on this PE.
    #[track_caller]
    pub fn wait(self) -> T {
        let (pe, site) = (self.comm.pe(), Site::here("wait"));
        let _span = pe.call_span(Activity::Wait, site);
        let result = pe.wait(Awaited::Collective(&*self.comm), || {
            pe.advance_tasks();
            self.result.lock().take()
        });
        self.tell_completed();
        result
    }

    fn tell_completed(&self) {
        self.comm.pe().tell_order(|| Order::Completed { team: self.comm.members.id, call: self.call });
    }

    /// Advances the collective, and says whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        let steps = self.comm.steps();
        // A collective that has advanced is no stall.
        let has_moved = || (self.result.lock().is_some() || self.comm.steps() != steps).then_some(());
        let is_complete = self.comm.pe().test(Site::here("is_complete"), has_moved).is_some()
            && self.result.lock().is_some();
        if is_complete {
            self.tell_completed();
        }
        is_complete
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("complete", &self.result.lock().is_some()).finish()
    }
}
