//! A reader-writer lock across PEs.
//!
//! One word counts the readers, and names the writer that holds the lock or is next. While it names no writer, a reader
//! only increments the count. Writers, and readers that find a writer, go through a fair queue. The last reader to
//! leave signals the writer, so waiting causes no network traffic.

use super::view::View;
use super::words::atomic;
use super::{Atomics, Dist, Lock, Shared};
use crate::call;
use crate::error::Result;
use crate::memory::atomic::Op;
use crate::message::OpenSpan;
use crate::observe::order::{Amendment, Order};
use crate::profile::Activity;
use crate::site::Site;
use crate::team::Team;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The words of each member. `STATE` is used on one only.
const STATE: usize = 0;
const WOKEN: usize = 1;
/// The state is the number of readers, plus this times the writer's rank plus one.
const WRITER: u64 = 1 << 32;

/// A [`Lock`] that any number of threads can also hold together. [`Team::new_rw_lock`] makes one.
///
/// Neither kind of holder starves the other. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let (lock, mut pair) = (world.new_rw_lock()?, world.alloc::<usize>(2, Dist::Cyclic)?);
///     let pair = world.enter(pair.as_window());
///     lock.lock();
///     pair.put_slice(0, &[world.rank(); 2]);
///     lock.unlock();
///
///     lock.lock_shared();
///     assert_eq!(pair.get(0), pair.get(1));
///     lock.unlock_shared();
///     Ok(())
/// }
/// ```
pub struct RwLock {
    queue: Lock,
    /// In the atomics phase for life.
    words: Shared<u64>,
    /// How many shares this PE holds.
    shares: AtomicUsize,
}

impl Team {
    /// Makes a lock that can be shared, and is not held. Collective.
    #[track_caller]
    pub fn new_rw_lock(&mut self) -> Result<RwLock> {
        let words = self.allocate(call!("new_rw_lock()"), 2 * self.size(), Dist::Blocked)?;
        Ok(RwLock { queue: self.new_lock()?, words, shares: 0.into() })
    }
}

impl RwLock {
    #[track_caller]
    fn span(&self, call: &'static str) -> OpenSpan<'_> {
        self.words.array.pe().call_span(Activity::Lock, Site::here(call))
    }

    /// The view, the state, and what this PE adds to that as a writer. A team's locks take two arrays each, and have
    /// their states on different members.
    fn parts(&self) -> (Atomics<'_, u64>, (usize, usize), u64) {
        let array = &self.words.array;
        let state = (array.number as usize / 2 % array.members.size(), STATE);
        (Atomics(View::new(array, true)), state, WRITER * (array.members.rank as u64 + 1))
    }

    /// Until the result is dropped, observers do not see the lock's workings.
    fn internally(&self) -> Option<Box<Amendment>> {
        self.words.array.pe().amend(|now| now.are_internal = true)
    }

    fn tell(&self, order: fn(u64, bool) -> Order, is_shared: bool) {
        self.words.array.pe().tell_order(|| order(self.words.array.id, is_shared));
    }

    /// Waits until the calling thread alone holds the lock. Otherwise as [`Lock::lock`].
    #[track_caller]
    pub fn lock(&self) {
        let _span = self.span("lock");
        let (words, state, writer) = self.parts();
        let internal = self.internally();
        self.queue.lock();
        words.swap((self.words.array.members.rank, WOKEN), 0);
        if words.fetch_add(state, writer) != 0 {
            words.wait_as("lock", WOKEN, |woken| woken != 0);
        }
        drop(internal);
        self.tell(Order::Locked, false);
    }

    /// Ends a [`lock`](Self::lock), as [`Lock::unlock`] does.
    #[track_caller]
    pub fn unlock(&self) {
        let _span = self.span("unlock");
        assert!(self.queue.is_held_by_this_thread(), "this thread does not hold the lock");
        let (words, state, writer) = self.parts();
        self.tell(Order::Unlocking, false);
        let _internal = self.internally();
        words.quiet();
        words.fetch_sub(state, writer);
        self.queue.unlock();
    }

    /// Waits for a share of the lock. Whatever its previous holders wrote before unlocking is then visible.
    ///
    /// A thread that asks for a second share waits forever if a writer has asked in between.
    #[track_caller]
    pub fn lock_shared(&self) {
        let _span = self.span("lock_shared");
        let ((words, state, _), mut seen) = (self.parts(), 0);
        let internal = self.internally();
        while let Err(found) = words.compare_exchange(state, seen, seen + 1) {
            if found >= WRITER {
                self.queue.lock();
                words.fetch_add(state, 1);
                self.queue.unlock();
                break;
            }
            seen = found;
        }
        self.shares.fetch_add(1, Relaxed);
        drop(internal);
        self.tell(Order::Locked, true);
    }

    /// Completes the calling thread's operations, and gives up one of this PE's shares.
    ///
    /// Panics if this PE holds none.
    #[track_caller]
    pub fn unlock_shared(&self) {
        let _span = self.span("unlock_shared");
        let held = self.shares.fetch_update(Relaxed, Relaxed, |shares| shares.checked_sub(1));
        assert!(held.is_ok(), "this PE holds no share of the lock");
        let (words, state, _) = self.parts();
        self.tell(Order::Unlocking, true);
        let _internal = self.internally();
        words.quiet();
        let before = words.fetch_sub(state, 1);
        if before > WRITER && before % WRITER == 1 {
            let (array, writer) = (&self.words.array, (before / WRITER - 1) as usize);
            array.pe().signal(
                Site::here("unlock_shared"),
                array.place(writer, WOKEN),
                atomic(Op::Store, 1u64),
            );
        }
    }
}

impl fmt::Debug for RwLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RwLock").finish_non_exhaustive()
    }
}
