//! The runtime behind the `pgas` crate. Programs depend on `pgas`: only what that re-exports is stable.
//!
//! From the bottom up: `settings`, `boot` and `launch` start PEs; `memory` is the symmetric heap; `net` reaches other
//! nodes; `pe` ties those together and waits; `copy` shares large copies among cores; `mail` carries notes; `report`
//! explains failures; `team` agrees; and `array` is the safe API. `support` is what the other crates of the workspace
//! build on, and `raw` is the unsafe layer under the OpenSHMEM library.

#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    target_endian = "little"
)))]
compile_error!("pgas needs 64-bit little-endian Linux with glibc");

mod array;
mod boot;
mod copy;
mod error;
mod hash;
mod job;
mod launch;
mod limits;
mod logp;
mod mail;
mod memory;
mod net;
mod os;
mod pe;
#[doc(hidden)]
pub mod raw;
mod report;
mod settings;
#[cfg(feature = "sim")]
pub mod sim;
#[doc(hidden)]
pub mod support;
mod sync;
mod team;
mod testing;
mod units;
mod whole_file;
mod wire;

pub use array::{
    Arena, At, AtomicInteger, AtomicNumber, AtomicValue, Atomics, Dist, Frozen, GlobalPtr, Iter, Layout,
    Lock, Owned, Phase, Phases, Readable, Request, RwLock, Scope, Shared, Signal, Static, Strided, Window,
    nonblocking,
};
pub use error::{Error, MemoryLimit, Result};
pub use job::{Outcome, run};
pub use pe::context::Context;
pub use pe::stats::{Counter, Stats};
pub use team::{Handle, Notified, Pending, Team};
