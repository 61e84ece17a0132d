//! What `pgas-collectives`, the macros and the `pgas` command build on. None of it is stable.

mod arrays;
mod command;
mod files;
mod logp;
mod macros;
mod observing;
mod profiles;
mod teams;
mod time;

pub use {arrays::*, command::*, files::*, logp::*, macros::*, observing::*, profiles::*, teams::*, time::*};
