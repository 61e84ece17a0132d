//! libfabric's calls that post an operation from a slot, and that read completions.
//!
//! Nothing is injected except short messages, because an injected write or atomic does not report its arrival. Each call
//! gives `false` if the provider has no room for it now.
#![allow(unsafe_code)]

use super::atomics::{datatype, operator};
use super::domain::Domain;
use super::info::Info;
use super::provider::{AtomicSupport, Delivery};
use super::slots::{SLOTS, Slots};
use crate::error::Result;
use crate::memory::atomic::{Atomic, Op};
use crate::memory::racy::Source;
use crate::os::library::text;
use crate::transport::{Address, Remote, word};
use pgas_libfabric_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;

pub(super) struct Calls {
    /// Closed before the memory is freed. Its first registrations are those of the slots' own operations, and the next
    /// is the memory's.
    pub domain: Domain,
    pub slots: Slots,
    write_flags: u64,
    atomic_flags: u64,
}

/// An entry of the error queue.
pub(super) struct QueueError {
    pub slot: Option<usize>,
    pub flags: u64,
    pub cause: String,
}

impl Calls {
    pub fn open(offer: &Info) -> Result<Self> {
        let is_acknowledged = offer.row.delivery == Delivery::Acknowledged;
        let needs_delivery = offer.row.atomics == AtomicSupport::AdapterWithDelivery;
        let mut this = Self {
            domain: Domain::open(offer, if offer.row.short_queues { 2 * SLOTS } else { 0 })?,
            slots: Slots::new(offer.traits().max_message())?,
            write_flags: FI_COMPLETION
                | if is_acknowledged { FI_INJECT_COMPLETE } else { FI_DELIVERY_COMPLETE },
            atomic_flags: FI_COMPLETION | if needs_delivery { FI_DELIVERY_COMPLETE } else { 0 },
        };
        this.domain.registrations.resize_with(SLOTS + 1, || None);
        // SAFETY: the memory outlives the domain.
        unsafe { this.register(SLOTS, this.slots.all().source(), FI_SEND | FI_RECV | FI_READ | FI_WRITE)? };
        Ok(this)
    }

