//! The phase in which any PE applies atomics.

use super::reading::{ordering_methods, view_impls};
use super::view::View;
use super::words::{atomic, compare_swap, for_each_update, from_bits, to_bits};
use super::{At, AtomicInteger, AtomicNumber, AtomicValue};
use crate::memory::atomic::Op;

/// A view of an array on which every member applies atomic operations. Threads may share it.
///
/// No call is collective. One that returns a value is complete on return, and *acquires*: it is followed by whatever
/// the writer of that value had completed. The others return at once and arrive without any further call, like a put.
/// One thread's operations on one element take effect in program order.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut counter = world.alloc::<usize>(1, Dist::On(0))?;
///     let counter = world.enter(counter.as_atomics());
///     let ticket = counter.fetch_add(0, 1);
///     world.barrier();
///     assert!(ticket < world.size() && counter.load(0) == world.size());
///     Ok(())
/// }
/// ```
pub struct Atomics<'a, T>(pub(super) View<'a, T>);

view_impls!(Atomics);

impl<T: AtomicValue> Atomics<'_, T> {
    /// Reads an element.
    #[inline(always)]
    #[track_caller]
    pub fn load(&self, at: impl At<T>) -> T {
        from_bits(self.0.atomic::<true>("load", at, atomic(Op::Load, T::zeroed())))
    }

    /// Writes an element.
    #[inline(always)]
    #[track_caller]
    pub fn store(&self, at: impl At<T>, value: T) {
        self.0.atomic::<false>("store", at, atomic(Op::Store, value));
    }

    /// Writes an element, and gives its old value.
    #[inline(always)]
    #[track_caller]
    pub fn swap(&self, at: impl At<T>, value: T) -> T {
        from_bits(self.0.atomic::<true>("swap", at, atomic(Op::Swap, value)))
    }

    /// Writes `new` if the element has the same bits as `old`. Gives what it held: as `Ok` if it was written, else as
    /// `Err`. It never fails spuriously.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(&self, at: impl At<T>, old: T, new: T) -> Result<T, T> {
        let found = self.0.atomic::<true>("compare_exchange", at, compare_swap(old, new));
        if found == to_bits(old) { Ok(old) } else { Err(from_bits(found)) }
    }

    ordering_methods!();
}

macro_rules! update {
    ($bound:ident, $name:ident, $fetching:ident, $op:ident, $prepare:ident, $doc:literal) => {
        impl<T: $bound> Atomics<'_, T> {
            #[doc = $doc]
            #[inline(always)]
            #[track_caller]
            pub fn $name(&self, at: impl At<T>, value: T) {
                self.0.atomic::<false>(stringify!($name), at, atomic(Op::$op, value.$prepare()));
            }

            #[doc = concat!($doc, " Gives the old value.")]
            #[inline(always)]
            #[track_caller]
            pub fn $fetching(&self, at: impl At<T>, value: T) -> T {
                from_bits(self.0.atomic::<true>(stringify!($fetching), at, atomic(Op::$op, value.$prepare())))
            }
        }
    };
}

for_each_update!(update);
