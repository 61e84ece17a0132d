//! Communication for irregular programs, in which a PE knows whom it sends to but not who sends to it.
//!
//! [`exchange`], [`exchange_varying`] and [`reduce_scatter`] take a PE's messages as pairs of a rank and a slice. Every
//! [`Protocol`] gives the same result, by the same rules:
//!
//! - Destinations may come in any order, and may include the sender.
//! - An empty message is delivered: its sender is among the sources.
//! - Messages to one destination are joined, in the order given.
//!
//! [`aggregate`] is for many small items, which it sends in batches while their destinations handle them. [`add`],
//! [`count`] and [`gather`] use it on an array.
//!
//! A [`Plan`] is for a list of indices that is used many times, such as the columns of a sparse matrix.
//!
//! Every function here is collective, also for a member with nothing to send. Only `add` and `count` complete puts and
//! atomics.
//!
//! ```
//! use pgas::prelude::*;
//! use pgas::sparse::{self, Protocol};
//!
//! #[pgas::main]
//! fn main(world: &mut Team) {
//!     let rank = world.rank();
//!     let received = sparse::exchange_varying(world, [(rank / 2, vec![rank; rank])], Protocol::Auto);
//!     for (source, message) in received.iter() {
//!         assert_eq!((source / 2, message.len()), (rank, source));
//!     }
//! }
//! ```

mod aggregator;
mod bruck;
mod choice;
mod counts;
mod delivery;
mod exchange;
mod gather;
mod nbx;
pub(crate) mod neighbours;
mod notice;
mod part;
mod plan;
mod protocol;
mod received;
mod scattered;
mod updates;

pub use aggregator::{Aggregator, Batch, Route, Sender, aggregate};
pub use exchange::{exchange, exchange_varying, reduce_scatter};
pub use gather::gather;
pub use plan::{Combining, Gathering, Plan};
pub use protocol::Protocol;
pub use received::Received;
pub use updates::{add, count};
