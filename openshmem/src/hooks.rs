//! What the code that `oshcc --check-races` links into a program calls. `api/races` has that code.

use crate::library::if_open;
use crate::mutex::lock;
use pgas_runtime::raw::{Amendment, Races};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::{Mutex, OnceLock};

/// A thread joins its runs when it has this many, and gives them up if that does not halve them.
const MAX_RUNS: usize = 1 << 16;
/// This many numbers of threads stay free before one is used again, since its new user counts as coming after its old one.
const SPARE_NUMBERS: usize = 16;

/// Has the calling thread hand over its runs. It is set if the program was built for the check.
pub static FLUSH: OnceLock<extern "C" fn()> = OnceLock::new();
/// How many numbers of threads there are, and those that are free, oldest first.
static NUMBERS: Mutex<(u32, VecDeque<u32>)> = Mutex::new((0, VecDeque::new()));

/// Addresses that one instruction has accessed.
#[derive(Clone, Copy)]
struct Run {
    from: usize,
    start: usize,
    end: usize,
    call: *const c_char,
    writes: bool,
}

thread_local! {
    /// They have no destructor, because a thread still uses them while it ends. It leaves them empty.
    static RUNS: RefCell<ManuallyDrop<Vec<Run>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    /// How deep the thread is in `shmemx_allow_races_begin`, and what undoes the outermost.
    static ALLOWED: RefCell<ManuallyDrop<(usize, Option<Box<Amendment>>)>> =
        const { RefCell::new(ManuallyDrop::new((0, None))) };
}

#[repr(C)]
struct Detector {
    collect: extern "C" fn(*const c_char, usize, usize, usize, bool),
    commit: extern "C" fn(bool),
    whose: extern "C" fn(usize) -> c_int,
    forget: extern "C" fn(usize, usize),
    begin_atomic: extern "C" fn(usize, usize, usize, bool),
    end_atomic: extern "C" fn(usize, usize),
    release: extern "C" fn(usize),
    acquire: extern "C" fn(usize),
    begin_thread: extern "C" fn(bool) -> u32,
    end_thread: extern "C" fn(u32),
    resume_thread: extern "C" fn(u32),
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_detector(flush: extern "C" fn()) -> &'static Detector {
    FLUSH.get_or_init(|| flush);
    &Detector {
        collect,
        commit,
        whose,
        forget,
        begin_atomic,
        end_atomic,
        release,
        acquire,
        begin_thread,
        end_thread,
        resume_thread,
    }
}

/// Runs `step` if the library is open. The program's `errno` outlasts it.
fn with_races(step: impl FnOnce(&Races)) {
    let Some(races) = if_open().and_then(|library| library.races.as_ref()) else { return };
    // SAFETY: the calling thread's `errno` is always there.
    unsafe {
        let errno = *libc::__errno_location();
        step(races);
        *libc::__errno_location() = errno;
    }
}

fn join(runs: &mut Vec<Run>) {
    runs.sort_unstable_by_key(|run| (run.from, run.start));
    runs.dedup_by(|next, run| {
        let touches = next.from == run.from && next.start <= run.end;
        run.end = if touches { run.end.max(next.end) } else { run.end };
        touches
    });
}

extern "C" fn collect(call: *const c_char, from: usize, start: usize, end: usize, writes: bool) {
    let is_full = |runs: &mut ManuallyDrop<Vec<Run>>| {
        runs.push(Run { from, start, end, call, writes });
        runs.len() == MAX_RUNS && {
            join(runs);
            runs.len() > MAX_RUNS / 2
        }
    };
    if whose(start) != 0 && RUNS.with_borrow_mut(is_full) {
        commit(false);
    }
}

extern "C" fn commit(publishes: bool) {
    let mut runs = RUNS.with_borrow_mut(|runs| std::mem::take(&mut **runs));
    join(&mut runs);
    with_races(|races| {
        for Run { from, start, end, call, writes } in runs {
            // SAFETY: it is a literal of `api/races`.
            races.access(
                unsafe { CStr::from_ptr(call) }.to_str().unwrap_or_default(),
                from,
                start..end,
                writes,
            );
        }
        if publishes {
            races.publish();
        }
    });
}

/// 0 if an access to it cannot race, 1 if it is this PE's, and 2 if it is another's.
extern "C" fn whose(address: usize) -> c_int {
    let races = if_open().and_then(|library| library.races.as_ref());
    races
        .and_then(|races| races.is_remote(address..address + 1))
        .map_or(0, |is_remote| 1 + c_int::from(is_remote))
}

extern "C" fn forget(start: usize, end: usize) {
    with_races(|races| races.forget(start..end));
}

extern "C" fn begin_atomic(from: usize, start: usize, end: usize, writes: bool) {
    with_races(|races| races.begin_atomic(from, start..end, writes));
}

extern "C" fn end_atomic(start: usize, end: usize) {
    with_races(|races| races.end_atomic(start..end));
}

extern "C" fn release(key: usize) {
    with_races(|races| races.release(key));
}

extern "C" fn acquire(key: usize) {
    with_races(|races| races.acquire(key));
}

/// Whether the program has had a second thread.
pub fn has_threads() -> bool {
    lock(&NUMBERS).0 > 1
}

extern "C" fn begin_thread(follows_all: bool) -> u32 {
    let number = {
        let (count, free) = &mut *lock(&NUMBERS);
        let reused = if free.len() > SPARE_NUMBERS { free.pop_front() } else { None };
        reused.unwrap_or_else(|| std::mem::replace(count, *count + 1))
    };
    Races::become_thread(Some(number));
    with_races(|races| {
        races.expect_threads();
        if follows_all {
            races.follow_all();
        }
    });
    number
}

extern "C" fn end_thread(number: u32) {
    with_races(Races::end_thread);
    lock(&NUMBERS).1.push_back(number);
}

extern "C" fn resume_thread(number: u32) {
    Races::become_thread(Some(number).filter(|&number| number != u32::MAX));
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_allow_races(begins: bool) {
    FLUSH.get().inspect(|flush| flush());
    ALLOWED.with_borrow_mut(|allowed| {
        let (depth, amendment) = &mut **allowed;
        *depth = if begins { *depth + 1 } else { depth.saturating_sub(1) };
        *amendment = (*depth > 0).then(|| amendment.take().unwrap_or_else(Races::allow));
    });
}
