//! Counters, profiles and stall reports. The mismatch report is in `team`, beside the check that finds a mismatch.

pub(crate) mod counters;
mod polling;
pub(crate) mod profiler;
pub(crate) mod stall;
pub(crate) mod startup;
