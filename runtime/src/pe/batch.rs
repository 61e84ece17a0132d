//! Operations that overlap, on buffers that are borrowed for as long as any is in flight.
#![allow(unsafe_code)]

use super::{Pe, Site};
use crate::memory::Place;
use crate::net::Port;
use crate::net::transport::Operation;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

/// It exists only inside [`Batch::run`], which lends it out, so its destructor cannot be skipped.
pub(crate) struct Batch<'env> {
    pub site: Site,
    /// The context in use, and a range that covers every ticket.
    flying: Cell<Option<(Port<'env>, u64, u64)>>,
    /// Invariant, so that `'env` cannot shrink to let in a buffer that dies inside `run`.
    buffers: PhantomData<Cell<&'env ()>>,
}

impl<'env> Batch<'env> {
    /// Runs `body`, and then waits until all its buffers are free, also if it unwinds.
    pub fn run<R>(site: Site, body: impl FnOnce(&Self) -> R) -> R {
        let batch = Self { site, flying: Cell::new(None), buffers: PhantomData };
        let result = body(&batch);
        if let Some((_, first, end)) = batch.flying.get() {
            batch.finish(first..end);
            batch.flying.set(None);
        }
        result
    }

    /// Makes the batch use `port`, and not the calling thread's context. Nothing may have been started.
    pub fn use_port(&self, port: Port<'env>) {
        assert!(self.flying.replace(Some((port, u64::MAX, 0))).is_none());
    }

    /// As `run`, for buffers that die sooner. It uses this batch's context, so completing that covers both.
    pub fn nest<'inner>(&self, pe: &'env Pe, body: impl FnOnce(&Batch<'inner>))
    where
        'env: 'inner,
    {
        let flying = self.flying.get().unwrap_or_else(|| (pe.port(self.site), u64::MAX, 0));
        self.flying.set(Some(flying));
        Batch::run(self.site, |inner| {
            inner.use_port(flying.0);
            body(inner);
        });
    }

    /// Starts an operation, and gives its tickets.
    pub fn start(&self, pe: &'env Pe, at: Place, operation: Operation<'env>) -> Range<u64> {
        if pe.try_nearby(at, operation) {
            return 0..0;
        }
        let (port, first, end) = self.flying.get().unwrap_or_else(|| (pe.port(self.site), u64::MAX, 0));
        assert!(std::ptr::eq(port.pe, pe), "the views of one scope must belong to one PE");
        // SAFETY: the buffer lives for `'env`, which outlasts the destructor, and that finishes these tickets.
        // Unwinding before they are noted ends the job.
        let tickets = pe.without_unwinding(self.site, || unsafe { port.start(at, operation) });
        let first = if tickets.is_empty() { first } else { first.min(tickets.start) };
        self.flying.set(Some((port, first, end.max(tickets.end))));
        tickets
    }

    /// Waits until the operations with these tickets have let go of their buffers.
    pub fn finish(&self, tickets: Range<u64>) {
        if let Some((port, ..)) = self.flying.get().filter(|(port, ..)| !port.finish(tickets)) {
            port.pe.ended();
        }
    }

    /// The context that its operations on other nodes went through, if there were any.
    pub fn port(&self) -> Option<Port<'env>> {
        self.flying.get().map(|(port, ..)| port)
    }

    /// Whether `finish` would return at once.
    pub fn is_finished(&self, tickets: Range<u64>) -> bool {
        self.flying.get().is_none_or(|(port, ..)| {
            port.pe.make_progress(self.site);
            port.is_finished(tickets)
        })
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if let Some((port, first, end)) = self.flying.get() {
            port.pe.without_unwinding(self.site, || port.finish(first..end));
        }
    }
}
