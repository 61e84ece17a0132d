//! What the runtime asks of Linux and glibc.

pub(crate) mod beginning;
pub(crate) mod checkers;
pub(crate) mod clock;
pub(crate) mod cpus;
pub(crate) mod descriptors;
pub(crate) mod environment;
pub(crate) mod forwarding;
pub(crate) mod identity;
pub(crate) mod library;
pub(crate) mod lines;
pub(crate) mod numa;
pub(crate) mod process;
pub(crate) mod signals;
pub(crate) mod sleep;
pub(crate) mod stdio;
pub(crate) mod symbols;
pub(crate) mod thread;
