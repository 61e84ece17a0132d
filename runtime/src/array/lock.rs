//! A fair lock across PEs. Each PE has one entry in the lock's [queue](crate::rma::lock), which its threads share by a
//! ticket lock.

use super::{Dist, Shared};
use crate::call;
use crate::error::Result;
use crate::observe::order::Order;
use crate::progress::Awaited;
use crate::rma::lock::QueueLock;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Team;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::ThreadId;
use std::time::Instant;

const INTACT: &str = "nothing else can reach a lock's words";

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
        let words = self.allocate(call!("new_lock()"), self.size(), Dist::Blocked)?;
        Ok(Lock { words, tickets: 0.into(), serving: 0.into(), holder: Mutex::new(None) })
    }
}

impl Lock {
    /// A team's locks have their tails on different members.
    #[track_caller]
    fn queue(&self, call: &'static str) -> QueueLock<'_> {
        let (array, site) = (&self.words.array, Site::here(call));
        let (members, rank, offset) =
            (&array.members.world, array.members.rank, array.block.extent.range.start);
        QueueLock {
            rma: array.pe(),
            site,
            members,
            rank,
            tail: array.number as usize % members.len(),
            offset,
        }
    }

    pub(super) fn is_held_by_this_thread(&self) -> bool {
        *self.holder.lock() == Some(std::thread::current().id())
    }

    /// Waits for the lock. Whatever its previous holders wrote before `unlock` is then visible.
    ///
    /// Panics if the calling thread holds it already.
    #[track_caller]
    pub fn lock(&self) {
        assert!(!self.is_held_by_this_thread(), "this thread holds the lock already");
        let (queue, ticket) = (self.queue("lock"), self.tickets.fetch_add(1, Ordering::Relaxed));
        let _span = queue.span();
        let internal = queue.rma.amend(|now| now.are_internal = true);
        // Pairs with the Release in `pass_turn`.
        queue.rma.wait(Awaited::Call(queue.site), || {
            (self.serving.load(Ordering::Acquire) == ticket).then_some(())
        });
        queue.lock().expect(INTACT);
        drop(internal);
        self.begin_holding();
    }

    fn begin_holding(&self) {
        *self.holder.lock() = Some(std::thread::current().id());
        self.words.array.pe().tell_order(|| Order::Locked(self.words.array.id, false));
    }

    /// Takes the lock if nobody holds it or waits for it, and says whether it did.
    #[track_caller]
    #[must_use = "if it is true, the lock must be unlocked"]
    pub fn try_lock(&self) -> bool {
        let (queue, turn) = (self.queue("try_lock"), self.serving.load(Ordering::Acquire));
        let _span = queue.span();
        if self.tickets.compare_exchange(turn, turn + 1, Ordering::Relaxed, Ordering::Relaxed).is_err() {
            queue.rma.note_test(Some((queue.site, Instant::now())));
            return false;
        }
        let internal = queue.rma.amend(|now| now.are_internal = true);
        let taken = queue.try_lock().expect(INTACT);
        drop(internal);
        if taken {
            self.begin_holding();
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
        let queue = self.queue("unlock");
        let _span = queue.span();
        queue.rma.tell_order(|| Order::Unlocking(self.words.array.id, false));
        let _internal = queue.rma.amend(|now| now.are_internal = true);
        queue.rma.quiet(queue.site, None);
        queue.unlock().expect(INTACT);
        self.pass_turn();
    }

    fn pass_turn(&self) {
        self.serving.fetch_add(1, Ordering::Release);
        self.words.array.pe().wake_own(None);
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").finish_non_exhaustive()
    }
}
