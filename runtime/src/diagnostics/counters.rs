//! Counting operations.

use crate::local::Local;
use crate::observe::span::Span;
use crate::observe::{Action, Event, Observed, Observer};
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::{Handle, Runtime, Team};
use crate::units::Bytes;
use std::fmt;
use std::sync::Arc;

/// What the threads of one PE have done. A slice counts once for each transfer that it takes.
///
/// See [`Counter`] for an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Puts, and accumulations.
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
    /// Collective calls of any kind. The counts above leave out what those do.
    pub collectives: u64,
    /// The messages and copies by which collectives, exchanges, ghost updates and remote calls have moved data.
    pub transfers: u64,
    /// The bytes in them.
    pub bytes_transferred: u64,
    /// How many of those bytes went to or from another node.
    pub bytes_transferred_off_node: u64,
    /// The bytes that the library has read from files and written to them.
    pub file_bytes: u64,
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { puts, gets, atomics, off_node, .. } = self;
        let (put, got) = (Bytes(self.bytes_put), Bytes(self.bytes_got));
        write!(f, "{puts} puts ({put}), {gets} gets ({got}), {atomics} atomics; {off_node} off the node")
    }
}

impl Stats {
    fn add(&mut self, event: &Event<'_>, pe: &Local) {
        match event {
            Event::Operation(operation) if operation.site.call == Site::REPORT => {}
            Event::Operation(operation) if operation.site.call == Site::COLLECTIVE => {
                self.add_transfer(operation.range.len(), pe.neighbour(operation.pe).is_none())
            }
            Event::Operation(operation) => self.add_operation(operation, pe),
            Event::Transfer(transfer) => {
                self.add_transfer(transfer.bytes, pe.neighbour(transfer.pe).is_none())
            }
            Event::Begin(Span::Collective { .. }) => self.collectives += 1,
            Event::File { bytes } => self.file_bytes += *bytes as u64,
            _ => {}
        }
    }

    fn add_operation(&mut self, operation: &Observed, pe: &Local) {
        let len = operation.range.len() as u64;
        match operation.action {
            Action::Put | Action::Accumulate => {
                (self.puts, self.bytes_put) = (self.puts + 1, self.bytes_put + len)
            }
            Action::Get => (self.gets, self.bytes_got) = (self.gets + 1, self.bytes_got + len),
            Action::Atomic => self.atomics += 1,
        }
        self.off_node += u64::from(pe.neighbour(operation.pe).is_none());
    }

    fn add_transfer(&mut self, bytes: usize, is_off_node: bool) {
        self.transfers += 1;
        self.bytes_transferred += bytes as u64;
        self.bytes_transferred_off_node += if is_off_node { bytes as u64 } else { 0 };
    }

    /// The two lines of `PGAS_STATS`.
    pub(crate) fn report(&self, rank: usize) -> String {
        let Self { collectives, transfers, .. } = self;
        let [all, far] = [self.bytes_transferred, self.bytes_transferred_off_node].map(Bytes);
        let files = if self.file_bytes > 0 {
            format!("; {} of files", Bytes(self.file_bytes))
        } else {
            String::new()
        };
        format!(
            "pgas: PE {rank}: {self}\npgas: PE {rank}: {collectives} collectives, with {transfers} transfers ({all}); \
             {far} off the node{files}\n"
        )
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
    pe: Arc<Runtime>,
    stats: Arc<Mutex<Stats>>,
    observer: Observer,
}

impl Handle {
    /// Starts counting this PE's operations, on all its teams. Not collective.
    pub fn counter(&self) -> Counter {
        Counter::new(&self.0.pe)
    }
}

impl Team {
    /// See [`Handle::counter`].
    pub fn counter(&self) -> Counter {
        self.as_ref().counter()
    }
}

impl Counter {
    pub(crate) fn new(pe: &Arc<Runtime>) -> Self {
        let stats = Arc::new(Mutex::new(Stats::default()));
        let counted = stats.clone();
        let observer: Observer = Arc::new(move |pe, event| counted.lock().add(event, pe));
        pe.change_observers(|all| all.push(observer.clone()));
        Self { pe: pe.clone(), stats, observer }
    }

    /// The counts since this was made. Not collective.
    pub fn stats(&self) -> Stats {
        *self.stats.lock()
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.pe.change_observers(|all| all.retain(|other| !Arc::ptr_eq(other, &self.observer)));
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.stats()).finish()
    }
}
