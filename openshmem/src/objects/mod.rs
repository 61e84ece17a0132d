//! The tables of what a program has made: teams, contexts, active sets and blocks of the heap.
//!
//! The library owns one table of each kind. A table only stores and finds, and its caller reports a misuse.

mod active_sets;
mod blocks;
mod contexts;
mod teams;

pub use active_sets::{ActiveSets, SetKey};
pub use blocks::Blocks;
pub use contexts::{Context, ContextHandle, Contexts};
pub use teams::{Config, Entry, NUM_CONTEXTS, TeamHandle, Teams};
