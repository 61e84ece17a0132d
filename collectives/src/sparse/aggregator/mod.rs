//! Many small items, sent in batches and handled by their destinations, in the manner of bale's conveyors.

mod buffers;
mod sender;

pub use crate::batching::Route;
pub use sender::Sender;

use crate::batching::{Engine, Grid, serve_threads};
use buffers::{ItemBuffers, Items};
use bytemuck::Pod;
use pgas_runtime::support::{self, Call, Lanes, ProgramCode};
use pgas_runtime::{Team, call};
use std::fmt;

/// Runs `body`, which pushes small items to any member, while `handler` is given the items that come to this one.
/// Collective.
///
/// The handler runs on the calling thread: within [`Aggregator::push`] and [`Aggregator::poll`], and after `body`. It
/// may push in turn. The call returns what `body` did, once every member has handled every item. Until `body` has
/// returned on every member, an item may wait in a buffer, unless it is [flushed](Aggregator::flush).
///
/// The items that `body` pushes to one member are handled in order, and so are the replies to them.
///
/// The buffers are bounded, and a member that is behind holds up those that push to it. That covers the items of
/// `body` and three generations of the handlers' items after them. Still later ones are never held up, since that
/// could deadlock. When they pile up, the bodies that cause them are held up instead.
///
/// All members give the same `route` and item type, which has 1 to 4096 bytes.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Batch, Route};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     // Count the numbers below 1000, each on the PE that it belongs to.
///     let (pes, mut count) = (world.size(), 0);
///     sparse::aggregate(
///         world,
///         Route::Auto,
///         |batch: Batch<usize>| count += batch.items().len(),
///         |numbers| (0..1000).for_each(|number| numbers.push(number % pes, number)),
///     );
///     assert_eq!(world.all_reduce(count, |a, b| a + b), 1000 * pes);
/// }
/// ```
#[doc(alias = "conveyor")]
#[track_caller]
pub fn aggregate<T: Pod, R>(
    team: &mut Team,
    route: Route,
    mut handler: impl FnMut(Batch<'_, T>),
    body: impl FnOnce(&mut Aggregator<'_, T>) -> R,
) -> R {
    let program = ProgramCode::new(team, "sparse::aggregate");
    let handler = |batch: Batch<'_, T>| {
        let _span = program.handler(batch.source, batch.items.len(), size_of_val(batch.items));
        handler(batch)
    };
    let body = |aggregator: &mut Aggregator<'_, T>| {
        let _span = program.body();
        body(aggregator)
    };
    run(team, call!(<T> "sparse::aggregate::<{T}>({route})", route: Route::show), route, handler, body)
}

/// As `aggregate`, under the name `call`.
pub(super) fn run<T: Pod, R, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    route: Route,
    mut handler: impl FnMut(Batch<'_, T>),
    body: impl FnOnce(&mut Aggregator<'_, T>) -> R,
) -> R {
    const { assert!(matches!(size_of::<T>(), 1..=4096), "an aggregator's items have 1 to 4096 bytes") };
    support::collective(team, call, |comm| {
        let buffers = ItemBuffers::new(Grid::new(route, comm.rank(), comm.size()));
        let mut aggregator = Aggregator(Items { buffers, comm, handler: &mut handler });
        let result = body(&mut aggregator);
        aggregator.0.finish(0);
        result
    })
}

/// What the body of [`aggregate`] pushes its items into. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Batch, Route};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut longest = 0;
///     let handler = |batch: Batch<u32>| longest = batch.items().iter().copied().fold(longest, u32::max);
///     sparse::aggregate(world, Route::Auto, handler, |results| {
///         for length in 1..=10 {
///             // A long search that finds nothing goes here.
///             results.poll();
///             if length == 7 {
///                 results.push(0, length);
///             }
///         }
///     });
///     assert_eq!(world.broadcast(longest, 0), 7);
/// }
/// ```
pub struct Aggregator<'a, T>(Items<'a, T>);

