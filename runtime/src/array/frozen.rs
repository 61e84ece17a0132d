//! The phase in which nobody writes.
#![allow(unsafe_code)]

use super::At;
use super::reading::{readable, view_impls};
use super::view::View;
use crate::memory::racy::Sink;
use crate::site::Site;
use crate::transport::Operation;
use bytemuck::Pod;

/// A view of an array that no member writes, so every part on this node is an ordinary slice. Threads may share it.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut ones = world.alloc::<u64>(1000, Dist::Cyclic)?;
///     world.enter(ones.as_local()).fill(1);
///     let frozen = world.enter(ones.as_frozen());
///     assert_eq!(frozen.iter().sum::<u64>(), 1000);
///     assert!(frozen.local().iter().all(|&one| one == 1));
///     Ok(())
/// }
/// ```
pub struct Frozen<'a, T>(pub(super) View<'a, T>);

view_impls!(Frozen);
readable!(Frozen);

impl<'a, T: Pod> Frozen<'a, T> {
    /// This PE's part. Not collective.
    #[inline]
    pub fn local(&self) -> &'a [T] {
        self.part(self.0.layout.rank()).expect("a PE is on its own node")
    }

    /// The part of `pe`, if that is on this node: UPC's `upc_cast`. Not collective.
    #[inline]
    #[track_caller]
    pub fn part(&self, pe: usize) -> Option<&'a [T]> {
        // SAFETY: every member has entered the frozen phase, with all writes complete. None can leave it before this PE
        // does, which takes the `&mut` that `'a` holds. The block is not reused before this PE drops the array.
        self.0.part(pe).map(|part| unsafe { &*part })
    }

    /// Every element of the whole array, in global order. They are fetched in bulk. Not collective.
    pub fn iter(&self) -> Iter<'a, T> {
        Iter { array: *self, fetched: 0, buffer: Vec::new(), next: 0 }
    }
}

impl<'a, T: Pod> IntoIterator for Frozen<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

/// The iterator of [`Frozen::iter`]. See [`Frozen`] for an example.
#[derive(Clone, Debug)]
pub struct Iter<'a, T> {
    array: Frozen<'a, T>,
    /// The global index after the buffer's last element.
    fetched: usize,
    buffer: Vec<T>,
    next: usize,
}

impl<T: Pod> Iter<'_, T> {
    /// Fetches the next elements, of which there may be none.
    #[cold]
    fn refill(&mut self) {
        self.buffer.resize(self.array.0.array.step().min(self.array.len() - self.fetched), T::zeroed());
        self.array.get_slice(self.fetched, &mut self.buffer);
        (self.fetched, self.next) = (self.fetched + self.buffer.len(), 0);
    }
}

impl<T: Pod> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.next == self.buffer.len() {
            self.refill();
        }
        let value = *self.buffer.get(self.next)?;
        self.next += 1;
        Some(value)
    }

    /// Fetches nothing that it skips.
    fn nth(&mut self, skipped: usize) -> Option<T> {
        let buffered = skipped.min(self.buffer.len() - self.next);
        self.next += buffered;
        self.fetched += (skipped - buffered).min(self.array.len() - self.fetched);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.array.len() - self.fetched + self.buffer.len() - self.next;
        (left, Some(left))
    }

    fn fold<B, F: FnMut(B, T) -> B>(mut self, mut state: B, mut step: F) -> B {
        while self.len() > 0 {
            state = self.buffer[self.next..].iter().copied().fold(state, &mut step);
            self.refill();
        }
        state
    }
}

impl<T: Pod> ExactSizeIterator for Iter<'_, T> {}
impl<T: Pod> std::iter::FusedIterator for Iter<'_, T> {}
