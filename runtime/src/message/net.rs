//! Messages between nodes.
//!
//! A PE has a few endpoints, which its threads share. The first is its *home*: the heap is registered with it, and peers
//! address everything but replies to it.

use super::contexts::Contexts;
use super::stream::{HEADER, Header, Peer, next_message};
use super::{Fault, Handler, Message, Messenger, Streams};
use crate::boot::Boot;
use crate::error::Result;
use crate::local::Local;
use crate::memory::racy::Source;
use crate::memory::table::SharedTable;
use crate::os::{checkers, sleep};
use crate::sync::Mutex;
use crate::transport::{Endpoint, Remote, Route, Traits, Transport};
use crate::wire::Pack;
use crossbeam_utils::CachePadded;
use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::Release};
use std::sync::{Arc, OnceLock};

/// A PE opens as many endpoints as it has CPUs, since no more can be in use at once, but between 2 and this.
pub(super) const MAX_ENDPOINTS: usize = 16;

/// How to reach each PE: a table of [`Listening::address`], which the host shares.
pub(crate) struct Homes {
    pub table: SharedTable,
    width: usize,
    pub(super) count: usize,
}

impl Homes {
    #[inline(always)]
    fn entry(&self, pe: usize) -> &[u8] {
        &self.table.bytes()[pe * self.width..][..self.width]
    }

    /// The start of a PE's segment.
    #[inline]
    pub fn memory(&self, pe: usize) -> Remote {
        let [address, key] = bytemuck::pod_read_unaligned(&self.entry(pe)[..size_of::<Remote>()]);
        Remote { address, key }
    }

    pub(super) fn name(&self, pe: usize) -> &[u8] {
        &self.entry(pe)[size_of::<Remote>()..]
    }
}

/// An endpoint, and what waiting threads read without taking its lock.
pub(crate) struct SharedEndpoint {
    /// `None` once the job has ended.
    pub streams: Mutex<Option<Streams>>,
    pub(super) index: usize,
    /// Ends a sleep on its descriptor. The home endpoint's is among the node's.
    pub(super) eventfd: Option<File>,
    /// Whether the program has polled it since the service thread last looked.
    pub polled: AtomicBool,
    /// Whether it had something to send when its lock was last released, and whether any operation was incomplete.
    pub holding: AtomicBool,
    pub is_incomplete: AtomicBool,
    /// Whether a thread of the program's has taken on sleeping on its descriptor, and whether it is asleep there now,
    /// and so will serve it.
    pub has_sleeper: AtomicBool,
    pub is_slept_on: AtomicBool,
}

pub(crate) struct Net {
    pub traits: Traits,
    pub route: Route,
    pub homes: Arc<Homes>,
    endpoints: Box<[OnceLock<Box<CachePadded<SharedEndpoint>>>]>,
    /// Locked while an endpoint is opened. `None` once no more can be.
    transport: Mutex<Option<Box<dyn Transport>>>,
    pub(super) contexts: Contexts,
    boot: Arc<dyn Boot>,
    secret: u64,
    rank: usize,
}

/// A home endpoint that does not know its peers yet.
pub(crate) struct Listening {
    pub transport: Box<dyn Transport>,
    pub endpoint: Box<dyn Endpoint>,
    pub memory: Remote,
}

impl Listening {
    /// What peers need to know.
    pub fn address(&self) -> Vec<u8> {
        let mut address = Vec::new();
        address.pack([self.memory.address, self.memory.key]).extend(self.endpoint.name());
        address
    }

    /// Takes every PE's `address`, which have one length. The calling thread gets a context on the home endpoint.
    pub fn join(self, table: SharedTable, local: &Local, secret: u64) -> Net {
        let homes = Homes { table, width: self.address().len(), count: local.size() };
        let net = Net {
            traits: self.transport.traits(),
            route: self.transport.route(),
            homes: Arc::new(homes),
            endpoints: (0..local.cpus.clamp(2, MAX_ENDPOINTS)).map(|_| OnceLock::new()).collect(),
            transport: Mutex::new(Some(self.transport)),
            contexts: Contexts::new(),
            boot: local.boot.clone(),
            secret,
            rank: local.rank,
        };
        net.install(0, self.endpoint, None);
        net.assign();
        net
    }
}

impl Net {
    fn install(&self, index: usize, endpoint: Box<dyn Endpoint>, eventfd: Option<File>) {
        let me = Peer(Peer::home(self.rank).0 + index);
        let streams = Mutex::new(Some(Streams::new(
            endpoint,
            self.homes.clone(),
            self.boot.clone(),
            self.secret,
            me,
            self.traits.max_message(),
        )));
        let (polled, holding, is_incomplete, has_sleeper, is_slept_on) = Default::default();
        let shared = SharedEndpoint {
            streams,
            index,
            eventfd,
            polled,
            holding,
            is_incomplete,
            has_sleeper,
            is_slept_on,
        };
        self.endpoints[index].get_or_init(|| Box::new(shared.into()));
    }

