//! Calls from other threads. Each writes its arguments itself, and the thread of the scope copies them into its batches.

use super::{Calls, Service};
use crate::codec::{Writer, Written};
use crate::record::Site;
use crate::reply::Port;
use crate::scope::{check_target, refuse};
use crate::target::{All, One, Outlet};
use crate::tickets::{SharedTickets, Tickets};
use pgas_collectives::batching::{Engine, Feed, serve_threads};
use pgas_runtime::support::{Communicator, MAX_BODY};
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;

struct HeldCall {
    target: usize,
    site: Site,
    ticket: Option<u32>,
    /// The length of its arguments.
    len: usize,
}

#[derive(Default)]
struct Held {
    calls: Vec<HeldCall>,
    arguments: Vec<u8>,
    /// Whether any call has been made since the last flush.
    is_unflushed: bool,
}

/// What a thread hands on. If it is flushed, so is the scope.
type Handed = (Held, SharedTickets);

/// Makes calls from any thread, during [`Calls::with_sender`]. No call on it is collective.
///
/// Each thread needs a clone of its own. The calls of one clone to one member run in order. It passes its calls to the
/// scope when it holds a batch of them, and when it is flushed, waited on or dropped. It sleeps while there is
/// no room.
///
/// ```
/// use pgas::prelude::*;
///
/// struct Total(u64);
///
/// #[pgas::service]
/// impl Total {
///     fn add(&mut self, number: u64) {
///         self.0 += number;
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut total = Total(0);
///     pgas::remote::serve(world, &mut total, |all| {
///         all.with_sender(|sender| {
///             std::thread::scope(|threads| {
///                 for sender in [sender.clone(), sender] {
///                     threads.spawn(move || (1..=100).for_each(|number| sender.on(0).add(number)));
///                 }
///             });
///         });
///     });
///     assert_eq!(world.broadcast(total.0, 0), 10_100 * world.size() as u64);
/// }
/// ```
pub struct Sender<'a, S> {
    comm: &'a Communicator,
    feed: Feed<'a, Handed>,
    held: RefCell<Held>,
    tickets: SharedTickets,
    service: PhantomData<fn(&S)>,
}

#[track_caller]
pub(super) fn serve<S: Service, R: Send>(
    all: &Calls<'_, S>,
    work: impl FnOnce(Sender<'_, S>) -> R + Send,
) -> R {
    let (comm, mut turn) = (all.scope.comm, all.scope.turn(all, "with_sender", Location::caller()));
    serve_threads(
        &mut turn,
        |feed| work(Sender::new(comm, feed)),
        |turn, (held, tickets): Handed| {
            let mut rest = &held.arguments[..];
            for HeldCall { target, site, ticket, len } in held.calls {
                let ticket = ticket.map(|theirs| all.scope.tickets.borrow_mut().issue_for(&tickets, theirs));
                let arguments = rest.split_off(..len).expect("each call has its arguments");
                all.send(target, site, ticket, |writer| writer.put_raw(arguments));
            }
            if !held.is_unflushed {
                turn.flush();
            }
        },
    )
}

impl<S: Service> Sender<'_, S> {
    /// As [`Calls::on`], but no handler runs on this thread.
    #[inline]
    pub fn on(&self, rank: usize) -> S::Proxy<One<'_, Self>> {
        S::proxy(One(self, rank))
    }

    /// As [`Calls::on_all`].
    pub fn on_all(&self) -> S::Proxy<All<'_, Self>> {
        S::proxy(All(self))
    }
}

impl<'a, S> Sender<'a, S> {
    fn new(comm: &'a Communicator, feed: Feed<'a, Handed>) -> Self {
        Self { comm, feed, held: RefCell::default(), tickets: SharedTickets::default(), service: PhantomData }
    }

    /// Passes the calls that this sender holds to the scope, and has that [flush](Calls::flush).
    pub fn flush(&self) {
        if std::mem::take(&mut self.held.borrow_mut().is_unflushed) {
            self.hand_on();
        }
    }

    fn hand_on(&self) {
        let is_unflushed = self.held.borrow().is_unflushed;
        self.feed.send((self.held.replace(Held { is_unflushed, ..Held::default() }), self.tickets.clone()));
    }
}

impl<S> Outlet for Sender<'_, S> {
    #[inline]
    fn send(
        &self,
        target: usize,
        site: Site,
        ticket: Option<u32>,
        write: impl FnOnce(&mut Writer<'_>) -> Written,
    ) {
        check_target(self.comm, target, site);
        let mut held = self.held.borrow_mut();
        let start = held.arguments.len();
        let written = write(&mut Writer::new(&mut held.arguments));
        written.unwrap_or_else(|cause| refuse(self.comm, Some(target), site, cause));
        let end = held.arguments.len();
        held.calls.push(HeldCall { target, site, ticket, len: end - start });
        held.is_unflushed = true;
        if end + held.calls.len() * size_of::<HeldCall>() > 4 * MAX_BODY {
            drop(held);
            self.hand_on();
        }
    }
}

impl<S> Port for Sender<'_, S> {
    fn comm(&self) -> &Communicator {
        self.comm
    }

    fn tickets(&self, visit: &mut dyn FnMut(&mut Tickets)) {
        visit(&mut self.tickets.lock());
    }

    fn wait(&self, ticket: u32, _: &'static Location<'static>) {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        let has_come = || self.tickets.lock().look(ticket, Some(&waker)).is_some();
        if !has_come() {
            self.flush();
        }
        while !has_come() {
            std::thread::park();
        }
    }

    fn keep_going(&self, _: &Waker, _: &'static Location<'static>) {
        self.flush();
    }
}

impl<S> Clone for Sender<'_, S> {
    /// Another sender, which holds no calls yet.
    fn clone(&self) -> Self {
        Self::new(self.comm, self.feed.clone())
    }
}

impl<S> Drop for Sender<'_, S> {
    fn drop(&mut self) {
        if !self.held.get_mut().calls.is_empty() {
            self.hand_on();
        }
    }
}

impl<S> fmt::Debug for Sender<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("rank", &self.comm.rank()).finish_non_exhaustive()
    }
}
