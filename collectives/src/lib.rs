//! The collectives behind the `pgas` crate. Programs depend on `pgas`: only what that re-exports is stable.
//!
//! `messages` holds the algorithms that work on any memory, by messages. [`Collectives`] runs them on values and slices.
//! [`upc`] runs them on windows, beside algorithms that put and get directly. [`tuning`] chooses.
#![forbid(unsafe_code)]

mod algorithm;
mod arguments;
pub mod batching;
mod everyday;
pub mod logp;
mod messages;
mod mode;
mod movement;
pub mod neighbours;
mod sort;
pub mod sparse;
pub mod tuning;
pub mod upc;

pub use everyday::Collectives;
pub use sort::{Sort, Sortable};
