//! Adding a run of numbers to a segment, atomically with respect to other such runs.
//!
//! An atomic instruction for each number would take twenty times as long as a copy. So a segment is cut into *stripes*,
//! each of which hashes to one of its locks, and a stripe is added with vector instructions under that lock. A number
//! is aligned to its size, so it lies in one stripe. Nobody waits while holding a lock, so there is no deadlock.

use super::atomic::Kind;
use super::combine::combine;
use super::map;
use super::racy::{Sink, Source};
use super::segments::Segments;
use bytemuck::Pod;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A lock is held for about a microsecond.
const STRIPE: usize = 16 << 10;
/// Each has a cache line.
const LOCKS: usize = (map::DIRECTORY - map::SUM_LOCKS) / 64;

impl Segments {
    /// Adds `values` to the numbers from `offset` on in the segment `index`. Integers wrap. `wait` repeats its argument
    /// until that gives something.
    ///
    /// Panics unless the offset and the length are multiples of the numbers' size.
    pub fn add(
        &self,
        (index, offset): (usize, usize),
        kind: Kind,
        values: Source<'_>,
        wait: impl Fn(&dyn Fn() -> Option<()>),
    ) {
        assert!((offset | values.len()).is_multiple_of(kind.size()));
        let mut done = 0;
        while done < values.len() {
            let (stripe, within) = ((offset + done) / STRIPE, (offset + done) % STRIPE);
            let len = (STRIPE - within).min(values.len() - done);
            let (sums, terms) = (self.bytes(index, offset + done, len), values.slice(done..done + len));
            let [lock] = self.words(index, map::SUM_LOCKS + stripe % LOCKS * 64);
            // The Acquire pairs with the last holder's Release.
            let take = || (lock.load(Relaxed) == 0 && lock.swap(1, Acquire) == 0).then_some(());
            take().unwrap_or_else(|| wait(&take));
            match kind {
                Kind::U32 | Kind::I32 => add_all(sums, terms, u32::wrapping_add),
                Kind::U64 | Kind::I64 => add_all(sums, terms, u64::wrapping_add),
                Kind::F32 => add_all(sums, terms, |sum: f32, term| sum + term),
                Kind::F64 => add_all(sums, terms, |sum: f64, term| sum + term),
            }
            lock.store(0, Release);
            done += len;
        }
    }
}

fn add_all<T: Pod>(sums: Sink<'_>, terms: Source<'_>, add: impl Fn(T, T) -> T) {
    // `combine` would allocate for what does not fill its registers.
    let bulk = sums.len() / 128 * 128;
    if bulk > 0 {
        combine(&[sums.slice(0..bulk)], sums.source().slice(0..bulk), terms.slice(0..bulk), &add);
    }
    for number in (bulk..sums.len()).step_by(size_of::<T>()).map(|start| start..start + size_of::<T>()) {
        let sum = sums.slice(number.clone());
        sum.copy_from(Source::of(&add(sum.source().read(), terms.slice(number).read())));
    }
}
