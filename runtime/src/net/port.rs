//! Operations on a context that wait for room and for completion. No lock is held while they wait.
#![allow(unsafe_code)]

use super::context::Context;
use super::habit::Next;
use super::ledger::Role;
use super::parcel::{MAX_PUT, Record};
use super::transport::Operation;
use super::{Net, Slot};
use crate::error::Result;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Op};
use crate::memory::racy::{Sink, Source};
use crate::pe::{Awaited, Pe, Site};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A context, in use by a call of the program's.
#[derive(Clone, Copy)]
pub(crate) struct Port<'a> {
    pub pe: &'a Pe,
    pub net: &'a Net,
    pub slot: &'a Slot,
    pub site: Site,
}

impl<'a> Port<'a> {
    /// Runs `step` on the context. `None` if the job has ended. A network error ends the job.
    #[inline(always)]
    pub fn with<R>(self, step: impl FnOnce(&mut Context) -> Result<R>) -> Option<R> {
        let mut guard = self.slot.context.lock();
        let context = guard.as_mut()?;
        let (result, holding) = (step(context), context.is_holding());
        self.slot.holding.store(holding, Relaxed);
        drop(guard);
        if holding {
            self.pe.service.wake();
        }
        Some(result.unwrap_or_else(|error| self.pe.lose_network(&error.to_string())))
    }

    /// Repeats `attempt` until it succeeds, making progress in between.
    #[inline(always)]
    pub(super) fn retry<R>(self, pe: usize, mut attempt: impl FnMut(&mut Context) -> Result<Option<R>>) -> R {
        let mut step = || self.with(&mut attempt).unwrap_or_else(|| self.pe.ended());
        step().unwrap_or_else(|| self.pe.wait(Awaited::Network(self, pe), step))
    }

    /// Sends what is held, and makes progress. `true` if anything came.
    pub fn poll(self) -> bool {
        self.slot.polled.store(true, Relaxed);
        let step = |context: &mut Context| {
            context.habit.end_run(Next::Wait);
            context.flush().and_then(|()| context.poll(self.pe))
        };
        self.with(step).unwrap_or(false)
    }

    /// Sends what is held.
    #[inline]
    pub fn flush(self) {
        if self.slot.holding.load(Relaxed) {
            self.with(Context::flush);
        }
    }

    /// Starts a put, a get or an atomic, in as many pieces as the network needs. Gives the pieces' tickets.
    ///
    /// # Safety
    /// If the operation [borrows](Operation::borrows) a buffer, that stays valid until the tickets are
    /// [finished](Self::finish).
    #[inline(always)]
    pub unsafe fn start(self, at: Place, operation: Operation<'_>) -> Range<u64> {
        // SAFETY: the caller's promise.
        if self.combine(at, operation) { 0..0 } else { unsafe { self.start_direct(at, operation) } }
    }

