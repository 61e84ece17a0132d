//! Arrays with several axes, spread over a team: ghost cells, boxes and redistribution.
//!
//! - A [`Layout`] says which PE owns which cells, and a [`Grid`] holds them. A PE's part is an [`ndarray`] view.
//! - [`Ghosts`] are copies of the cells round a part, which [`Grid::update_ghosts`] fetches from the neighbours.
//! - Any PE can [get](Grid::get), [put](Grid::put) and [accumulate](Grid::accumulate) any box.
//! - A [`Redistribution`] copies a grid into another layout, as the transposes of an FFT do.
//! - [`files`] saves and loads grids and shared arrays as `.npy` files, and keeps checkpoints.

/// The version of `ndarray` whose views a grid gives.
#[doc(no_inline)]
pub use pgas_grid::ndarray;
pub use pgas_grid::{
    Edge, Ghosts, Grid, Grids, Layout, Redistribution, Split, update_ghosts, update_ghosts_while,
};

/// Saving and loading arrays as NumPy's `.npy` files, and checkpoints. All members of a team read and write at once.
///
/// - An [`Npy`](files::Npy) is one file with one [`Array`](files::Array): a [`Grid`] or a [`Shared`](crate::Shared).
/// - [`Checkpoints`](files::Checkpoints) is a directory that keeps the last few states of a program.
///
/// No file depends on the layout or on the number of PEs. All members must see the same file system.
pub mod files {
    pub use pgas_grid::files::{Array, Checkpoint, Checkpoints, Element, Npy};
    pub use pgas_grid::record;
}