    /// The endpoint for the context with this number, which is opened if need be, and the context's bit on it. If it
    /// cannot be opened, the context shares the home endpoint.
    pub(super) fn place_context(&self, number: usize) -> (usize, u64) {
        let (index, mut transport) = (number % self.endpoints.len(), self.transport.lock());
        if let Some(open) = transport.as_ref().filter(|_| self.endpoints[index].get().is_none()) {
            match open.open().and_then(|endpoint| Ok((endpoint, sleep::eventfd()?))) {
                Ok((endpoint, eventfd)) => self.install(index, endpoint, Some(eventfd)),
                Err(_) => *transport = None,
            }
        }
        match self.endpoints[index].get() {
            Some(_) => (index, 1 << (number / self.endpoints.len() % 64)),
            None => (0, 1 << (63 - number % 64)),
        }
    }

    #[inline]
    pub fn endpoint(&self, index: usize) -> &SharedEndpoint {
        self.endpoints[index].get().expect("the endpoint is open")
    }

    /// Every open endpoint, the home one first.
    #[inline]
    pub fn endpoints(&self) -> impl Iterator<Item = &SharedEndpoint> {
        self.endpoints.iter().map_while(|endpoint| endpoint.get().map(|endpoint| &***endpoint))
    }

    /// Closes every endpoint. No buffer is touched afterwards.
    pub fn close(&self) {
        *self.transport.lock() = None;
        self.endpoints().for_each(|endpoint| checkers::drop_unless_checked(endpoint.streams.lock().take()));
    }
}

impl Messenger {
    /// The home endpoint, if the job spans nodes.
    #[inline]
    pub fn home(&self) -> Option<&SharedEndpoint> {
        self.net.as_ref().map(|net| net.endpoint(0))
    }

    /// Runs `step` under an endpoint's lock. `None` if the job has ended. A network error ends the job.
    #[inline(always)]
    pub fn with<R>(
        &self,
        endpoint: &SharedEndpoint,
        step: impl FnOnce(&mut Streams) -> Result<R>,
    ) -> Option<R> {
        let mut guard = endpoint.streams.lock();
        let streams = guard.as_mut()?;
        let result = step(streams);
        endpoint.holding.store(streams.is_holding(), Relaxed);
        // Pairs with the Acquire in `drain`.
        endpoint.is_incomplete.store(streams.outstanding.len() + streams.unsettled.len() > 0, Release);
        drop(guard);
        Some(result.unwrap_or_else(|error| self.lose_network(&error.to_string())))
    }

    /// For a handler that works on the endpoint to which its message came.
    pub(super) fn on_endpoint(
        &self,
        message: Message<'_>,
        step: impl FnOnce(&mut Streams, &Message<'_>) -> Option<()>,
    ) -> Result<(), Fault> {
        let outcome =
            self.with(message.endpoint.ok_or(Fault::Damaged)?, |streams| Ok(step(streams, &message)));
        outcome.unwrap_or(Some(())).ok_or(Fault::Damaged)
    }

    pub(super) fn send_off_node(
        &self,
        to: usize,
        handler: Handler,
        parts: [Source<'_>; 2],
        always: bool,
    ) -> bool {
        let (peer, len) = (Peer::home(to), parts[0].len() + parts[1].len());
        let send = |streams: &mut Streams| {
            let has_room = always || streams.has_room(peer)?;
            if has_room {
                streams.hold(peer, handler, len, false, |batch| {
                    parts.iter().for_each(|part| part.append_to(batch))
                })?;
            }
            streams.flush().map(|()| has_room)
        };
        let sent = self.with(self.home().expect("the job spans nodes"), send);
        sent.unwrap_or_else(|| always || self.ended())
    }

    /// Sends what an endpoint holds.
    #[inline]
    pub fn flush(&self, endpoint: &SharedEndpoint) {
        if endpoint.holding.load(Relaxed) {
            self.with(endpoint, Streams::flush);
        }
    }

    /// Sends what an endpoint holds, and handles what has come to it. `true` if anything has.
    pub fn poll(&self, endpoint: &SharedEndpoint) -> bool {
        let mut batches = Vec::new();
        let take_in = |streams: &mut Streams| {
            let busy = streams.flush().and_then(|()| streams.poll())?;
            streams.swap_batches(&mut batches);
            Ok(busy)
        };
        let (busy, mut outcome) = (self.with(endpoint, take_in) == Some(true), Ok(()));
        while !batches.is_empty() {
            outcome = batches.iter().map(|batch| self.handle(endpoint, batch)).fold(outcome, Result::and);
            let finish = |streams: &mut Streams| {
                streams.swap_batches(&mut batches);
                streams.flush()
            };
            self.with(endpoint, finish).unwrap_or_else(|| batches.clear());
        }
        outcome.unwrap_or_else(|fault| self.report(fault));
        if busy {
            self.wake_own(Some(endpoint));
        }
        busy
    }

    fn handle(&self, endpoint: &SharedEndpoint, batch: &[u8]) -> Result<(), Fault> {
        let (from, mut messages) = (Header::read(batch).ok_or(Fault::Damaged)?.from, &batch[HEADER..]);
        while !messages.is_empty() {
            let (id, body) = next_message(&mut messages).ok_or(Fault::Damaged)?;
            self.dispatch(id, Message { from, endpoint: Some(endpoint), body: body.into() })?;
        }
        Ok(())
    }
}
