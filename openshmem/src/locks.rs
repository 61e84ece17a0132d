//! Locks, each in one `long` of the program's on every PE.

use crate::library::{Library, library};
use crate::routine::Routine;
use pgas_runtime::raw::{Overwritten, QueueLock, Races};

/// Checks the address, and runs `step` on its lock.
fn with_lock<R>(
    routine: Routine,
    address: *const u8,
    step: impl FnOnce(&Library, &QueueLock<'_>) -> Result<R, Overwritten>,
) -> R {
    let library = library(routine);
    let offset = library.words(routine, "lock", address, 8, 1);
    let _internal = library.races.as_ref().map(|races| {
        races.use_lock(offset, library.default.stream.size());
        races.internally()
    });
    // SAFETY: the `long` has just been checked.
    let lock = unsafe { library.default.stream.lock_at(routine.into(), offset) };
    let _span = lock.span();
    step(library, &lock).unwrap_or_else(|Overwritten| {
        library
            .fail(routine, format_args!("the lock was not 0 before its first use, or has been overwritten"))
    })
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_set_lock(routine: Routine, address: *const u8) {
    with_lock(routine, address, |library, lock| {
        library.job.send_all_that_is_held();
        lock.lock()
    });
    tell(routine, address, Races::lock);
}

/// Tells the race detector of the lock at `address`.
#[inline(always)]
fn tell(routine: Routine, address: *const u8, event: fn(&Races, usize)) {
    let library = library(routine);
    library.races.iter().for_each(|races| event(races, library.words(routine, "lock", address, 8, 1)));
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_try_lock(routine: Routine, address: *const u8) -> bool {
    let taken = with_lock(routine, address, |library, lock| {
        let taken = lock.try_lock()?;
        if !taken {
            library.job.give_way(routine.into());
        }
        Ok(taken)
    });
    if taken {
        tell(routine, address, Races::lock);
    }
    taken
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_clear_lock(routine: Routine, address: *const u8) {
    with_lock(routine, address, |library, lock| {
        if !lock.is_in_use() {
            library.fail(routine, format_args!("this PE does not hold the lock"));
        }
        library.default.stream.quiet(routine, None);
        tell(routine, address, Races::unlock);
        lock.unlock()
    });
}
