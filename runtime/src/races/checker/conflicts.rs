//! Which kinds of access may not overlap.

use crate::races::entry::Kind::{self, *};

impl Kind {
    pub(super) fn writes(self) -> bool {
        match self {
            Load | Get | Wait { .. } => false,
            Store | Put | Accumulate | Signal { .. } | Lock => true,
            CpuAtomic { writes } | Atomic { writes, .. } | Buffer { writes } | Collective { writes } => {
                writes
            }
        }
    }

    /// Whether the program does it without the library.
    pub(super) fn is_plain(self) -> bool {
        matches!(self, Load | Store | CpuAtomic { .. })
    }

    /// Whether it comes after the operations that were fenced before it.
    pub(super) fn obeys_fences(self) -> bool {
        matches!(self, Store | Put | Accumulate | Atomic { .. } | Signal { .. } | Collective { .. })
    }

    /// Whether two accesses to one byte race unless they are ordered.
    pub(super) fn conflicts_with(self, other: Self, are_of_one_pe: bool) -> bool {
        // A race that the library has no part in is ThreadSanitizer's to find.
        let is_ours = !(are_of_one_pe && self.is_plain() && other.is_plain());
        is_ours && (self.writes() || other.writes()) && !self.suits(other) && !other.suits(self)
    }

    fn suits(self, other: Self) -> bool {
        match (self, other) {
            (Accumulate, Accumulate) | (Lock, Lock) | (CpuAtomic { .. }, CpuAtomic { .. }) => true,
            (Atomic { number, size, is_apart, .. }, Atomic { number: n, size: s, is_apart: a, .. }) => {
                (number, size, is_apart) == (n, s, a)
            }
            (Signal { .. }, Signal { .. }) => self == other,
            (Wait { size }, Atomic { size: its, .. }) => size == its,
            (Wait { size }, Signal { .. }) => size == 8,
            // Before version 1.5 a put was the way to set a flag, and most programs still do so.
            (Wait { .. }, Put | Store | CpuAtomic { .. }) => true,
            _ => false,
        }
    }
}
