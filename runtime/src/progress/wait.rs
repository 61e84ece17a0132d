//! The one loop in which a PE waits.
//!
//! It spins, then yields, and at last [sleeps](super::sleep). All along it handles messages and advances pending
//! collectives. Spinning and yielding pay only while the thread has a CPU to itself. So with more PEs than CPUs it only
//! yields, a few times, and while a busy process [shares the CPU](super::contention) it sleeps at once.

use super::idling::Idling;
use super::sleep::Sleeper;
use super::{Awaited, Progress, contention};
use crate::boot::Scheduler;
use crate::message::{SharedEndpoint, Streams};
use crate::observe::Event;
use crate::site::Site;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Rounds of spinning on memory alone, a few microseconds in all.
const QUICK_SPINS: u32 = 128;
/// How long a wait without activity spins, and how long it goes on with a yield in every few rounds.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(4);
const ROUNDS_PER_YIELD: u32 = 8;
const UNTIMED_POLLS: u32 = 3;
/// How often it yields on an oversubscribed host.
const YIELDS: u32 = 8;
/// After a wait for a store has lasted this long there, the thread expects the same of its next, and does not yield.
const LONG_WAIT: Duration = Duration::from_micros(200);
/// A test does not poll the network if the thread's last poll ended less than this long ago. Over TCP a poll is a system
/// call, which a program that tests one flag for each peer would otherwise make for every flag.
const BETWEEN_POLLS: Duration = Duration::from_nanos(200);

thread_local! {
    static LAST_POLL: Cell<Option<Instant>> = const { Cell::new(None) };
    static STORES_ARE_SLOW: Cell<bool> = const { Cell::new(false) };
}

impl Progress {
    /// Repeats `ready` until it gives something.
    #[inline(always)]
    pub fn wait<R>(&self, awaited: Awaited<'_>, ready: impl FnMut() -> Option<R>) -> R {
        self.wait_helping(awaited, ready, || false)
    }

    /// As `wait`, and meanwhile calls `help`, which says whether it has found work.
    #[inline(always)]
    pub fn wait_helping<R>(
        &self,
        awaited: Awaited<'_>,
        mut ready: impl FnMut() -> Option<R>,
        help: impl Fn() -> bool,
    ) -> R {
        if self.net.is_some() && !matches!(awaited, Awaited::Collective(_)) {
            self.send_what_is_held();
        }
        let (mut spins, mut waiter) = (if self.spins_untimed { QUICK_SPINS } else { 0 }, None);
        loop {
            if let Some(result) = ready() {
                if self.net.is_some() {
                    self.leave_held_to_service();
                }
                return result;
            }
            if spins > 0 {
                spins -= 1;
                std::hint::spin_loop();
            } else {
                spins = waiter.get_or_insert_with(|| Waiter::new(self, awaited)).pause(&help);
            }
        }
    }

