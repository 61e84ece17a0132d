//! The word in which a C entry point passes its name, element type and operation, and the status that it returns.

use pgas_runtime::raw::{Completion, Races, called_from};
use std::ffi::c_int;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One routine of the C API, in one register.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Routine {
    /// The same on every PE, so that collectives can compare it.
    pub name: u32,
    size: u8,
    pub number: Number,
    /// Whether it is a non-blocking one.
    deferred: bool,
    pub operation: Operation,
}

/// What the elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Number {
    Signed = b'i',
    Unsigned = b'u',
    Real = b'r',
    Complex = b'c',
}

/// What is done to them, in a family of routines that share a function.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Operation {
    None = 0,
    Load = b'l',
    Store = b's',
    Swap = b'x',
    CompareSwap = b'?',
    Add = b'+',
    Multiply = b'*',
    And = b'&',
    Or = b'|',
    Xor = b'^',
    Min = b'<',
    Max = b'>',
    Wait = b'w',
    Test = b't',
}

/// The text of a [`Routine::name`].
pub fn name_of(name: u64) -> &'static str {
    unsafe extern "C" {
        static pgas_shmem_names: u8;
    }
    // SAFETY: the generator wrote ASCII of that length at that offset.
    unsafe {
        let start = (&raw const pgas_shmem_names).add(name as usize >> 8);
        str::from_utf8_unchecked(std::slice::from_raw_parts(start, name as usize & 0xff))
    }
}

/// Has every entry point say from now on where it was called from.
pub fn report_callers() {
    unsafe extern "C" {
        safe static pgas_shmem_wants_callers: AtomicBool;
    }
    pgas_shmem_wants_callers.store(true, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_called_from(routine: Routine, address: usize) {
    called_from(routine.into(), address);
    Races::enter_routine(routine.number as u8, routine.deferred);
}

/// What a routine returns: 0 for success.
pub fn status(succeeded: bool) -> c_int {
    if succeeded { 0 } else { -1 }
}

impl Routine {
    /// The bytes in an element.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.size.into()
    }

    /// The bytes in `count` elements, or more than any memory has.
    #[inline(always)]
    pub fn bytes(self, count: usize) -> usize {
        count.saturating_mul(self.size())
    }

    #[inline(always)]
    pub fn completion(self) -> Completion {
        if self.deferred { Completion::Deferred } else { Completion::Blocking }
    }

    /// A key that orders as the integer with these zero-extended `bits` does.
    #[inline(always)]
    pub fn rank_of(self, bits: u64) -> u64 {
        bits ^ u64::from(self.number == Number::Signed) << (8 * self.size() - 1)
    }
}

impl From<Routine> for &'static str {
    #[inline]
    fn from(routine: Routine) -> Self {
        name_of(routine.name.into())
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}
