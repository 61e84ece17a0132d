//! Sparse exchange, the aggregator, and what is built on them.

mod aggregator;
mod batched;
mod bfs;
mod cg;
mod counts;
mod exchange;
mod misuse;
mod neighbours;
mod patterns;
mod plan;
