//! The clock that a host's processes share.

use nix::time::ClockId;
use std::time::Duration;

/// Nanoseconds since some fixed moment. Time servers do not steer this clock, so it drifts evenly.
#[inline]
pub(crate) fn now() -> u64 {
    Duration::from(ClockId::CLOCK_MONOTONIC_RAW.now().expect("Linux has this clock")).as_nanos() as u64
}