    /// The operation as part of a parcel, if it can be one.
    #[inline(always)]
    fn record<'o>(self, at: Place, operation: Operation<'o>) -> Option<Record<'o>> {
        match operation {
            _ if !self.net.traits.combines => None,
            Operation::Write(data) if data.len() <= MAX_PUT => Some(Record::Put { offset: at.offset, data }),
            Operation::Atomic(atomic, None) => Some(Record::Atomic { offset: at.offset, atomic }),
            _ => None,
        }
    }

    /// Puts the operation in a parcel, unless it must go directly or is better off so.
    #[inline(always)]
    fn combine(self, at: Place, operation: Operation<'_>) -> bool {
        let (Some(record), len) = (self.record(at, operation), operation.len()) else { return false };
        let next = match self.slot.context.lock().as_mut() {
            Some(context) => match context.habit.issue() {
                // The service thread knows already of a parcel that is being held.
                Next::More if context.append(at, len, record).is_some() => return true,
                next => next,
            },
            None => Next::More,
        };
        if next != Next::Quiet {
            self.pack(&[(at, len, record)], next == Next::Wait);
        }
        next != Next::Quiet
    }

    /// Adds records for one PE to its parcel, each with the place and the number of bytes that it touches.
    #[cold]
    #[inline(never)]
    fn pack(self, mut records: &[(Place, usize, Record<'_>)], send: bool) {
        self.retry(records[0].0.pe, |context| {
            while let [(at, len, record), rest @ ..] = records {
                let Some(()) = context.combine(self.net, *at, *len, *record)? else { return Ok(None) };
                records = rest;
            }
            if send { context.flush().map(Some) } else { Ok(Some(())) }
        });
    }

    /// # Safety
    /// As for `start`.
    unsafe fn start_direct(self, at: Place, operation: Operation<'_>) -> Range<u64> {
        if let Operation::Atomic(atomic, old) = operation
            && self.with(|context| Ok(context.endpoint.supports(atomic))) == Some(false)
        {
            let found = self.emulate(at, atomic);
            old.into_iter().for_each(|old| old.copy_from(word(&found, old.len())));
            return 0..0;
        }
        let (mut done, mut tickets) = (0, 0..0);
        while done < operation.len() {
            let here = at.add(done);
            let (remote, reach) = self.locate(here);
            let piece = done..operation.len().min(done + reach.min(self.net.traits.max_transfer));
            done = piece.end;
            let piece = operation.slice(piece);
            // SAFETY: the caller's promise. A piece borrows only if the whole does.
            let ticket = self.retry(at.pe, |context| unsafe { context.post(self.net, here, remote, piece) });
            tickets = if tickets.is_empty() { ticket } else { tickets.start }..ticket + 1;
        }
        if !operation.borrows() {
            // The network may need polling to get it out, and the program may never call again.
            self.pe.service.unpark();
        }
        tickets
    }

    /// Does by compare-and-swap what the network cannot do itself.
    fn emulate(self, at: Place, atomic: Atomic) -> u64 {
        let mut old = self.fetch(at, Atomic::new(Op::Load, atomic.kind, 0));
        loop {
            match self.fetch(at, Atomic::compare_swap(atomic.kind, old, atomic.result(old))) {
                found if found == old => return old,
                found => old = found,
            }
        }
    }

    /// Does an operation, and returns once its buffer is free.
    #[inline(always)]
    pub fn run(self, at: Place, operation: Operation<'_>) {
        if !self.combine(at, operation) {
            self.run_direct(at, operation);
        }
    }

    fn run_direct(self, at: Place, operation: Operation<'_>) {
        let open = self.pe.without_unwinding(self.site, || {
            // SAFETY: the tickets are finished before the buffer's borrow ends. Unwinding in between ends the job,
            // unless the endpoint is closed already.
            let tickets = unsafe { self.start_direct(at, operation) };
            !operation.borrows() || self.finish(tickets)
        });
        if !open {
            self.pe.ended();
        }
    }

    /// Does an atomic, and gives the old value.
    pub fn fetch(self, at: Place, atomic: Atomic) -> u64 {
        let mut old = 0u64;
        self.run(at, Operation::Atomic(atomic, Some(Sink::of(&mut old).slice(0..atomic.kind.size()))));
        old
    }

    /// Puts `data`, and then applies `signal` on the same PE. Returns once `data` is free.
    pub fn put_signal(self, at: Place, data: Source<'_>, word: Place, signal: Atomic) {
        let (put, signal) = (Operation::Write(data), Operation::Atomic(signal, None));
        let record = |at, operation| Some((at, Operation::len(operation), self.record(at, operation)?));
        if let (Some(put), Some(signal)) = (record(at, put), record(word, signal)) {
            return self.pack(&[put, signal][data.is_empty().into()..], true);
        }
        if !data.is_empty() {
            self.pe.without_unwinding(self.site, || {
                // SAFETY: as in `run_direct`.
                self.complete(unsafe { self.start_direct(at, put) }, Some(at.pe))
            });
        }
        match record(word, signal) {
            Some(signal) => self.pack(&[signal], true),
            None => self.run_direct(word, signal),
        }
    }

    /// Sends a note if there is room.
    pub fn note(self, pe: usize, head: &[u8], body: Source<'_>) -> bool {
        self.with(|context| context.note(self.net, pe, Record::Note(head, body)))
            .unwrap_or_else(|| self.pe.ended())
    }

    /// The target of an operation among `tickets` that is `relevant` and in flight. The outer `None` means that the
    /// job has ended.
    fn outstanding(
        self,
        tickets: Range<u64>,
        relevant: impl Fn(usize, Role) -> bool,
    ) -> Option<Option<usize>> {
        self.with(|context| {
            Ok(context.ledger.among(tickets).find(|f| relevant(f.pe, f.role)).map(|flight| flight.pe))
        })
    }

    /// Waits until no `relevant` operation among `tickets` is in flight. `false` if the job ended first.
    fn land(self, tickets: Range<u64>, relevant: impl Fn(usize, Role) -> bool) -> bool {
        let mut outstanding = self.outstanding(tickets.clone(), &relevant);
        while let Some(Some(pe)) = outstanding {
            self.pe.wait(Awaited::Network(self, pe), || {
                outstanding = self.outstanding(tickets.clone(), &relevant);
                (outstanding != Some(Some(pe))).then_some(())
            });
        }
        outstanding.is_some()
    }

    /// Waits until the operations with these tickets have let go of their buffers. `false` if that is because the job
    /// has ended.
    pub fn finish(self, tickets: Range<u64>) -> bool {
        tickets.is_empty() || self.land(tickets, |_, role| role == Role::Borrowing)
    }

    /// Whether `finish` would return at once.
    pub fn is_finished(self, tickets: Range<u64>) -> bool {
        self.outstanding(tickets, |_, role| role == Role::Borrowing).flatten().is_none()
    }

    /// Starts completing everything that the context has toward `only`, or toward all. Gives the tickets to wait for.
    pub fn settle(self, only: Option<usize>) -> Range<u64> {
        let step = |context: &mut Context| {
            context.habit.end_run(Next::Quiet);
            context.settle(only).map(|()| context.ledger.next())
        };
        0..self.with(step).unwrap_or_else(|| self.pe.ended())
    }

    /// Waits for tickets from `settle`.
    pub fn complete(self, tickets: Range<u64>, only: Option<usize>) {
        if !self.land(tickets, |pe, _| only.is_none_or(|only| only == pe)) {
            self.pe.ended();
        }
    }

    /// Completes everything that the context has toward `only`, or toward all.
    pub fn quiet(self, only: Option<usize>) {
        self.complete(self.settle(only), only);
    }

    /// Whether `complete` would return at once.
    pub fn is_complete(self, tickets: Range<u64>, only: Option<usize>) -> bool {
        self.outstanding(tickets, |pe, _| only.is_none_or(|only| only == pe)).flatten().is_none()
    }
}

/// The low `len` bytes of a value.
pub(crate) fn word(value: &u64, len: usize) -> Source<'_> {
    Source::of(value).slice(0..len)
}
