//! Turning operations into libfabric's calls, and its completions into events.
//!
//! Short transfers and the operands of atomics go through a slot's buffer. A long transfer uses the caller's buffer. If
//! that cannot be registered, because it is read-only or too much is pinned, it is *staged*: copied through the slots a
//! piece at a time. Where a write's completion does not show that it is visible, one read confirms all the writes to
//! its peer since the last poll. So an operation may have several *parts*, and is done when all are.
#![allow(unsafe_code)]

use super::atomics::Supported;
use super::calls::{Calls, QueueError};
use super::info::{Info, socket_address};
use super::provider::Delivery;
use super::slots::{RECEIVING, SLOTS};
use super::sockets::Sockets;
use crate::error::Result;
use crate::hash::Table;
use crate::memory::atomic::Atomic;
use crate::memory::racy::{Sink, Source};
use crate::transport::{Address, Endpoint, MAX_MESSAGE, NetEvent, Operation, Remote, Sleep};
use pgas_libfabric_sys::*;
use std::collections::VecDeque;
use std::ptr::null_mut;

/// What to do when a slot's operation completes.
#[derive(Default)]
struct InUse {
    /// The operations of which it is a part.
    tickets: Vec<u64>,
    /// Where the start of the buffer goes.
    copy_to: Option<Sink<'static>>,
}

/// What is left of a staged transfer. It counts as a part.
struct Staged {
    to: Address,
    at: Remote,
    rest: Operation<'static>,
    ticket: u64,
}

pub(super) struct FabricEndpoint {
    calls: Calls,
    in_use: [InUse; SLOTS],
    free: Vec<usize>,
    /// Receiving slots that the provider has not taken back yet.
    unposted: Vec<usize>,
    /// For each operation that has several parts left, how many more than one.
    more_parts: Table<u64, usize>,
    staged: VecDeque<Staged>,
    /// If writes are read back: for each peer, a byte that has been written and the writes that no read follows yet.
    unconfirmed: Option<Table<Address, (Remote, Vec<u64>)>>,
    inject_size: usize,
    /// If the provider uses IP.
    sockets: Option<Sockets>,
    supported: Supported,
}

impl FabricEndpoint {
    pub fn open(offer: &Info) -> Result<Self> {
        let calls = Calls::open(offer)?;
        let mut this = Self {
            supported: Supported::query(offer, &calls.domain)?,
            sockets: offer.ip.and(socket_address(&calls.domain.name)).map(Sockets::new),
            calls,
            in_use: std::array::from_fn(|_| InUse::default()),
            free: (RECEIVING..SLOTS).rev().collect(),
            unposted: (0..RECEIVING).collect(),
            more_parts: Table::default(),
            staged: VecDeque::new(),
            unconfirmed: (offer.row.delivery == Delivery::ReadBack).then(Table::default),
            inject_size: offer.inject_size(),
        };
        this.post_waiting()?;
        Ok(this)
    }

    /// Has `call` post from a free slot, which it keeps busy if the provider takes that.
    fn occupy(
        &mut self,
        tickets: &[u64],
        copy_to: Option<Sink<'static>>,
        call: impl FnOnce(&mut Calls, usize) -> Result<bool>,
    ) -> Result<bool> {
        let Some(&slot) = self.free.last() else { return Ok(false) };
        let taken = call(&mut self.calls, slot);
        if matches!(taken, Ok(true)) {
            self.in_use[slot].tickets.extend(tickets);
            self.in_use[slot].copy_to = copy_to;
            self.free.pop();
        } else {
            self.calls.domain.registrations[slot] = None;
        }
        taken
    }

