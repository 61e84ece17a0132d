//! Saying what a PE does, and why it hangs. The mismatch report is part of a team's own check.

pub(crate) mod counters;
mod polling;
pub(crate) mod profiler;
pub(crate) mod stall;
pub(crate) mod startup;
