//! Arrays with several axes, spread over a team: ghost cells, boxes and redistribution.
//!
//! - A [`Layout`] says which PE owns which cells, and a [`Grid`] holds them. A PE's part is an [`ndarray`] view.
//! - [`Ghosts`] are copies of the cells round a part, which [`Grid::update_ghosts`] fetches from the neighbours.
//! - Any PE can [get](Grid::get), [put](Grid::put) and [accumulate](Grid::accumulate) any box.
//! - A [`Redistribution`] copies a grid into another layout, as the transposes of an FFT do.
//! - [`files`] saves and loads grids and shared arrays as `.npy` files, and keeps checkpoints.
//!
//! Programs reach this crate as `pgas::grid`.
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
/// The version of `ndarray` whose views a grid gives.
#[doc(no_inline)]
pub use ndarray;
pub use redistribution::Redistribution;
pub use update::{Grids, update_ghosts, update_ghosts_while};
