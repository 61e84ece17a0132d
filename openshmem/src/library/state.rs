//! Whether the library is initialised in this process, and the errors for routines that are called when it is not.

use super::Library;
use crate::routine::Routine;
use std::ffi::c_int;
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The library and its process, from the first initialisation on.
static STARTED: OnceLock<(Library, u32)> = OnceLock::new();
/// The argument of `shmem_global_exit`, while the exit handlers run.
static GLOBAL_EXIT: OnceLock<c_int> = OnceLock::new();
/// Null unless the routines may be called.
static OPEN: AtomicPtr<Library> = AtomicPtr::new(std::ptr::null_mut());

/// Lets the routines be called, or stops that.
pub fn set_open(library: Option<&'static Library>) {
    // Pairs with the Acquire in `if_open`.
    OPEN.store(library.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut(), Ordering::Release);
}

#[inline(always)]
pub fn if_open() -> Option<&'static Library> {
    // SAFETY: it is null, or came from a static reference.
    unsafe { OPEN.load(Ordering::Acquire).as_ref() }
}

/// The library, or the end of the process.
#[inline(always)]
pub fn library(routine: Routine) -> &'static Library {
    if_open().unwrap_or_else(|| refuse(routine))
}

/// Keeps the library for the rest of the process, and opens it.
pub fn install(library: Library) -> &'static Library {
    let (library, _) = STARTED.get_or_init(|| (library, std::process::id()));
    set_open(Some(library));
    library
}

pub fn has_started() -> bool {
    STARTED.get().is_some()
}

/// The library that `routine` is to open again, or the end of the process if it is a forked child or is exiting.
pub fn for_restart(routine: Routine) -> &'static Library {
    ours().filter(|_| !is_exiting_globally()).unwrap_or_else(|| refuse(routine))
}

/// Records the argument of `shmem_global_exit`, and closes the library. A second call ends the job at once.
pub fn begin_global_exit(status: c_int) {
    if let Some(library) = ours().filter(|_| if_open().is_some() || is_exiting_globally()) {
        if GLOBAL_EXIT.set(status).is_err() {
            end_if_exiting(library);
        }
        set_open(None);
    }
}

pub fn is_exiting_globally() -> bool {
    GLOBAL_EXIT.get().is_some()
}

/// The library, unless it has not started or this is a forked child.
pub fn ours() -> Option<&'static Library> {
    STARTED.get().filter(|(_, process)| *process == std::process::id()).map(|(library, _)| library)
}

/// An exit status has 8 bits, and a failure must not wrap round to success.
pub fn exit_status(status: c_int) -> u8 {
    (status as u8).max((status != 0).into())
}

/// Ends the job if `shmem_global_exit` has been called.
pub fn end_if_exiting(library: &Library) {
    match GLOBAL_EXIT.get() {
        None => {}
        Some(0) => library.job.end(0, ""),
        Some(&status) => library
            .job
            .end(exit_status(status), &format!("PE {} called shmem_global_exit({status})", library.rank)),
    }
}

/// Ends the process, because `routine` has been called while the library is closed.
#[cold]
#[inline(never)]
fn refuse(routine: Routine) -> ! {
    let Some((library, _)) = STARTED.get() else { die(&format!("{routine} was called before shmem_init")) };
    ours().into_iter().for_each(end_if_exiting);
    let when = if ours().is_some() { "after shmem_finalize" } else { "in a forked child, which is not a PE" };
    die(&format!("PE {}: {routine} was called {when}", library.rank))
}

/// Ends this process alone, with `report`.
pub fn die(report: &str) -> ! {
    flush();
    let _ = std::io::stderr().write_all(format!("pgas: {report}\n").as_bytes());
    // SAFETY: `_exit` has no precondition. This may be inside an exit handler, where `exit` is not allowed.
    unsafe { libc::_exit(1) }
}

/// The library for a query, which may come after `shmem_finalize`.
#[inline]
pub fn for_query(routine: Routine) -> &'static Library {
    STARTED.get().map_or_else(|| refuse(routine), |(library, _)| library)
}

/// Flushes all of the program's C streams.
pub fn flush() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: any thread may flush. Standard output comes first, because another stream may be locked for good.
    unsafe {
        libc::fflush(stdout);
        libc::fflush(std::ptr::null_mut());
    }
}
