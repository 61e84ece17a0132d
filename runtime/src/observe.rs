//! The hook through which counters and other tools see what a PE does.
//!
//! The inlined path has no test for it. It is closed while anybody listens, so every operation then goes out of line.
//! Any other event costs a load and a branch while nobody does.

use crate::local::Local;
use crate::site::Site;
use crate::sync::Mutex;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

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

/// What an observer is told, on the thread where it happens.
pub(crate) enum Event {
    Operation(Observed),
}

pub(crate) type Observer = Arc<dyn Fn(&Local, &Event) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers {
    any: AtomicBool,
    /// Those that stay for the life of the job. They are called with no lock held.
    attached: [OnceLock<Observer>; 2],
    /// Those that come and go, and whether there are any.
    temporary: Mutex<Vec<Observer>>,
    any_temporary: AtomicBool,
}

impl Observers {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    pub fn any_attached(&self) -> bool {
        self.attached[0].get().is_some()
    }

    #[allow(dead_code)]
    pub fn attach(&self, observer: Observer) {
        let free = self.attached.iter().find(|slot| slot.get().is_none());
        free.expect("each tool has a slot").get_or_init(|| observer);
        self.change(|_| ());
    }

    pub fn change(&self, change: impl FnOnce(&mut Vec<Observer>)) {
        let mut temporary = self.temporary.lock();
        change(&mut temporary);
        self.any_temporary.store(!temporary.is_empty(), Relaxed);
        self.any.store(!temporary.is_empty() || self.any_attached(), Relaxed);
    }

    #[cold]
    #[inline(never)]
    pub fn tell(&self, local: &Local, event: &Event) {
        self.attached.iter().map_while(OnceLock::get).for_each(|observer| observer(local, event));
        if self.any_temporary.load(Relaxed) {
            self.temporary.lock().iter().for_each(|observer| observer(local, event));
        }
    }
}
