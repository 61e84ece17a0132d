//! Changing the phases of arrays, with one checked barrier.
#![allow(unsafe_code)]

use super::phase::{Change, Kind, NAMES, Phase};
use crate::hash::fold;
use crate::observe::order::Order;
use crate::progress::Awaited;
use crate::team::Team;
use crate::team::history::{ARGUMENTS, Call};
use sealed::{Changes, Sealed};
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// What [`Team::enter`] takes: a [`Phase`], or a tuple of up to eight, an array or a `Vec`. Those may be nested.
#[diagnostic::on_unimplemented(
    message = "`enter` does not take `{Self}`",
    label = "expected `array.as_local()`, `as_frozen()`, `as_window()` or `as_atomics()`, or a tuple or a `Vec` of those"
)]
pub trait Phases: Sealed<Granted = Self::Views> {
    /// The view, or the views in the shape of the requests.
    type Views;
}

mod sealed {
    pub trait Changes {
        fn for_each(&mut self, visit: &mut dyn FnMut(&mut super::Change<'_>));
    }

    pub trait Sealed: Changes {
        type Granted;

        /// # Safety
        /// Every member has asked for the same, with its operations on the arrays complete.
        unsafe fn grant(self) -> Self::Granted;
    }
}

/// Implements the traits for a type, given how to visit its requests and how to grant them.
macro_rules! phases {
    ([$($generics:tt)*] $type:ty => $views:ty, |$this:ident, $visit:ident| $for_each:expr, $grant:expr) => {
        impl<$($generics)*> Phases for $type {
            type Views = $views;
        }

        impl<$($generics)*> Changes for $type {
            fn for_each(&mut $this, $visit: &mut dyn FnMut(&mut Change<'_>)) {
                $for_each;
            }
        }

        impl<$($generics)*> Sealed for $type {
            type Granted = $views;

            #[inline(always)]
            unsafe fn grant($this) -> $views {
                // SAFETY: the caller's promise.
                unsafe { $grant }
            }
        }
    };
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        phases!([$($part: Phases),*] ($($part,)*) => ($($part::Views,)*),
            |self, visit| ($(self.$index.for_each(visit),)*), ($(self.$index.grant(),)*));
    )*};
}

phases!([V] Phase<'_, V> => V, |self, visit| visit(&mut self.change), Phase::grant(self));
phases!([P: Phases] Vec<P> => Vec<P::Views>,
    |self, visit| self.iter_mut().for_each(|part| part.for_each(visit)),
    self.into_iter().map(|part| part.grant()).collect());
phases!([P: Phases, const N: usize] [P; N] => [P::Views; N],
    |self, visit| self.iter_mut().for_each(|part| part.for_each(visit)),
    self.map(|part| part.grant()));
tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

/// Marks the last word that a call shows as a count of further requests.
const MORE: u64 = 1 << 63;

impl Team {
    /// Puts an array in a new phase, or a tuple or a `Vec` of arrays with one barrier, and gives the views. Collective.
    ///
    /// It completes every operation that any thread of this PE has issued, and then waits until every member has asked
    /// for the same. Panics if another team allocated an array.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let mut terms = (0..10).map(|_| world.alloc_each::<f64>(8)).collect::<Result<Vec<_>, _>>()?;
    ///     let mut sum = world.alloc_each::<f64>(8)?;
    ///     let requests: Vec<_> = terms.iter_mut().map(Shared::as_frozen).collect();
    ///     let (terms, sum) = world.enter((requests, sum.as_local()));
    ///     sum[0] = terms.iter().map(|term| term.get(0)).sum();
    ///     Ok(())
    /// }
    /// ```
    #[inline]
    #[track_caller]
    pub fn enter<P: Phases>(&mut self, mut phases: P) -> P::Views {
        self.agree_on_phases(&mut phases);
        // SAFETY: the barrier compared each array's id and phase, after each member had drained.
        unsafe { phases.grant() }
    }

    #[track_caller]
    fn agree_on_phases(&mut self, changes: &mut dyn Changes) {
        let (mut shown, mut count, mut order, mut seal, mut ours) = ([0; ARGUMENTS], 0, 0, 0u64, true);
        changes.for_each(&mut |&mut Change { array, kind, .. }| {
            let word = array.number << 2 | kind as u64;
            match shown.get_mut(count) {
                Some(slot) => *slot = word,
                None => shown[ARGUMENTS - 1] = MORE | (count + 2 - ARGUMENTS) as u64,
            }
            (count, order) = (count + 1, fold(order, word));
            // No array is asked for twice, so different requests have sums that differ by a number that nobody can predict.
            seal = seal.wrapping_add(array.seals[kind as usize]);
            ours &= Arc::ptr_eq(&array.members, &self.as_ref().0);
        });
        assert!(ours, "`enter` was called on another team than the one that allocated the array");

        let call = Call::new(const { Call::hash_text("enter") }, shown, describe);
        self.sealed_collective(if count > ARGUMENTS { call.and(order) } else { call }, seal, |comm, site| {
            changes.for_each(&mut |change| {
                change.begin(site.at);
                let (start, is_frozen) = (change.array.block.extent.range.start, change.kind == Kind::Frozen);
                comm.pe().tell_order(move || Order::Entered { start, is_frozen });
                let unshared = || (Arc::strong_count(change.array) == 1).then_some(());
                if unshared().is_none() {
                    comm.pe().wait(Awaited::Call(site), unshared);
                }
            });
            // Pairs with the Release in the drop of a pending collective's `Arc`.
            fence(Ordering::Acquire);
            comm.barrier(site);
        });
    }
}

fn describe(requests: &[u64; ARGUMENTS]) -> String {
    let show = |&word: &u64| match word & MORE {
        0 => format!("array #{}.as_{}()", word >> 2, NAMES[word as usize & 3]),
        _ => format!("and {} more", word - MORE),
    };
    let shown: Vec<String> = requests.iter().filter(|&&request| request != 0).map(show).collect();
    format!("enter({})", shown.join(", "))
}
