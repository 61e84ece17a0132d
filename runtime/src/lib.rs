//! The runtime behind the `pgas` crate. Programs depend on `pgas`: only what that re-exports is stable.
//!
//! `docs/architecture.md` draws its layers. `support` is what the other crates of the workspace build on, and `raw` is
//! the unsafe layer under the OpenSHMEM library.

#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    target_endian = "little"
)))]
compile_error!("pgas needs 64-bit little-endian Linux with glibc");

mod array;
mod bar;
mod boot;
mod diagnostics;
mod error;
mod future;
mod hash;
mod job;
mod launch;
mod limits;
mod local;
mod logp;
mod memory;
mod message;
mod observe;
mod os;
mod profile;
mod progress;
mod races;
#[doc(hidden)]
pub mod raw;
mod rma;
mod settings;
#[cfg(feature = "sim")]
pub mod sim;
mod site;
#[doc(hidden)]
pub mod support;
mod sync;
mod team;
mod testing;
mod topology;
mod transport;
mod units;
mod whole_file;
mod wire;

pub use array::{
    Arena, At, AtomicInteger, AtomicNumber, AtomicValue, Atomics, Dist, Frozen, GlobalPtr, Iter, Layout,
    Lock, Owned, Parts, Phase, Phases, Readable, Request, RwLock, Scope, Shared, Signal, Static, Strided,
    Summable, Window, nonblocking,
};
pub use diagnostics::counters::{Counter, Stats};
pub use diagnostics::profiler::Region;
pub use error::{Error, MemoryLimit, Result};
pub use job::{Outcome, run};
pub use races::allow_races;
pub use team::context::Context;
#[doc(hidden)]
pub use team::history::Call;
pub use team::{Handle, Notified, Pending, Team};
