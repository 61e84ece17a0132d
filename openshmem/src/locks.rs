//! Locks, each in one `long` of the program's on every PE: Mellor-Crummey and Scott's queue.
//!
//! The first half of the `long` is the queue's tail, on one PE. The second half is each PE's place in the queue. A PE
//! waits on its own place, so waiting puts nothing on the network, and its threads take turns at it. Both halves name a
//! PE by its rank plus one, and are zero again when the lock is idle.

use crate::library::{Library, library};
use crate::routine::Routine;
use crate::waits::load;
use pgas_runtime::raw::{Target, Update, Word};

/// The bits of a place: a thread of the PE is using it; the predecessor has let go; the successor.
const TAKEN: u64 = 1 << 31;
const GRANTED: u64 = 1 << 30;
const NEXT: u64 = GRANTED - 1;

struct Lock {
    library: &'static Library,
    routine: Routine,
    tail: Target,
    /// This PE's place, and this PE as the words name it.
    own: *const u8,
    me: u64,
}

impl Lock {
    fn at(routine: Routine, address: *const u8) -> Self {
        let library = library(routine);
        let offset = library.words(routine, "lock", address, 8, 1);
        // The locks of an array have their tails on different PEs.
        let tail = Target { rank: offset / 8 % library.default.stream.size(), offset };
        Self { library, routine, tail, own: address.wrapping_add(4), me: library.rank as u64 + 1 }
    }

    fn place(&self, pe: u64) -> Target {
        Target { rank: pe as usize - 1, offset: self.tail.offset + 4 }
    }

    fn apply(&self, at: Target, update: Update, operand: u64) -> u64 {
        // SAFETY: both halves of the `long` were checked.
        unsafe { self.library.default.stream.fetch(self.routine, at, Word::new(update, 4, operand)) }
    }

    /// Sets bits in another PE's place, which is waiting for them or soon will be.
    fn tell(&self, pe: u64, bits: u64) {
        let stream = &self.library.default.stream;
        if !(1..=stream.size() as u64).contains(&pe) {
            self.not_zeroed();
        }
        // SAFETY: as in `apply`.
        unsafe { stream.update(self.routine, self.place(pe), Word::new(Update::Or, 4, bits)) };
        stream.flush();
    }

    fn not_zeroed(&self) -> ! {
        self.library.fail(
            self.routine,
            format_args!("the lock was not 0 before its first use, or has been overwritten"),
        )
    }

    fn read_place(&self) -> u64 {
        // SAFETY: as in `apply`.
        unsafe { load(self.own, 4) }
    }

    fn wait_for(&self, bits: u64) -> u64 {
        self.library
            .job
            .wait(self.routine.into(), || Some(self.read_place() & bits).filter(|&found| found != 0))
    }

    fn take_place(&self) -> bool {
        match self.apply(self.place(self.me), Update::CompareSwap { expected: 0 }, TAKEN) {
            0 => true,
            found if found & TAKEN == 0 => self.not_zeroed(),
            _ => false,
        }
    }

    fn leave_place(&self) {
        self.apply(self.place(self.me), Update::Swap, 0);
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_set_lock(routine: Routine, address: *const u8) {
    let lock = Lock::at(routine, address);
    while !lock.take_place() {
        lock.library.job.wait(routine.into(), || (lock.read_place() == 0).then_some(()));
    }
    let predecessor = lock.apply(lock.tail, Update::Swap, lock.me);
    if predecessor != 0 {
        lock.tell(predecessor, lock.me);
        lock.wait_for(GRANTED);
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_try_lock(routine: Routine, address: *const u8) -> bool {
    let lock = Lock::at(routine, address);
    if lock.take_place() {
        if lock.apply(lock.tail, Update::CompareSwap { expected: 0 }, lock.me) == 0 {
            return true;
        }
        lock.leave_place();
    }
    lock.library.job.give_way(routine.into());
    false
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_clear_lock(routine: Routine, address: *const u8) {
    let lock = Lock::at(routine, address);
    if lock.read_place() & TAKEN == 0 {
        lock.library.fail(routine, format_args!("this PE does not hold the lock"));
    }
    lock.library.default.stream.quiet(routine, None);
    if lock.read_place() & NEXT != 0
        || lock.apply(lock.tail, Update::CompareSwap { expected: lock.me }, 0) != lock.me
    {
        lock.tell(lock.wait_for(NEXT), GRANTED);
    }
    lock.leave_place();
}
