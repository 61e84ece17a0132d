//! Telling the [observers](crate::observe) of events. While there is none, each call here is a load and a branch.

use super::Messenger;
use crate::hash::hash_of;
use crate::observe::order::{Amendment, Circumstances, Order};
use crate::observe::span::{self, Span};
use crate::observe::{Event, Transfer};
use crate::os::clock;
use crate::profile::Activity;
use crate::site::Site;
use std::hash::Hash;
use std::marker::PhantomData;

/// A span that ends when this is dropped, on the same thread.
#[must_use]
pub struct OpenSpan<'a>(Option<(&'a Messenger, bool)>, PhantomData<*const ()>);

impl Drop for OpenSpan<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((pe, outer)) = self.0 {
            pe.end_span(outer);
        }
    }
}

impl Messenger {
    #[inline(always)]
    pub fn tell<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.observers.any() {
            self.observers.tell(self, &event());
        }
    }

    /// As `tell`, for an event that orders operations.
    #[inline(always)]
    pub fn tell_order(&self, order: impl FnOnce() -> Order) {
        #[cold]
        #[inline(never)]
        fn tell(pe: &Messenger, order: impl FnOnce() -> Order) {
            pe.observers.tell(pe, &Event::Order(order()));
        }
        if self.observers.any() {
            tell(self, order);
        }
    }

    /// If anybody listens, changes what the calling thread's operations are part of, until the result is dropped.
    #[inline(always)]
    pub fn amend(&self, change: impl FnOnce(&mut Circumstances)) -> Option<Box<Amendment>> {
        self.observers.any().then(|| Circumstances::amend(change))
    }

    #[inline(always)]
    pub fn span<'a>(&self, span: impl FnOnce() -> Span<'a>) -> OpenSpan<'_> {
        let outer = if self.observers.any() { self.begin_span(&span()) } else { None };
        OpenSpan(outer.map(|outer| (self, outer)), PhantomData)
    }

    /// The span of the program's call at `site`.
    #[inline(always)]
    pub fn call_span(&self, activity: Activity, site: Site) -> OpenSpan<'_> {
        self.span(|| Span::Call(activity, site))
    }

    /// Unless it gives `None`, `end_span` must follow on this thread.
    #[cold]
    #[inline(never)]
    pub fn begin_span(&self, span: &Span<'_>) -> Option<bool> {
        span.enter().inspect(|_| self.tell(|| Event::Begin(*span)))
    }

    #[cold]
    #[inline(never)]
    pub fn end_span(&self, outer: bool) {
        span::leave(outer);
        self.tell(|| Event::End);
    }

    /// Tells of `bytes` that the library writes or sends to `pe`.
    #[inline(always)]
    pub fn tell_sent(&self, pe: usize, bytes: usize) {
        self.tell(|| Event::Transfer(Transfer { pe, bytes, is_read: false }));
    }

    /// Tells of `bytes` that the library reads from `pe`.
    #[inline(always)]
    pub fn tell_read(&self, pe: usize, bytes: usize) {
        self.tell(|| Event::Transfer(Transfer { pe, bytes, is_read: true }));
    }

    /// The time to give to `tell_departure`. It is read before the message can arrive.
    #[inline(always)]
    pub fn departure_time(&self) -> u64 {
        if self.observers.any() { clock::now() } else { 0 }
    }

    /// Tells that a message has left for `pe`. No other between the two has the same `name`.
    #[inline(always)]
    pub fn tell_departure(&self, pe: usize, name: impl Hash, time: u64) {
        self.tell(|| Event::Departure { pe, id: hash_of((self.rank, pe, name)), time });
    }

    /// Tells that the message of this `name` from `pe` is being taken.
    #[inline(always)]
    pub fn tell_arrival(&self, pe: usize, name: impl Hash) {
        self.tell(|| Event::Arrival { pe, id: hash_of((pe, self.rank, name)) });
    }
}
