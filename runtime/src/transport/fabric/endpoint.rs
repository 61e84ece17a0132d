//! Posting operations on a libfabric endpoint, and reading their completions.
//!
//! Every operation takes a slot: a context for the provider, and a registered buffer. Short transfers and the operands
//! of atomics go through the buffer. Nothing is injected except short messages, because an injected write or atomic
//! does not report its arrival.
#![allow(unsafe_code)]

use super::domain::Domain;
use super::info::{Info, socket_address};
use super::sockets::Sockets;
use crate::error::{Error, Result};
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::{Sink, Source};
use crate::transport::{Address, Endpoint, Event, MAX_MESSAGE, Operation, Remote, Sleep, word};
use pgas_libfabric_sys::*;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// The first slots receive messages, and the others are for operations.
const RECEIVING: usize = 16;
const SLOTS: usize = RECEIVING + 64;
/// A slot's context comes first, then its buffer.
const SLOT_BYTES: usize = size_of::<fi_context2>() + MAX_MESSAGE;

/// What to do when a slot's operation completes.
#[derive(Clone, Copy, Default)]
struct InUse {
    /// `None` for a message.
    ticket: Option<u64>,
    /// Where the start of the buffer goes.
    copy_to: Option<Sink<'static>>,
}

/// The slots' memory, which the provider writes to.
struct Slots(*mut [u64]);

// SAFETY: it owns the memory.
unsafe impl Send for Slots {}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the endpoint is closed.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

pub(super) struct FabricEndpoint {
    /// Closed before the memory is freed. Its first registrations are those of the slots' own operations, and the next
    /// is the memory's.
    domain: Domain,
    memory: Slots,
    pending: [InUse; SLOTS],
    free: Vec<usize>,
    /// Receiving slots that the provider has not taken back yet.
    unposted: Vec<usize>,
    inject_size: usize,
    /// If the provider uses IP.
    sockets: Option<Sockets>,
    /// When a write is reported as done.
    write_completion: u64,
    /// Whether the provider has each operation on each type.
    supported: [[bool; Kind::ALL.len()]; Op::ALL.len()],
}

fn datatype(kind: Kind) -> c_int {
    match kind {
        Kind::U32 => FI_UINT32,
        Kind::I32 => FI_INT32,
        Kind::F32 => FI_FLOAT,
        Kind::U64 => FI_UINT64,
        Kind::I64 => FI_INT64,
        Kind::F64 => FI_DOUBLE,
    }
}

/// libfabric's name for `op`, and the kind of call that we make with it.
fn operator(op: Op) -> (c_int, u64) {
    let name = match op {
        Op::CompareSwap => return (FI_CSWAP, FI_COMPARE_ATOMIC),
        Op::Load => FI_ATOMIC_READ,
        Op::Store | Op::Swap => FI_ATOMIC_WRITE,
        Op::Add => FI_SUM,
        Op::Min => FI_MIN,
        Op::Max => FI_MAX,
        Op::And => FI_BAND,
        Op::Or => FI_BOR,
        Op::Xor => FI_BXOR,
    };
    (name, FI_FETCH_ATOMIC)
}

impl FabricEndpoint {
    /// With `few_atomics`, it uses only the atomics that every provider must have.
    pub fn open(offer: &Info, few_atomics: bool) -> Result<Self> {
        let domain = Domain::open(offer, 2 * SLOTS)?;
        let is_essential = |op| matches!(op, Op::Load | Op::CompareSwap);
        let has = |op, kind| {
            let (name, call) = operator(op);
            !offer.is_bare()
                && (is_essential(op) || !few_atomics)
                && domain.supports(datatype(kind), name, call)
        };
        let lacks = |op| is_essential(op) && !(has(op, Kind::U32) && has(op, Kind::U64));
        if !offer.is_bare() && Op::ALL.into_iter().any(lacks) {
            let reason =
                format!("{} lacks 32- and 64-bit compare-and-swap. Set PGAS_PROVIDER.", offer.provider);
            return Err(Error::network(reason));
        }
        let mut this = Self {
            supported: Op::ALL.map(|op| Kind::ALL.map(|kind| has(op, kind))),
            sockets: offer.ip.and(socket_address(&domain.name)).map(Sockets::new),
            domain,
            memory: Slots(Box::into_raw(vec![0; SLOTS * SLOT_BYTES / 8].into_boxed_slice())),
            pending: [InUse::default(); SLOTS],
            free: (RECEIVING..SLOTS).rev().collect(),
            unposted: (0..RECEIVING).collect(),
            inject_size: offer.inject_size(),
            write_completion: if offer.is_bare() { FI_INJECT_COMPLETE } else { FI_DELIVERY_COMPLETE },
        };
        this.domain.registrations.resize_with(SLOTS + 1, || None);
        // SAFETY: the memory outlives the domain.
        unsafe { this.register(SLOTS, this.slots().source(), FI_SEND | FI_RECV | FI_READ | FI_WRITE)? };
        this.post_receives()?;
        Ok(this)
    }

