//! The results of calls, which come later.

use crate::codec::{Reader, Value};
use crate::tickets::Tickets;
use pgas_runtime::support::Communicator;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Where a thread's replies come: the scope itself, or a sender.
pub trait Port {
    /// The scope's communicator.
    fn comm(&self) -> &Communicator;
    /// Lets `visit` use the thread's tickets.
    fn tickets(&self, visit: &mut dyn FnMut(&mut Tickets));
    /// Sends what is held, and returns once the reply has come.
    fn wait(&self, ticket: u32, at: &'static Location<'static>);
    /// Sees to it that a future that is about to be pending gets on, and that `waker` is woken. Its call was made `at` that place.
    fn keep_going(&self, waker: &Waker, at: &'static Location<'static>);
}

/// The result of a call, for which to [`wait`](Self::wait) or `.await`. No call on it is collective.
///
/// The call may be held in a batch until then. Dropping the reply does not stop the call.
///
/// ```
/// use pgas::prelude::*;
///
/// struct Squares;
///
/// #[pgas::service]
/// impl Squares {
///     fn of(&self, number: u64) -> u64 {
///         number * number
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     pgas::remote::serve(world, &mut Squares, |all| {
///         // Both calls travel in one batch.
///         let (nine, sixteen) = (all.on(0).of(3), all.on(0).of(4));
///         assert_eq!(nine.wait(), 9);
///         assert_eq!(all.block_on(async { sixteen.await + 9 }), 25);
///     });
/// }
/// ```
#[must_use = "the call runs anyway, but only `wait` or `.await` gives its result"]
pub struct Reply<'a, T> {
    port: &'a dyn Port,
    /// `None` once the result has been taken.
    ticket: Option<u32>,
    target: usize,
    at: &'static Location<'static>,
    result: PhantomData<fn() -> T>,
}

impl<'a, T: Value> Reply<'a, T> {
    #[inline]
    pub(crate) fn new(
        port: &'a dyn Port,
        ticket: u32,
        target: usize,
        at: &'static Location<'static>,
    ) -> Self {
        Self { port, ticket: Some(ticket), target, at, result: PhantomData }
    }

    /// Sends the calls that are held, and gives the result once it has come. Meanwhile this PE runs the calls that come
    /// to it. In a handler it ends the job, since nothing else runs there.
    #[track_caller]
    pub fn wait(mut self) -> T {
        self.port.wait(self.ticket(), Location::caller());
        self.take(None).expect("the reply has come")
    }

    fn ticket(&self) -> u32 {
        self.ticket.expect("this reply has been awaited already")
    }

    fn take(&mut self, waker: Option<&Waker>) -> Option<T> {
        let (ticket, mut decoded) = (self.ticket(), None);
        self.port.tickets(&mut |tickets| {
            decoded = tickets.look(ticket, waker).map(|bytes| Reader(bytes).get());
            decoded.iter().for_each(|_| tickets.give_up(ticket));
        });
        let result = decoded?.unwrap_or_else(|cause| {
            let (comm, at) = (self.port.comm(), self.at);
            comm.fail(&format!(
                "{cause}, in the reply of PE {} to the call at {at}",
                comm.world_rank(self.target)
            ))
        });
        self.ticket = None;
        Some(result)
    }
}

impl<T: Value> Future for Reply<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let result = self.take(Some(context.waker()));
        if result.is_none() {
            self.port.keep_going(context.waker(), self.at);
        }
        result.map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Reply<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.ticket.inspect(|&ticket| self.port.tickets(&mut |tickets| tickets.give_up(ticket)));
    }
}

impl<T> fmt::Debug for Reply<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("from", &self.target).finish_non_exhaustive()
    }
}

/// The results of a call to all members, in rank order. It is otherwise like a [`Reply`].
///
/// ```
/// use pgas::prelude::*;
///
/// struct Load(usize);
///
/// #[pgas::service]
/// impl Load {
///     fn get(&self) -> usize {
///         self.0
///     }
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut load = Load(world.rank());
///     let loads = pgas::remote::serve(world, &mut load, |all| all.on_all().get().wait());
///     assert!(loads.into_iter().eq(0..world.size()));
/// }
/// ```
#[derive(Debug)]
#[must_use = "the calls run anyway, but only `wait` or `.await` gives their results"]
pub struct Replies<'a, T> {
    awaited: std::vec::IntoIter<Reply<'a, T>>,
    results: Vec<T>,
}

// No result is ever pinned.
impl<T> Unpin for Replies<'_, T> {}

impl<'a, T: Value> Replies<'a, T> {
    pub(crate) fn new(replies: Vec<Reply<'a, T>>) -> Self {
        Self { results: Vec::with_capacity(replies.len()), awaited: replies.into_iter() }
    }

    /// As [`Reply::wait`], for all of them.
    #[track_caller]
    pub fn wait(mut self) -> Vec<T> {
        for reply in self.awaited {
            self.results.push(reply.wait());
        }
        self.results
    }
}

impl<T: Value> Future for Replies<'_, T> {
    type Output = Vec<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Vec<T>> {
        while let Some(reply) = self.awaited.as_mut_slice().first_mut() {
            let result = std::task::ready!(Pin::new(reply).poll(context));
            self.results.push(result);
            self.awaited.next();
        }
        Poll::Ready(std::mem::take(&mut self.results))
    }
}
