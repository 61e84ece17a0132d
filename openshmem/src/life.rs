//! Starting and ending: `shmem_init`, `shmem_finalize`, `shmem_global_exit`, `exit` and `fork`.

use crate::environment::Environment;
use crate::groups::name;
use crate::hooks;
use crate::library::{
    Library, begin_global_exit, die, end_if_exiting, exit_status, flush, for_query, for_restart, has_started,
    if_open, install, is_exiting_globally, ours, set_open,
};
use crate::mutex::lock;
use crate::objects::{Context, Teams};
use crate::routine::{Routine, report_callers};
use pgas::Collectives;
use pgas_runtime::call;
use pgas_runtime::raw::{self, Job};
use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

const THREAD_MULTIPLE: c_int = 3;

/// How many initialisations have not been finalised.
static DEPTH: Mutex<usize> = Mutex::new(0);
static THREAD_LEVEL: AtomicI32 = AtomicI32::new(0);
/// Whether `exiting` has left the end of the job to `pgas_shmem_unload`. Both run on the thread that exits.
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Runs when the library is loaded.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_load() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    extern "C" fn in_child() {
        set_open(None);
    }
    raw::guard_forks();
    // SAFETY: the handler makes one store. `stat` is plain data for `fstat` to fill, and `stdout` is open.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
        // A launcher's pipe stands for a terminal, so lines should show as they are printed, and survive a crash.
        let mut stat: libc::stat = std::mem::zeroed();
        if libc::fstat(1, &mut stat) == 0 && stat.st_mode & libc::S_IFMT == libc::S_IFIFO {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
        }
    }
}

fn start() -> Option<&'static Library> {
    // SAFETY: `pgas_shmem_load` has guarded forks, and the manual forbids other threads to write globals now.
    let (job, mut world) = unsafe { Job::start(flush, exiting, hooks::FLUSH.get().copied()) }?;
    raw::called_from("shmem_init", 0);
    crate::profiling::start(&world);
    let environment = Environment::read(job.heap_cap()).unwrap_or_else(|mistake| job.end(1, &mistake));
    let shared = world.split_by_node().unwrap_or_else(|error| job.end(1, &error.to_string()));
    environment.report(&world, &shared);
    if job.wants_callers() {
        report_callers();
    }
    let races = job.races().inspect(|races| {
        if hooks::has_threads() {
            races.expect_threads();
        }
    });
    Some(install(Library {
        job,
        races,
        rank: world.rank(),
        default: Context::of_all_threads(&world),
        contexts: Default::default(),
        teams: Teams::new(world, shared),
        active_sets: Default::default(),
        blocks: Default::default(),
        debug: environment.debug,
    }))
}

/// Opens the library after the last `shmem_finalize`, without whatever the program had made.
fn restart(routine: Routine) -> &'static Library {
    let library = for_restart(routine);
    if let Err(error) = library.job.resume() {
        die(&format!("PE {}: {routine} was called after shmem_finalize: {error}", library.rank));
    }
    library.contexts.clear();
    library.teams.clear();
    library.blocks.clear();
    THREAD_LEVEL.store(0, Relaxed);
    set_open(Some(library));
    library
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_init(routine: Routine, requested: c_int, provided: Option<&mut c_int>) -> c_int {
    let mut depth = lock(&DEPTH);
    let started = || if has_started() { Some(restart(routine)) } else { start() };
    let Some(library) = if_open().or_else(started) else { return -1 };
    *depth += 1;
    let requested = requested.clamp(0, THREAD_MULTIPLE);
    let level = THREAD_LEVEL.fetch_max(requested, Relaxed).max(requested);
    provided.into_iter().for_each(|provided| *provided = level);

    let mut world = lock(&library.teams.world.team);
    let _span = name(&mut world, call!(">shmem_init()"));
    library.active_sets.set_concurrent(world.all_reduce(level, c_int::max) == THREAD_MULTIPLE);
    0
}

/// Does nothing if the library is closed, so that exit handlers and destructors may call it.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_finalize() {
    if let Some(library) = if_open() {
        let mut depth = lock(&DEPTH);
        *depth -= 1;
        finalize(library, *depth == 0);
    }
}

fn finalize(library: &Library, is_last: bool) {
    flush();
    let mut world = lock(&library.teams.world.team);
    let span = name(&mut world, call!(">shmem_finalize(), or exited"));
    if is_last {
        library.job.check_teams();
    }
    world.barrier();
    drop(span);
    if is_last {
        set_open(None);
        if let Err(error) = library.job.finish() {
            die(&format!("PE {}: shmem_finalize: {error}", library.rank));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_global_exit(status: c_int) -> ! {
    begin_global_exit(status);
    // SAFETY: only the first thread to get here exits. That runs the program's handlers, and then `exiting`.
    unsafe { libc::exit(status) }
}

/// Runs when the process exits, after the handlers that were registered since `shmem_init` and before the older ones.
///
/// The older ones may still use the library, so the job must outlast them. But the runtime's own handler comes next, and
/// takes an unfinished job for a failure. So this one runs them now, together with the destructors, among which is
/// `pgas_shmem_unload`.
extern "C" fn exiting(status: c_int, _: *mut c_void) {
    unsafe extern "C" {
        fn __cxa_finalize(object: *mut c_void);
    }
    let Some(library) = ours() else { return };
    if if_open().is_some() {
        // A signal handler or another thread can exit in the middle of a collective. A PE that fails must not wait for
        // the others, as a handler might.
        let is_idle = library.teams.world.team.try_lock().is_ok();
        if !is_idle || status != 0 && library.teams.world.handle.size() > 1 {
            let report = format!("PE {} exited with status {status} before shmem_finalize", library.rank);
            library.job.end(exit_status(status).max(1), &report);
        }
    } else if !is_exiting_globally() {
        return library.job.retire();
    }
    IS_EXITING.store(true, Relaxed);
    // SAFETY: the process is exiting. With null, the C library calls each handler that `atexit` or a C++ object has left,
    // in the order in which `exit` would, and marks it so that `exit` does not call it again.
    unsafe { __cxa_finalize(std::ptr::null_mut()) };
    pgas_shmem_unload();
}

/// Finalises a program that has not, as `start_pes` promises, or completes its `shmem_global_exit`. As the library's
/// destructor, it runs after those of the program, and before those of the libraries that the runtime has loaded.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_unload() {
    let Some(library) = ours().filter(|_| IS_EXITING.swap(false, Relaxed)) else { return };
    end_if_exiting(library);
    if if_open().is_some() {
        raw::called_from("the end of main", 0);
        finalize(library, true);
    }
    library.job.retire();
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_thread_level(routine: Routine) -> c_int {
    for_query(routine);
    THREAD_LEVEL.load(Relaxed)
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_is_initialized() -> bool {
    if_open().is_some()
}
