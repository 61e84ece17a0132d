//! The memory that an endpoint lends to its provider. Each operation takes a slot of it.
#![allow(unsafe_code)]

use crate::error::{OrCannot, Result};
use crate::memory::racy::Sink;
use nix::errno::Errno;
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

/// What comes before a slot's buffer.
#[repr(C)]
struct Head {
    context: fi_context2,
    vectors: Vectors,
}

pub(super) struct Slots {
    memory: *mut [u64],
    /// The length of each buffer, which is a multiple of 8.
    pub capacity: usize,
}

// SAFETY: it owns the memory.
unsafe impl Send for Slots {}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and the endpoint is closed.
        drop(unsafe { Box::from_raw(self.memory) });
    }
}

impl Slots {
    pub fn new(capacity: usize) -> Result<Self> {
        assert!(capacity.is_multiple_of(8));
        let words = bytemuck::try_zeroed_slice_box(SLOTS * (size_of::<Head>() + capacity) / 8);
        let words = words.map_err(|()| Errno::ENOMEM).or_cannot("allocate the network's buffers")?;
        Ok(Self { memory: Box::into_raw(words), capacity })
    }

    fn stride(&self) -> usize {
        size_of::<Head>() + self.capacity
    }

    pub fn all(&self) -> Sink<'static> {
        // SAFETY: no sink of the memory leaves the endpoint, and no reference is made to a buffer that is in use.
        unsafe { Sink::from_raw(self.memory.cast(), SLOTS * self.stride()) }
    }

    fn field(&self, slot: usize, offset: usize) -> Sink<'static> {
        self.all().slice(slot * self.stride() + offset..(slot + 1) * self.stride())
    }

    pub fn context(&self, slot: usize) -> *mut c_void {
        self.field(slot, 0).as_ptr().cast()
    }

    pub fn vectors(&self, slot: usize) -> *mut Vectors {
        self.field(slot, std::mem::offset_of!(Head, vectors)).as_ptr().cast()
    }

    pub fn buffer(&self, slot: usize, len: usize) -> Sink<'static> {
        self.field(slot, size_of::<Head>()).slice(0..len)
    }

    pub fn with_context(&self, context: *mut c_void) -> Option<usize> {
        Some(context.addr().wrapping_sub(self.memory.addr()) / self.stride()).filter(|&slot| slot < SLOTS)
    }
}
