//! Operations on any PE's memory: by the CPU on this node, and through the calling thread's context beyond it.

use super::{Pe, Site};
use crate::memory::Place;
use crate::memory::atomic::Atomic;
use crate::memory::racy::{Sink, Source};
use crate::net::transport::Operation;
use crate::net::{Net, Port, Slot, word};
use std::sync::atomic::{Ordering, fence};

impl Pe {
    /// The calling thread's context. The job must span nodes.
    #[inline(always)]
    pub fn port(&self, site: Site) -> Port<'_> {
        let net = self.net.as_ref().expect("the job spans nodes");
        Port { pe: self, net, slot: net.current().unwrap_or_else(|| self.first_slot(net, site)), site }
    }

    #[cold]
    fn first_slot<'a>(&self, net: &'a Net, site: Site) -> &'a Slot {
        net.assign().unwrap_or_else(|| {
            // The thread is ending and has given its context back. What it left there must come first.
            self.drain(site);
            net.home()
        })
    }

    /// The home context, if the job spans nodes.
    #[inline]
    pub fn home(&self, site: Site) -> Option<Port<'_>> {
        self.net.as_ref().map(|net| Port { pe: self, net, slot: net.home(), site })
    }

    /// The calling thread's context, if it has one.
    #[inline]
    pub fn current_port(&self, site: Site) -> Option<Port<'_>> {
        self.net.as_ref().and_then(|net| Some(Port { pe: self, net, slot: net.current()?, site }))
    }

    /// Every context.
    pub fn ports(&self, site: Site) -> impl Iterator<Item = Port<'_>> {
        self.net
            .iter()
            .flat_map(move |net: &Net| net.slots().map(move |slot| Port { pe: self, net, slot, site }))
    }

    /// The `len` bytes at `at`, if they are on this node.
    #[inline]
    pub fn nearby(&self, at: Place, len: usize) -> Option<Sink<'_>> {
        if self.finished.load(Ordering::Relaxed) && at.pe != self.rank {
            self.ended();
        }
        self.neighbour(at.pe).map(|index| self.segments.bytes(index, at.offset, len))
    }

    /// Does `operation` with the CPU, if it can.
    #[inline(always)]
    pub fn try_nearby(&self, at: Place, operation: Operation<'_>) -> bool {
        let Some(bytes) = self.nearby(at, operation.len()) else { return operation.len() == 0 };
        match operation {
            Operation::Write(source) => self.copy(bytes, source),
            Operation::Read(sink) => self.copy(sink, bytes.source()),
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

    /// Does an operation, and returns once its buffer is free.
    #[inline(always)]
    pub fn run(&self, site: Site, at: Place, operation: Operation<'_>) {
        if !self.try_nearby(at, operation) {
            self.port(site).run(at, operation);
        }
    }

    /// Does an atomic, and gives the old value.
    pub fn fetch(&self, site: Site, at: Place, atomic: Atomic) -> u64 {
        let mut old = 0u64;
        self.run(site, at, Operation::Atomic(atomic, Some(Sink::of(&mut old).slice(0..atomic.kind.size()))));
        // Pairs with the fence in the `quiet` before the write that was read.
        fence(Ordering::Acquire);
        old
    }

    /// Puts `data`, and applies `signal` on the same PE once that has arrived.
    pub fn put_signal(&self, site: Site, at: Place, data: Source<'_>, word: Place, signal: Atomic) {
        if self.neighbour(word.pe).is_none() {
            return self.port(site).put_signal(at, data, word, signal);
        }
        self.run(site, at, Operation::Write(data));
        // Pairs with the acquiring read of the signal.
        fence(Ordering::Release);
        self.run(site, word, Operation::Atomic(signal, None));
    }

    /// Completes the calling thread's operations on other nodes: those toward `only`, or all.
    pub fn quiet(&self, site: Site, only: Option<usize>) {
        match self.current_port(site) {
            _ if self.finished.load(Ordering::Relaxed) => {}
            Some(port) => port.quiet(only),
            None if Net::thread_is_ending() => self.drain(site),
            None => {}
        }
    }

    /// Completes the operations of all threads on other nodes.
    #[inline]
    pub fn drain(&self, site: Site) {
        if self.net.is_some() {
            self.ports(site).for_each(|port| port.quiet(None));
        }
    }

    #[cold]
    pub fn ended(&self) -> ! {
        panic!("PE {}: the job has ended, so other PEs cannot be reached", self.rank)
    }
}
