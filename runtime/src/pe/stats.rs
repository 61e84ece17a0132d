//! Counting operations. The inlined path has no counter, so while counting is on every operation is sent out of line.

use super::Pe;
use crate::net::transport::Operation;
use crate::units::Bytes;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// What the threads of one PE have done through views. A slice counts once for each transfer that it takes.
///
/// See [`Counter`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Puts.
    pub puts: u64,
    /// The bytes in them.
    pub bytes_put: u64,
    /// Gets.
    pub gets: u64,
    /// The bytes in them.
    pub bytes_got: u64,
    /// Atomics, signals included.
    pub atomics: u64,
    /// How many of all those operations were on another node.
    pub off_node: u64,
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { puts, gets, atomics, off_node, .. } = self;
        let (put, got) = (Bytes(self.bytes_put), Bytes(self.bytes_got));
        write!(f, "{puts} puts ({put}), {gets} gets ({got}), {atomics} atomics; {off_node} off the node")
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    /// How many [`Counter`]s are alive.
    watchers: AtomicUsize,
    /// In the order of the fields of [`Stats`].
    counts: [AtomicU64; 6],
}

impl Counters {
    #[inline]
    pub fn are_on(&self) -> bool {
        self.watchers.load(Relaxed) > 0
    }
}

impl Pe {
    /// Counts an operation on `target`.
    #[inline(always)]
    pub fn count(&self, target: usize, operation: Operation<'_>) {
        if self.counters.are_on() {
            let [puts, bytes_put, gets, bytes_got, atomics, off_node] = &self.counters.counts;
            let (calls, bytes) = match operation {
                Operation::Write(_) => (puts, Some(bytes_put)),
                Operation::Read(_) => (gets, Some(bytes_got)),
                Operation::Atomic(..) => (atomics, None),
            };
            calls.fetch_add(1, Relaxed);
            bytes.map(|bytes| bytes.fetch_add(operation.len() as u64, Relaxed));
            off_node.fetch_add(self.neighbour(target).is_none().into(), Relaxed);
        }
    }
}

/// Counts one PE's operations for as long as it lives. Operations within a node are slower meanwhile.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array = world.alloc_each::<u64>(10)?;
///     let window = world.enter(array.as_window());
///     let counter = world.counter();
///     window.put_slice((0, 0), &[1, 2, 3]);
///     assert_eq!((counter.stats().puts, counter.stats().bytes_put), (1, 24));
///     Ok(())
/// }
/// ```
pub struct Counter {
    pe: Arc<Pe>,
    before: [u64; 6],
}

impl Counter {
    pub(crate) fn new(pe: &Arc<Pe>) -> Self {
        pe.counters.watchers.fetch_add(1, Relaxed);
        pe.tables.refresh();
        Self { pe: pe.clone(), before: pe.counters.counts.each_ref().map(|count| count.load(Relaxed)) }
    }

    /// The counts since this was made. Not collective.
    pub fn stats(&self) -> Stats {
        let [puts, bytes_put, gets, bytes_got, atomics, off_node] =
            std::array::from_fn(|index| self.pe.counters.counts[index].load(Relaxed) - self.before[index]);
        Stats { puts, bytes_put, gets, bytes_got, atomics, off_node }
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.pe.counters.watchers.fetch_sub(1, Relaxed);
        self.pe.tables.refresh();
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.stats()).finish()
    }
}
