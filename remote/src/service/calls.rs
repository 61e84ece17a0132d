//! What the body and the handlers of a scope make their calls through.

use super::sender::{self, Sender};
use super::{Handlers, Service};
use crate::codec::{Reader, Undecodable, Value, Writer, Written};
use crate::record::Site;
use crate::reply::Port;
use crate::scope::{Scope, Server};
use crate::target::{All, One, Outlet};
use crate::tickets::Tickets;
use bytemuck::Pod;
use pgas_collectives::batching::{Engine, Route};
use pgas_runtime::support::{Call, Communicator, MAX_FLAG};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

/// Makes calls on the members' copies of the service `S`, during [`serve`](super::serve).
///
/// A handler gets it by taking a parameter of the type `&Calls<Self>`, which its callers leave out. There it can make
/// calls, but whatever waits or runs other handlers ends the job with a report. Only [`quiesce`](Self::quiesce) and
/// [`all_reduce`](Self::all_reduce) are collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::{self, Calls};
///
/// struct Ring {
///     visits: u32,
/// }
///
/// #[pgas::service]
/// impl Ring {
///     fn pass(&mut self, all: &Calls<Self>, left: u32) {
///         self.visits += 1;
///         if left > 1 {
///             all.on((all.rank() + 1) % all.size()).pass(left - 1);
///         }
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut ring = Ring { visits: 0 };
///     remote::serve(world, &mut ring, |all| all.on(all.rank()).pass(10));
///     assert_eq!(ring.visits, 10);
/// }
/// ```
pub struct Calls<'a, S> {
    pub(super) scope: Scope<'a>,
    state: RefCell<&'a mut S>,
    is_in_block_on: Cell<bool>,
}

impl<S: Service> Calls<'_, S> {
    /// The service of the member `rank`, which may be this one. Panics at a call if the team has no such member.
    ///
    /// A method with no `->` is one-way: the call is queued, and has run by the next [`quiesce`](Self::quiesce) or the end
    /// of the scope. Any other gives a [`Reply`](crate::Reply), so write `-> ()` to be able to wait for one with no result.
    /// When a batch is full, a call of the body's runs the calls that have come, and waits until there is room.
    #[inline(always)]
    pub fn on(&self, rank: usize) -> S::Proxy<One<'_, Self>> {
        S::proxy(One(self, rank))
    }

    /// As [`on`](Self::on) for every member, this one included. A method with a result gives [`Replies`](crate::Replies).
    #[doc(alias = "broadcast")]
    pub fn on_all(&self) -> S::Proxy<All<'_, Self>> {
        S::proxy(All(self))
    }

    /// Runs `work` on a new thread, with a [`Sender`] that it can clone for any number of others, and gives its result.
    ///
    /// Meanwhile the calling thread runs the calls that come, and sleeps when there are none. The senders' calls have
    /// been queued when it returns.
    #[track_caller]
    pub fn with_sender<R: Send>(&self, work: impl FnOnce(Sender<'_, S>) -> R + Send) -> R {
        sender::serve(self, work)
    }
}

impl<'a, S: Handlers> Calls<'a, S> {
    pub(super) fn new(comm: &'a Communicator, route: Route, state: &'a mut S) -> Self {
        Self { scope: Scope::new(comm, route), state: RefCell::new(state), is_in_block_on: Cell::new(false) }
    }

    /// This PE's rank in the team.
    #[inline]
    pub fn rank(&self) -> usize {
        self.scope.comm.rank()
    }

    /// The number of PEs in the team.
    #[inline]
    pub fn size(&self) -> usize {
        self.scope.comm.size()
    }

    /// The rank of the member whose call is running. Panics outside a handler.
    #[inline]
    #[track_caller]
    pub fn caller(&self) -> usize {
        self.scope.caller.get().expect("only a handler has a caller")
    }

    /// Lends this PE's state to `work`. No handler runs meanwhile, so as in a handler, calls are queued and nothing may wait.
    #[inline]
    #[track_caller]
    pub fn local<R>(&self, work: impl FnOnce(&mut S) -> R) -> R {
        self.scope.check_state_is_free("local", Location::caller());
        self.scope.without_waiting(|| work(&mut self.state.borrow_mut()))
    }

    /// Sends the calls that are held, and waits only for room. What their handlers call is sent at once too.
    #[track_caller]
    pub fn flush(&self) {
        let mut turn = self.scope.turn(self, "flush", Location::caller());
        turn.flush();
        turn.wait_for_room();
    }

    /// Sends the calls that are held, and runs those that have come, without waiting.
    #[track_caller]
    pub fn poll(&self) {
        let mut turn = self.scope.turn(self, "poll", Location::caller());
        turn.flush();
        turn.test("poll");
    }

    /// Sends the calls that are held, and runs those that come until `is_ready` holds of this PE's state.
    #[track_caller]
    pub fn wait_until(&self, mut is_ready: impl FnMut(&S) -> bool) {
        let call = ("wait_until", Location::caller());
        self.scope.wait_until(self, call, || self.local(|state| is_ready(state)));
    }

