//! Noticing a program that uses MPI too, under a launcher that cannot serve both.
//!
//! An MPI library that finds no launcher of its kind makes each process a job of one rank, and says nothing. PMI-1 gives
//! a process one connection, which two libraries cannot share, so only PMIx will do. A program may be linked with MPI and
//! never start it, or start it late, so the check is repeated while the job runs.
#![allow(unsafe_code)]

use super::{Launcher, variable};
use crate::os::library::Library;
use std::ffi::c_int;
use std::sync::OnceLock;

pub(crate) const CONFLICT: &str = "the program has started MPI, and this launcher cannot give it ranks that are the \
    PEs' numbers. Build the program with Open MPI, and start it with Open MPI's `mpirun`.";

type Initialized = unsafe extern "C" fn(*mut c_int) -> c_int;

/// `MPI_Initialized`, if the program has an MPI library that the launcher does not serve.
static UNSERVED: OnceLock<Initialized> = OnceLock::new();

/// Looks for an MPI library. This comes before the runtime loads PMIx.
pub(super) fn look_for(launcher: &Launcher) {
    let program = Library::program();
    let has = |name| program.has(name);
    let is_served = match launcher {
        Launcher::None => true,
        Launcher::Pmi1 => false,
        // Open MPI's launcher offers nothing but PMIx. Others may have further ways to reach their own library.
        Launcher::Pmix => {
            variable("OMPI_COMM_WORLD_SIZE").is_none() || has(c"ompi_mpi_comm_world") || has(c"PMIx_Init")
        }
    };
    // The stubs with which libraries are built for one process have no profiling names.
    // SAFETY: the type is that of the MPI standard.
    if !is_served && let Ok(initialized) = unsafe { program.function(c"PMPI_Initialized", None) } {
        UNSERVED.get_or_init(|| initialized);
    }
}

/// What to report, if the program has started an MPI library whose ranks cannot be those of a job of `pes` PEs.
pub(crate) fn conflict(pes: usize) -> Option<&'static str> {
    let (initialized, mut flag) = (UNSERVED.get().filter(|_| pes > 1)?, 0);
    // SAFETY: MPI allows this call at any time and on any thread.
    unsafe { initialized(&mut flag) };
    (flag != 0).then_some(CONFLICT)
}
