//! The hook through which counters and other tools see what a PE does.
//!
//! The inlined path does not test for observers. It is closed while there are any, so that every operation goes out of
//! line. With no observer, any other event costs a load and a branch.

pub(crate) mod order;
pub(crate) mod span;

use crate::local::Local;
use crate::memory::atomic::Atomic;
use crate::site::{Origin, Site};
use crate::sync::Mutex;
use span::{Cause, Span};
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
    pub atomic: Option<Atomic>,
    /// The address of its local buffer, which is as long as the range.
    pub buffer: Option<usize>,
}

/// Bytes that the library moves by other means than an operation: in a message, a flag or a buffer that a node shares.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub pe: usize,
    pub bytes: usize,
    /// Whether they come from that PE.
    pub is_read: bool,
}

/// What an observer is told, on the thread where it happens. Times are by [`clock::now`](crate::os::clock::now).
pub(crate) enum Event<'a> {
    Begin(Span<'a>),
    /// Of the latest span that has not ended.
    End,
    BeginRegion {
        name: &'a str,
        at: Origin,
    },
    EndRegion {
        name: &'a str,
    },
    /// The program switches profiling on or off.
    Switch {
        on: bool,
    },
    /// For the open span, or else the next test.
    Awaits(Cause),
    /// A wait has had nothing to do, and in a collective has been blocked on `pe`.
    Idle {
        since: u64,
        until: u64,
        pe: Option<usize>,
    },
    /// A test has just found nothing, in so many nanoseconds.
    FailedTest {
        site: Site,
        time: u64,
    },
    Transfer(Transfer),
    /// The two ends of a message, which have the same `id`.
    Departure {
        pe: usize,
        id: u64,
        time: u64,
    },
    Arrival {
        pe: usize,
        id: u64,
    },
    /// What the open handler has been given by `pe`.
    Handled {
        pe: usize,
        calls: usize,
        bytes: usize,
    },
    /// Read or written.
    File {
        bytes: usize,
    },
    Operation(Observed),
    Order(order::Order),
}

pub(crate) type Observer = Arc<dyn Fn(&Local, &Event<'_>) + Send + Sync>;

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
    pub fn tell(&self, local: &Local, event: &Event<'_>) {
        self.attached.iter().map_while(OnceLock::get).for_each(|observer| observer(local, event));
        if self.any_temporary.load(Relaxed) {
            self.temporary.lock().iter().for_each(|observer| observer(local, event));
        }
    }
}
