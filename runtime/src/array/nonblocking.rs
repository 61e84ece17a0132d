//! Operations that overlap with each other and with computation.
#![allow(unsafe_code)]

use super::words::{atomic, compare_swap, for_each_update};
use super::{Array, At, AtomicInteger, AtomicNumber, AtomicValue, Atomics, Readable, Strided, Window};
use crate::memory::atomic::{Atomic, Op};
use crate::memory::racy::{Sink, Source};
use crate::observe::order::{Amendment, Order};
use crate::rma::InFlight;
use crate::site::Site;
use crate::team::Runtime;
use crate::transport::Operation;
use bytemuck::Pod;
use std::cell::{Cell, OnceCell};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};

/// Runs `body`, in which operations can be started without waiting for them, and then completes them all. Not
/// collective.
///
/// Their buffers stay borrowed until then, also if `body` panics. A [`Request`] completes one earlier.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array = world.alloc::<u64>(1000, Dist::Blocked)?;
///     world.enter(array.as_local()).fill(1);
///     let frozen = world.enter(array.as_frozen());
///
///     let (mut front, mut back) = ([0; 10], [0; 10]);
///     pgas::nonblocking(|scope| {
///         let first = scope.get_slice(frozen, 0, &mut front);
///         scope.get_slice(frozen, 990, &mut back);
///         assert_eq!(first.wait(), [1; 10]);
///     });
///     assert_eq!(back, [1; 10]);
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn nonblocking<'env, R>(body: impl FnOnce(&Scope<'_, 'env>) -> R) -> R {
    let site = Site::here("nonblocking");
    let (result, latest) = InFlight::run(site, None, |in_flight| {
        let scope = Scope { in_flight, has_put: Cell::new(false), latest: Cell::new(None) };
        let result = body(&scope);
        in_flight
            .context
            .get()
            .filter(|_| scope.has_put.get())
            .into_iter()
            .for_each(|context| context.quiet(None));
        (result, scope.latest.get())
    });
    // As in `quiet`, and fetched values acquire.
    fence(Ordering::SeqCst);
    latest.inspect(|(pe, _)| pe.tell_order(|| Order::Finished(None)));
    result
}

/// Starts the operations of one call of [`nonblocking`], which has an example. Buffers are borrowed for `'env`.
///
/// Each method does what the view's method of the same name does. A fetching atomic leaves its result in `old`.
pub struct Scope<'s, 'env> {
    in_flight: &'s InFlight<'env>,
    has_put: Cell<bool>,
    latest: Cell<Option<Numbered<'env>>>,
}

/// If anybody listens, a request's PE and its number in its scope.
type Numbered<'env> = (&'env Runtime, u32);

/// An operation that has been started in [`nonblocking`], which has an example. It may be ignored.
pub struct Request<'s, 'env, R: ?Sized> {
    in_flight: &'s InFlight<'env>,
    tickets: Range<u64>,
    put: Option<Put>,
    numbered: Option<Numbered<'env>>,
    /// The buffer that is being filled.
    result: NonNull<R>,
    borrow: PhantomData<&'env mut R>,
}

/// A put's target if it has only one, and the tickets whose end shows that it has arrived.
type Put = (Option<usize>, OnceCell<Range<u64>>);

impl<'s, 'env> Scope<'s, 'env> {
    /// Has observers take what follows for a new request, until the result is dropped.
    #[inline(always)]
    #[track_caller]
    fn number(&self, array: &'env Array, call: &'static str) -> Option<Box<Amendment>> {
        let (site, scope) = (Site::here(call), self.in_flight.site);
        array.pe().amend(move |now| {
            let number = self.latest.get().map_or(0, |(_, latest)| latest.wrapping_add(1));
            self.latest.set(Some((array.pe(), number)));
            // A library's scope has its caller's line, which says more than the line of the library's own request.
            let at = if site.at.file() == scope.at.file() { site.at } else { scope.at };
            (now.request, now.site) = (Some(number), Some(Site { at, ..site }));
        })
    }

