//! Operations that overlap, on buffers that are borrowed for as long as any is in flight.
#![allow(unsafe_code)]

use super::{ContextRef, Rma, cover};
use crate::memory::Place;
use crate::memory::blocks::Blocks;
use crate::memory::racy::Sink;
use crate::profile::Activity;
use crate::site::Site;
use crate::transport::Operation;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;

/// It exists only inside [`InFlight::run`], which lends it out, so its destructor cannot be skipped.
pub(crate) struct InFlight<'env> {
    pub site: Site,
    /// The context that its operations on other nodes go through, once there are any.
    pub context: Cell<Option<ContextRef<'env>>>,
    /// Covers every ticket.
    tickets: Cell<Range<u64>>,
    /// The gets into buffers of our own, by the last of their tickets.
    staged: RefCell<BTreeMap<u64, Vec<Staged<'env>>>>,
    /// Invariant, so that `'env` cannot shrink to let in a buffer that dies inside `run`.
    buffers: PhantomData<Cell<&'env ()>>,
}

/// A get, and what copies its bytes to where they are wanted.
struct Staged<'env> {
    tickets: Range<u64>,
    bytes: Vec<u8>,
    unpack: Box<dyn FnOnce(Sink<'_>) + 'env>,
}

impl<'env> InFlight<'env> {
    /// Runs `body`, and then waits until all its buffers are free, also if it unwinds. Without a `context`, it uses the
    /// calling thread's.
    pub fn run<R>(site: Site, context: Option<ContextRef<'env>>, body: impl FnOnce(&Self) -> R) -> R {
        let (tickets, staged) = Default::default();
        let this = Self { site, context: Cell::new(context), tickets, staged, buffers: PhantomData };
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
    #[inline(always)]
    pub fn start(&self, rma: &'env Rma, at: Place, operation: Operation<'env>) -> Range<u64> {
        if rma.try_nearby(self.site, at, operation) {
            return 0..0;
        }
        // SAFETY: the buffer lives for `'env`, which outlasts the destructor, and that finishes these tickets.
        self.note(rma, |context| unsafe { context.start(at, operation) })
    }

    /// As `start`, for blocks at a stride. The buffer is their extent, and their extent at the target starts `at`.
    pub fn start_blocks(
        &self,
        rma: &'env Rma,
        at: Place,
        operation: Operation<'env>,
        blocks: Blocks,
    ) -> Range<u64> {
        let _span = rma.call_span(Activity::Transfer, self.site);
        for n in (0..blocks.count).take_while(|_| rma.observers.any()) {
            rma.observe(
                self.site,
                at.add(blocks.remote().nth(n).start),
                operation.slice(blocks.local().nth(n)),
            );
        }
        if rma.try_blocks_nearby(self.site, at, operation, blocks) {
            return 0..0;
        }
        // SAFETY: as in `start`.
        self.note(rma, |context| unsafe { context.start_blocks(at, operation, blocks) })
    }

    /// Starts getting `len` bytes from another node. Finishing the tickets gives the bytes to `unpack`.
    pub fn start_staged(
        &self,
        rma: &'env Rma,
        at: Place,
        len: usize,
        unpack: impl FnOnce(Sink<'_>) + 'env,
    ) -> Range<u64> {
        let mut staged = Staged { tickets: 0..0, bytes: vec![0; len], unpack: Box::new(unpack) };
        // SAFETY: the vector's bytes do not move, and are neither used nor freed before their tickets are finished.
        let get = Operation::Read(unsafe { Sink::from_raw(staged.bytes.as_mut_ptr(), len) });
        rma.observe(self.site, at, get);
        self.note(rma, |context| {
            // SAFETY: as above.
            let tickets = unsafe { context.start(at, get) };
            staged.tickets = tickets.clone();
            self.staged.borrow_mut().entry(tickets.end - 1).or_default().push(staged);
            tickets
        })
    }

    /// Notes the tickets that `start` gives. Unwinding before that ends the job.
    #[inline(always)]
    fn note(&self, rma: &'env Rma, start: impl FnOnce(ContextRef<'env>) -> Range<u64>) -> Range<u64> {
        let context = self.choose_context(rma);
        let tickets = rma.without_unwinding(self.site, || start(context));
        self.tickets.set(cover(self.tickets.take(), tickets.clone()));
        tickets
    }

    /// Waits until the operations with these tickets have let go of their buffers.
    pub fn finish(&self, tickets: Range<u64>) {
        self.context
            .get()
            .filter(|&context| !self.finish_on(context, tickets))
            .inspect(|context| context.rma.ended());
    }

    /// `false` if the job has ended.
    fn finish_on(&self, context: ContextRef<'_>, tickets: Range<u64>) -> bool {
        if !context.finish(tickets.clone()) {
            return false;
        }
        let mut staged = self.staged.borrow_mut();
        while let Some((&last, gets)) = staged.range(tickets.clone()).next() {
            // Operations share tickets, so these may be another's, with earlier tickets too.
            if !gets.iter().all(|get| context.finish(get.tickets.clone())) {
                return false;
            }
            staged
                .remove(&last)
                .into_iter()
                .flatten()
                .for_each(|mut get| (get.unpack)(Sink::new(&mut get.bytes)));
        }
        true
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
            context.rma.without_unwinding(self.site, || self.finish_on(context, self.tickets.take()));
        }
    }
}
