//! The methods that several views have, written once.

use super::view::View;

pub trait Sealed<'a, T>: Copy {
    fn view(self) -> View<'a, T>;
}

/// A view that can be read with gets: a [`Window`](super::Window) or a [`Frozen`](super::Frozen).
///
/// See [`Window::copy_from`](super::Window::copy_from) for an example.
pub trait Readable<'a, T>: Sealed<'a, T> {}

/// What an array and all its views can say of the array. `$array` leads from `$this` to it.
macro_rules! array_methods {
    ($this:ident => $array:expr) => {
        /// Where the elements are. Not collective.
        #[inline]
        pub fn layout(&$this) -> $crate::Layout {
            *AsRef::<$crate::Layout>::as_ref($this)
        }

        /// The number of elements in the whole array. Not collective.
        #[inline]
        pub fn len(&$this) -> usize {
            $this.layout().len()
        }

        /// Whether the array has no elements. Not collective.
        #[inline]
        pub fn is_empty(&$this) -> bool {
            $this.len() == 0
        }

        /// The pointer to an element. As a global index, `at` may also be one past the end. Not collective.
        #[track_caller]
        pub fn ptr(&$this, at: impl $crate::At<T>) -> $crate::GlobalPtr<T> {
            use $crate::array::index::Start;
            let index = match $array.check(at.position(), 0) {
                Start::Global(index) => index,
                Start::InPart(pe, offset) => $array.layout.global_index(pe, offset),
            };
            $crate::GlobalPtr::from_bits($array.id + index as u64)
        }

        /// The global index that `pointer` points to, or `None` if that is no element of this array. Not collective.
        pub fn index_of(&$this, pointer: $crate::GlobalPtr<T>) -> Option<usize> {
            Some(pointer.bits().wrapping_sub($array.id) as usize).filter(|&index| index < $this.len())
        }
    };
}

/// The impls of a view type, which wraps a [`View`].
macro_rules! view_impls {
    ($name:ident) => {
        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<'_, T> {}

        impl<T> AsRef<$crate::Layout> for $name<'_, T> {
            #[inline]
            fn as_ref(&self) -> &$crate::Layout {
                &self.0.layout
            }
        }

        impl<T> std::fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0.layout).finish()
            }
        }

        impl<T> $name<'_, T> {
            $crate::array::reading::array_methods!(self => self.0.array);
        }
    };
}

/// `quiet` and `fence`, for a view that can write.
macro_rules! ordering_methods {
    () => {
        /// Waits until all of the calling thread's operations, on all arrays, are complete at their targets. Not
        /// collective.
        #[inline(always)]
        #[track_caller]
        pub fn quiet(&self) {
            self.0.sync("quiet", std::sync::atomic::Ordering::SeqCst, None);
        }

        /// As [`quiet`](Self::quiet), but only for the operations whose target is `pe`.
        #[inline(always)]
        #[track_caller]
        pub fn quiet_toward(&self, pe: usize) {
            self.0.sync("quiet_toward", std::sync::atomic::Ordering::SeqCst, Some(pe));
        }

        /// As [`quiet`](Self::quiet), but for the operations that any thread of this PE has issued, on any context. Not
        /// collective.
        ///
        /// Call it after a parallel loop, whose threads have left operations in flight.
        #[doc(alias = "flush_all")]
        #[inline]
        #[track_caller]
        pub fn quiet_all_threads(&self) {
            self.0.array.pe().quiet_all_threads($crate::site::Site::here("quiet_all_threads"));
        }

        /// Makes the calling thread's earlier operations, on all arrays, take effect before its later writes. Not
        /// collective.
        #[inline(always)]
        #[track_caller]
        pub fn fence(&self) {
            self.0.sync("fence", std::sync::atomic::Ordering::Release, None);
        }
    };
}

/// The gets of a view type.
macro_rules! readable {
    ($name:ident) => {
        impl<'a, T> $crate::Readable<'a, T> for $name<'a, T> {}

        impl<'a, T> $crate::array::reading::Sealed<'a, T> for $name<'a, T> {
            fn view(self) -> View<'a, T> {
                self.0
            }
        }

        impl<T: Pod> $name<'_, T> {
            /// Reads one element. Not collective, and complete on return.
            #[inline(always)]
            #[track_caller]
            pub fn get(&self, at: impl At<T>) -> T {
                self.0.get(at)
            }

            /// Fills `into` with the elements from `at` on, in one transfer for each PE that holds any. Not collective,
            /// and complete on return.
            #[inline]
            #[track_caller]
            pub fn get_slice(&self, at: impl At<T>, into: &mut [T]) {
                self.0.array.transfer(
                    Site::here("get_slice"),
                    at.position(),
                    into.len(),
                    Operation::Read(Sink::new(into)),
                );
            }

            /// Reads the blocks of `shape`, of which the first is at `at`. Not collective, and complete on return.
            #[track_caller]
            pub fn get_strided(&self, at: impl At<T>, into: &mut [T], shape: $crate::Strided) {
                let buffer = Operation::Read(Sink::new(into));
                self.0.array.transfer_strided(Site::here("get_strided"), at.position(), shape, buffer);
            }

            /// Reads the element at `at[n]` into `into[n]`, for every `n`. Gets from other nodes are batched. Not
            /// collective, and complete on return.
            ///
            /// Panics if the lengths differ.
            #[track_caller]
            pub fn gather(&self, at: &[impl At<T>], into: &mut [T]) {
                assert!(
                    at.len() == into.len(),
                    "{} positions, but room for {} elements",
                    at.len(),
                    into.len()
                );
                let (view, site) = (self.0, Site::here("gather"));
                let failed: Result<(), _> = $crate::rma::InFlight::run(site, None, |in_flight| {
                    at.iter().zip(into).try_for_each(|(&at, slot)| {
                        let Some(found) = view.try_find(at) else { return Err(at) };
                        match found {
                            (pe, offset, None) => {
                                _ = view.array.start(in_flight, pe, offset, Operation::Read(Sink::of(slot)))
                            }
                            _ => *slot = view.get(at),
                        }
                        Ok(())
                    })
                });
                if let Err(at) = failed {
                    view.find(at);
                }
            }
        }
    };
}

pub(super) use {array_methods, ordering_methods, readable, view_impls};
