//! The memory that an endpoint lends to its provider. Each operation takes a slot of it.
#![allow(unsafe_code)]

use crate::memory::racy::Sink;
use crate::transport::MAX_MESSAGE;
use pgas_libfabric_sys::*;
use std::ffi::c_void;

/// The first slots receive messages, and the others are for operations.
pub(super) const RECEIVING: usize = 16;
pub(super) const SLOTS: usize = RECEIVING + 64;

/// What a message points to. Under `FI_ASYNC_IOV` the provider may read these until the operation completes.
#[repr(C)]
pub(super) struct Vectors {
    pub descriptor: *mut c_void,
    pub bytes: iovec,
    pub range: fi_rma_iov,
    /// An atomic's old value, operand and expected value, and its target.
    pub values: [fi_ioc; 3],
    pub word: fi_rma_ioc,
}

#[repr(C)]
struct Slot {
    context: fi_context2,
    vectors: Vectors,
    buffer: [u8; MAX_MESSAGE],
}

pub(super) struct Slots(*mut [u64]);

// SAFETY: it owns the memory.
unsafe impl Send for Slots {}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the endpoint is closed.
        drop(unsafe { Box::from_raw(self.0) });
    }
}

impl Slots {
    pub fn new() -> Self {
        Self(Box::into_raw(vec![0; SLOTS * size_of::<Slot>() / 8].into_boxed_slice()))
    }

    pub fn all(&self) -> Sink<'static> {
        // SAFETY: no sink of the memory leaves the endpoint, and no reference is made to a buffer that is in use.
        unsafe { Sink::from_raw(self.0.cast(), SLOTS * size_of::<Slot>()) }
    }

    fn field(&self, slot: usize, offset: usize) -> Sink<'static> {
        self.all().slice(slot * size_of::<Slot>() + offset..(slot + 1) * size_of::<Slot>())
    }

    pub fn context(&self, slot: usize) -> *mut c_void {
        self.field(slot, 0).as_ptr().cast()
    }

    pub fn vectors(&self, slot: usize) -> *mut Vectors {
        self.field(slot, std::mem::offset_of!(Slot, vectors)).as_ptr().cast()
    }

    pub fn buffer(&self, slot: usize, len: usize) -> Sink<'static> {
        self.field(slot, std::mem::offset_of!(Slot, buffer)).slice(0..len)
    }

    pub fn with_context(&self, context: *mut c_void) -> Option<usize> {
        Some(context.addr().wrapping_sub(self.0.addr()) / size_of::<Slot>()).filter(|&slot| slot < SLOTS)
    }
}
