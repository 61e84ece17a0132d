//! The element types that have atomics.

use super::GlobalPtr;
use crate::memory::atomic::{Atomic, Kind, Op};
use bytemuck::Pod;
use std::ops::Neg;

pub trait Sealed: Pod {
    const KIND: Kind;

    /// What subtracting adds.
    fn negated(self) -> Self {
        self
    }
}

/// A type that can be loaded, stored, swapped and compared atomically: a 32- or 64-bit integer or float, or a
/// [`GlobalPtr`]. See [`Atomics`](super::Atomics) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic operations",
    note = "atomics take `u32`, `i32`, `u64`, `i64`, `usize`, `isize`, `f32`, `f64` and `GlobalPtr<_>`"
)]
pub trait AtomicValue: Sealed + Pod {}

/// An [`AtomicValue`] that also has add, subtract, minimum and maximum: an integer or a float.
pub trait AtomicNumber: AtomicValue {}

/// An [`AtomicNumber`] that also has and, or and xor: an integer.
pub trait AtomicInteger: AtomicNumber {}

macro_rules! numbers {
    ($negate:ident, $($type:ty => $kind:ident),*) => {$(
        impl AtomicValue for $type {}
        impl AtomicNumber for $type {}
        impl Sealed for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn negated(self) -> Self {
                self.$negate()
            }
        }
    )*};
}

numbers!(wrapping_neg, u32 => U32, i32 => I32, u64 => U64, i64 => I64, usize => U64, isize => I64);
numbers!(neg, f32 => F32, f64 => F64);

impl AtomicInteger for u32 {}
impl AtomicInteger for i32 {}
impl AtomicInteger for u64 {}
impl AtomicInteger for i64 {}
impl AtomicInteger for usize {}
impl AtomicInteger for isize {}

impl<T: 'static> AtomicValue for GlobalPtr<T> {}
impl<T: 'static> Sealed for GlobalPtr<T> {
    const KIND: Kind = Kind::U64;
}

#[inline(always)]
pub(super) fn to_bits<T: AtomicValue>(value: T) -> u64 {
    let mut bits = 0;
    bytemuck::bytes_of_mut(&mut bits)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    bits
}

#[inline(always)]
pub(super) fn from_bits<T: AtomicValue>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&bits)[..size_of::<T>()])
}

#[inline(always)]
pub(super) fn atomic<T: AtomicValue>(op: Op, operand: T) -> Atomic {
    Atomic::new(op, T::KIND, to_bits(operand))
}

#[inline(always)]
pub(super) fn compare_swap<T: AtomicValue>(expected: T, new: T) -> Atomic {
    Atomic::compare_swap(T::KIND, to_bits(expected), to_bits(new))
}

/// Calls `$define` with each operation that takes one operand: its bound, its two names, its code, how its operand is
/// prepared, and what it does.
macro_rules! for_each_update {
    ($define:ident) => {
        $define!(AtomicNumber, add, fetch_add, Add, clone, "Adds `value` to an element. Integers wrap.");
        $define!(
            AtomicNumber,
            sub,
            fetch_sub,
            Add,
            negated,
            "Subtracts `value` from an element. Integers wrap."
        );
        $define!(
            AtomicNumber,
            min,
            fetch_min,
            Min,
            clone,
            "Replaces an element with `value` if that is less."
        );
        $define!(
            AtomicNumber,
            max,
            fetch_max,
            Max,
            clone,
            "Replaces an element with `value` if that is greater."
        );
        $define!(
            AtomicInteger,
            and,
            fetch_and,
            And,
            clone,
            "Replaces an element with its bitwise and with `value`."
        );
        $define!(
            AtomicInteger,
            or,
            fetch_or,
            Or,
            clone,
            "Replaces an element with its bitwise or with `value`."
        );
        $define!(
            AtomicInteger,
            xor,
            fetch_xor,
            Xor,
            clone,
            "Replaces an element with its bitwise xor with `value`."
        );
    };
}

pub(super) use for_each_update;
