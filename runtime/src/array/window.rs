//! The phase in which any PE puts and gets.

use super::reading::{ordering_methods, readable, view_impls};
use super::view::View;
use super::{At, Atomics, Readable, Strided};
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::{Sink, Source};
use crate::profile::Activity;
use crate::site::Site;
use crate::transport::Operation;
use bytemuck::Pod;
use std::sync::atomic::{Ordering, fence};

/// A view of an array through which every member puts and gets any element. Threads may share it.
///
/// A put returns once its source can be reused, and arrives without any further call. One thread's operations on one
/// element take effect in program order. Nothing else is ordered until [`fence`](Self::fence),
/// [`quiet`](Self::quiet) or a barrier. If operations on an element race, it gets arbitrary bits, and nothing else is
/// harmed.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut ranks = world.alloc_each::<usize>(1)?;
///     let window = world.enter(ranks.as_window());
///     let right = (world.rank() + 1) % world.size();
///     window.put((right, 0), world.rank());
///     world.barrier();
///     assert_eq!(window.get((right, 0)), world.rank());
///     Ok(())
/// }
/// ```
pub struct Window<'a, T>(pub(super) View<'a, T>);

/// What [`Window::put_signal`] does to the signal word. See there for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// Stores this value.
    Set(u64),
    /// Adds this value, atomically.
    Add(u64),
}

impl Signal {
    /// The place of the signal word, and the atomic for it.
    #[track_caller]
    fn aim(self, signals: Atomics<'_, u64>, word: impl At<u64>) -> (Place, Atomic) {
        let (pe, offset, _) = signals.0.find(word);
        let atomic = match self {
            Self::Set(value) => Atomic::new(Op::Store, Kind::U64, value),
            Self::Add(value) => Atomic::new(Op::Add, Kind::U64, value),
        };
        (signals.0.array.place(pe, offset), atomic)
    }
}

view_impls!(Window);
readable!(Window);

impl<T: Pod> Window<'_, T> {
    /// Writes one element. Not collective.
    #[inline(always)]
    #[track_caller]
    pub fn put(&self, at: impl At<T>, value: T) {
        self.0.put(at, value);
    }

    /// Writes `values` from `at` on, in one transfer for each PE that holds any. Not collective.
    #[inline]
    #[track_caller]
    pub fn put_slice(&self, at: impl At<T>, values: &[T]) {
        self.0.array.transfer(
            Site::here("put_slice"),
            at.position(),
            values.len(),
            Operation::Write(Source::new(values)),
        );
    }

    /// Writes the blocks of `shape`, of which the first goes to `at`. Not collective.
    #[track_caller]
    pub fn put_strided(&self, at: impl At<T>, values: &[T], shape: Strided) {
        let buffer = Operation::Write(Source::new(values));
        self.0.array.transfer_strided(Site::here("put_strided"), at.position(), shape, buffer);
    }

    /// Writes `values[n]` to `at[n]`, for every `n` in order. Not collective.
    ///
    /// Panics if the lengths differ.
    #[track_caller]
    pub fn scatter(&self, at: &[impl At<T>], values: &[T]) {
        assert!(at.len() == values.len(), "{} positions, but {} elements", at.len(), values.len());
        for (&at, &value) in at.iter().zip(values) {
            self.put(at, value);
        }
    }

    /// Writes `value` to `len` elements from `at` on. Not collective.
    #[track_caller]
    pub fn fill(&self, at: impl At<T>, len: usize, value: T) {
        let (array, start) = (self.0.array, self.0.array.check(at.position(), len));
        array.fill(Site::here("fill"), start, len, Source::new(&vec![value; len.min(array.step())]));
    }

    /// Copies `len` elements from `from` in `source` to `at` in this array. Neither side need be on this PE, and they
    /// may overlap. Not collective. On return the source has been read, and the writes are as after a put.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let mut cyclic = world.alloc::<u8>(64, Dist::Cyclic)?;
    ///     let mut blocked = world.alloc::<u8>(64, Dist::Blocked)?;
    ///     world.enter(cyclic.as_local()).fill(7);
    ///     let (from, to) = world.enter((cyclic.as_frozen(), blocked.as_window()));
    ///     if world.rank() == 0 {
    ///         to.copy_from(0, from, 0, 64);
    ///         assert_eq!(to.get(63), 7);
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn copy_from<'s>(&self, at: impl At<T>, source: impl Readable<'s, T>, from: impl At<T>, len: usize) {
        let (array, source) = (self.0.array, source.view().array);
        let (to, from) = (array.check(at.position(), len), source.check(from.position(), len));
        array.copy(Site::here("copy_from"), to, source, from, len);
    }

    /// Writes `values` from `at` on, and once they have arrived updates the word `word` of `signals`. Whoever sees the
    /// signal sees the values. Not collective.
    ///
    /// It is fastest when the values and the word are on one PE. It does not order any other operation.
    ///
    /// ```
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let (mut inbox, mut flags) = (world.alloc_each::<f32>(2)?, world.alloc_each::<u64>(1)?);
    ///     let (inbox, flags) = world.enter((inbox.as_window(), flags.as_atomics()));
    ///     let right = (world.rank() + 1) % world.size();
    ///     inbox.put_signal((right, 0), &[0.5, 1.5], flags, (right, 0), Signal::Set(1));
    ///     flags.wait_until(0, |flag| flag == 1);
    ///     assert_eq!(inbox.get((world.rank(), 1)), 1.5);
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn put_signal(
        &self,
        at: impl At<T>,
        values: &[T],
        signals: Atomics<'_, u64>,
        word: impl At<u64>,
        signal: Signal,
    ) {
        let (array, site, data) = (self.0.array, Site::here("put_signal"), Source::new(values));
        let (start, (word, atomic)) = (array.check(at.position(), values.len()), signal.aim(signals, word));
        let pe = array.pe();
        let _span = pe.call_span(Activity::Signal, site);
        let _signalling = pe.amend(move |now| now.signal = Some(word));
        match array.contiguous(start, values.len()).map(|(pe, offset)| array.place(pe, offset)) {
            _ if values.is_empty() => pe.signal(site, word, atomic),
            Some(place) if place.pe == word.pe => pe.put_signal(site, place, data, word, atomic),
            _ => {
                array.transfer_checked(site, start, values.len(), Operation::Write(data));
                self.complete_data(site);
                pe.signal(site, word, atomic);
            }
        }
    }

    /// As [`put_signal`](Self::put_signal), for the blocks of `shape`. Not collective.
    #[track_caller]
    pub fn put_strided_signal(
        &self,
        at: impl At<T>,
        values: &[T],
        shape: Strided,
        signals: Atomics<'_, u64>,
        word: impl At<u64>,
        signal: Signal,
    ) {
        let (array, site) = (self.0.array, Site::here("put_strided_signal"));
        let (word, atomic) = signal.aim(signals, word);
        let _span = array.pe().call_span(Activity::Signal, site);
        let _signalling = array.pe().amend(move |now| now.signal = Some(word));
        let start = array.transfer_strided(site, at.position(), shape, Operation::Write(Source::new(values)));
        if array.sole_target(start, shape) != Some(word.pe) {
            self.complete_data(site);
        }
        array.pe().signal_after_writes(site, word, atomic);
    }

    /// A quiet that the program cannot count on, since a signal promises only its own data.
    fn complete_data(&self, site: Site) {
        self.0.array.pe().quiet(site, None);
        // Pairs with the acquiring read of the signal.
        fence(Ordering::SeqCst);
    }

    ordering_methods!();
}