    /// Has `start` fill `buffer`, which holds only `Pod` values, through a sink.
    fn fill<R: ?Sized>(
        &self,
        buffer: &'env mut R,
        start: impl FnOnce(Sink<'env>) -> Range<u64>,
    ) -> Request<'s, 'env, R> {
        let (len, result) = (size_of_val(buffer), NonNull::from(buffer));
        // SAFETY: the buffer is borrowed for `'env`, and the request makes no reference to it before the sink's last use.
        let tickets = start(unsafe { Sink::from_raw(result.as_ptr().cast(), len) });
        Request {
            in_flight: self.in_flight,
            tickets,
            put: None,
            numbered: self.latest.get(),
            result,
            borrow: PhantomData,
        }
    }

    /// Starts reading one element.
    #[track_caller]
    pub fn get<T: Pod>(
        &self,
        view: impl Readable<'env, T>,
        at: impl At<T>,
        into: &'env mut T,
    ) -> Request<'s, 'env, T> {
        let (array, (pe, offset, _)): (&'env Array, _) = (view.view().array, view.view().find(at));
        let _request = self.number(array, "get");
        self.fill(into, |sink| array.start(self.in_flight, pe, offset, Operation::Read(sink)))
    }

    /// Starts filling `into` with the elements from `at` on.
    #[track_caller]
    pub fn get_slice<T: Pod>(
        &self,
        view: impl Readable<'env, T>,
        at: impl At<T>,
        into: &'env mut [T],
    ) -> Request<'s, 'env, [T]> {
        let shape = Strided::run(into.len());
        self.get_strided(view, at, into, shape)
    }

    /// Starts reading the blocks of `shape`, of which the first is at `at`.
    #[track_caller]
    pub fn get_strided<T: Pod>(
        &self,
        view: impl Readable<'env, T>,
        at: impl At<T>,
        into: &'env mut [T],
        shape: Strided,
    ) -> Request<'s, 'env, [T]> {
        let array: &'env Array = view.view().array;
        let start = array.check_strided(at.position(), shape, into.len());
        let _request = self.number(array, "get");
        self.fill(into, |sink| array.start_strided(self.in_flight, start, shape, Operation::Read(sink)))
    }

    /// Starts writing `values` from `at` on. It is complete when they have arrived.
    #[track_caller]
    pub fn put_slice<T: Pod>(
        &self,
        window: Window<'env, T>,
        at: impl At<T>,
        values: &'env [T],
    ) -> Request<'s, 'env, ()> {
        self.put_strided(window, at, values, Strided::run(values.len()))
    }

    /// Starts writing the blocks of `shape`, of which the first goes to `at`. It is complete when they have arrived.
    #[track_caller]
    pub fn put_strided<T: Pod>(
        &self,
        window: Window<'env, T>,
        at: impl At<T>,
        values: &'env [T],
        shape: Strided,
    ) -> Request<'s, 'env, ()> {
        let array: &'env Array = window.0.array;
        let start = array.check_strided(at.position(), shape, values.len());
        let _request = self.number(array, "put");
        let tickets =
            array.start_strided(self.in_flight, start, shape, Operation::Write(Source::new(values)));
        self.has_put.set(true);
        let put = Some((array.sole_target(start, shape), OnceCell::new()));
        Request {
            in_flight: self.in_flight,
            tickets,
            put,
            numbered: self.latest.get(),
            result: NonNull::dangling(),
            borrow: PhantomData,
        }
    }

    #[track_caller]
    fn fetch<T: AtomicValue>(
        &self,
        view: Atomics<'env, T>,
        at: impl At<T>,
        atomic: Atomic,
        old: &'env mut T,
    ) -> Request<'s, 'env, T> {
        let (array, (pe, offset, _)): (&'env Array, _) = (view.0.array, view.0.find(at));
        let _request = self.number(array, "an atomic");
        self.fill(old, |sink| array.start(self.in_flight, pe, offset, Operation::Atomic(atomic, Some(sink))))
    }

    /// Starts reading an element.
    #[track_caller]
    pub fn load<T: AtomicValue>(
        &self,
        view: Atomics<'env, T>,
        at: impl At<T>,
        old: &'env mut T,
    ) -> Request<'s, 'env, T> {
        self.fetch(view, at, atomic(Op::Load, T::zeroed()), old)
    }

    /// Starts writing an element.
    #[track_caller]
    pub fn swap<T: AtomicValue>(
        &self,
        view: Atomics<'env, T>,
        at: impl At<T>,
        value: T,
        old: &'env mut T,
    ) -> Request<'s, 'env, T> {
        self.fetch(view, at, atomic(Op::Swap, value), old)
    }

    /// Starts writing `new` if the element has the bits of `expected`. It was written if `old` ends up with those bits.
    #[track_caller]
    pub fn compare_exchange<T: AtomicValue>(
        &self,
        view: Atomics<'env, T>,
        at: impl At<T>,
        expected: T,
        new: T,
        old: &'env mut T,
    ) -> Request<'s, 'env, T> {
        self.fetch(view, at, compare_swap(expected, new), old)
    }
}

macro_rules! update {
    ($bound:ident, $name:ident, $fetching:ident, $op:ident, $prepare:ident, $doc:literal) => {
        impl<'s, 'env> Scope<'s, 'env> {
            #[doc = concat!("Starts [`Atomics::", stringify!($fetching), "`].")]
            #[track_caller]
            pub fn $fetching<T: $bound>(
                &self,
                view: Atomics<'env, T>,
                at: impl At<T>,
                value: T,
                old: &'env mut T,
            ) -> Request<'s, 'env, T> {
                self.fetch(view, at, atomic(Op::$op, value.$prepare()), old)
            }
        }
    };
}

for_each_update!(update);

impl<'env, R: ?Sized> Request<'_, 'env, R> {
    /// Waits until the operation is complete, and gives back the buffer that it has filled.
    pub fn wait(mut self) -> &'env mut R {
        self.in_flight.finish(self.tickets.clone());
        self.put.iter().zip(self.in_flight.context.get()).for_each(|(put, context)| context.quiet(put.0));
        fence(Ordering::SeqCst);
        self.tell_finished();
        // SAFETY: the buffer was borrowed for `'env`, and the operation has let go of it. A put's `()` needs no memory.
        unsafe { self.result.as_mut() }
    }

    /// Makes progress, and says whether [`wait`](Self::wait) has nothing left to wait for.
    pub fn is_complete(&self) -> bool {
        let is_complete = self.in_flight.is_finished(self.tickets.clone(), |context| {
            let arrived = |(target, tickets): &Put| {
                context.is_complete(tickets.get_or_init(|| context.settle(*target)).clone(), *target)
            };
            self.put.as_ref().is_none_or(arrived)
        });
        if is_complete {
            self.tell_finished();
        }
        is_complete
    }

    fn tell_finished(&self) {
        self.numbered.inspect(|&(pe, number)| pe.tell_order(|| Order::Finished(Some(number))));
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<R: ?Sized> fmt::Debug for Request<'_, '_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").finish_non_exhaustive()
    }
}
