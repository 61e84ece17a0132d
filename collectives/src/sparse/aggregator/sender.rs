//! Pushing from other threads.

use super::buffers::check_destination;
use crate::batching::Feed;
use bytemuck::Pod;
use pgas_runtime::support::MAX_BODY;
use std::fmt;

/// Items with their destinations, and whether to flush after them.
pub(super) type Pushed<T> = (Vec<(u32, T)>, bool);

/// Pushes items from any thread, during [`Aggregator::with_sender`](super::Aggregator::with_sender). No call on it is
/// collective.
///
/// Each thread needs a clone of its own. The items of one clone to one member are handled in order. It holds a few
/// thousand items at most, and passes them to the aggregator when it is full, flushed or dropped.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Batch, Route};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut count = 0;
///     sparse::aggregate(world, Route::Auto, |batch: Batch<u32>| count += batch.items().len(), |items| {
///         items.with_sender(|sender| {
///             std::thread::scope(|threads| {
///                 for mut sender in [sender.clone(), sender] {
///                     threads.spawn(move || (0..100).for_each(|number| sender.push(0, number)));
///                 }
///             });
///         });
///     });
///     assert_eq!(world.broadcast(count, 0), 200 * world.size());
/// }
/// ```
pub struct Sender<'a, T> {
    feed: Feed<'a, Pushed<T>>,
    held: Vec<(u32, T)>,
    size: usize,
}

impl<'a, T: Pod> Sender<'a, T> {
    pub(super) fn new(feed: Feed<'a, Pushed<T>>, size: usize) -> Self {
        Self { feed, held: Vec::new(), size }
    }

    /// As [`Aggregator::push`](super::Aggregator::push), but it sleeps while there is no room, and never runs the handler.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, pe: usize, item: T) {
        check_destination(pe, self.size);
        self.held.push((pe as u32, item));
        if self.held.len() >= 2 * MAX_BODY / size_of::<(u32, T)>() {
            self.hand_on(false);
        }
    }

    /// Passes what this sender holds to the aggregator, and has that [flush](super::Aggregator::flush).
    pub fn flush(&mut self) {
        self.hand_on(true);
    }

    #[cold]
    fn hand_on(&mut self, flushes: bool) {
        let next = Vec::with_capacity(self.held.len());
        self.feed.send((std::mem::replace(&mut self.held, next), flushes));
    }
}

impl<T> Clone for Sender<'_, T> {
    /// Another sender, which holds no items yet.
    fn clone(&self) -> Self {
        Self { feed: self.feed.clone(), held: Vec::new(), size: self.size }
    }
}

impl<T> Drop for Sender<'_, T> {
    fn drop(&mut self) {
        if !self.held.is_empty() {
            self.feed.send((std::mem::take(&mut self.held), false));
        }
    }
}

impl<T> fmt::Debug for Sender<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").field("held", &self.held.len()).finish()
    }
}