    /// Posts an operation in one call.
    ///
    /// # Safety
    /// As for [`Endpoint::post`].
    unsafe fn post_whole(
        &mut self,
        to: Address,
        at: Remote,
        operation: Operation<'static>,
        ticket: u64,
        fenced: bool,
    ) -> Result<bool> {
        let is_short = operation.len() <= MAX_MESSAGE;
        let copy_to = match operation {
            Operation::Read(sink) if is_short => Some(sink),
            Operation::Atomic(_, old) => old,
            _ => None,
        };
        // SAFETY: the slot is idle, and its buffer is registered. The caller keeps a borrowed buffer valid until
        // `complete`, which is its last use and drops its registration.
        let taken = self.occupy(&[ticket], copy_to, |calls, slot| unsafe {
            let (local, writes): (Source<'_>, _) = match operation {
                Operation::Atomic(atomic, _) => return calls.atomic(slot, to, at, atomic, fenced),
                Operation::Write(source) => (source, true),
                Operation::Read(sink) => (sink.source(), false),
                Operation::Accumulate(..) => unreachable!("sums travel in messages"),
            };
            if !is_short {
                calls.register(slot, local, if writes { FI_WRITE } else { FI_READ })?;
                return calls.transfer(slot, to, at, local, writes);
            }
            let buffer = calls.slots.buffer(slot, local.len());
            if writes {
                buffer.copy_from(local);
            }
            calls.transfer(slot, to, at, buffer.source(), writes)
        })?;
        if let (true, Operation::Write(source), Some(unconfirmed)) = (taken, operation, &mut self.unconfirmed)
        {
            let (last_byte, tickets) = unconfirmed.entry(to).or_default();
            *last_byte = at.add(source.len() - 1);
            tickets.push(ticket);
            *self.more_parts.entry(ticket).or_default() += 1;
        }
        Ok(taken)
    }

    /// Posts the receives, the confirming reads and the staged pieces for which there is room.
    fn post_waiting(&mut self) -> Result<()> {
        while let Some(&slot) = self.unposted.last()
            // SAFETY: an unposted slot is idle.
            && unsafe { self.calls.receive(slot) }?
        {
            self.unposted.pop();
        }
        while let Some(&Staged { to, at, rest, ticket }) = self.staged.front() {
            let len = rest.len().min(MAX_MESSAGE);
            // SAFETY: the ticket is not reported while any of the transfer is staged.
            if !unsafe { self.post_whole(to, at, rest.slice(0..len), ticket, false) }? {
                break;
            }
            if len == rest.len() {
                self.staged.pop_front();
            } else {
                self.staged[0] = Staged { to, at: at.add(len), rest: rest.slice(len..rest.len()), ticket };
                *self.more_parts.entry(ticket).or_default() += 1;
            }
        }
        if let Some(mut unconfirmed) = self.unconfirmed.take() {
            let mut result = Ok(());
            unconfirmed.retain(|&to, (at, tickets)| {
                // SAFETY: the slot is idle, and its buffer is registered.
                let read = |calls: &mut Calls, slot| unsafe {
                    calls.transfer(slot, to, *at, calls.slots.buffer(slot, 1).source(), false)
                };
                !self.occupy(tickets, None, read).unwrap_or_else(|error| {
                    result = Err(error);
                    false
                })
            });
            self.unconfirmed = Some(unconfirmed);
            result?;
        }
        Ok(())
    }