    /// Registers a local buffer as registration number `index`, if the provider wants that.
    ///
    /// # Safety
    /// The buffer is valid until that registration is dropped.
    pub unsafe fn register(&mut self, index: usize, buffer: Source<'_>, access: u64) -> Result<()> {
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

    fn taken(&self, call: &str, result: isize) -> Result<bool> {
        if result == -FI_EAGAIN as isize {
            Ok(false)
        } else {
            self.domain.check(call, result as i32).map(|()| true)
        }
    }

    /// # Safety
    /// The slot is idle.
    pub unsafe fn receive(&self, slot: usize) -> Result<bool> {
        let (endpoint, len) = (self.domain.endpoint.0, self.slots.capacity);
        let buffer = self.slots.buffer(slot, len).as_ptr().cast();
        let (descriptor, context) = (self.descriptor(slot), self.slots.context(slot));
        // SAFETY: the caller's promise, and the memory outlives the endpoint.
        self.taken("fi_recv", unsafe {
            ((*(*endpoint).msg).recv)(endpoint, buffer, len, descriptor, FI_ADDR_UNSPEC, context)
        })
    }

    /// `message` is no longer than the provider's inject size.
    pub fn inject(&self, to: Address, message: &[u8]) -> Result<bool> {
        let endpoint = self.domain.endpoint.0;
        // SAFETY: the provider copies the bytes before it returns.
        self.taken("fi_inject", unsafe {
            ((*(*endpoint).msg).inject)(endpoint, message.as_ptr().cast(), message.len(), to)
        })
    }

    /// # Safety
    /// The slot is idle.
    pub unsafe fn send(&self, slot: usize, to: Address, message: &[u8]) -> Result<bool> {
        let (endpoint, buffer) = (self.domain.endpoint.0, self.slots.buffer(slot, message.len()));
        buffer.copy_from(Source::new(message));
        // SAFETY: the caller's promise. All that the provider may keep is in the slot.
        self.taken("fi_send", unsafe {
            let vectors = self.slots.vectors(slot);
            (*vectors).descriptor = self.descriptor(slot);
            (*vectors).bytes = iovec { iov_base: buffer.as_ptr().cast(), iov_len: buffer.len() };
            let message = fi_msg {
                msg_iov: &raw const (*vectors).bytes,
                desc: &raw mut (*vectors).descriptor,
                iov_count: 1,
                addr: to,
                context: self.slots.context(slot),
                data: 0,
            };
            ((*(*endpoint).msg).sendmsg)(endpoint, &message, FI_COMPLETION | FI_INJECT_COMPLETE)
        })
    }

    /// # Safety
    /// The slot is idle. `local` is valid and registered until the slot's operation completes.
    pub unsafe fn transfer(
        &self,
        slot: usize,
        to: Address,
        at: Remote,
        local: Source<'_>,
        writes: bool,
    ) -> Result<bool> {
        let (endpoint, vectors) = (self.domain.endpoint.0, self.slots.vectors(slot));
        // SAFETY: the caller's promise. All else that the provider may keep is in the slot.
        unsafe {
            (*vectors).descriptor = self.descriptor(slot);
            (*vectors).bytes = iovec { iov_base: local.as_ptr().cast_mut().cast(), iov_len: local.len() };
            (*vectors).range = fi_rma_iov { addr: at.address, len: local.len(), key: at.key };
            let message = fi_msg_rma {
                msg_iov: &raw const (*vectors).bytes,
                desc: &raw mut (*vectors).descriptor,
                iov_count: 1,
                addr: to,
                rma_iov: &raw const (*vectors).range,
                rma_iov_count: 1,
                context: self.slots.context(slot),
                data: 0,
            };
            let ops = (*endpoint).rma;
            match writes {
                true => self.taken("fi_write", ((*ops).writemsg)(endpoint, &message, self.write_flags)),
                false => self.taken("fi_read", ((*ops).readmsg)(endpoint, &message, FI_COMPLETION)),
            }
        }
    }

    /// The old value goes to the start of the slot's buffer.
    ///
    /// Every atomic fetches, since fi_atomic(3) promises only of those that they are complete at the target. The `shm`
    /// provider applies wrong operands when the others ask for `FI_DELIVERY_COMPLETE`.
    ///
    /// # Safety
    /// The slot is idle.
    pub unsafe fn atomic(
        &self,
        slot: usize,
        to: Address,
        at: Remote,
        atomic: Atomic,
        fenced: bool,
    ) -> Result<bool> {
        let (endpoint, size, buffer) =
            (self.domain.endpoint.0, atomic.kind.size(), self.slots.buffer(slot, 24));
        buffer.slice(8..8 + size).copy_from(word(&atomic.operand, size));
        buffer.slice(16..16 + size).copy_from(word(&atomic.expected, size));
        let (vectors, flags) =
            (self.slots.vectors(slot), self.atomic_flags | if fenced { FI_FENCE } else { 0 });
        // SAFETY: the caller's promise. All that the provider may keep is in the slot.
        self.taken("fi_atomic", unsafe {
            (*vectors).descriptor = self.descriptor(slot);
            (*vectors).values =
                [0, 8, 16].map(|at| fi_ioc { addr: buffer.as_ptr().add(at).cast(), count: 1 });
            (*vectors).word = fi_rma_ioc { addr: at.address, count: 1, key: at.key };
            let [old, operand, expected] = [0, 1, 2].map(|index| &raw mut (*vectors).values[index]);
            let (desc, ops) = (&raw mut (*vectors).descriptor, (*endpoint).atomic);
            let message = fi_msg_atomic {
                msg_iov: operand,
                desc,
                iov_count: 1,
                addr: to,
                rma_iov: &raw const (*vectors).word,
                rma_iov_count: 1,
                datatype: datatype(atomic.kind),
                op: operator(atomic.op).0,
                context: self.slots.context(slot),
                data: 0,
            };
            match atomic.op {
                Op::CompareSwap => {
                    ((*ops).compwritemsg)(endpoint, &message, expected, desc, 1, old, desc, 1, flags)
                }
                _ => ((*ops).readwritemsg)(endpoint, &message, old, desc, 1, flags),
            }
        })
    }

    /// Makes progress, and gives how many `entries` it has filled. `None` if the next is a [`QueueError`].
    pub fn completions(&self, entries: &mut [fi_cq_msg_entry]) -> Result<Option<usize>> {
        let queue = self.domain.queue.0;
        // SAFETY: the queue is open, and has this format.
        match unsafe { ((*(*queue).ops).read)(queue, entries.as_mut_ptr().cast(), entries.len()) } {
            count @ 0.. => Ok(Some(count as usize)),
            result if result == -FI_EAVAIL as isize => Ok(None),
            result => self.taken("fi_cq_read", result).map(|_| Some(0)),
        }
    }

    pub fn failure(&self) -> Option<QueueError> {
        let (queue, mut buffer) = (self.domain.queue.0, [0; 256]);
        // SAFETY: zero is valid for every field. The second entry is room for the fields that later versions add. The
        // provider's data is valid until the next read, and its text ends within the buffer or is static.
        unsafe {
            let mut entries: [fi_cq_err_entry; 2] = std::mem::zeroed();
            (((*(*queue).ops).readerr)(queue, entries.as_mut_ptr(), 0) > 0).then_some(())?;
            let fi_cq_err_entry { op_context, flags, err, prov_errno, err_data, .. } = entries[0];
            let mut cause = self.domain.call.describe(err);
            if let Some(strerror) = (*(*queue).ops).strerror.filter(|_| prov_errno != 0) {
                let detail =
                    text(strerror(queue, prov_errno, err_data, buffer.as_mut_ptr(), buffer.len() - 1));
                cause += &format!(" (the provider's error {prov_errno}: {detail})");
            }
            Some(QueueError { slot: self.slots.with_context(op_context), flags, cause })
        }
    }
}
