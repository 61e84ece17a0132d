//! NumPy's `.npy` files, and checkpoints.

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

pub use array::Array;
pub use checkpoint::Checkpoint;
pub use checkpoints::Checkpoints;
pub use dtype::Dtype;
pub use element::Element;
pub use npy::Npy;
