//! Calls on other PEs, distributed containers and work stealing, for irregular programs.
//!
//! - [`serve`] lets the members of a team call the methods of an `impl` block that has `#[pgas::service]`.
//! - [`DistMap`] and [`DistBag`] spread entries and items over a team.
//! - [`run_pool`] runs tasks that make tasks, and idle members steal them.
//! - [`TextFile`] gives each member a share of the lines or records of one file.
#![forbid(unsafe_code)]

mod bag;
mod codec;
mod map;
mod pool;
mod record;
mod reply;
mod scope;
mod service;
mod target;
mod text;
mod tickets;

pub use bag::DistBag;
pub use codec::{MAX_MESSAGE, Value};
pub use map::{Access, DistMap};
pub use pool::{Pool, run_pool};
pub use reply::{Replies, Reply};
pub use service::{Calls, Sender, Service, serve};
pub use text::{Lines, TextFile};

/// What `#[pgas::service]` expands to, and a choice of route for tests.
#[doc(hidden)]
pub mod __private {
    pub use crate::codec::{Reader, Undecodable};
    pub use crate::service::{Handlers, serve_by};
    pub use crate::target::Target;
}
