//! UPC's eleven operators.

use pgas_runtime::support::Sequence;
use std::ops::{BitAnd, BitOr, BitXor};

pub trait Sealed<T>: Send + Sync + 'static {
    /// Its position in `NAMES`.
    const CODE: u64;
    const COMMUTES: bool = true;

    fn apply(&self, left: T, right: T) -> T;
}

/// How a reduction combines two elements of type `T`: [`Add`], [`Mult`], [`And`], [`Or`], [`Xor`], [`LogAnd`],
/// [`LogOr`], [`Min`], [`Max`], [`Func`] or [`NonCommFunc`]. See [`reduce`](super::reduce) for an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operator on `{T}`",
    note = "wrap a function in `upc::Func` or `upc::NonCommFunc`; `And`, `Or` and `Xor` take no floats"
)]
pub trait Operator<T>: Sealed<T> {}

pub(super) fn name(code: u64) -> &'static str {
    const NAMES: [&str; 11] =
        ["Add", "Mult", "And", "Or", "Xor", "LogAnd", "LogOr", "Min", "Max", "Func", "NonCommFunc"];
    NAMES[code as usize % NAMES.len()]
}

/// The primitive integers and floats.
pub trait Number: Copy + PartialOrd {
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($plus:expr, $times:expr; $($type:ty)*) => {$(
        impl Number for $type {
            const ZERO: Self = 0 as $type;
            const ONE: Self = 1 as $type;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

numbers!(Self::wrapping_add, Self::wrapping_mul; u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize isize);
numbers!(std::ops::Add::add, std::ops::Mul::mul; f32 f64);

macro_rules! operators {
    ($($doc:literal $name:ident = $code:literal, [$($bound:tt)*], |$left:ident, $right:ident| $result:expr;)*) => {$(
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl<T: $($bound)*> Operator<T> for $name {}
        impl<T: $($bound)*> Sealed<T> for $name {
            const CODE: u64 = $code;

            #[inline(always)]
            fn apply(&self, $left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}

operators! {
    "The sum of numbers. Integers wrap." Add = 0, [Number], |a, b| a.plus(b);
    "The product of numbers. Integers wrap." Mult = 1, [Number], |a, b| a.times(b);
    "Bitwise and." And = 2, [BitAnd<Output = T>], |a, b| a & b;
    "Bitwise or." Or = 3, [BitOr<Output = T>], |a, b| a | b;
    "Bitwise xor." Xor = 4, [BitXor<Output = T>], |a, b| a ^ b;
    "1 if neither number is 0, else 0." LogAnd = 5, [Number], |a, b| if a != T::ZERO && b != T::ZERO { T::ONE } else { T::ZERO };
    "1 if either number is not 0, else 0." LogOr = 6, [Number], |a, b| if a != T::ZERO || b != T::ZERO { T::ONE } else { T::ZERO };
    "The least number. A NaN is passed over." Min = 7, [Number], |a, b| a.least(b);
    "The greatest number. A NaN is passed over." Max = 8, [Number], |a, b| a.greatest(b);
}

/// A function that is associative and commutative. Any thread of the PE may run it.
#[derive(Clone, Copy, Debug)]
pub struct Func<F>(pub F);

/// A function that is only associative, so its operands keep their order. Any thread of the PE may run it.
#[derive(Clone, Copy, Debug)]
pub struct NonCommFunc<F>(pub F);

macro_rules! functions {
    ($($name:ident = $code:literal, $commutes:literal;)*) => {$(
        impl<T, F: Fn(T, T) -> T + Send + Sync + 'static> Operator<T> for $name<F> {}
        impl<T, F: Fn(T, T) -> T + Send + Sync + 'static> Sealed<T> for $name<F> {
            const CODE: u64 = $code;
            const COMMUTES: bool = $commutes;

            #[inline(always)]
            fn apply(&self, left: T, right: T) -> T {
                self.0(left, right)
            }
        }
    )*};
}

functions! {
    Func = 9, true;
    NonCommFunc = 10, false;
}

/// The order in which an operator may take the members.
#[inline(always)]
pub(super) fn sequence<T, O: Operator<T>>(_: &O) -> Sequence {
    if O::COMMUTES { Sequence::ByNode } else { Sequence::ByRank }
}
