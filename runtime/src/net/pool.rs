//! Giving each thread a context.
//!
//! A thread takes an idle context the first time it uses the network, or opens one, or, when no more can be opened,
//! shares the least used. When it ends, the context goes back to the pool with whatever is still in flight, which the
//! service thread sends and the next barrier completes. An explicit context is taken from the pool in the same way.
//! Contexts are closed only when the job ends, so the table only grows and is read without a lock.

use super::context::Context;
use super::transport::{Endpoint, Transport};
use super::{MAX_CONTEXTS, Net};
use crate::sync::Mutex;
use crossbeam_utils::CachePadded;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A context, and what the service thread reads without taking its lock.
pub(crate) struct Slot {
    /// `None` once the job has ended.
    pub context: Mutex<Option<Context>>,
    /// Whether the program has polled it since the service thread last looked.
    pub polled: AtomicBool,
    /// Whether it had something to send when its lock was last released.
    pub holding: AtomicBool,
    /// How many of the program's threads are blocked on its descriptor, and will serve it when that rings.
    pub sleepers: AtomicUsize,
}

type Users = Arc<[AtomicUsize; MAX_CONTEXTS]>;

pub(super) struct Pool {
    slots: [OnceLock<Box<CachePadded<Slot>>>; MAX_CONTEXTS],
    /// How many threads use each context.
    users: Users,
    /// Locked while a context is chosen. `None` once no more can be opened.
    transport: Mutex<Option<Box<dyn Transport>>>,
    secret: u64,
    rank: usize,
    pes: usize,
}

/// A use of a context: by a thread, or as an explicit one.
pub(crate) struct Seat {
    users: Users,
    index: usize,
}

/// Names a pool by the address of its `users`, which a seat keeps alive, and a context in it.
type Choice = (usize, usize);
const NO_CHOICE: Choice = (0, 0);

impl Seat {
    fn choice(&self) -> Choice {
        (Arc::as_ptr(&self.users).addr(), self.index)
    }

    /// Makes this the calling thread's context while `body` runs.
    #[inline]
    pub fn occupy<R>(&self, body: impl FnOnce() -> R) -> R {
        struct Restore(Choice);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self.choice()));
        body()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.users[self.index].fetch_sub(1, Relaxed);
    }
}

/// A thread's own seats: one for each PE that it has worked for, which is more than one only in the simulator.
struct Seats(Vec<Seat>);

impl Drop for Seats {
    fn drop(&mut self) {
        CURRENT.set(NO_CHOICE);
    }
}

thread_local! {
    static SEATS: RefCell<Seats> = const { RefCell::new(Seats(Vec::new())) };
    /// The explicit context that the thread is running on, or else one of its seats.
    static CURRENT: Cell<Choice> = const { Cell::new(NO_CHOICE) };
}

impl Pool {
    /// The calling thread gets the home context.
    pub fn new(
        transport: Box<dyn Transport>,
        home: Box<dyn Endpoint>,
        secret: u64,
        rank: usize,
        pes: usize,
    ) -> Self {
        let pool = Self {
            slots: [const { OnceLock::new() }; MAX_CONTEXTS],
            users: Arc::new([const { AtomicUsize::new(0) }; MAX_CONTEXTS]),
            transport: Mutex::new(Some(transport)),
            secret,
            rank,
            pes,
        };
        pool.install(0, home);
        SEATS.with_borrow_mut(|seats| seats.0.push(pool.seat()));
        pool
    }

    fn install(&self, index: usize, endpoint: Box<dyn Endpoint>) {
        let context = Mutex::new(Some(Context::new(endpoint, self.secret, self.rank, index, self.pes)));
        let slot = Slot { context, polled: false.into(), holding: false.into(), sleepers: 0.into() };
        self.slots[index].get_or_init(|| Box::new(slot.into()));
    }

    #[cold]
    fn seat(&self) -> Seat {
        let mut transport = self.transport.lock();
        let open = self.slots.iter().take_while(|slot| slot.get().is_some()).count();
        let mut index = (0..open).min_by_key(|&index| self.users[index].load(Relaxed)).unwrap();
        if self.users[index].load(Relaxed) > 0 {
            match transport.as_ref().filter(|_| open < MAX_CONTEXTS).map(|transport| transport.open()) {
                Some(Ok(endpoint)) => {
                    self.install(open, endpoint);
                    index = open;
                }
                _ => *transport = None,
            }
        }
        self.users[index].fetch_add(1, Relaxed);
        Seat { users: self.users.clone(), index }
    }

    #[inline]
    fn slot(&self, index: usize) -> &Slot {
        self.slots[index].get().expect("the context is open")
    }
}

impl Net {
    #[inline]
    pub fn home(&self) -> &Slot {
        self.pool.slot(0)
    }

    /// Every open context.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.pool.slots.iter().map_while(|slot| slot.get().map(|slot| &***slot))
    }

    #[inline]
    pub fn has_one_context(&self) -> bool {
        self.pool.slots[1].get().is_none()
    }

    /// The calling thread's context, if it has one.
    #[inline]
    pub fn current(&self) -> Option<&Slot> {
        match CURRENT.get() {
            (pool, index) if pool == Arc::as_ptr(&self.pool.users).addr() => Some(self.pool.slot(index)),
            _ => self.find_seat(),
        }
    }

    #[cold]
    fn find_seat(&self) -> Option<&Slot> {
        let mine = |seat: &&Seat| Arc::ptr_eq(&seat.users, &self.pool.users);
        let choice = SEATS.try_with(|seats| seats.borrow().0.iter().find(mine).map(Seat::choice)).ok()??;
        if CURRENT.get() == NO_CHOICE {
            CURRENT.set(choice);
        }
        Some(self.pool.slot(choice.1))
    }

    /// Takes a context that belongs to no thread.
    pub fn explicit_seat(&self) -> Seat {
        self.pool.seat()
    }

    /// Gives the calling thread a context. `None` if it is ending, and can no longer keep one.
    #[cold]
    pub fn assign(&self) -> Option<&Slot> {
        SEATS.try_with(|seats| seats.borrow_mut().0.push(self.pool.seat())).ok()?;
        self.current()
    }

    /// Whether the calling thread has given its context back.
    pub fn thread_is_ending() -> bool {
        SEATS.try_with(|_| ()).is_err()
    }

    /// Closes every endpoint. No buffer is touched afterwards.
    pub fn close(&self) {
        *self.pool.transport.lock() = None;
        self.slots().for_each(|slot| crate::os::checkers::drop_unless_checked(slot.context.lock().take()));
    }
}