    /// Comes before a wait for a store in a job that spans nodes. Tries `ready` once, and sends what the `endpoints` hold.
    /// If there is no need to wait, flags and signals may stay to [share messages](crate::message::Streams::send_soon).
    #[inline(never)]
    pub fn skip_wait<'a, R>(
        &self,
        endpoints: impl IntoIterator<Item = &'a SharedEndpoint>,
        ready: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        let result = ready();
        for endpoint in endpoints.into_iter().filter(|endpoint| endpoint.holding.load(Relaxed)) {
            self.with(
                endpoint,
                if result.is_some() { Streams::flush_for_satisfied_wait } else { Streams::flush },
            );
            if endpoint.holding.load(Relaxed) {
                self.service.unpark();
            }
        }
        result
    }

    /// Sends what is still held, and has the service thread see to what cannot go yet.
    fn leave_held_to_service(&self) {
        self.send_what_is_held();
        if self.home().into_iter().chain(self.own_endpoint()).any(|endpoint| endpoint.holding.load(Relaxed)) {
            self.service.unpark();
        }
    }

    /// Makes progress, and then calls `ready` once, for a call that the program may repeat in place of a wait.
    pub fn test<R>(&self, site: Site, ready: impl FnOnce() -> Option<R>) -> Option<R> {
        let start = Instant::now();
        self.make_progress_for_test(site, start);
        let result = ready();
        self.note_test(result.is_none().then_some((site, start)));
        result
    }

    /// As `make_progress`, for a test that began at `start`.
    pub fn make_progress_for_test(&self, site: Site, start: Instant) {
        if self.net.is_none() || self.boot.scheduler().is_some() {
            self.make_progress(site);
        } else if LAST_POLL.get().is_some_and(|last| start - last < BETWEEN_POLLS) {
            self.leave_held_to_service();
        } else {
            self.make_progress(site);
            LAST_POLL.set(Some(Instant::now()));
        }
    }

    /// See [`Monitor::tested`](super::Monitor::tested).
    pub fn note_test(&self, failure: Option<(Site, Instant)>) {
        if let Some((site, start)) = failure {
            self.tell(|| Event::FailedTest { site, time: start.elapsed().as_nanos() as u64 });
        }
        self.monitor
            .get()
            .filter(|_| self.boot.scheduler().is_none())
            .inspect(|monitor| monitor.tested(failure));
    }

    /// Does what a wait would do once.
    pub fn make_progress(&self, site: Site) {
        Waiter::new(self, Awaited::Call(site)).serve(true);
        if self.net.is_some() {
            self.leave_held_to_service();
        }
        if let Some(scheduler) = self.boot.scheduler() {
            // Time must pass, or two PEs of a node that test in a loop would wake each other at one instant forever.
            let later = scheduler.now() + Duration::from_nanos(200);
            scheduler.set_alarm(later);
            scheduler.pause(true);
            while scheduler.now() < later {
                scheduler.pause(false);
            }
        }
    }
}

struct Waiter<'a> {
    progress: &'a Progress,
    awaited: Awaited<'a>,
    /// The calling thread's endpoint, and the home endpoint unless it is the same.
    own: Option<&'a SharedEndpoint>,
    home: Option<&'a SharedEndpoint>,
    sleeper: Sleeper<'a>,
    /// When the awaited thing last moved, and when there was last any work.
    since: Instant,
    active: Instant,
    /// When it last read the clock, unless it has slept since.
    last_round: Option<Instant>,
    steps: Option<u64>,
    /// The rounds since there was last any work.
    rounds: u32,
    /// How many more times it polls the network before it reads the clock, and whether such a poll has found work.
    untimed: u32,
    has_worked: bool,
    /// The monitor's number for this wait, once it is long enough to have one.
    number: Option<u64>,
    /// Only while there are observers.
    idling: Option<Box<Idling<'a>>>,
}

impl<'a> Waiter<'a> {
    #[inline(never)]
    fn new(progress: &'a Progress, awaited: Awaited<'a>) -> Self {
        let own = if let Awaited::Network(_, endpoint, _) = awaited {
            Some(endpoint)
        } else {
            progress.own_endpoint()
        };
        let home = progress.home().filter(|&home| own.is_none_or(|own| !std::ptr::eq(own, home)));
        let (now, sleeper) = (Instant::now(), Sleeper::new(progress, awaited));
        Self {
            progress,
            awaited,
            own,
            home,
            sleeper,
            since: now,
            active: now,
            last_round: None,
            steps: None,
            rounds: 0,
            untimed: 0,
            has_worked: false,
            number: None,
            idling: None,
        }
    }

    /// Does the work that has come up. A thread that waits for its own endpoint leaves the rest alone at first, so
    /// that it shares no lock with other threads. `true` if there was any.
    fn serve(&self, thoroughly: bool) -> bool {
        let poll = |endpoint: &SharedEndpoint| {
            endpoint.polled.store(true, Relaxed);
            self.progress.poll(endpoint)
        };
        let mut busy = self.own.is_some_and(poll);
        if thoroughly || !matches!(self.awaited, Awaited::Network(..)) {
            busy |= self.home.is_some_and(poll)
                | self.progress.poll_node(thoroughly)
                | self.progress.advance_tasks();
        }
        busy
    }