impl<T: Pod> Aggregator<'_, T> {
    /// Queues `item` for the member `pe`, which may be this one. It has been handled by the end of [`aggregate`].
    ///
    /// Whenever a buffer is full, it runs the handler on what has come, and waits until there is room. Panics if the
    /// team has no such member.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, pe: usize, item: T) {
        self.0.push(pe, item);
    }

    /// Runs the handler on what has come, without waiting. A body that computes for long between pushes calls it, so
    /// as not to hold up the others.
    #[track_caller]
    pub fn poll(&mut self) {
        self.0.test("poll");
    }

    /// Sends the items that have been pushed, without waiting for their batches to fill. It waits only for room.
    ///
    /// What their handlers push is sent at once too, and so on. So after a flush the body may wait for an answer, by
    /// calling [`poll`](Self::poll) until its handler has seen it.
    pub fn flush(&mut self) {
        self.0.flush();
        self.0.wait_for_room();
    }

    /// Runs `work` on a new thread, with a [`Sender`] that it can clone for any number of others, and gives its result.
    ///
    /// Meanwhile the calling thread runs the handler, and sleeps when there is nothing to do. What the senders have pushed
    /// has been queued when it returns.
    #[track_caller]
    pub fn with_sender<R: Send>(&mut self, work: impl FnOnce(Sender<'_, T>) -> R + Send) -> R
    where
        T: Send,
    {
        let size = self.0.comm.size();
        serve_threads(
            &mut self.0,
            |feed| work(Sender::new(feed, size)),
            |items, (pushed, flushes)| {
                pushed.into_iter().for_each(|(pe, item)| items.push(pe as usize, item));
                if flushes {
                    items.flush();
                    items.wait_for_room();
                }
            },
        )
    }

    /// Gives `work` the items of one batch in place of the handler, or none if none has come, and lets it push as many
    /// as a batch holds. Then it waits until there is room for that again, and only while it waits does the handler run.
    #[inline]
    pub(super) fn take_turn(&mut self, work: impl FnOnce(&[T], Outbox<'_, T>)) {
        let last_hop = self.0.buffers.queues.grid.hops - 1;
        self.0.take_turn(last_hop, |items, arrived| {
            work(arrived.map_or(&[], |batch| &batch.items), Outbox(&mut items.buffers));
        });
    }
}

/// Takes the body's items without waiting.
pub(super) struct Outbox<'a, T>(&'a mut ItemBuffers<T>);

impl<T: Pod> Outbox<'_, T> {
    /// How many items a batch holds.
    pub fn batch_len(&self) -> usize {
        self.0.batch_len()
    }

    /// If items go directly, the batches that are being filled, by rank.
    #[inline(always)]
    pub fn lanes(&mut self) -> Option<&mut Lanes<T>> {
        (self.0.queues.grid.hops == 1).then_some(&mut self.0.items[0])
    }

    #[inline(always)]
    pub fn push(&mut self, pe: usize, item: T) {
        self.0.push(0, pe, item);
    }
}

/// Items that one member has pushed to this one, as the handler of [`aggregate`] gets them. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Batch, Route};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut squares = Vec::new();
///     let handler = |mut batch: Batch<u64>| match batch.is_reply() {
///         false => batch.items().iter().for_each(|number| batch.push(batch.source(), number * number)),
///         true => squares.extend_from_slice(batch.items()),
///     };
///     sparse::aggregate(world, Route::Auto, handler, |requests| (1..=3).for_each(|number| requests.push(0, number)));
///     assert_eq!(squares, [1, 4, 9]);
/// }
/// ```
pub struct Batch<'a, T> {
    source: usize,
    is_reply: bool,
    items: &'a [T],
    buffers: &'a mut ItemBuffers<T>,
    /// Where the handler's own items go.
    stage: usize,
}

impl<'a, T: Pod> Batch<'a, T> {
    /// The items, of which there is at least one.
    #[inline]
    pub fn items(&self) -> &'a [T] {
        self.items
    }

    /// The rank of the member that pushed them.
    #[inline]
    pub fn source(&self) -> usize {
        self.source
    }

    /// Whether that member's handler pushed them, and not its body.
    #[inline]
    pub fn is_reply(&self) -> bool {
        self.is_reply
    }

    /// As [`Aggregator::push`], but it never waits and never runs the handler.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, pe: usize, item: T) {
        self.buffers.push(self.stage, pe, item);
    }
}

impl<T> fmt::Debug for Aggregator<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grid { rank, size, hops, .. } = self.0.buffers.queues.grid;
        f.debug_struct("Aggregator").field("rank", &rank).field("size", &size).field("hops", &hops).finish()
    }
}

impl<T: fmt::Debug> fmt::Debug for Batch<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, is_reply, items, .. } = self;
        f.debug_struct("Batch")
            .field("source", source)
            .field("is_reply", is_reply)
            .field("items", items)
            .finish()
    }
}
