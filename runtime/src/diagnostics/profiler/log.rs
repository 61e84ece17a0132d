//! A thread's part of the timeline, in bounded memory.
//!
//! A slice is added when it ends, so any slice may be dropped and the rest still nest. A full log keeps its first half,
//! and uses the second as a ring buffer. So it holds the start of a run, and also the end, which is what explains a
//! failure.

use crate::profile::record::{Entry, What};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A log grows by so many entries at a time.
const GROWTH: usize = 64;
/// Slices that may be merged are, if they are fewer nanoseconds apart. A shorter wait is not shown at all.
const NEGLIGIBLE: u64 = 1000;

/// The entries that a PE's threads may still take.
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self((bytes as usize / size_of::<Entry>()).into())
    }

    /// A thread that `has` so many already leaves a share for those that start later.
    fn take(&self, has: usize) -> bool {
        let take = |left: usize| left.checked_sub(GROWTH).filter(|&left| left >= has / 4);
        self.0.fetch_update(Relaxed, Relaxed, take).is_ok()
    }
}

#[derive(Clone)]
pub(super) struct Log {
    /// `None` if there is no trace.
    budget: Option<Arc<Budget>>,
    entries: Vec<Entry>,
    /// The position of the latest.
    latest: usize,
    pub dropped: u64,
}

impl Log {
    pub fn new(budget: Option<Arc<Budget>>) -> Self {
        Self { budget, entries: Vec::new(), latest: 0, dropped: 0 }
    }

    pub fn is_kept(&self) -> bool {
        self.budget.is_some()
    }

    pub fn add_instant(&mut self, time: u64, what: What) {
        self.add(Entry { start: time, end: time, what });
    }

    /// It becomes one with the latest entry, if that is its like, has only just ended, and began at `merge_since` or later.
    pub fn add_slice(&mut self, start: u64, end: u64, what: What, merge_since: Option<u64>) {
        let is_close = |latest: &&mut Entry| {
            merge_since.is_some_and(|since| since <= latest.start)
                && (latest.end..latest.end + NEGLIGIBLE).contains(&start)
        };
        match (self.entries.get_mut(self.latest).filter(is_close), what) {
            (
                Some(Entry { end: old, what: What::Calls { site, count }, .. }),
                What::Calls { site: same, .. },
            ) if *site == same && end - start < NEGLIGIBLE => {
                (*old, *count) = (end, count.saturating_add(1));
            }
            (Some(latest), What::Idle { .. }) if latest.what == what => latest.end = end,
            (_, What::Idle { .. }) if end - start < NEGLIGIBLE => {}
            _ => self.add(Entry { start, end, what }),
        }
    }

    fn add(&mut self, entry: Entry) {
        let (Some(budget), len) = (&self.budget, self.entries.len()) else { return };
        if self.dropped == 0 && (!len.is_multiple_of(GROWTH) || budget.take(len)) {
            self.latest = len;
            return self.entries.push(entry);
        }
        self.dropped += 1;
        self.latest = if self.latest + 1 >= len { len / 2 } else { self.latest + 1 };
        self.entries.get_mut(self.latest).into_iter().for_each(|slot| *slot = entry);
    }

    /// The entries in order, with a mark where some are missing. The thread's sites are numbered from `first_site` on.
    pub fn into_entries(self, first_site: u32) -> Vec<Entry> {
        let (half, mut entries) = (self.entries.len() / 2, self.entries);
        if self.dropped > 0 && half > 0 {
            entries[half..].rotate_left(self.latest + 1 - half);
            let time = entries[half - 1].end;
            entries.insert(half, Entry { start: time, end: time, what: What::Gap { count: self.dropped } });
        }
        for entry in &mut entries {
            if let What::Calls { site, .. } = &mut entry.what {
                *site += first_site;
            }
        }
        entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_its_start_and_its_end_and_counts_the_rest() {
        for count in [128, 129, 192, 1000] {
            let mut log = Log::new(Some(Arc::new(Budget::new(200 * size_of::<Entry>() as u64))));
            (0..count).for_each(|time| log.add_instant(time, What::Idle { pe: 0 }));
            assert_eq!(log.dropped, count - 128);
            let kept =
                log.into_entries(0).into_iter().filter(|entry| !matches!(entry.what, What::Gap { .. }));
            assert!(kept.map(|entry| entry.start).eq((0..64).chain(count - 64..count)));
        }
    }
}
