//! Saving and loading arrays as NumPy's `.npy` files, and checkpoints. All members of a team read and write at once.
//!
//! - An [`Npy`] is one file with one [`Array`]: a [`Grid`](crate::Grid) or a [`Shared`](pgas_runtime::Shared).
//! - [`Checkpoints`] is a directory that keeps the last few states of a program.
//!
//! No file depends on the layout or on the number of PEs. All members must see the same file system.

// From the top down: `checkpoints`, `checkpoint` and `npy` are the interface. `transfer` reads and writes a file in `chunks`,
// which `shuffle` fills from an `array` or empties into one, as their `placement` says. `directory`, `manifest`, `header`,
// `element`, `dtype` and `literal` are the formats, `schedule` times checkpoints, and `outcome` gives all members the same
// error.
mod array;
mod checkpoint;
mod checkpoints;
mod chunks;
mod directory;
mod dtype;
mod element;
mod header;
mod literal;
mod manifest;
mod npy;
mod outcome;
mod placement;
mod schedule;
mod shuffle;
mod transfer;

#[doc(inline)]
pub use crate::__record as record;
pub use array::Array;
pub use checkpoint::Checkpoint;
pub use checkpoints::Checkpoints;
#[doc(hidden)]
pub use dtype::Dtype;
pub use element::Element;
pub use npy::Npy;
