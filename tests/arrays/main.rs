//! Shared arrays, the one-sided operations, teams and the macros: on real PEs, and in the simulator.
#![forbid(unsafe_code)]

#[macro_use]
mod jobs;
mod compiler;
mod model;
mod refusal;

mod accumulation;
mod arenas;
mod atomics;
mod barriers;
mod bounds;
mod counters;
mod disagreements;
mod forgeries;
mod forks;
mod inlining;
mod last_calls;
mod layouts;
mod locks;
mod macros;
mod misuse;
mod nonblocking;
mod parts;
mod phases;
mod random_programs;
mod random_teams;
mod reuse;
mod teams;
mod transfers;
mod waits;
