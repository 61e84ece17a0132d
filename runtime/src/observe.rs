//! The hook through which counters and other tools see a PE's puts, gets and atomics.
//!
//! The inlined path has no test for it. It is closed while anybody listens, so every operation then goes out of line.

use crate::local::Local;
use crate::site::Site;
use crate::sync::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Put,
    Get,
    Atomic,
    Accumulate,
}

/// An operation on some offsets of a PE, which is about to start on the calling thread.
pub(crate) struct Observed {
    pub site: Site,
    pub action: Action,
    /// Whether it may change them.
    pub writes: bool,
    pub pe: usize,
    pub range: Range<usize>,
}

pub(crate) type Observer = Arc<dyn Fn(&Local, &Observed) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers {
    any: AtomicBool,
    all: Mutex<Vec<Observer>>,
}

impl Observers {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    pub fn change(&self, change: impl FnOnce(&mut Vec<Observer>)) {
        let mut all = self.all.lock();
        change(&mut all);
        self.any.store(!all.is_empty(), Relaxed);
    }

    #[cold]
    pub fn tell(&self, local: &Local, operation: Observed) {
        self.all.lock().iter().for_each(|observer| observer(local, &operation));
    }
}
