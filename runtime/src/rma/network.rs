//! Operations on other nodes, which wait for room and for completion. No lock is held while they wait.
//!
//! Where the target's CPU would apply them anyway, short transfers and atomics go as [records](super::records), and
//! sums always do. Those are held until the thread waits or tests for anything, until a batch is full, or for a
//! millisecond. A signal or a flag after a fence is [sent soon](Streams::send_soon), with all that is held for its target.
#![allow(unsafe_code)]

use super::{Rma, records};
use crate::error::Result;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Op};
use crate::memory::blocks::{Blocks, Spacing};
use crate::memory::racy::{Sink, Source};
use crate::message::{Access, Destination, Net, SharedEndpoint, Streams};
use crate::profile::Activity;
use crate::progress::{Awaited, Progress};
use crate::site::Site;
use crate::transport::{Operation, WriteOrder, word};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A context, or several of one endpoint, in use by a call of the program's.
#[derive(Clone, Copy)]
pub(crate) struct ContextRef<'a> {
    pub rma: &'a Rma,
    pub net: &'a Net,
    pub endpoint: &'a SharedEndpoint,
    pub(super) bits: u64,
    pub(super) site: Site,
    /// Whether its atomics have the network keep them behind earlier writes.
    pub(super) fenced: bool,
}

/// Which of a context's operations are waited for.
#[derive(Clone, Copy)]
enum Relevant {
    Borrowing,
    Toward(Option<usize>),
}

/// A range that covers two ranges of tickets.
pub(crate) fn cover(a: Range<u64>, b: Range<u64>) -> Range<u64> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b,
        (_, true) => a,
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

