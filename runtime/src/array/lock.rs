//! A fair lock across PEs: Mellor-Crummey and Scott's queue.
//!
//! A PE joins the queue by swapping itself into the tail, tells its predecessor, and waits on a word of its own. So
//! waiting puts nothing on the network. A PE has one place in the queue, for which its threads take tickets.

use super::view::View;
use super::{Atomics, Dist, Shared};
use crate::call;
use crate::error::Result;
use crate::pe::{Awaited, Site};
use crate::sync::Mutex;
use crate::team::Team;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::ThreadId;

/// The words of each member. `TAIL` is used on one only. It and `NEXT` hold a rank plus one, or 0.
const TAIL: usize = 0;
const NEXT: usize = 1;
const GRANTED: usize = 2;

/// A lock that the threads of all members of a team take in the order in which they ask. [`Team::new_lock`] makes one.
///
/// It has no guard, because releasing it communicates, which no destructor here does. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let (lock, mut total) = (world.new_lock()?, world.alloc::<f64>(1, Dist::On(0))?);
///     let total = world.enter(total.as_window());
///     lock.lock();
///     total.put(0, total.get(0) + 1.0);
///     lock.unlock();
///     world.barrier();
///     assert_eq!(total.get(0), world.size() as f64);
///     Ok(())
/// }
/// ```
pub struct Lock {
    /// In the atomics phase for life.
    words: Shared<u64>,
    /// This PE's tickets: the next to give out, and the one being served.
    tickets: AtomicU64,
    serving: AtomicU64,
    holder: Mutex<Option<ThreadId>>,
}

impl Team {
    /// Makes a lock, which is not held. Collective.
    #[track_caller]
    pub fn new_lock(&mut self) -> Result<Lock> {
        let words = self.allocate(call!("new_lock()"), 3 * self.size(), Dist::Blocked)?;
        Ok(Lock { words, tickets: 0.into(), serving: 0.into(), holder: Mutex::new(None) })
    }
}

impl Lock {
    /// The view, this PE's rank, and the tail. A team's locks have their tails on different members.
    fn parts(&self) -> (Atomics<'_, u64>, usize, (usize, usize)) {
        let array = &self.words.array;
        (
            Atomics(View::new(array, true)),
            array.members.rank,
            (array.number as usize % array.members.size(), TAIL),
        )
    }

    pub(super) fn is_held_by_this_thread(&self) -> bool {
        *self.holder.lock() == Some(std::thread::current().id())
    }

    /// Clears this PE's words, before anyone can learn that it is in the queue.
    #[track_caller]
    fn prepare(&self) {
        let (words, me, _) = self.parts();
        words.store((me, NEXT), 0);
        words.store((me, GRANTED), 0);
        words.quiet_toward(me);
    }

    /// Waits for the lock. Whatever its previous holders wrote before `unlock` is then visible.
    ///
    /// Panics if the calling thread holds it already.
    #[track_caller]
    pub fn lock(&self) {
        assert!(!self.is_held_by_this_thread(), "this thread holds the lock already");
        let ((words, me, tail), site) = (self.parts(), Site::here("lock"));
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        // Pairs with the Release in `pass_turn`.
        self.words
            .array
            .pe()
            .wait(Awaited::Call(site), || (self.serving.load(Ordering::Acquire) == ticket).then_some(()));
        self.prepare();
        if let Some(predecessor) = words.swap(tail, me as u64 + 1).checked_sub(1) {
            words.store((predecessor as usize, NEXT), me as u64 + 1);
            words.wait_as("lock", GRANTED, |granted| granted != 0);
        }
        *self.holder.lock() = Some(std::thread::current().id());
    }

    /// Takes the lock if nobody holds it or waits for it, and says whether it did.
    #[track_caller]
    #[must_use = "if it is true, the lock must be unlocked"]
    pub fn try_lock(&self) -> bool {
        let ((words, me, tail), turn) = (self.parts(), self.serving.load(Ordering::Acquire));
        if self.tickets.compare_exchange(turn, turn + 1, Ordering::Relaxed, Ordering::Relaxed).is_err() {
            return false;
        }
        self.prepare();
        let taken = words.compare_exchange(tail, 0, me as u64 + 1).is_ok();
        if taken {
            *self.holder.lock() = Some(std::thread::current().id());
        } else {
            self.pass_turn();
        }
        taken
    }

    /// Completes the calling thread's operations, and hands the lock to the next in line.
    ///
    /// Panics if the calling thread does not hold it.
    #[track_caller]
    pub fn unlock(&self) {
        assert!(self.is_held_by_this_thread(), "this thread does not hold the lock");
        *self.holder.lock() = None;
        let (words, me, tail) = self.parts();
        words.quiet();
        if words.load((me, NEXT)) != 0 || words.compare_exchange(tail, me as u64 + 1, 0).is_err() {
            let successor = words.wait_as("unlock", NEXT, |next| next != 0) - 1;
            words.store((successor as usize, GRANTED), 1);
            self.words.array.pe().send_what_is_held();
        }
        self.pass_turn();
    }

    fn pass_turn(&self) {
        self.serving.fetch_add(1, Ordering::Release);
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").finish_non_exhaustive()
    }
}
