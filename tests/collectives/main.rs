//! The collectives against serial models, on real PEs and in the simulator.

mod arguments;
mod encoded;
mod everyday;
mod model;
mod modes;
mod pending;
mod reductions;
mod scaling;
mod sorting;
mod storm;
