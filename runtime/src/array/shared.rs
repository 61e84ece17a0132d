//! An array that is made at run time, and the views of the phase that it is in.
#![allow(unsafe_code)]

use super::phase::{Kind, Phase, Remembered};
use super::reading::array_methods;
use super::view::View;
use super::{Array, AtomicValue, Atomics, Frozen, Layout, Window};
use bytemuck::Pod;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

/// An array whose elements are spread over the members of a team. [`Team::alloc`](crate::Team::alloc) makes one.
///
/// It is in one *phase* at a time, which all members [enter](crate::Team::enter) together. A new one is in the local
/// phase. It remembers its phase, and gives the view again with no team and no barrier:
///
/// | Enter with | You get | And again from | Your part | Other parts |
/// |---|---|---|---|---|
/// | [`as_local`](Self::as_local) | `&mut [T]` | [`local_mut`](Self::local_mut), [`local`](Self::local) | anything | nothing |
/// | [`as_frozen`](Self::as_frozen) | [`Frozen`] | [`frozen`](Self::frozen), [`local`](Self::local) | `&[T]` | get; `&[T]` on this node |
/// | [`as_window`](Self::as_window) | [`Window`] | [`window`](Self::window) | put, get | put, get |
/// | [`as_atomics`](Self::as_atomics) | [`Atomics`] | [`atomics`](Self::atomics) | atomics, waits | atomics |
///
/// Dropping it is not collective. Its memory is reused once every member has dropped it and then reached a barrier or
/// an allocation.
///
/// ```
/// use pgas::prelude::*;
///
/// fn dot(team: &mut Team, x: &Shared<u64>, y: &Shared<u64>) -> u64 {
///     team.all_reduce(x.local().iter().zip(y.local()).map(|(x, y)| x * y).sum(), |a, b| a + b)
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array: Shared<u64> = world.alloc(100, Dist::Blocked)?;
///     array.local_mut().fill(2);
///     assert_eq!(dot(world, &array, &array), 400);
///
///     world.enter(array.as_atomics()).add(42, 1);
///     world.enter(array.as_frozen());
///     assert_eq!(array.frozen().get(42), 2 + world.size() as u64);
///     Ok(())
/// }
/// ```
pub struct Shared<T> {
    /// Other owners are pending collectives that use it.
    pub(crate) array: Arc<Array>,
    /// It changes only through `&mut self`, and so never under a view.
    phase: Remembered,
    element: PhantomData<fn() -> T>,
}

impl<T> Shared<T> {
    array_methods!(self => self.array);

    pub(crate) fn is_window(&self) -> bool {
        self.phase.is(Kind::Window)
    }
}

impl<T: Pod> Shared<T> {
    /// No member has a view of the array, which the call `at` has made.
    pub(crate) fn new(array: Array, at: &'static Location<'static>) -> Self {
        Self { array: Arc::new(array), phase: Remembered::new(at), element: PhantomData }
    }

    /// Asks for the phase in which each PE has its own part to itself.
    pub fn as_local(&mut self) -> Phase<'_, &mut [T]> {
        // SAFETY: the others had completed their operations and given up their views when they entered. They get no
        // new one without this PE, which needs the `&mut Shared` for that.
        Phase::new(&self.array, &mut self.phase, Kind::Local, |array| unsafe { &mut *array.own_part() })
    }

    /// Asks for the phase in which nobody writes.
    pub fn as_frozen(&mut self) -> Phase<'_, Frozen<'_, T>> {
        Phase::new(&self.array, &mut self.phase, Kind::Frozen, |array| Frozen(View::new(array, false)))
    }

    /// Asks for the phase in which every member puts and gets.
    pub fn as_window(&mut self) -> Phase<'_, Window<'_, T>> {
        Phase::new(&self.array, &mut self.phase, Kind::Window, |array| Window(View::new(array, false)))
    }

    /// Asks for the phase in which every member applies atomics.
    pub fn as_atomics(&mut self) -> Phase<'_, Atomics<'_, T>>
    where
        T: AtomicValue,
    {
        Phase::new(&self.array, &mut self.phase, Kind::Atomics, |array| Atomics(View::new(array, true)))
    }

    /// This PE's part. Not collective.
    ///
    /// Panics unless the array is in the local or the frozen phase, and names the line of its last `enter`.
    #[inline]
    #[track_caller]
    pub fn local(&self) -> &[T] {
        self.phase.require("local", &[Kind::Local, Kind::Frozen]);
        // SAFETY: in these phases no other PE writes the part. This PE needs `&mut self` to write it, and no member can
        // leave the phase before this PE does, which takes `&mut self` too.
        unsafe { &*self.array.own_part() }
    }

    /// This PE's part, to change. Not collective.
    ///
    /// Panics unless the array is in the local phase, and names the line of its last `enter`.
    #[inline]
    #[track_caller]
    pub fn local_mut(&mut self) -> &mut [T] {
        self.phase.require("local_mut", &[Kind::Local]);
        // SAFETY: as in `as_local`. If the array is new, no member has ever had a view of this part.
        unsafe { &mut *self.array.own_part() }
    }

    /// The view of the frozen phase. Not collective.
    ///
    /// Panics if the array is in another phase, and names the line of its last `enter`.
    #[inline]
    #[track_caller]
    pub fn frozen(&self) -> Frozen<'_, T> {
        self.phase.require("frozen", &[Kind::Frozen]);
        Frozen(View::new(&self.array, false))
    }

    /// The view of the window phase. Not collective.
    ///
    /// Panics if the array is in another phase, and names the line of its last `enter`.
    #[inline]
    #[track_caller]
    pub fn window(&self) -> Window<'_, T> {
        self.phase.require("window", &[Kind::Window]);
        Window(View::new(&self.array, false))
    }

    /// The view of the atomics phase. Not collective.
    ///
    /// Panics if the array is in another phase, and names the line of its last `enter`.
    #[inline]
    #[track_caller]
    pub fn atomics(&self) -> Atomics<'_, T>
    where
        T: AtomicValue,
    {
        self.phase.require("atomics", &[Kind::Atomics]);
        Atomics(View::new(&self.array, true))
    }
}

impl Array {
    /// This PE's part, whose elements are of type `T`.
    #[inline]
    fn own_part<T>(&self) -> *mut [T] {
        let (start, len) = (self.block.extent.range.start, self.layout.part_len(self.members.rank));
        let bytes = self.pe().segments.own(start..start + len * size_of::<T>());
        std::ptr::slice_from_raw_parts_mut(bytes.as_ptr().cast(), len)
    }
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
