//! Distinguishing a loop that only polls from one that works between its tests.
//!
//! A *series* is a thread's run of failed tests, and is checked a few times a second. It counts as a wait for as long
//! as the thread uses almost no CPU time outside the tests, and the PE calls no collective and writes nothing.

use crate::observe::{Event, Observer};
use crate::team::Runtime;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_millis(200);
/// The CPU time that a loop with no work may take for each test, and for each time that it sleeps or is descheduled.
const PER_TEST: Duration = Duration::from_micros(1);
const PER_SWITCH: Duration = Duration::from_micros(50);

/// What the thread has used so far, and how many collectives the PE's latest team has had.
#[derive(Clone, Copy)]
struct Usage {
    cpu: Duration,
    switches: u32,
    calls: (u64, Option<u64>),
}

impl Usage {
    fn now(pe: &Runtime) -> Option<Self> {
        let (used, team) = (getrusage(UsageWho::RUSAGE_THREAD).ok()?, pe.latest_team.load(Relaxed));
        let cpu = Duration::from_micros((used.user_time() + used.system_time()).num_microseconds() as u64);
        let switches = (used.voluntary_context_switches() + used.involuntary_context_switches()) as u32;
        Some(Self { cpu, switches, calls: (team, pe.history(team).map(|history| history.latest())) })
    }
}

pub(super) struct Series {
    pub since: Instant,
    /// When the period began, the usage then, and the CPU time that the tests since may account for.
    period: Instant,
    usage: Option<Usage>,
    allowance: Duration,
    /// Set by a [`WriteWatch`].
    has_written: Arc<AtomicBool>,
}

impl Series {
    pub fn new(now: Instant) -> Self {
        Self { since: now, period: now, usage: None, allowance: Duration::ZERO, has_written: Arc::default() }
    }

    /// Counts a test that ran from `start`. At the end of a period, says whether the thread has only polled in it.
    pub fn count(&mut self, start: Instant, pe: &Weak<Runtime>) -> Option<bool> {
        if self.usage.is_some() {
            self.allowance += start.elapsed() + PER_TEST;
        }
        if self.has_written.load(Relaxed) {
            return Some(false);
        }
        let pe = (start - self.period >= PERIOD).then(|| pe.upgrade())??;
        let (now, allowance) = (Usage::now(&pe)?, std::mem::take(&mut self.allowance));
        self.period = start;
        let Some(before) = self.usage.replace(now) else {
            // The thread may have computed until now.
            self.since = start;
            return None;
        };
        let allowance = allowance + PER_SWITCH * now.switches.wrapping_sub(before.switches);
        Some(now.calls == before.calls && now.cpu.saturating_sub(before.cpu) <= allowance)
    }

    /// Inlined writes are seen only by an observer, which slows them. So there is one only for a series that is idle.
    /// What the failing `test` writes itself, as a try for a lock does, does not count.
    pub fn watch_writes(&self, pe: &Weak<Runtime>, test: &'static str) -> WriteWatch {
        let has_written = self.has_written.clone();
        let observer: Observer = Arc::new(move |_, event| {
            let writes = matches!(event, Event::Operation(done) if done.writes && done.site.call != test);
            has_written.fetch_or(writes, Relaxed);
        });
        pe.upgrade().inspect(|pe| pe.change_observers(|all| all.push(observer.clone())));
        WriteWatch(pe.clone(), observer)
    }
}

/// While it lives, any write of the PE ends a series.
pub(super) struct WriteWatch(Weak<Runtime>, Observer);

impl Drop for WriteWatch {
    fn drop(&mut self) {
        self.0
            .upgrade()
            .inspect(|pe| pe.change_observers(|all| all.retain(|other| !Arc::ptr_eq(other, &self.1))));
    }
}
