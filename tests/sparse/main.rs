//! Sparse exchange, the aggregator, and what is built on them.

mod exchange;
mod misuse;
mod patterns;
