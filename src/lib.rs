//! Treat the memory of many processes (PEs), on one node or many, as one partitioned address space.
//!
//! ```
//! use pgas::prelude::*;
//!
//! #[pgas::main]
//! fn main(world: &mut Team) -> pgas::Result<()> {
//!     let mut table: Shared<u64> = world.alloc(1 << 20, Dist::Blocked)?; // zeroed
//!
//!     let counts = world.enter(table.as_atomics());
//!     counts.add(12_345, 1); // by global index
//!     counts.add((0, 7), 1); // or by PE and offset
//!
//!     let mine: &mut [u64] = world.enter(table.as_local());
//!     let total = world.all_reduce(mine.iter().sum::<u64>(), |a, b| a + b);
//!     assert_eq!(total, 2 * world.size() as u64);
//!     Ok(())
//! }
//! ```
//!
//! Run it alone, with `PGAS_PES=4`, or under `pgas run`, `oshrun`, `mpirun` or `srun`.
//!
//! - A [`Team`] is a group of PEs. A call is collective exactly when it takes `&mut Team`.
//! - A [`Shared`] array is in one phase at a time, and each phase has its view: `&mut [T]`, [`Frozen`], [`Window`] or
//!   [`Atomics`]. That is why a program without `unsafe` cannot corrupt memory.
//! - [`Collectives`] has the collectives on values and slices, and [`upc`] those on windows. [`Sort`] sorts.
//! - [`sparse`] is for irregular programs, in which a PE does not know who sends to it.
//! - `remote` has calls on other PEs, a distributed map and bag, and work stealing.
//! - `grid` has arrays with several axes, with ghost cells and transposes, and saves arrays to files and checkpoints.
//!
//! The last two are default features. `PGAS_PROFILE=1` shows where a job's time went, and `PGAS_CHECK=races` finds its races.
#![forbid(unsafe_code)]

/// Plain data: a type for which any bits are a value, with no padding and no pointers. Elements must be `Pod`.
pub use bytemuck::Pod;
/// A complex number, from `num-complex`. `Complex<f32>` and `Complex<f64>` are elements.
///
/// ```
/// use pgas::{Complex, prelude::*};
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut waves = world.alloc_each::<Complex<f64>>(1)?;
///     world.enter(waves.as_local())[0] = Complex::I;
///     let first = world.enter(waves.as_frozen()).get(0);
///     assert_eq!(world.all_reduce(first, |a, b| a + b).im, world.size() as f64);
///     Ok(())
/// }
/// ```
pub use num_complex::Complex;
pub use pgas_collectives::{Collectives, Sort, Sortable, logp, sparse, upc};
#[cfg(feature = "remote")]
pub use pgas_macros::service;
pub use pgas_macros::{Pod, forall, main, shared, shared_array, test};
#[cfg(feature = "remote")]
#[doc(inline)]
pub use pgas_remote as remote;
pub use pgas_runtime::{
    Arena, At, AtomicInteger, AtomicNumber, AtomicValue, Atomics, Context, Counter, Dist, Error, Frozen,
    GlobalPtr, Handle, Iter, Layout, Lock, MemoryLimit, Notified, Outcome, Owned, Parts, Pending, Phase,
    Phases, Readable, Region, Request, Result, RwLock, Scope, Shared, Signal, Static, Stats, Strided,
    Summable, Team, Window, allow_races, nonblocking, run,
};

#[cfg(feature = "grid")]
pub mod grid;

/// What most programs need: `use pgas::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Atomics, Collectives, Dist, Frozen, GlobalPtr, Pod, Shared, Signal, Sort, Strided, Team, Window,
        forall, shared, shared_array,
    };
}

/// For the macros. Not part of the interface.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck::Zeroable;
    pub use pgas_runtime::support::{
        Declared, PGAS_STATICS, TestJob, declared, declared_atomic, field_size, is_never_padded, linkme,
        owned, run_main, zero,
    };
}