    /// Lets some time pass. Gives the number of quick spins to do before the next call.
    #[inline(never)]
    fn pause(&mut self, help: &dyn Fn() -> bool) -> u32 {
        if self.progress.observers.any_attached() {
            self.idling
                .get_or_insert_with(|| Box::new(Idling::new(self.progress, self.awaited)))
                .before_pause();
        }
        let spins = self.pass_time(help);
        if let Some(idling) = &mut self.idling {
            idling.after_pause(self.has_worked || self.rounds == 0);
        }
        spins
    }

    #[inline(always)]
    fn pass_time(&mut self, help: &dyn Fn() -> bool) -> u32 {
        let progress = self.progress;
        if self.untimed > 0 {
            self.untimed -= 1;
            if self.serve(false) || help() {
                (self.untimed, self.has_worked) = (0, true);
            }
            return 0;
        }
        let now = if self.steps.is_none() { self.since } else { Instant::now() };
        if std::mem::take(&mut self.has_worked) {
            self.note_work(now);
        }
        let steps =
            Some(if let Awaited::Collective(collective) = self.awaited { collective.steps() } else { 0 });
        if self.steps.is_none() {
            // This thread may have stored to a word that a neighbour is asleep on.
            progress.wake_after_stores();
        }
        if std::mem::replace(&mut self.steps, steps) != steps {
            self.end_monitoring();
            self.since = now;
            self.note_work(now);
        }
        if let Some(scheduler) = progress.boot.scheduler() {
            self.pause_in_simulator(scheduler, now);
            return 0;
        }
        self.last_round.replace(now).inspect(|&last| contention::note_gap(now, now - last));
        let (idle, is_contended) = (now - self.active, contention::is_contended(now));
        let has_cpu = !progress.oversubscribed && !is_contended;
        let spinning =
            has_cpu && (idle < SPIN || idle < YIELD && !self.rounds.is_multiple_of(ROUNDS_PER_YIELD));
        self.rounds = self.rounds.saturating_add(1);
        // With one endpoint, this thread can do all that the service thread would.
        let is_alone = progress.net.as_ref().is_some_and(|net| net.endpoints().nth(1).is_none());
        let standing_in = is_alone && progress.service.postpone(now);
        if self.serve(!spinning || standing_in) || help() {
            self.note_work(now);
        } else if spinning {
            self.untimed = if progress.spins || idle >= SPIN { 0 } else { UNTIMED_POLLS };
            return if progress.spins { QUICK_SPINS / 16 } else { 0 };
        } else if has_cpu && idle < YIELD || !has_cpu && !is_contended && self.rounds <= self.yields() {
            std::thread::yield_now();
        } else {
            self.sleeper.announce_or_sleep(idle);
            self.last_round = None;
        }
        if let Some(monitor) = progress.monitor.get().filter(|_| now - self.since > YIELD) {
            monitor.waiting(self.awaited, self.since, &mut self.number);
        }
        0
    }

    fn yields(&self) -> u32 {
        if matches!(self.awaited, Awaited::Store(..)) && STORES_ARE_SLOW.get() { 0 } else { YIELDS }
    }

    fn note_work(&mut self, now: Instant) {
        (self.active, self.rounds) = (now, 0);
        self.sleeper.forget_announcement();
    }

    /// It goes straight to sleep, and `rounds` counts the sleeps.
    fn pause_in_simulator(&mut self, scheduler: &dyn Scheduler, now: Instant) {
        if self.serve(true) {
            self.note_work(now);
        } else if self.sleeper.announce_or_confirm().is_some() {
            scheduler.pause(self.rounds == 0);
            self.rounds += 1;
        }
    }

    fn end_monitoring(&mut self) {
        self.number
            .take()
            .zip(self.progress.monitor.get())
            .inspect(|(number, monitor)| monitor.ended(*number));
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if self.progress.oversubscribed && matches!(self.awaited, Awaited::Store(..)) {
            STORES_ARE_SLOW.set(self.since.elapsed() > LONG_WAIT);
        }
        self.end_monitoring();
    }
}