    fn slots(&self) -> Sink<'static> {
        // SAFETY: no sink of the memory leaves `self`, and no reference is made to a buffer that is in use.
        unsafe { Sink::from_raw(self.memory.0.cast(), SLOTS * SLOT_BYTES) }
    }

    fn context(&self, slot: usize) -> *mut c_void {
        self.slots().as_ptr().wrapping_add(slot * SLOT_BYTES).cast()
    }

    fn slot_of(&self, context: *mut c_void) -> Option<usize> {
        Some(context.addr().wrapping_sub(self.context(0).addr()) / SLOT_BYTES).filter(|&slot| slot < SLOTS)
    }

    fn buffer(&self, slot: usize, len: usize) -> Sink<'static> {
        self.slots()
            .slice(slot * SLOT_BYTES + size_of::<fi_context2>()..(slot + 1) * SLOT_BYTES)
            .slice(0..len)
    }

    /// Registers a local buffer as registration number `index`, if the provider wants that.
    ///
    /// # Safety
    /// The buffer is valid until that registration is dropped.
    unsafe fn register(&mut self, index: usize, buffer: Source<'_>, access: u64) -> Result<()> {
        if self.domain.registers_local {
            // SAFETY: the caller's promise.
            self.domain.registrations[index] = Some(unsafe { self.domain.register(buffer, access) }?.0);
        }
        Ok(())
    }

    /// The descriptor for the buffer that `slot`'s operation uses.
    fn descriptor(&self, slot: usize) -> *mut c_void {
        let registration =
            self.domain.registrations[slot].as_ref().or(self.domain.registrations[SLOTS].as_ref());
        registration.map_or(null_mut(), |registration| registration.descriptor())
    }

    /// Whether a call that posts an operation took it.
    fn taken(&self, call: &str, result: isize) -> Result<bool> {
        if result == -FI_EAGAIN as isize {
            Ok(false)
        } else {
            self.domain.call.check(call, result as i32).map(|()| true)
        }
    }

    fn post_receives(&mut self) -> Result<()> {
        while let Some(&slot) = self.unposted.last() {
            let (endpoint, buffer) = (self.domain.endpoint.0, self.buffer(slot, MAX_MESSAGE).as_ptr().cast());
            // SAFETY: the slot is idle, and the memory outlives the endpoint.
            let result = unsafe {
                ((*(*endpoint).msg).recv)(
                    endpoint,
                    buffer,
                    MAX_MESSAGE,
                    self.descriptor(slot),
                    FI_ADDR_UNSPEC,
                    self.context(slot),
                )
            };
            if !self.taken("fi_recv", result)? {
                break;
            }
            self.unposted.pop();
        }
        Ok(())
    }

    /// # Safety
    /// `local` is valid and registered until the slot's operation completes.
    unsafe fn transfer(
        &self,
        slot: usize,
        to: Address,
        at: Remote,
        local: Source<'_>,
        write: bool,
    ) -> Result<bool> {
        let endpoint = self.domain.endpoint.0;
        let message = fi_msg_rma {
            msg_iov: &iovec { iov_base: local.as_ptr().cast_mut().cast(), iov_len: local.len() },
            desc: &mut self.descriptor(slot),
            iov_count: 1,
            addr: to,
            rma_iov: &fi_rma_iov { addr: at.address, len: local.len(), key: at.key },
            rma_iov_count: 1,
            context: self.context(slot),
            data: 0,
        };
        // SAFETY: the caller's promise. The provider does not keep the message or its vectors.
        unsafe {
            let ops = (*endpoint).rma;
            match write {
                true => self.taken(
                    "fi_write",
                    ((*ops).writemsg)(endpoint, &message, FI_COMPLETION | self.write_completion),
                ),
                false => self.taken("fi_read", ((*ops).readmsg)(endpoint, &message, FI_COMPLETION)),
            }
        }
    }

    /// Every atomic fetches, since fi_atomic(3) promises only of those that they are complete at the target. The `shm`
    /// provider applies wrong operands when the others ask for `FI_DELIVERY_COMPLETE`.
    fn atomic(&self, slot: usize, to: Address, at: Remote, atomic: Atomic) -> Result<bool> {
        let (endpoint, size, buffer) = (self.domain.endpoint.0, atomic.kind.size(), self.buffer(slot, 24));
        buffer.slice(8..8 + size).copy_from(word(&atomic.operand, size));
        buffer.slice(16..16 + size).copy_from(word(&atomic.expected, size));
        let [mut old, operand, expected] =
            [0, 8, 16].map(|at| fi_ioc { addr: buffer.as_ptr().wrapping_add(at).cast(), count: 1 });
        let desc: *mut *mut c_void = &mut self.descriptor(slot);
        let message = fi_msg_atomic {
            msg_iov: &operand,
            desc,
            iov_count: 1,
            addr: to,
            rma_iov: &fi_rma_ioc { addr: at.address, count: 1, key: at.key },
            rma_iov_count: 1,
            datatype: datatype(atomic.kind),
            op: operator(atomic.op).0,
            context: self.context(slot),
            data: 0,
        };
        let flags = FI_COMPLETION;
        // SAFETY: all three values are in the slot's buffer. The provider does not keep the message or its vectors.
        let result = unsafe {
            let ops = (*endpoint).atomic;
            match atomic.op {
                Op::CompareSwap => {
                    ((*ops).compwritemsg)(endpoint, &message, &expected, desc, 1, &mut old, desc, 1, flags)
                }
                _ => ((*ops).readwritemsg)(endpoint, &message, &mut old, desc, 1, flags),
            }
        };
        self.taken("fi_atomic", result)
    }

    /// Keeps the last free slot busy if its operation was taken.
    fn occupy(&mut self, taken: bool, pending: InUse) -> bool {
        let slot = self.free[self.free.len() - 1];
        if taken {
            self.pending[slot] = pending;
            self.free.pop();
        } else {
            self.domain.registrations[slot] = None;
        }
        taken
    }

    fn complete(&mut self, entry: fi_cq_msg_entry, handle: &mut dyn FnMut(Event<'_>)) {
        let Some(slot) = self.slot_of(entry.op_context) else { return };
        if slot < RECEIVING {
            let message = self.buffer(slot, entry.len);
            // SAFETY: the provider is done with the buffer until it is posted again.
            handle(Event::Message(unsafe { std::slice::from_raw_parts(message.as_ptr(), message.len()) }));
            return self.unposted.push(slot);
        }
        let InUse { ticket, copy_to } = self.pending[slot];
        copy_to.into_iter().for_each(|sink| sink.copy_from(self.buffer(slot, sink.len()).source()));
        self.domain.registrations[slot] = None;
        self.free.push(slot);
        ticket.into_iter().for_each(|ticket| handle(Event::Done(ticket)));
    }

    fn report_error(&mut self, handle: &mut dyn FnMut(Event<'_>)) {
        let queue = self.domain.queue.0;
        // SAFETY: zero is valid for every field. The second entry is room for the fields that later versions add.
        let (found, error) = unsafe {
            let mut entries: [fi_cq_err_entry; 2] = std::mem::zeroed();
            (((*(*queue).ops).readerr)(queue, entries.as_mut_ptr(), 0) > 0, entries[0])
        };
        match self.slot_of(error.op_context).filter(|_| found) {
            // None of our messages is too long for its buffer, so this one is a stranger's.
            Some(slot) if slot < RECEIVING => self.unposted.push(slot),
            Some(slot) => {
                handle(Event::Failed(self.pending[slot].ticket, self.domain.call.describe(error.err)))
            }
            // An injected message has no slot, but reports its failure all the same.
            None if found && error.flags & FI_SEND != 0 => {
                handle(Event::Failed(None, self.domain.call.describe(error.err)))
            }
            None => {}
        }
    }
}

impl Endpoint for FabricEndpoint {
    fn name(&self) -> &[u8] {
        &self.domain.name
    }

    fn resolve(&mut self, name: &[u8]) -> Result<Address> {
        self.sockets.iter_mut().for_each(|sockets| sockets.add_peer(name));
        self.domain.resolve(name)
    }

    fn connected(&mut self) {
        self.sockets.iter().for_each(Sockets::hide);
    }

    fn supports(&self, atomic: Atomic) -> bool {
        self.supported[atomic.op as usize][atomic.kind as usize]
    }

    unsafe fn expose(&mut self, memory: Sink<'_>) -> Result<Remote> {
        // SAFETY: the caller's promise.
        let (registration, remote) =
            unsafe { self.domain.register(memory.source(), FI_REMOTE_READ | FI_REMOTE_WRITE) }?;
        self.domain.exposed.push((registration, remote));
        Ok(remote)
    }

    fn withdraw(&mut self, memory: Remote) {
        let found = self.domain.exposed.iter().rposition(|exposed| exposed.1 == memory);
        found.map(|index| self.domain.exposed.remove(index));
    }

    unsafe fn post(
        &mut self,
        to: Address,
        at: Remote,
        operation: Operation<'_>,
        ticket: u64,
    ) -> Result<bool> {
        let Some(&slot) = self.free.last() else { return Ok(false) };
        let short = operation.len() <= MAX_MESSAGE;
        // SAFETY: the slot's buffer is idle and registered. The caller keeps a borrowed buffer valid until `complete`,
        // which is its last use and drops its registration.
        let (taken, copy_to) = unsafe {
            match operation {
                Operation::Write(source) if short => {
                    let buffer = self.buffer(slot, source.len());
                    buffer.copy_from(source);
                    (self.transfer(slot, to, at, buffer.source(), true)?, None)
                }
                Operation::Read(sink) if short => (
                    self.transfer(slot, to, at, self.buffer(slot, sink.len()).source(), false)?,
                    Some(sink.unbound()),
                ),
                Operation::Write(source) => {
                    self.register(slot, source, FI_WRITE)?;
                    (self.transfer(slot, to, at, source, true)?, None)
                }
                Operation::Read(sink) => {
                    self.register(slot, sink.source(), FI_READ)?;
                    (self.transfer(slot, to, at, sink.source(), false)?, None)
                }
                Operation::Accumulate(..) => unreachable!("sums travel in messages"),
                Operation::Atomic(atomic, old) => {
                    (self.atomic(slot, to, at, atomic)?, old.map(|old| old.unbound()))
                }
            }
        };
        Ok(self.occupy(taken, InUse { ticket: Some(ticket), copy_to }))
    }

    fn send(&mut self, to: Address, message: &[u8]) -> Result<bool> {
        let endpoint = self.domain.endpoint.0;
        if message.len() <= self.inject_size {
            // SAFETY: the provider copies the bytes before it returns.
            let result =
                unsafe { ((*(*endpoint).msg).inject)(endpoint, message.as_ptr().cast(), message.len(), to) };
            return self.taken("fi_inject", result);
        }
        let Some(&slot) = self.free.last() else { return Ok(false) };
        let buffer = self.buffer(slot, message.len());
        buffer.copy_from(Source::new(message));
        let message = fi_msg {
            msg_iov: &iovec { iov_base: buffer.as_ptr().cast(), iov_len: buffer.len() },
            desc: &mut self.descriptor(slot),
            iov_count: 1,
            addr: to,
            context: self.context(slot),
            data: 0,
        };
        // SAFETY: the bytes are in the slot's buffer. The provider does not keep the message or its vector.
        let result =
            unsafe { ((*(*endpoint).msg).sendmsg)(endpoint, &message, FI_COMPLETION | FI_INJECT_COMPLETE) };
        let taken = self.taken("fi_send", result)?;
        Ok(self.occupy(taken, InUse::default()))
    }

    fn poll(&mut self, handle: &mut dyn FnMut(Event<'_>)) -> Result<()> {
        // Buffers go back now rather than when they are emptied, so that a message is handled sooner.
        self.post_receives()?;
        let queue = self.domain.queue.0;
        let mut entries = [fi_cq_msg_entry { op_context: null_mut(), flags: 0, len: 0 }; 16];
        // SAFETY: the queue is open, and has this format.
        match unsafe { ((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), entries.len()) } {
            count @ 0.. => entries[..count as usize].iter().for_each(|&entry| self.complete(entry, handle)),
            result if result == -FI_EAVAIL as isize => self.report_error(handle),
            result => _ = self.taken("fi_cq_read", result)?,
        }
        Ok(())
    }

    fn may_sleep(&mut self) -> Result<Sleep> {
        self.sockets.iter_mut().try_for_each(Sockets::check_accepts)?;
        self.post_receives().map(|()| self.domain.may_sleep())
    }
}
