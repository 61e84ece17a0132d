//! What all views are made of, and the inlined path: check the bounds, load the base, test it, access.
#![allow(unsafe_code)]

use super::index::Position;
use super::{Array, At, Layout};
use crate::memory::atomic::Atomic;
use crate::memory::racy::{self, Sink, Source};
use crate::observe::order::Order;
use crate::rma::inline::Bases;
use crate::site::Site;
use crate::transport::Operation;
use bytemuck::Pod;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// Everything that the inlined path reads is copied in here, so that it can stay in registers.
pub struct View<'a, T> {
    reads: Bases<'a>,
    writes: Bases<'a>,
    /// The array's offset in every segment.
    start: usize,
    pub(super) layout: Layout,
    /// Whether a quiet or a fence takes more than an instruction.
    syncs_far: bool,
    pub(super) array: &'a Arc<Array>,
    element: PhantomData<fn() -> T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T: Pod> View<'a, T> {
    /// The caller answers for the phase: no member holds a `&mut` to the array while the view is used, nor a `&` if the
    /// view is used to write.
    #[inline(always)]
    pub(super) fn new(array: &'a Arc<Array>, atomic: bool) -> Self {
        assert_eq!(array.element, size_of::<T>());
        Self {
            reads: if atomic { array.members.tables.atomics() } else { array.members.tables.gets() },
            writes: if atomic { array.members.tables.atomics() } else { array.members.tables.puts() },
            start: array.block.extent.range.start,
            layout: array.layout,
            syncs_far: array.pe().net.is_some() || array.pe().settings.races,
            array,
            element: PhantomData,
        }
    }

    /// An element's owner and offset, and its address if the inlined path can reach it. The array's start is aligned
    /// for `T` and to 128 bytes, so an element of 2, 4 or 8 bytes is aligned to its size.
    #[inline(always)]
    fn locate(&self, bases: Bases<'_>, at: impl At<T>) -> Option<(usize, usize, Option<*mut T>)> {
        let (pe, offset) = match at.position() {
            Position::Global(global) => self.layout.try_locate(global),
            Position::Pointer(bits) => self.layout.try_locate(bits.wrapping_sub(self.array.id) as usize),
            Position::InPart(pe, offset) => self.layout.has_offset(pe, offset).then_some((pe, offset)),
        }?;
        match bases.address(pe, self.start) {
            Some(part) => Some((pe, offset, Some(part.cast::<T>().wrapping_add(offset)))),
            None => (pe < self.layout.pes()).then_some((pe, offset, None)),
        }
    }

    /// As `locate`, for reading.
    #[inline(always)]
    pub(super) fn try_find(&self, at: impl At<T>) -> Option<(usize, usize, Option<*mut T>)> {
        self.locate(self.reads, at)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn find(&self, at: impl At<T>) -> (usize, usize, Option<*mut T>) {
        self.find_in(self.reads, at)
    }

    #[inline(always)]
    #[track_caller]
    fn find_in(&self, bases: Bases<'_>, at: impl At<T>) -> (usize, usize, Option<*mut T>) {
        match self.locate(bases, at) {
            Some(found) => found,
            None => self.array.out_of_range(at.position(), 1),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn get(&self, at: impl At<T>) -> T {
        #[cold]
        #[inline(never)]
        fn far<T: Pod>(array: &Array, site: Site, pe: usize, offset: usize) -> T {
            let mut value = T::zeroed();
            array.run(site, pe, offset, Operation::Read(Sink::of(&mut value)));
            value
        }
        match self.find(at) {
            // SAFETY: `find` checked the bounds, the array keeps the mapping alive, and the phase allows reading.
            (_, _, Some(element)) => unsafe { racy::load(element) },
            (pe, offset, None) => far(self.array, Site::here("get"), pe, offset),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn put(&self, at: impl At<T>, value: T) {
        #[cold]
        #[inline(never)]
        fn far<T: Pod>(array: &Array, site: Site, pe: usize, offset: usize, value: T) {
            array.run(site, pe, offset, Operation::Write(Source::of(&value)));
        }
        match self.find_in(self.writes, at) {
            // SAFETY: as in `get`, and the phase allows writing.
            (_, _, Some(element)) => unsafe { racy::store(element, value) },
            (pe, offset, None) => far(self.array, Site::here("put"), pe, offset, value),
        }
    }

    /// Applies an atomic of `T`'s size, and gives the old value if `FETCH`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn atomic<const FETCH: bool>(
        &self,
        call: &'static str,
        at: impl At<T>,
        atomic: Atomic,
    ) -> u64 {
        #[cold]
        #[inline(never)]
        fn far<const FETCH: bool>(
            array: &Array,
            site: Site,
            pe: usize,
            offset: usize,
            atomic: Atomic,
        ) -> u64 {
            if !FETCH {
                array.run(site, pe, offset, Operation::Atomic(atomic, None));
                return 0;
            }
            array.pe().fetch(site, array.place(pe, offset), atomic)
        }
        assert_eq!(atomic.kind.size(), size_of::<T>());
        match self.find_in(self.writes, at) {
            // SAFETY: as in `put`. The element has the atomic's size, and is aligned to it.
            (_, _, Some(element)) => unsafe { atomic.apply_at(element.cast()) },
            (pe, offset, None) => far::<FETCH>(self.array, Site::here(call), pe, offset, atomic),
        }
    }

    /// Orders the calling thread's operations, or with `SeqCst` completes them.
    #[inline(always)]
    #[track_caller]
    pub(super) fn sync(&self, call: &'static str, ordering: Ordering, only: Option<usize>) {
        #[cold]
        #[inline(never)]
        fn far(array: &Array, site: Site, ordering: Ordering, only: Option<usize>) {
            let (pe, only) = (array.pe(), only.map(|pe| array.members.world.get(pe)));
            match ordering {
                Ordering::SeqCst => pe.quiet(site, only),
                _ => pe.fence(site),
            }
            pe.tell_order(
                move || if ordering == Ordering::SeqCst { Order::Quiet(only) } else { Order::Fence },
            );
        }
        if let Some(pe) = only.filter(|&pe| pe >= self.layout.pes()) {
            self.array.out_of_range(Position::InPart(pe, 0), 0);
        }
        if self.syncs_far {
            far(self.array, Site::here(call), ordering, only);
        }
        // Pairs with the acquiring read of whatever is written next.
        fence(ordering);
    }

    /// `len` elements from `offset` on in the part of member `pe`, if every part has those and the inlined path reaches it.
    #[inline(always)]
    pub(super) fn common_bytes(&self, pe: usize, offset: usize, len: usize) -> Option<Sink<'a>> {
        let first = self.reads.address(pe, self.start)?.cast::<T>().wrapping_add(offset);
        // SAFETY: the elements are within the part, and the array keeps the mapping alive. As with `part`, the caller
        // writes only in a phase that allows it.
        (offset.checked_add(len)? <= self.layout.shortest_part())
            .then(|| unsafe { Sink::from_raw(first.cast(), len * size_of::<T>()) })
    }

    /// The part of member `pe`, if it is on this node. It is the caller's business whether references to it may be made.
    #[inline]
    #[track_caller]
    pub(super) fn part(&self, pe: usize) -> Option<*mut [T]> {
        #[cold]
        fn far(array: &Array, pe: usize) -> Option<Sink<'_>> {
            array.pe().nearby(array.place(pe, 0), 0, false)
        }
        let len = self.layout.part_len(pe);
        let first = self.common_bytes(pe, 0, 0).or_else(|| far(self.array, pe))?;
        Some(std::ptr::slice_from_raw_parts_mut(first.as_ptr().cast(), len))
    }
}

impl Array {
    /// Does one operation at a checked position.
    #[inline(always)]
    pub(super) fn run(&self, site: Site, pe: usize, offset: usize, operation: Operation<'_>) {
        self.pe().run(site, self.place(pe, offset), operation);
    }
}
