//! The thread that keeps a PE answering while its program computes.
//!
//! It serves remote operations, sends what has been held too long, advances pending collectives, answers other PEs'
//! questions, and ends the PE if the launcher dies. While the program polls a context itself, the thread only looks
//! in once a tick. It blocks on the contexts that nobody polls, and *parks* when there is no reason to tick.
//!
//! A tick takes the core from the program for longer than a round trip. So a waiting thread that does all that a tick
//! would do *postpones* the next one, and the thread sleeps on for as long as the program keeps waiting for things.
//! Setting the timer is costly too, so the longer such a *streak* has lasted, the further the tick is postponed. Work
//! that is left for the thread ends the streak.

use super::{Pe, Site};
use crate::error::{OrCannot, Result};
use crate::net::transport::Rest;
use crate::os::process;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// With the timer's slack, this keeps an operation from being held for more than a millisecond.
const TICK: Duration = Duration::from_micros(800);
/// A tick is postponed by this fraction of the streak, up to a limit. That is how late a PE that starts to compute answers.
const STREAK_FRACTION: u32 = 16;
const LONGEST_TICK: Duration = Duration::from_millis(8);
/// For a network that cannot say when it has work.
const BRIEF: Duration = Duration::from_micros(100);
/// Notes from the node ring no bell, so even a parked thread looks for them.
const PARKED: Duration = Duration::from_millis(100);

pub(crate) struct Service {
    bell: EventFd,
    /// Rings at the next tick.
    ticker: TimerFd,
    /// In microseconds since `born`: when the streak began, and when the tick should be postponed again.
    streak: AtomicU64,
    postpone_at: AtomicU64,
    born: Instant,
    /// Whether the next tick is more than `TICK` away.
    relaxed: AtomicBool,
    parked: AtomicBool,
    stop: AtomicBool,
}

impl Service {
    pub fn new() -> Result<Self> {
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)
            .or_cannot("create an eventfd")?;
        let ticker =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC).or_cannot("create a timer")?;
        Ok(Self {
            bell,
            ticker,
            streak: 0.into(),
            postpone_at: 0.into(),
            born: Instant::now(),
            relaxed: false.into(),
            parked: false.into(),
            stop: false.into(),
        })
    }

    /// Also silences a tick that has rung.
    fn tick_after(&self, time: Duration) {
        let _ = self.ticker.set(Expiration::OneShot(time.into()), TimerSetTimeFlags::empty());
    }

    fn microseconds(&self, time: Instant) -> u64 {
        (time - self.born).as_micros() as u64
    }

    /// Postpones the next tick if it is time to. If so, the caller must then do a tick's work.
    #[inline]
    pub fn postpone(&self, now: Instant) -> bool {
        let due = self.microseconds(now) >= self.postpone_at.load(Relaxed) && !self.parked.load(Relaxed);
        if due {
            let streak = self.microseconds(now).saturating_sub(self.streak.load(Relaxed));
            let tick = (Duration::from_micros(streak) / STREAK_FRACTION).clamp(TICK, LONGEST_TICK);
            self.postpone_at.store(self.microseconds(now + tick * 3 / 4), Relaxed);
            self.tick_after(tick);
            // Work that is left before this is done by the caller, and whoever leaves any later sees it.
            self.relaxed.store(tick > TICK, SeqCst);
        }
        due
    }

    fn end_streak(&self) {
        let now = Instant::now();
        self.streak.store(self.microseconds(now), Relaxed);
        self.postpone_at.store(self.microseconds(now + TICK * 3 / 4), Relaxed);
    }

    /// Tells the thread of work that must be done within a tick. It was left under a lock that the thread takes after
    /// it sets `parked`.
    #[inline]
    pub fn wake(&self) {
        self.ring_if(&self.relaxed);
        self.unpark();
    }

    /// As `wake`, for work that can wait for a tick that has been postponed.
    #[inline]
    pub fn unpark(&self) {
        self.ring_if(&self.parked);
    }

    #[inline]
    fn ring_if(&self, flag: &AtomicBool) {
        if flag.load(SeqCst) && flag.swap(false, SeqCst) {
            let _ = self.bell.write(1);
        }
    }

    /// Tells the thread to end, and does not wait. From now on the launcher may hang up.
    pub fn dismiss(&self) {
        self.stop.store(true, SeqCst);
        let _ = self.bell.write(1);
    }

    pub fn stop(&self, thread: JoinHandle<()>) {
        self.dismiss();
        let _ = thread.join();
        // The thread may be started again.
        self.stop.store(false, SeqCst);
    }
}

