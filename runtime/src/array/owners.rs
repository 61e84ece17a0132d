//! For collectives in which each element's owner does the work.

use super::words::{atomic, from_bits, to_bits};
use super::{AtomicInteger, AtomicNumber, Frozen, Layout, Shared};
use crate::memory::atomic::Op;
use crate::team::Handle;
use std::sync::Arc;

/// A word that stands for the array, for members to compare. `None` unless `team` allocated it.
pub fn array_id<T>(view: Frozen<'_, T>, team: &Handle) -> Option<u64> {
    Arc::ptr_eq(&view.0.array.members, &team.0).then_some(view.0.array.id)
}

/// Whether `team` allocated the array, whatever its phase.
pub fn is_of_team<T>(array: &Shared<T>, team: &Handle) -> bool {
    Arc::ptr_eq(&array.array.members, &team.0)
}

/// The most elements that one member holds.
pub fn longest_part(layout: &Layout) -> usize {
    layout.longest_part()
}

/// The integer 1.
#[inline(always)]
pub fn one<T: AtomicInteger>() -> T {
    from_bits(1)
}

/// What an atomic add of `value` makes of `old`.
#[inline(always)]
pub fn wrapping_sum<T: AtomicNumber>(old: T, value: T) -> T {
    from_bits(atomic(Op::Add, value).result(to_bits(old)))
}
