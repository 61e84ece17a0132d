//! Operations on any PE's memory: by the CPU on this node, and through the calling thread's context beyond it.
//!
//! Rust's views and the C library try the [inlined path](inline) first, and come here when that is closed.

pub(crate) mod copy;
mod direct;
mod in_flight;
pub(crate) mod inline;
pub(crate) mod lock;
mod network;
mod ordering;
mod records;
pub(crate) mod regions;

pub(crate) use in_flight::InFlight;
pub(crate) use network::{ContextRef, cover};

use crate::local::layer_above;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind};
use crate::memory::blocks::Blocks;
use crate::memory::racy::{Sink, Source};
use crate::message::Handler;
use crate::observe::order::{Order, Reading};
use crate::observe::{Action, Event, Observed, Observer};
use crate::profile::Activity;
use crate::progress::{Awaited, Progress};
use crate::site::Site;
use crate::transport::{Operation, word};
use std::sync::atomic::{Ordering, fence};

/// A shorter copy takes about as long as reading the clock, so observers get no span for it.
const TIMED: usize = 2048;

pub(crate) struct Rma {
    progress: Progress,
    pub copier: copy::Copier,
    inline: inline::Switch,
}

layer_above!(Rma, progress: Progress);

impl Rma {
    pub fn new(progress: Progress, copier: copy::Copier) -> Self {
        progress.register(Handler::Rma, records::apply);
        Self { progress, copier, inline: Default::default() }
    }

    /// Repeats `ready` until it gives something, and meanwhile helps with the node's large copies.
    #[inline(always)]
    pub fn wait<R>(&self, awaited: Awaited<'_>, ready: impl FnMut() -> Option<R>) -> R {
        self.wait_helping(awaited, ready, || self.help_with_copies())
    }

    /// Whether the CPU may do atomics on this node's memory. If not, all go through the network adapter.
    #[inline]
    pub fn has_cpu_atomics(&self) -> bool {
        self.net.as_ref().is_none_or(|net| net.traits.cpu_atomics)
    }

    /// Has `observer` told of everything for the rest of the job.
    pub fn attach(&self, observer: Observer) {
        self.observers.attach(observer);
        self.refresh_tables();
    }

    pub fn change_observers(&self, change: impl FnOnce(&mut Vec<Observer>)) {
        self.observers.change(change);
        self.refresh_tables();
    }

    /// Tells whoever listens of an operation. Every call here does, so only a caller of `nearby` needs this.
    #[inline(always)]
    pub fn observe(&self, site: Site, at: Place, operation: Operation<'_>) {
        self.tell(|| {
            let action = match operation {
                Operation::Write(_) => Action::Put,
                Operation::Read(_) => Action::Get,
                Operation::Atomic(..) => Action::Atomic,
                Operation::Accumulate(..) => Action::Accumulate,
            };
            let (writes, range) = (operation.writes(), at.offset..at.offset + operation.len());
            let (atomic, buffer) = match operation {
                Operation::Write(source) | Operation::Accumulate(_, source) => (None, Some(source)),
                Operation::Read(sink) => (None, Some(sink.source())),
                Operation::Atomic(atomic, old) => (Some(atomic), old.map(|old| old.source())),
            };
            let buffer = buffer.map(|buffer| buffer.as_ptr().addr());
            Event::Operation(Observed { site, action, writes, pe: at.pe, range, atomic, buffer })
        });
    }