impl Pe {
    pub fn start_service(self: &Arc<Self>) -> Result<JoinHandle<()>> {
        let pe = self.clone();
        let serve = move || pe.without_unwinding(Site::here("the service thread"), || pe.serve());
        crate::os::thread::spawn("pgas-service", serve).or_cannot("start a thread")
    }

    /// What any waiting thread does besides polling the network. `true` if there was anything.
    pub fn do_chores(&self, thoroughly: bool) -> bool {
        self.sort_mail(thoroughly) | self.deferred.advance()
    }

    fn serve(&self) {
        let service = &self.service;
        let mut ticking = true;
        while !service.stop.load(SeqCst) {
            let parking = !ticking;
            service.parked.store(parking, SeqCst);
            let mut doorbells = Vec::new();
            let mut pause = self.serve_contexts(&mut doorbells);
            if self.do_chores(true) {
                pause = Duration::ZERO;
            } else if self.deferred.any() || self.mail.has_chores() {
                pause = pause.min(TICK);
            }
            self.watch_stalls();
            ticking = pause < PARKED;
            if ticking || !parking {
                service.parked.store(false, SeqCst);
                pause = pause.min(TICK);
            }

            let hang_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
            let lifeline = self.boot.lifeline().map(|fd| PollFd::new(fd, hang_up));
            let ticker = (pause == TICK).then(|| {
                service.tick_after(TICK);
                pause = PARKED;
                service.ticker.as_fd()
            });
            let others = doorbells.len() + ticker.iter().count();
            let bells = doorbells.iter().map(AsFd::as_fd).chain(ticker).chain([service.bell.as_fd()]);
            let mut fds: Vec<_> =
                bells.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).chain(lifeline).collect();
            let woken = ppoll(&mut fds, Some(pause.into()), None);
            let rang = |index: usize| fds.get(others + index).is_some_and(|fd| fd.any() != Some(false));
            ticking |= rang(0) && service.bell.read().is_ok();
            if woken != Ok(0) {
                service.end_streak();
            }
            if rang(1) && !service.stop.load(SeqCst) {
                process::exit_now(1);
            }
        }
    }

    /// Gives how long the thread may sleep, on the `doorbells` that it adds.
    fn serve_contexts(&self, doorbells: &mut Vec<Arc<OwnedFd>>) -> Duration {
        let mut pause = PARKED;
        for port in self.ports(Site::here("the service thread")) {
            let holding = port.slot.holding.load(Relaxed);
            if port.slot.sleepers.load(SeqCst) > 0 && !holding {
                continue;
            }
            if port.slot.polled.swap(false, Relaxed) {
                port.flush();
                pause = pause.min(TICK);
                continue;
            }
            let served = port.with(|context| {
                let held = context.is_holding();
                context.flush()?;
                let rest = if context.poll(self)? { Rest::No } else { context.endpoint.rest() };
                Ok((held || context.is_holding(), rest))
            });
            let Some((held, rest)) = served else { continue };
            pause = pause.min(if held { TICK } else { PARKED });
            match rest {
                Rest::Until(doorbell, longest) => {
                    doorbells.push(doorbell);
                    pause = pause.min(longest);
                }
                Rest::No => pause = Duration::ZERO,
                Rest::Briefly => pause = pause.min(BRIEF),
            }
        }
        pause
    }
}
