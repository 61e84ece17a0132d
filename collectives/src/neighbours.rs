//! The persistent exchange with neighbours, which other crates of the workspace build on. `pgas` does not re-export it.

pub use crate::sparse::neighbours::{Direction, Exchange, Neighbour, Round};