    /// The `len` bytes at `at`, if they are on this node. Unless it says that it `writes`, the caller only reads them.
    #[inline(always)]
    pub fn nearby(&self, at: Place, len: usize, writes: bool) -> Option<Sink<'_>> {
        if self.finished.load(Ordering::Relaxed) && at.pe != self.rank {
            self.ended();
        }
        let index = self.neighbour(at.pe)?;
        if writes {
            self.obey_fence();
        }
        Some(self.segments.bytes(index, at.offset, len))
    }

    /// Observes `operation`, and does it with the CPU if it can.
    #[inline(always)]
    pub fn try_nearby(&self, site: Site, at: Place, operation: Operation<'_>) -> bool {
        match self.observers.any() {
            true => self.try_nearby_observed(site, at, operation),
            false => self.try_by_cpu(site, at, operation),
        }
    }

    #[cold]
    #[inline(never)]
    fn try_nearby_observed(&self, site: Site, at: Place, operation: Operation<'_>) -> bool {
        self.observe(site, at, operation);
        let is_slow = (operation.len() >= TIMED || self.is_fenced()) && self.neighbour(at.pe).is_some();
        let _span = is_slow.then(|| self.call_span(Activity::Transfer, site));
        self.try_by_cpu(site, at, operation)
    }

    #[inline(always)]
    fn try_by_cpu(&self, site: Site, at: Place, operation: Operation<'_>) -> bool {
        let Some(bytes) = self.nearby(at, operation.len(), operation.writes()) else {
            return operation.len() == 0;
        };
        match operation {
            Operation::Write(source) => self.copy(bytes, source),
            Operation::Read(sink) => self.copy(sink, bytes.source()),
            Operation::Accumulate(kind, values) => self.add_nearby(site, at, kind, values),
            Operation::Atomic(..) if !self.has_cpu_atomics() && !self.finished.load(Ordering::Relaxed) => {
                return false;
            }
            Operation::Atomic(atomic, old) => {
                let found = atomic.apply(bytes);
                old.into_iter().for_each(|old| old.copy_from(word(&found, old.len())));
            }
        }
        true
    }

    fn add_nearby(&self, site: Site, at: Place, kind: Kind, values: Source<'_>) {
        let index = self.neighbour(at.pe).expect("it is on this node");
        self.segments.add((index, at.offset), kind, values, |take| self.wait(Awaited::Call(site), take));
    }

    /// Moves blocks at a stride with the CPU, if they are on this node. The buffer is their extent, and their extent at
    /// the target starts `at`. The caller observes them.
    pub fn try_blocks_nearby(&self, site: Site, at: Place, operation: Operation<'_>, blocks: Blocks) -> bool {
        let (local, remote) = (blocks.local(), blocks.remote());
        let Some(bytes) = self.nearby(at, remote.extent(), operation.writes()) else { return false };
        match operation {
            Operation::Accumulate(kind, values) => (0..blocks.count).for_each(|n| {
                self.add_nearby(site, at.add(remote.nth(n).start), kind, values.slice(local.nth(n)))
            }),
            _ => copy_blocks(bytes, operation, blocks),
        }
        true
    }

    /// Does an operation, and returns once its buffer is free.
    #[inline(always)]
    pub fn run(&self, site: Site, at: Place, operation: Operation<'_>) {
        // This does not call `try_nearby`. After its call for observers, the compiler would no longer know the kind of
        // operation, and could not specialise the code for the network.
        if self.observers.any() {
            self.run_observed(site, at, operation);
        } else if !self.try_by_cpu(site, at, operation) {
            self.context(site).run(at, operation);
        }
    }

    #[cold]
    #[inline(never)]
    fn run_observed(&self, site: Site, at: Place, operation: Operation<'_>) {
        if !self.try_nearby_observed(site, at, operation) {
            self.context(site).run(at, operation);
        }
    }

    /// Does an atomic, and gives the old value.
    pub fn fetch(&self, site: Site, at: Place, atomic: Atomic) -> u64 {
        let mut old = 0u64;
        self.run(site, at, Operation::Atomic(atomic, Some(Sink::of(&mut old).slice(0..atomic.kind.size()))));
        // Pairs with the fence in the `quiet` before the write that was read.
        fence(Ordering::Acquire);
        self.tell_fetched(site, at, atomic.kind.size(), old);
        old
    }

    /// Tells whoever listens that an atomic has found `value` in a word.
    #[inline(always)]
    pub fn tell_fetched(&self, site: Site, word: Place, size: usize, value: u64) {
        self.tell_order(move || {
            Order::Read(Reading { is_atomic: true, ..Reading::of(site, word, size, value) })
        });
    }

    /// Completes the operations of all threads, on this node too.
    pub fn quiet_all_threads(&self, site: Site) {
        if !self.finished.load(Ordering::Relaxed) {
            self.drain(site);
        }
        self.tell_order(|| Order::QuietAllThreads);
        // Pairs with the acquiring read of whatever is written next.
        fence(Ordering::SeqCst);
    }

    /// Does an atomic that its target waits for. It is not held, and wakes the target.
    #[inline]
    pub fn signal(&self, site: Site, at: Place, atomic: Atomic) {
        let _span = self.call_span(Activity::Signal, site);
        self.run(site, at, Operation::Atomic(atomic, None));
        self.send_what_is_held();
        self.neighbour(at.pe).into_iter().for_each(|index| self.wake(index));
    }

    /// As `signal`, once the calling thread's earlier writes to the same PE have arrived.
    pub fn signal_after_writes(&self, site: Site, at: Place, atomic: Atomic) {
        if self.neighbour(at.pe).is_none() {
            self.context(site).fence(false);
        }
        // Pairs with the acquiring read of the signal.
        fence(Ordering::Release);
        self.signal(site, at, atomic);
    }

    /// Puts `data`, and applies `signal` on the same PE once that has arrived.
    pub fn put_signal(&self, site: Site, at: Place, data: Source<'_>, word: Place, signal: Atomic) {
        let _span = self.call_span(Activity::Signal, site);
        if !data.is_empty() && !self.try_nearby(site, at, Operation::Write(data)) {
            self.observe(site, word, Operation::Atomic(signal, None));
            return self.context(site).put_signal(at, data, word, signal);
        }
        // Pairs with the acquiring read of the signal.
        fence(Ordering::Release);
        self.signal(site, word, signal);
    }
}

/// Copies between blocks of `remote` and those of an operation's buffer, in the operation's direction.
pub(crate) fn copy_blocks(remote: Sink<'_>, operation: Operation<'_>, blocks: Blocks) {
    match operation {
        Operation::Write(source) | Operation::Accumulate(_, source) => {
            remote.copy_blocks(blocks.remote_step, source, blocks.local())
        }
        Operation::Read(sink) => sink.copy_blocks(blocks.local_step, remote.source(), blocks.remote()),
        Operation::Atomic(..) => unreachable!("an atomic has no blocks"),
    }
}