    /// Runs `future`, which may await replies, and meanwhile the calls that come. It sleeps when there is nothing to do.
    ///
    /// Any other executor on this thread works too, but then a reply that is awaited polls and never sleeps.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        self.scope.check_state_is_free("block_on", Location::caller());
        let signal = Arc::new(Signal { is_set: AtomicBool::new(false), scope: self.scope.comm.waker() });
        let (mut future, waker) = (pin!(future.into_future()), Waker::from(signal.clone()));
        let outer = self.is_in_block_on.replace(true);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.is_in_block_on.set(outer);
                return output;
            }
            // Pairs with the Release in `wake_by_ref`.
            let is_woken = || signal.is_set.swap(false, Ordering::Acquire);
            let mut turn = self.scope.turn(self, "block_on", Location::caller());
            // A future that wakes itself must not keep the calls from running.
            if signal.is_set.load(Ordering::Relaxed) {
                turn.test("block_on");
            }
            self.scope.wait_until(self, ("block_on", Location::caller()), is_woken);
        }
    }

    /// Returns once every call that any member has made has run, those of handlers included. Collective.
    ///
    /// No call that a member makes afterwards runs on this PE before this has returned. Nor does it run before this PE's
    /// next call or wait, so [`local`](Self::local) then sees the state as the phase left it.
    #[doc(alias = "barrier")]
    #[track_caller]
    pub fn quiesce(&self) {
        self.all_reduce((), |(), ()| ());
    }

    /// Does what [`quiesce`](Self::quiesce) does, and gives `op` of every member's `value` in rank order. Collective.
    ///
    /// The team is borrowed during a scope, so this stands in for its `all_reduce`. `T` has at most 48 bytes.
    #[track_caller]
    pub fn all_reduce<T: Pod>(&self, value: T, op: impl Fn(T, T) -> T) -> T {
        const { assert!(size_of::<T>() <= MAX_FLAG, "a scope's `all_reduce` takes at most 48 bytes") };
        let (comm, at) = (self.scope.comm, Location::caller());
        let call = if size_of::<T>() == 0 { "quiesce" } else { "all_reduce" };
        self.scope.check_state_is_free(call, at);
        let mark = Call::hash_text(std::any::type_name::<T>());
        if self.scope.finish(self, mark) != mark.wrapping_mul(comm.size() as u64) {
            comm.fail(&format!("`{call}` at {at} is collective, but another member has left the scope or called something else"));
        }
        // Nobody handles calls in this step, and nobody leaves it before all have come.
        comm.agree_now(value, op)
    }

    pub(super) fn finish(&self) {
        if self.scope.finish(self, 0) != 0 {
            // A member that is in `quiesce` ends the job with its line.
            self.scope.comm.synchronise_now();
        }
    }

    /// Sends the result of the call that is running.
    #[doc(hidden)]
    #[inline]
    pub fn reply<T: Value>(&self, ticket: u32, result: &T) {
        self.reply_with(ticket, |writer| writer.put(result));
    }

    #[inline]
    pub(crate) fn reply_with(&self, ticket: u32, write: impl FnOnce(&mut Writer<'_>) -> Written) {
        self.send(self.caller(), Site::here(Site::REPLY), Some(ticket), |writer| writer.frame(write));
    }
}

/// The waker of `block_on`.
struct Signal {
    is_set: AtomicBool,
    scope: Waker,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_set.swap(true, Ordering::Release) {
            self.scope.wake_by_ref();
        }
    }
}

impl<S: Handlers> Server for Calls<'_, S> {
    fn name_of(&self, method: u16) -> Option<&'static str> {
        S::METHODS.get(usize::from(method)).copied()
    }

    fn run(&self, method: u16, calls: Reader<'_>) -> Result<usize, Undecodable> {
        self.state.borrow_mut().dispatch(self, method, calls)
    }

    fn has_work(&self) -> bool {
        self.state.borrow().has_work()
    }

    fn work(&self) {
        S::work(self);
    }
}

impl<S: Handlers> Port for Calls<'_, S> {
    fn comm(&self) -> &Communicator {
        self.scope.comm
    }

    #[inline]
    fn tickets(&self, visit: &mut dyn FnMut(&mut Tickets)) {
        visit(&mut self.scope.tickets.borrow_mut());
    }

    fn wait(&self, ticket: u32, at: &'static Location<'static>) {
        self.scope.wait_for_reply(self, ticket, at);
    }

    fn keep_going(&self, waker: &Waker, at: &'static Location<'static>) {
        self.scope.check_state_is_free(".await", at);
        if !self.is_in_block_on.get() {
            self.poll();
            waker.wake_by_ref();
        }
    }
}

impl<S: Handlers> Outlet for Calls<'_, S> {
    #[inline(always)]
    fn send(
        &self,
        target: usize,
        site: Site,
        ticket: Option<u32>,
        write: impl FnOnce(&mut Writer<'_>) -> Written,
    ) {
        self.scope.send(
            self,
            target,
            site,
            #[inline(always)]
            |writer| {
                ticket.map_or(Ok(()), |ticket| writer.put_raw(&ticket.to_le_bytes()))?;
                write(writer)
            },
        );
    }
}

impl<S> fmt::Debug for Calls<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comm = self.scope.comm;
        f.debug_struct("Calls").field("rank", &comm.rank()).field("size", &comm.size()).finish()
    }
}
