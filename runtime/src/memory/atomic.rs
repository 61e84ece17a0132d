//! Atomic operations as data, and how the CPU applies them.
#![allow(unsafe_code)]

use super::racy::Sink;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The type of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

/// What is done to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Load,
    Store,
    Swap,
    CompareSwap,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Kind {
    pub(crate) const ALL: [Self; 6] = [Self::U32, Self::I32, Self::F32, Self::U64, Self::I64, Self::F64];

    #[inline(always)]
    pub(crate) const fn size(self) -> usize {
        if matches!(self, Self::U32 | Self::I32 | Self::F32) { 4 } else { 8 }
    }
}

impl Op {
    pub const ALL: [Self; 10] = {
        use Op::*;
        [Load, Store, Swap, CompareSwap, Add, Min, Max, And, Or, Xor]
    };
}

/// One atomic operation. Values are bit patterns, zero-extended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    pub op: Op,
    pub kind: Kind,
    pub operand: u64,
    /// What `CompareSwap` expects to find.
    pub expected: u64,
}

impl Atomic {
    /// An operation that does not depend on the type gets the unsigned one, which is what networks support best.
    /// That also makes floats compare by their bits.
    #[inline(always)]
    pub fn new(op: Op, kind: Kind, operand: u64) -> Self {
        let typed = matches!((op, kind), (Op::Min | Op::Max, _) | (Op::Add, Kind::F32 | Kind::F64));
        let unsigned = if kind.size() == 4 { Kind::U32 } else { Kind::U64 };
        Self { op, kind: if typed { kind } else { unsigned }, operand, expected: 0 }
    }

    #[inline(always)]
    pub fn compare_swap(kind: Kind, expected: u64, new: u64) -> Self {
        Self { expected, ..Self::new(Op::CompareSwap, kind, new) }
    }

    /// What a word that holds `old` holds afterwards. `Min` and `Max` keep it unless the operand compares beyond it.
    #[inline(always)]
    pub fn result(self, old: u64) -> u64 {
        let new = self.operand;
        let float = |bits: u64| f32::from_bits(bits as u32);
        let less = |a: u64, b: u64| match self.kind {
            Kind::U32 | Kind::U64 => a < b,
            Kind::I32 => (a as i32) < b as i32,
            Kind::I64 => (a as i64) < b as i64,
            Kind::F32 => float(a) < float(b),
            Kind::F64 => f64::from_bits(a) < f64::from_bits(b),
        };
        match (self.op, self.kind) {
            (Op::Store | Op::Swap, _) => new,
            (Op::CompareSwap, _) if old == self.expected => new,
            (Op::Min, _) if less(new, old) => new,
            (Op::Max, _) if less(old, new) => new,
            (Op::Load | Op::CompareSwap | Op::Min | Op::Max, _) => old,
            (Op::Add, Kind::F32) => (float(old) + float(new)).to_bits().into(),
            (Op::Add, Kind::F64) => (f64::from_bits(old) + f64::from_bits(new)).to_bits(),
            (Op::Add, Kind::U32 | Kind::I32) => (old as u32).wrapping_add(new as u32).into(),
            (Op::Add, _) => old.wrapping_add(new),
            (Op::And, _) => old & new,
            (Op::Or, _) => old | new,
            (Op::Xor, _) => old ^ new,
        }
    }

    /// Applies the operation to `word`, which must be one aligned word. Gives what it held, or 0 for a `Store`.
    #[inline(always)]
    pub fn apply(self, word: Sink<'_>) -> u64 {
        assert!(word.len() == self.kind.size() && word.as_ptr().addr().is_multiple_of(word.len()));
        // SAFETY: a sink is writable, and the size and alignment were just checked.
        unsafe { self.apply_at(word.as_ptr()) }
    }

    /// As `apply`. Writes release and reads acquire, so a flag publishes what its writer had completed.
    ///
    /// # Safety
    /// `word` is writable and aligned for `self.kind`.
    #[inline(always)]
    pub unsafe fn apply_at(self, word: *mut u8) -> u64 {
        macro_rules! on {
            ($atomic:ty, $int:ty, $unsigned:pat) => {{
                // SAFETY: the caller's promise.
                let word = unsafe { <$atomic>::from_ptr(word.cast()) };
                let new = self.operand as $int;
                let either = |(Ok(old) | Err(old)): Result<$int, $int>| old;
                u64::from(match (self.op, self.kind) {
                    (Op::Load, _) => word.load(Acquire),
                    (Op::Store, _) => {
                        word.store(new, Release);
                        0
                    }
                    (Op::Swap, _) => word.swap(new, AcqRel),
                    (Op::CompareSwap, _) => {
                        either(word.compare_exchange(self.expected as $int, new, AcqRel, Acquire))
                    }
                    (Op::Add, $unsigned) => word.fetch_add(new, AcqRel),
                    (Op::And, _) => word.fetch_and(new, AcqRel),
                    (Op::Or, _) => word.fetch_or(new, AcqRel),
                    (Op::Xor, _) => word.fetch_xor(new, AcqRel),
                    _ => either(
                        word.fetch_update(AcqRel, Acquire, |old| Some(self.result(old.into()) as $int)),
                    ),
                })
            }};
        }
        if self.kind.size() == 4 { on!(AtomicU32, u32, Kind::U32) } else { on!(AtomicU64, u64, Kind::U64) }
    }
}
