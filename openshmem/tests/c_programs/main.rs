//! Builds the C programs in `c/` with the installed `oshcc`, and runs them as real jobs.

mod endings;
mod installation;
mod launching;
mod prefix;
mod profiles;
mod races;
mod routines;
mod tools;
