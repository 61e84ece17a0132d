//! OpenSHMEM 1.5, as a thin layer over the runtime.
//!
//! The C API has some 1,700 routines. `shmem-generate` writes their declarations, and an entry point for each, from the
//! tables in `api/`. An entry point describes itself in one word, a `Routine`, and calls one of the few `pgas_shmem_*`
//! functions here. `api/routines.c` declares those, and `assemble` links the two halves.
//!
//! Those functions are unsafe in one way: the program must keep to the specification where it cannot be checked, so
//! local buffers are valid, handles are live and accesses do not race. What can be checked ends the job with a report.
//! So does a panic, before it unwinds.
#![allow(unsafe_code)]

mod atomics;
mod buffers;
mod collectives;
mod contexts;
mod environment;
mod groups;
mod heap;
mod hooks;
mod library;
mod life;
mod locks;
mod mutex;
mod objects;
mod profiling;
mod reductions;
mod routine;
mod splits;
mod teams;
mod transfers;
mod waits;
