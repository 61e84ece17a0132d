//! The unsafe layer that the OpenSHMEM library stands on. `pgas` does not re-export it, and none of it is stable.
//!
//! It has no arrays and no phases. A [`Job`] runs from one call to another. Its [`Space`] turns symmetric addresses into
//! offsets, which mean the same on every PE, and a [`Stream`] puts, gets and does atomics at those. Keeping accesses
//! apart is the caller's business, so a process that uses this layer must not use the safe one's borrowed slices.
#![allow(unsafe_code)]

mod exit;
mod globals;
mod image;
mod job;
mod space;
mod stream;

pub use crate::memory::blocks::Blocks;
pub use crate::observe::order::{Alike, Amendment};
pub use crate::races::Races;
pub use crate::rma::lock::{Overwritten, QueueLock};
pub use crate::site::called_from;
pub use globals::guard_forks;
pub use job::Job;
pub use space::{Allocation, Space, Windows};
pub use stream::{Completion, Stream, Target, Update, Word};
