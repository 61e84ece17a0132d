//! The grids and files behind `pgas::grid`, which has the overview. Programs depend on `pgas`: only what that re-exports is
//! stable.
#![forbid(unsafe_code)]

mod axis;
mod block;
mod boxes;
pub mod files;
mod ghosts;
mod grid;
mod layout;
mod margins;
mod moves;
mod one_sided;
mod partition;
mod plan;
mod process_grid;
mod ranges;
mod redistribution;
mod region;
mod storage;
mod update;
mod views;

pub use ghosts::{Edge, Ghosts};
pub use grid::Grid;
pub use layout::{Layout, Split};
pub use ndarray;
pub use redistribution::Redistribution;
pub use update::{Grids, update_ghosts, update_ghosts_while};