    fn complete(&mut self, entry: fi_cq_msg_entry, handle: &mut dyn FnMut(NetEvent<'_>)) {
        let Some(slot) = self.calls.slots.with_context(entry.op_context) else { return };
        if slot < RECEIVING {
            let message = self.calls.slots.buffer(slot, entry.len);
            // SAFETY: the provider is done with the buffer until it is posted again.
            handle(NetEvent::Message(unsafe { std::slice::from_raw_parts(message.as_ptr(), message.len()) }));
            return self.unposted.push(slot);
        }
        if let Some(sink) = self.in_use[slot].copy_to {
            sink.copy_from(self.calls.slots.buffer(slot, sink.len()).source());
        }
        self.calls.domain.registrations[slot] = None;
        self.free.push(slot);
        for ticket in self.in_use[slot].tickets.drain(..) {
            match self.more_parts.remove(&ticket) {
                None => handle(NetEvent::Done(ticket)),
                Some(more) => self.more_parts.extend((more > 1).then_some((ticket, more - 1))),
            }
        }
    }

    fn fail(&mut self, QueueError { slot, flags, cause }: QueueError, handle: &mut dyn FnMut(NetEvent<'_>)) {
        match slot {
            // None of our messages is too long for its buffer, so this one is a stranger's.
            Some(slot) if slot < RECEIVING => self.unposted.push(slot),
            Some(slot) => handle(NetEvent::Failed(self.in_use[slot].tickets.first().copied(), cause)),
            // So is a refused access to our memory, unless it is a PE's, which is told itself.
            None if flags & (FI_REMOTE_READ | FI_REMOTE_WRITE) != 0 => {}
            // An injected message has no slot, and neither has the failure of a connection or of the adapter.
            None => handle(NetEvent::Failed(None, cause)),
        }
    }
}

impl Endpoint for FabricEndpoint {
    fn name(&self) -> &[u8] {
        &self.calls.domain.name
    }

    fn resolve(&mut self, name: &[u8]) -> Result<Address> {
        self.sockets.iter_mut().for_each(|sockets| sockets.add_peer(name));
        self.calls.domain.resolve(name)
    }

    fn connected(&mut self) {
        self.sockets.iter().for_each(Sockets::hide);
    }

    fn supports(&self, atomic: Atomic) -> bool {
        self.supported.has(atomic)
    }

    unsafe fn expose(&mut self, memory: Sink<'_>) -> Result<Remote> {
        // `efa` gives the adapter write access only to memory that is also registered for local use.
        let access = FI_REMOTE_READ | FI_REMOTE_WRITE | FI_SEND | FI_RECV;
        // SAFETY: the caller's promise.
        let (registration, remote) = unsafe { self.calls.domain.register(memory.source(), access) }?;
        self.calls.domain.exposed.push((registration, remote));
        Ok(remote)
    }

    fn withdraw(&mut self, memory: Remote) {
        let exposed = &mut self.calls.domain.exposed;
        exposed.iter().rposition(|exposed| exposed.1 == memory).map(|index| exposed.remove(index));
    }

    unsafe fn post(
        &mut self,
        to: Address,
        at: Remote,
        operation: Operation<'_>,
        ticket: u64,
        fenced: bool,
    ) -> Result<bool> {
        if fenced && self.staged.iter().any(|staged| staged.to == to) {
            return Ok(false);
        }
        // SAFETY: the caller's promise. An operation that is kept, or that has a sink, borrows its buffer.
        unsafe {
            let operation = operation.unbound();
            self.post_whole(to, at, operation, ticket, fenced).or_else(|error| {
                // Any other cause than registration comes up again with the first piece.
                (operation.len() > MAX_MESSAGE).then_some(()).ok_or(error)?;
                self.staged.push_back(Staged { to, at, rest: operation, ticket });
                self.post_waiting().map(|()| true)
            })
        }
    }

    fn send(&mut self, to: Address, message: &[u8]) -> Result<bool> {
        match message.len() {
            // A message must not overtake a write that has been taken.
            _ if self.staged.iter().any(|staged| staged.to == to) => Ok(false),
            len if len <= self.inject_size => self.calls.inject(to, message),
            // SAFETY: the slot is idle.
            _ => self.occupy(&[], None, |calls, slot| unsafe { calls.send(slot, to, message) }),
        }
    }

    fn poll(&mut self, handle: &mut dyn FnMut(NetEvent<'_>)) -> Result<()> {
        // Buffers go back now rather than when they are emptied, so that a message is handled sooner.
        self.post_waiting()?;
        let mut entries = [fi_cq_msg_entry { op_context: null_mut(), flags: 0, len: 0 }; 16];
        match self.calls.completions(&mut entries)? {
            Some(count) => entries[..count].iter().for_each(|&entry| self.complete(entry, handle)),
            None => self.calls.failure().into_iter().for_each(|failure| self.fail(failure, handle)),
        }
        Ok(())
    }

    fn may_sleep(&mut self) -> Result<Sleep> {
        self.sockets.iter_mut().try_for_each(Sockets::check_accepts)?;
        self.post_waiting()?;
        let is_waiting =
            !self.staged.is_empty() || self.unconfirmed.as_ref().is_some_and(|all| !all.is_empty());
        Ok(if is_waiting { Sleep::Briefly } else { self.calls.domain.may_sleep() })
    }
}
