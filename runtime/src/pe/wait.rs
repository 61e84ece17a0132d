//! The one loop in which a PE waits.
//!
//! It spins, then yields, and at last sleeps, and all along it keeps the network, the mailbox and pending collectives
//! going, and helps with large copies.
//!
//! Nobody wakes a sleeper on the node, because a put is only a store. So each nap is a small fraction of the
//! time waited so far, which bounds the delay by that fraction.

use super::Pe;
use crate::net::transport::Rest;
use crate::net::{Net, Port};
use crate::report::stall::Ticket;
use crate::team::link::Link;
use nix::poll::{PollFd, PollFlags, ppoll};
use std::os::fd::AsFd;
use std::panic::Location;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// Rounds of spinning on memory alone, a few microseconds in all.
const QUICK_SPINS: u32 = 128;
/// How long a wait without activity spins, and how long it yields.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(4);
/// Unless the host is crowded, one round in this many yields, and the others only look.
const ROUNDS_PER_YIELD: u32 = 8;
const LONGEST_NAP: Duration = Duration::from_millis(16);

/// A call of the program's, for reports.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub call: &'static str,
    pub at: &'static Location<'static>,
}

impl Site {
    #[inline(always)]
    #[track_caller]
    pub const fn here(call: &'static str) -> Self {
        Self { call, at: Location::caller() }
    }
}

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited<'a> {
    /// The other members, in a team's current collective.
    Collective(&'a Link),
    /// The network, on its way to this PE.
    Network(Port<'a>, usize),
    /// Whatever the call waits for.
    Call(Site),
}

impl Pe {
    /// Repeats `ready` until it gives something.
    #[inline(always)]
    pub fn wait<R>(&self, awaited: Awaited<'_>, mut ready: impl FnMut() -> Option<R>) -> R {
        if self.net.is_some() {
            self.send_what_is_held();
        }
        let (mut spins, mut waiter) = (if self.spins { QUICK_SPINS } else { 0 }, None);
        loop {
            if let Some(result) = ready() {
                return result;
            }
            if spins > 0 {
                spins -= 1;
                std::hint::spin_loop();
            } else {
                spins = waiter.get_or_insert_with(|| Waiter::new(self, awaited)).pause();
            }
        }
    }

    pub fn send_what_is_held(&self) {
        self.current_port(Site::here("wait")).into_iter().for_each(Port::flush);
    }

    /// Does what a wait would do once, for a call that tests and does not wait.
    pub fn make_progress(&self, site: Site) {
        Waiter::new(self, Awaited::Call(site)).serve(true);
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
    pe: &'a Pe,
    awaited: Awaited<'a>,
    /// The calling thread's context, and the home context unless it is the same.
    own: Option<Port<'a>>,
    home: Option<Port<'a>>,
    /// When the awaited thing last moved, and when there was last any work.
    since: Instant,
    active: Instant,
    steps: Option<u64>,
    /// In the simulator: how far the inbox had been read.
    taken: Option<u64>,
    rounds: u32,
    slept: bool,
    /// Set once the wait is long enough to be of interest to reports.
    stall: Option<Ticket<'a>>,
}

impl<'a> Waiter<'a> {
    #[inline(never)]
    fn new(pe: &'a Pe, awaited: Awaited<'a>) -> Self {
        let site = Site::here("wait");
        let own = if let Awaited::Network(port, _) = awaited { Some(port) } else { pe.current_port(site) };
        let home = pe.home(site).filter(|home| own.is_none_or(|own| !std::ptr::eq(own.slot, home.slot)));
        let now = Instant::now();
        Self {
            pe,
            awaited,
            own,
            home,
            since: now,
            active: now,
            steps: None,
            taken: None,
            rounds: 0,
            slept: false,
            stall: None,
        }
    }

    /// Does the work that has come up. A thread that waits for its own context leaves the rest alone at first, so
    /// that it shares no lock with other threads. `true` if there was any.
    fn serve(&self, thoroughly: bool) -> bool {
        let mut busy = self.own.is_some_and(Port::poll);
        if thoroughly || !matches!(self.awaited, Awaited::Network(..)) {
            busy |= self.home.is_some_and(Port::poll);
            busy |= self.pe.do_chores(thoroughly);
        }
        busy
    }

    /// Lets some time pass. Gives the number of quick spins to do before the next call.
    #[inline(never)]
    fn pause(&mut self) -> u32 {
        let pe = self.pe;
        let steps = Some(if let Awaited::Collective(link) = self.awaited { link.steps() } else { 0 });
        let moved = std::mem::replace(&mut self.steps, steps) != steps;
        if let Some(scheduler) = pe.boot.scheduler() {
            // What was awaited may have taken credit from the inbox, after it had found that it lacked some.
            let took_mail = self.taken.replace(pe.mail_taken()) != Some(pe.mail_taken());
            match self.serve(true) || took_mail {
                true => self.steps = None,
                false => scheduler.pause(moved),
            }
            return 0;
        }
        let now = Instant::now();
        if moved {
            (self.since, self.active, self.stall) = (now, now, None);
        }
        let idle = now - self.active;
        self.rounds = self.rounds.wrapping_add(1);
        let spinning =
            !pe.crowded && (idle < SPIN || idle < YIELD && !self.rounds.is_multiple_of(ROUNDS_PER_YIELD));
        // With one context, this thread can do all that the service thread would.
        let standing_in = pe.net.as_ref().is_some_and(Net::has_one_context) && pe.service.postpone(now);
        if self.serve(!spinning || standing_in)
            || !matches!(self.awaited, Awaited::Network(..)) && pe.help_with_copies()
        {
            self.active = now;
        } else if spinning {
            return if pe.spins { QUICK_SPINS / 16 } else { 0 };
        } else if idle < YIELD {
            std::thread::yield_now();
        } else {
            self.nap((idle / 32).min(LONGEST_NAP));
        }
        if now - self.since > YIELD {
            pe.watch_wait(self.awaited, self.since, &mut self.stall);
        }
        0
    }

    /// Sleeps, but wakes when the network has work, which may be the start of a busy spell.
    fn nap(&mut self, time: Duration) {
        if self.pe.finished.load(SeqCst) && !matches!(self.awaited, Awaited::Network(..)) {
            self.pe.ended();
        }
        let port =
            if matches!(self.awaited, Awaited::Network(..)) { self.own } else { self.home.or(self.own) };
        match port.and_then(|port| Some((port, port.with(|context| Ok(context.endpoint.rest()))?))) {
            Some((_, Rest::No)) => std::thread::yield_now(),
            Some((port, Rest::Until(doorbell, longest))) => {
                self.slept = true;
                // These and `Service::wake` pair with the service thread's check before it parks.
                port.slot.sleepers.fetch_add(1, SeqCst);
                if ppoll(
                    &mut [PollFd::new(doorbell.as_fd(), PollFlags::POLLIN)],
                    Some(time.min(longest).into()),
                    None,
                ) == Ok(1)
                {
                    self.active = Instant::now();
                }
                port.slot.sleepers.fetch_sub(1, SeqCst);
            }
            _ => std::thread::sleep(time),
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        if self.slept {
            self.pe.service.wake();
        }
    }
}
