//! When the next checkpoint is due, so that saving takes a given share of the time.

use std::ops::Range;
use std::time::Duration;

#[derive(Clone, Debug)]
pub(super) struct Schedule {
    /// The share, above 0 and at most 1.
    pub overhead: f64,
    /// When the last save began and ended, by this PE's clock.
    pub last_save: Option<Range<Duration>>,
}

impl Schedule {
    /// Nothing is known of the cost before the first save, so that is due at once.
    pub fn is_due(&self, now: Duration) -> bool {
        self.last_save.as_ref().is_none_or(|save| {
            (now - save.start).as_secs_f64() * self.overhead >= (save.end - save.start).as_secs_f64()
        })
    }
}
