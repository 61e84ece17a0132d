//! Operations that overlap, on buffers that are borrowed for as long as any is in flight.
#![allow(unsafe_code)]

use super::{ContextRef, Rma, cover};
use crate::memory::Place;
use crate::site::Site;
use crate::transport::Operation;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

/// It exists only inside [`InFlight::run`], which lends it out, so its destructor cannot be skipped.
pub(crate) struct InFlight<'env> {
    pub site: Site,
    /// The context that its operations on other nodes go through, once there are any.
    pub context: Cell<Option<ContextRef<'env>>>,
    /// Covers every ticket.
    tickets: Cell<Range<u64>>,
    /// Invariant, so that `'env` cannot shrink to let in a buffer that dies inside `run`.
    buffers: PhantomData<Cell<&'env ()>>,
}

impl<'env> InFlight<'env> {
    /// Runs `body`, and then waits until all its buffers are free, also if it unwinds. Without a `context`, it uses the
    /// calling thread's.
    pub fn run<R>(site: Site, context: Option<ContextRef<'env>>, body: impl FnOnce(&Self) -> R) -> R {
        let this = Self { site, context: Cell::new(context), tickets: Cell::default(), buffers: PhantomData };
        let result = body(&this);
        let tickets = this.tickets.take();
        this.tickets.set(tickets.clone());
        this.finish(tickets);
        this.tickets.take();
        result
    }

    /// The context, which the first call chooses. Completing it covers a nested `run` that is given it too.
    pub fn choose_context(&self, rma: &'env Rma) -> ContextRef<'env> {
        let context = self.context.get().unwrap_or_else(|| rma.context(self.site));
        assert!(std::ptr::eq(context.rma, rma), "the views of one scope must belong to one PE");
        self.context.set(Some(context));
        context
    }

    /// Starts an operation, and gives its tickets.
    pub fn start(&self, rma: &'env Rma, at: Place, operation: Operation<'env>) -> Range<u64> {
        if rma.try_nearby(self.site, at, operation) {
            return 0..0;
        }
        let context = self.choose_context(rma);
        // SAFETY: the buffer lives for `'env`, which outlasts the destructor, and that finishes these tickets.
        // Unwinding before they are noted ends the job.
        let tickets = rma.without_unwinding(self.site, || unsafe { context.start(at, operation) });
        self.tickets.set(cover(self.tickets.take(), tickets.clone()));
        tickets
    }

    /// Waits until the operations with these tickets have let go of their buffers.
    pub fn finish(&self, tickets: Range<u64>) {
        self.context.get().filter(|context| !context.finish(tickets)).inspect(|context| context.rma.ended());
    }

    /// Whether `finish` would return at once, and `also` holds of the context.
    pub fn is_finished(&self, tickets: Range<u64>, also: impl FnOnce(ContextRef<'_>) -> bool) -> bool {
        self.context.get().is_none_or(|context| {
            context
                .rma
                .test(self.site, || (context.is_finished(tickets) && also(context)).then_some(()))
                .is_some()
        })
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(context) = self.context.get() {
            context.rma.without_unwinding(self.site, || context.finish(self.tickets.take()));
        }
    }
}