impl ContextRef<'_> {
    /// Runs `step` on the endpoint. `None` if the job has ended.
    #[inline(always)]
    pub(super) fn with<R>(self, step: impl FnOnce(&mut Streams) -> Result<R>) -> Option<R> {
        let result = self.rma.with(self.endpoint, step);
        if self.endpoint.holding.load(Relaxed) {
            self.rma.service.unpark();
        }
        result
    }

    /// Repeats `attempt` until it succeeds, making progress in between.
    #[inline(always)]
    pub(super) fn retry<R>(self, pe: usize, mut attempt: impl FnMut(&mut Streams) -> Result<Option<R>>) -> R {
        let mut step = || self.with(&mut attempt).unwrap_or_else(|| self.rma.ended());
        step()
            .unwrap_or_else(|| Progress::wait(self.rma, Awaited::Network(self.site, self.endpoint, pe), step))
    }

    #[inline(always)]
    fn access(self, at: Place, operation: Operation<'_>) -> Access {
        Access {
            pe: at.pe,
            range: at.offset..at.offset + operation.len(),
            writes: operation.writes(),
            context: self.bits,
        }
    }

    #[inline(always)]
    fn is_record(self, operation: Operation<'_>) -> bool {
        match operation {
            Operation::Atomic(..) => self.net.traits.combines_atomics,
            Operation::Accumulate(_, data) => data.len() <= records::MAX_PACKED,
            transfer => self.net.traits.combines && transfer.len() <= records::MAX_LEN,
        }
    }

    /// Whether an operation that is too long for one record is split into several. An accumulation always is. Over bare TCP
    /// so is a put of up to half a batch, since the flag or the quiet that usually follows can then share its message.
    fn is_several_records(self, operation: Operation<'_>) -> bool {
        let traits = self.net.traits;
        match operation {
            Operation::Write(data) => {
                traits.combines
                    && traits.order == WriteOrder::Stream
                    && data.len() <= traits.max_message() / 2
            }
            _ => matches!(operation, Operation::Accumulate(..)),
        }
    }

    /// Adds an operation that fetches nothing to a batch that is being held, of which the service thread knows already.
    #[inline(always)]
    fn append(self, at: Place, operation: Operation<'_>) -> bool {
        if !self.is_record(operation) || operation.borrows() {
            return false;
        }
        let Some(streams) = &mut *self.endpoint.streams.lock() else { return false };
        let Some(batch) = streams.append(&self.access(at, operation), records::len(operation)) else {
            return false;
        };
        records::write(batch, at.offset, operation);
        true
    }

    /// As `append`, for an operation that fills `sink`. Gives its ticket.
    ///
    /// # Safety
    /// As for `start`.
    #[inline(always)]
    unsafe fn append_request(self, at: Place, operation: Operation<'_>, sink: Sink<'_>) -> Option<u64> {
        self.is_record(operation).then_some(())?;
        let (access, reply) = (self.access(at, operation), Destination(sink, Spacing::one(sink.len())));
        let write = |batch: &mut Vec<u8>| records::write(batch, at.offset, operation);
        // SAFETY: the caller's promise.
        unsafe {
            self.endpoint.streams.lock().as_mut()?.append_request(
                &access,
                records::len(operation),
                reply,
                write,
            )
        }
    }

    /// Starts an operation, in as many pieces as the network needs. Gives the pieces' tickets.
    ///
    /// # Safety
    /// If the operation [borrows](Operation::borrows) a buffer, that stays valid until the tickets are
    /// [finished](Self::finish).
    #[inline(always)]
    pub unsafe fn start(self, at: Place, operation: Operation<'_>) -> Range<u64> {
        // SAFETY: the caller's promise.
        unsafe {
            let appended = match operation.fetches() {
                Some(sink) => self.append_request(at, operation, sink).map(|ticket| ticket..ticket + 1),
                None => self.append(at, operation).then_some(0..0),
            };
            appended.unwrap_or_else(|| self.start_slowly(at, operation))
        }
    }

    /// # Safety
    /// As for `start`.
    #[inline(never)]
    unsafe fn start_slowly(self, at: Place, operation: Operation<'_>) -> Range<u64> {
        let _span = self.rma.call_span(Activity::Transfer, self.site);
        if self.is_record(operation) {
            let (access, len) = (self.access(at, operation), records::len(operation));
            let reply = operation.fetches().map(|sink| Destination(sink, Spacing::one(sink.len())));
            let write = |batch: &mut Vec<u8>| records::write(batch, at.offset, operation);
            // SAFETY: the caller's promise.
            return self.retry(at.pe, |streams| unsafe { streams.record(&access, len, reply, write) });
        }
        if self.is_several_records(operation) {
            let is_flag = self.with(|streams| Ok(streams.take_flag(self.bits, at.pe))) == Some(true);
            for done in (0..operation.len()).step_by(records::MAX_PACKED) {
                self.run(
                    at.add(done),
                    operation.slice(done..operation.len().min(done + records::MAX_PACKED)),
                );
            }
            if is_flag {
                self.with(|streams| streams.send_soon(at.pe));
            }
            return 0..0;
        }
        if let Operation::Atomic(atomic, old) = operation
            && self.with(|streams| Ok(streams.endpoint.supports(atomic))) == Some(false)
        {
            let found = self.emulate(at, atomic);
            old.into_iter().for_each(|old| old.copy_from(word(&found, old.len())));
            return 0..0;
        }
        let most = |done| match operation {
            Operation::Write(data) => self.net.traits.piece(data.len(), done),
            _ => usize::MAX,
        };
        // SAFETY: the caller's promise.
        let tickets = unsafe { self.post(at, operation, most, |at, piece| self.access(at, piece)) };
        if !operation.borrows() {
            // The network may need polling to get it out, and the program may never call again.
            self.rma.service.unpark();
        }
        tickets
    }

    /// Gives an operation to the network in pieces, and gives their tickets. The piece at an offset has at `most` so many
    /// bytes, and is ordered by its `access`.
    ///
    /// # Safety
    /// As for `start`.
    pub(super) unsafe fn post(
        self,
        at: Place,
        operation: Operation<'_>,
        most: impl Fn(usize) -> usize,
        access: impl Fn(Place, Operation<'_>) -> Access,
    ) -> Range<u64> {
        let (traits, len) = (self.net.traits, operation.len());
        let (mut done, mut tickets) = (0, 0..0);
        while done < len {
            if done > 0 {
                self.rma.poll(self.endpoint);
            }
            let (remote, reach) = self.locate(at.add(done));
            let piece = operation.slice(done..len.min(done + reach.min(most(done)).min(traits.max_transfer)));
            let access = access(at.add(done), piece);
            // SAFETY: the caller's promise. A piece borrows only if the whole does.
            let ticket = self.retry(at.pe, |streams| unsafe {
                streams.post(&access, remote, piece, traits.order, self.fenced)
            });
            (done, tickets) = (done + piece.len(), cover(tickets, ticket..ticket + 1));
        }
        tickets
    }

    /// As `start`, for blocks at a stride. The buffer is their extent, and their extent at the target starts `at`. Short
    /// blocks that go as records go many to each.
    ///
    /// # Safety
    /// As for `start`, of each block.
    pub unsafe fn start_blocks(self, at: Place, operation: Operation<'_>, blocks: Blocks) -> Range<u64> {
        let (local, remote) = (blocks.local(), blocks.remote());
        let are_records = self.is_record(operation.slice(local.nth(0)));
        let each = if are_records { (records::MAX_PACKED / blocks.len).max(1) } else { 1 };
        let start = |first: usize| {
            let some = first..blocks.count.min(first + each);
            let (span, piece) = (remote.span(some.clone()), operation.slice(local.span(some.clone())));
            let (at, blocks) = (at.add(span.start), Blocks { count: some.len(), ..blocks });
            if blocks.count == 1 {
                // SAFETY: the caller's promise.
                return unsafe { self.start(at, piece) };
            }
            let access = Access { range: at.offset..at.offset + span.len(), ..self.access(at, piece) };
            let reply = piece.fetches().map(|sink| Destination(sink, blocks.local()));
            let write = |batch: &mut Vec<u8>| records::write_blocks(batch, at.offset, piece, blocks);
            let len = records::blocks_len(piece, blocks);
            // SAFETY: the caller's promise.
            self.retry(at.pe, |streams| unsafe { streams.record(&access, len, reply, write) })
        };
        (0..blocks.count).step_by(each).map(start).fold(0..0, cover)
    }

    /// Does by compare-and-swap what the network cannot do itself.
    fn emulate(self, at: Place, atomic: Atomic) -> u64 {
        let fetch = |atomic: Atomic| {
            let mut old = 0u64;
            self.run(at, Operation::Atomic(atomic, Some(Sink::of(&mut old).slice(0..atomic.kind.size()))));
            old
        };
        let mut old = fetch(Atomic::new(Op::Load, atomic.kind, 0));
        loop {
            match fetch(Atomic::compare_swap(atomic.kind, old, atomic.result(old))) {
                found if found == old => return old,
                found => old = found,
            }
        }
    }

    /// Does an operation, and returns once its buffer is free.
    #[inline(always)]
    pub fn run(self, at: Place, operation: Operation<'_>) {
        if !self.append(at, operation) {
            self.run_then(at, operation, |_| ());
        }
    }

    /// As `run`, and calls `then` with the tickets once the operation has started.
    #[inline(never)]
    fn run_then(self, at: Place, operation: Operation<'_>, then: impl FnOnce(Range<u64>)) {
        let _span = self.rma.call_span(Activity::Transfer, self.site);
        let open = self.rma.without_unwinding(self.site, || {
            // SAFETY: the tickets are finished before the buffer's borrow ends. Unwinding in between ends the job,
            // unless the endpoint is closed already.
            let tickets = unsafe { self.start_slowly(at, operation) };
            then(tickets.clone());
            !operation.borrows() || self.finish(tickets)
        });
        if !open {
            self.rma.ended();
        }
    }

    /// Puts `data`, and then applies `signal` on the same PE. Returns once `data` is free.
    pub(super) fn put_signal(self, at: Place, data: Source<'_>, word: Place, signal: Atomic) {
        self.run_then(at, Operation::Write(data), |tickets| {
            let (order, signal) = (self.net.traits.order, Operation::Atomic(signal, None));
            let is_behind = self.is_record(Operation::Write(data))
                || order.holds_back_messages() && self.is_record(signal);
            let fenced = order == WriteOrder::Fences;
            if !is_behind && !fenced {
                self.complete(tickets, Some(at.pe));
            }
            Self { fenced, ..self }.run(word, signal);
            self.with(|streams| streams.send_soon(at.pe));
        });
    }

    /// The target of an outstanding operation among `tickets` that is `relevant`. The outer `None` means that the job
    /// has ended.
    fn outstanding(self, tickets: Range<u64>, relevant: Relevant) -> Option<Option<usize>> {
        self.rma.with(self.endpoint, |streams| {
            let found = streams.among(tickets).find(|old| match relevant {
                Relevant::Borrowing => old.borrows && old.is_of(self.bits, None),
                Relevant::Toward(only) => old.is_of(self.bits, only),
            });
            Ok(found.map(|old| old.access.pe))
        })
    }

    /// Waits until no `relevant` operation among `tickets` is outstanding. `false` if the job ended first.
    fn await_all(self, tickets: Range<u64>, relevant: Relevant) -> bool {
        let mut outstanding = self.outstanding(tickets.clone(), relevant);
        while let Some(Some(pe)) = outstanding {
            Progress::wait(self.rma, Awaited::Network(self.site, self.endpoint, pe), || {
                outstanding = self.outstanding(tickets.clone(), relevant);
                (outstanding != Some(Some(pe))).then_some(())
            });
        }
        outstanding.is_some()
    }

    /// Waits until the operations with these tickets have let go of their buffers. `false` if that is because the job
    /// has ended.
    pub fn finish(self, tickets: Range<u64>) -> bool {
        tickets.is_empty() || self.await_all(tickets, Relevant::Borrowing)
    }

    /// Whether `finish` would return at once.
    pub fn is_finished(self, tickets: Range<u64>) -> bool {
        self.outstanding(tickets, Relevant::Borrowing).flatten().is_none()
    }

    /// Starts completing everything that the context has toward `only`, or toward all. Gives the tickets to wait for.
    pub fn settle(self, only: Option<usize>) -> Range<u64> {
        0..self.with(|streams| streams.settle(self.bits, only)).unwrap_or_else(|| self.rma.ended())
    }

    /// Waits for tickets from `settle`.
    fn complete(self, tickets: Range<u64>, only: Option<usize>) {
        if !self.await_all(tickets, Relevant::Toward(only)) {
            self.rma.ended();
        }
    }

    /// Completes everything that the context has toward `only`, or toward all.
    pub fn quiet(self, only: Option<usize>) {
        let _span = self.rma.call_span(Activity::Transfer, self.site);
        self.complete(self.settle(only), only);
    }

    /// Whether `complete` would return at once.
    pub fn is_complete(self, tickets: Range<u64>, only: Option<usize>) -> bool {
        self.outstanding(tickets, Relevant::Toward(only)).flatten().is_none()
    }

    /// See [`Streams::fence`].
    pub fn fence(self, across: bool) -> bool {
        self.with(|streams| streams.fence(self.bits, across)) == Some(true)
    }

    pub(super) fn complete_fences(self) {
        self.with(|streams| streams.settle_fences(self.bits))
            .flatten()
            .inspect(|&end| self.complete(0..end, None));
    }
}
