//! What `pgas-collectives`, the macros and the `pgas` command build on. None of it is stable.

mod arrays;
mod command;
mod files;
mod logp;
mod macros;
mod teams;
mod time;

pub use {arrays::*, command::*, files::*, logp::*, macros::*, teams::*, time::*};
