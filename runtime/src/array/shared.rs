//! An array that is made at run time, and its changes of phase.
#![allow(unsafe_code)]

use super::reading::array_methods;
use super::view::View;
use super::{Array, AtomicValue, Atomics, Frozen, Layout, Window};
use crate::progress::Awaited;
use crate::team::Team;
use crate::team::history::{ARGUMENTS, Call};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// An array whose elements are spread over the members of a team. [`Team::alloc`] makes one.
///
/// It is in one *phase* at a time, which all members [enter](Team::enter) together:
///
/// | Enter with | You get | Your part | Other parts |
/// |---|---|---|---|
/// | [`as_local`](Self::as_local) | `&mut [T]` | anything | nothing |
/// | [`as_frozen`](Self::as_frozen) | [`Frozen`] | `&[T]` | get; `&[T]` on this node |
/// | [`as_window`](Self::as_window) | [`Window`] | put, get | put, get |
/// | [`as_atomics`](Self::as_atomics) | [`Atomics`] | atomics, waits | atomics |
///
/// Dropping it is not collective. Its memory is reused once every member has dropped it and then reached a barrier or
/// an allocation.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array: Shared<u64> = world.alloc(100, Dist::Blocked)?;
///     world.enter(array.as_atomics()).add(42, 1);
///     assert_eq!(world.enter(array.as_frozen()).get(42), world.size() as u64);
///     Ok(())
/// }
/// ```
pub struct Shared<T> {
    /// Other owners are pending collectives that use it.
    pub(crate) array: Arc<Array>,
    element: PhantomData<fn() -> T>,
}

/// A request to put an array in the phase whose view is `V`. See [`Team::enter`].
#[must_use = "pass it to `Team::enter`"]
pub struct Phase<'a, V> {
    /// Borrowed from a `&mut Shared`, so this PE has no other view.
    array: &'a Arc<Array>,
    /// An index into `NAMES`.
    code: u64,
    /// May be called once all members have entered.
    view: unsafe fn(&'a Arc<Array>) -> V,
}

const NAMES: [&str; 4] = ["as_local", "as_frozen", "as_window", "as_atomics"];

impl<T> Shared<T> {
    array_methods!(self => self.array);
}

impl<T: Pod> Shared<T> {
    pub(crate) fn new(array: Array) -> Self {
        Self { array: Arc::new(array), element: PhantomData }
    }

    /// Asks for the phase in which each PE has its own part to itself.
    pub fn as_local(&mut self) -> Phase<'_, &mut [T]> {
        /// # Safety
        /// Every member has entered the local phase, and this PE has no other view while the result lives.
        #[expect(clippy::mut_from_ref, reason = "the reference comes from a `&mut Shared`")]
        unsafe fn local<T: Pod>(array: &Arc<Array>) -> &'_ mut [T] {
            let part =
                View::<T>::new(array, false).part(array.members.rank).expect("a PE is on its own node");
            // SAFETY: the others had completed their operations and given up their views when they entered. They get no
            // new one without this PE, which needs the `&mut Shared` for that.
            unsafe { &mut *part }
        }
        Phase { array: &self.array, code: 0, view: local }
    }

    /// Asks for the phase in which nobody writes.
    pub fn as_frozen(&mut self) -> Phase<'_, Frozen<'_, T>> {
        Phase { array: &self.array, code: 1, view: |array| Frozen(View::new(array, false)) }
    }

    /// Asks for the phase in which every member puts and gets.
    pub fn as_window(&mut self) -> Phase<'_, Window<'_, T>> {
        Phase { array: &self.array, code: 2, view: |array| Window(View::new(array, false)) }
    }

    /// Asks for the phase in which every member applies atomics.
    pub fn as_atomics(&mut self) -> Phase<'_, Atomics<'_, T>>
    where
        T: AtomicValue,
    {
        Phase { array: &self.array, code: 3, view: |array| Atomics(View::new(array, true)) }
    }
}

/// What [`Team::enter`] takes: a [`Phase`], or a tuple of up to eight.
#[diagnostic::on_unimplemented(
    message = "`enter` does not take `{Self}`",
    label = "expected `array.as_local()`, `as_frozen()`, `as_window()` or `as_atomics()`, or a tuple of those"
)]
pub trait Phases: sealed::Sealed<Granted = Self::Views> {
    /// The view, or a tuple of the views.
    type Views;
}

