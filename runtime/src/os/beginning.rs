//! How the process began, for a program that `PGAS_PES` makes start itself again.
//!
//! By the time it becomes the launcher, the program may have changed directory, taken its arguments apart, bound itself
//! to a CPU or read its input. The PEs will do all that again, so they must start from what was there before.
#![allow(unsafe_code)]

use super::cpus;
use crate::error::{Error, OrCannot, Result};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::unistd::{Whence, lseek};
use std::ffi::OsString;
use std::io::stdin;
use std::path::PathBuf;
use std::sync::Mutex;

struct Beginning {
    args: Vec<OsString>,
    directory: Option<PathBuf>,
    cpus: Vec<usize>,
    /// The position in standard input if that is a file, and otherwise a watch that sees it being read.
    input: Result<i64, Option<Inotify>>,
}

static BEGINNING: Mutex<Option<Beginning>> = Mutex::new(None);

// SAFETY: the loader calls the functions of this section before `main`, and this one needs nothing that `main` sets up.
#[unsafe(link_section = ".init_array")]
#[used]
static AT_LOAD: extern "C" fn() = record;

extern "C" fn record() {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set("PGAS_PES") && !is_set("PMI_FD") && !is_set("PMIX_RANK") {
        *BEGINNING.lock().unwrap() = Some(Beginning::now());
    }
}

impl Beginning {
    fn now() -> Self {
        let watch = |error| {
            // Any other error means that there is no standard input.
            (error == nix::Error::ESPIPE).then_some(())?;
            let watch = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
            watch.add_watch("/proc/self/fd/0", AddWatchFlags::IN_ACCESS).ok().map(|_| watch)
        };
        Self {
            input: lseek(stdin(), 0, Whence::SeekCur).map_err(watch),
            args: std::env::args_os().skip(1).collect(),
            directory: std::env::current_dir().ok(),
            cpus: cpus::allowed(),
        }
    }
}

/// Puts the directory, the CPUs and standard input back as they were, and gives the arguments.
pub(crate) fn restore() -> Result<Vec<OsString>> {
    // Naming the constructor keeps a static link from leaving it out.
    std::hint::black_box(&AT_LOAD);
    let Beginning { args, directory, cpus, input } =
        BEGINNING.lock().unwrap().take().unwrap_or_else(Beginning::now);
    match input {
        Ok(position) => _ = lseek(stdin(), position, Whence::SeekSet).or_cannot("rewind standard input")?,
        Err(Some(watch)) if watch.read_events().is_ok() => {
            return Err(Error::launch(
                "the program has read standard input before start-up, so the PEs that PGAS_PES starts cannot have \
                 it. Read it after start-up, redirect it from a file, or start the job with `pgas run` or `oshrun`.",
            ));
        }
        Err(_) => {}
    }
    if let Some(directory) = directory {
        // A process can be in a directory that it may not enter.
        let _ = std::env::set_current_dir(directory);
    }
    cpus::allow(&[cpus, openmp_cpus()].concat());
    Ok(args)
}

/// The CPUs of OpenMP's places. With `OMP_PROC_BIND`, libgomp binds the process to the first of them as it loads, which
/// may be before `record` runs.
fn openmp_cpus() -> Vec<usize> {
    let ask = || {
        let program = super::library::Library::program();
        // SAFETY: the types are those of OpenMP 4.5, and each list has room for the CPUs of its place.
        unsafe {
            let places: unsafe extern "C" fn() -> i32 = program.function(c"omp_get_num_places", None).ok()?;
            let size: unsafe extern "C" fn(i32) -> i32 =
                program.function(c"omp_get_place_num_procs", None).ok()?;
            let list: unsafe extern "C" fn(i32, *mut u32) =
                program.function(c"omp_get_place_proc_ids", None).ok()?;
            let of_place = |place| {
                let mut cpus = vec![0; size(place) as usize];
                list(place, cpus.as_mut_ptr());
                cpus
            };
            Some((0..places()).flat_map(of_place).map(|cpu| cpu as usize).collect())
        }
    };
    ask().unwrap_or_default()
}
