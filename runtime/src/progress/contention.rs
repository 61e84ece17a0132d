//! Finding out that a busy process shares the calling thread's CPU.
//!
//! A thread that spins or yields beside one is off the CPU for whole time slices, while one that sleeps gets it back when
//! it is woken. So a thread that has lost a slice in a wait counts as *contended* for a while.

use nix::sys::resource::{UsageWho, getrusage};
use std::cell::Cell;
use std::time::{Duration, Instant};

const SHORTEST_SLICE: Duration = Duration::from_micros(700);
/// It is contended for this many times what it has lost, which bounds the cost of finding out again.
const FACTOR: u32 = 32;

thread_local! {
    static UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// How often the thread had been descheduled at its last long gap.
    static PREEMPTIONS: Cell<i64> = const { Cell::new(0) };
}

pub(super) fn is_contended(now: Instant) -> bool {
    UNTIL.get().is_some_and(|until| now < until)
}

/// Notes the time between two rounds of a wait. A long one may also have been the thread's own work.
#[inline]
pub(super) fn note_gap(now: Instant, gap: Duration) {
    if gap >= SHORTEST_SLICE {
        let preemptions =
            getrusage(UsageWho::RUSAGE_THREAD).map_or(0, |used| used.involuntary_context_switches());
        if PREEMPTIONS.replace(preemptions) != preemptions {
            UNTIL.set(Some(now + gap.min(10 * SHORTEST_SLICE) * FACTOR));
        }
    }
}