mod sealed {
    pub trait Sealed {
        type Granted;

        /// Each array, and the code of its phase.
        fn requests(&self) -> impl Iterator<Item = (&super::Arc<super::Array>, u64)>;

        /// # Safety
        /// Every member has asked for the same, with its operations on the arrays complete.
        unsafe fn grant(self) -> Self::Granted;
    }
}

impl<V> Phases for Phase<'_, V> {
    type Views = V;
}

impl<V> sealed::Sealed for Phase<'_, V> {
    type Granted = V;

    fn requests(&self) -> impl Iterator<Item = (&Arc<Array>, u64)> {
        std::iter::once((self.array, self.code))
    }

    #[inline(always)]
    unsafe fn grant(self) -> V {
        // SAFETY: the caller's promise.
        unsafe { (self.view)(self.array) }
    }
}

macro_rules! tuples {
    ($(($($view:ident $index:tt),*))*) => {$(
        impl<$($view),*> Phases for ($(Phase<'_, $view>,)*) {
            type Views = ($($view,)*);
        }

        impl<$($view),*> sealed::Sealed for ($(Phase<'_, $view>,)*) {
            type Granted = ($($view,)*);

            fn requests(&self) -> impl Iterator<Item = (&Arc<Array>, u64)> {
                [$((self.$index.array, self.$index.code)),*].into_iter()
            }

            #[inline(always)]
            unsafe fn grant(self) -> Self::Granted {
                // SAFETY: the caller's promise.
                unsafe { ($(self.$index.grant(),)*) }
            }
        }
    )*};
}

tuples! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl Team {
    /// Puts an array in a new phase, or a tuple of arrays with one barrier, and gives the views. Collective.
    ///
    /// It completes every operation that any thread of this PE has issued, and then waits until every member has asked
    /// for the same. Panics if another team allocated an array.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let (mut old, mut new) = (world.alloc_each::<f64>(8)?, world.alloc_each::<f64>(8)?);
    ///     let (old, new) = world.enter((old.as_frozen(), new.as_local()));
    ///     new[0] = old.get(0) + 1.0;
    ///     Ok(())
    /// }
    /// ```
    #[inline]
    #[track_caller]
    pub fn enter<P: Phases>(&mut self, phases: P) -> P::Views {
        let mut requests = [None; ARGUMENTS];
        requests.iter_mut().zip(phases.requests()).for_each(|(slot, request)| *slot = Some(request));
        self.agree_on_phases(requests);
        // SAFETY: the barrier compared each array's id and phase, after each member had drained.
        unsafe { phases.grant() }
    }

    #[track_caller]
    fn agree_on_phases(&mut self, requests: [Option<(&Arc<Array>, u64)>; ARGUMENTS]) {
        let arrays = || requests.iter().flatten().map(|request| request.0);
        let ours = arrays().all(|array| Arc::ptr_eq(&array.members, &self.as_ref().0));
        assert!(ours, "`enter` was called on another team than the one that allocated the array");

        let shown = requests.map(|request| request.map_or(0, |(array, code)| array.number << 2 | code));
        let call = Call::new(const { Call::hash_text("enter") }, shown, describe);
        // No array is asked for twice, so different requests have sums that differ by a number that nobody can predict.
        let seals = requests.iter().flatten().map(|&(array, code)| array.seals[code as usize]);
        self.sealed_collective(call, seals.fold(0, u64::wrapping_add), |comm, site| {
            let unshared = || arrays().all(|array| Arc::strong_count(array) == 1).then_some(());
            if unshared().is_none() {
                comm.pe().wait(Awaited::Call(site), unshared);
            }
            // Pairs with the Release in the drop of a pending collective's `Arc`.
            fence(Ordering::Acquire);
            comm.barrier(site);
        });
    }
}

fn describe(requests: &[u64; ARGUMENTS]) -> String {
    let requests = requests.iter().filter(|&&request| request != 0);
    let shown: Vec<String> =
        requests.map(|&word| format!("array #{}.{}()", word >> 2, NAMES[word as usize & 3])).collect();
    format!("enter({})", shown.join(", "))
}

impl<T> AsRef<Layout> for Shared<T> {
    #[inline]
    fn as_ref(&self) -> &Layout {
        &self.array.layout
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shared").field(&self.array.layout).finish()
    }
}

impl<V> fmt::Debug for Phase<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Phase").field(&NAMES[self.code as usize]).finish()
    }
}
