//! The service thread, which makes progress while the program computes.
//!
//! It handles messages, sends what has been held too long, advances pending collectives, and ends the PE if the
//! launcher dies. It sleeps on the descriptors of the endpoints that nobody polls. While the program polls an endpoint
//! itself, the thread only wakes on a timer, once a *tick*. When nothing needs the timer, the thread is *parked*.
//!
//! A tick interrupts the program for longer than a round trip takes. So a waiting thread that does a tick's work itself
//! postpones the next tick, and the service thread stays asleep for as long as the program keeps waiting for things.

use super::Progress;
use crate::error::{OrCannot, Result};
use crate::os::process;
use crate::transport::Sleep;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// With the timer's slack, this keeps an operation from being held for more than a millisecond.
const TICK: Duration = Duration::from_micros(800);
/// For a network that cannot say when it has work.
const BRIEF: Duration = Duration::from_micros(100);
/// Messages from the node do not wake this thread, so even when it is parked it looks for them this often.
const PARKED: Duration = Duration::from_millis(100);

pub(crate) struct Service {
    /// Expires at the next tick. Setting it is how other threads ask for one.
    ticker: TimerFd,
    /// In microseconds since `born`: when the tick should be postponed again.
    postpone_at: AtomicU64,
    born: Instant,
    parked: AtomicBool,
    stop: AtomicBool,
}

impl Service {
    pub(super) fn new() -> Result<Self> {
        let ticker =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)
                .or_cannot("create a timer")?;
        let (postpone_at, parked, stop) = Default::default();
        Ok(Self { ticker, postpone_at, born: Instant::now(), parked, stop })
    }

    /// Also cancels a tick that is due.
    fn tick_after(&self, time: Duration) {
        let _ = self.ticker.set(Expiration::OneShot(time.into()), TimerSetTimeFlags::empty());
    }

    /// Postpones the next tick if it is time to. If so, the caller must then do a tick's work.
    #[inline]
    pub(super) fn postpone(&self, now: Instant) -> bool {
        let microseconds = |time: Instant| (time - self.born).as_micros() as u64;
        let due = microseconds(now) >= self.postpone_at.load(Relaxed) && !self.parked.load(Relaxed);
        if due {
            self.postpone_at.store(microseconds(now + TICK / 2), Relaxed);
            self.tick_after(TICK);
        }
        due
    }

    /// Tells the thread of work that must be done within a tick. It was left under a lock that the thread takes after
    /// it sets `parked`.
    #[inline]
    pub fn unpark(&self) {
        if self.parked.load(SeqCst) && self.parked.swap(false, SeqCst) {
            self.tick_after(TICK);
        }
    }

    /// Tells the thread to end, and does not wait. From now on the launcher may hang up.
    pub fn dismiss(&self) {
        self.stop.store(true, SeqCst);
        self.tick_after(Duration::from_nanos(1));
    }

    pub fn stop(&self, thread: JoinHandle<()>) {
        self.dismiss();
        let _ = thread.join();
        // The thread may be started again.
        self.stop.store(false, SeqCst);
    }
}

impl Progress {
    /// The body of the service thread.
    pub fn serve(&self) {
        let service = &self.service;
        let mut ticking = true;
        while !service.stop.load(SeqCst) {
            let parking = !ticking;
            service.parked.store(parking, SeqCst);
            let mut descriptors = Vec::new();
            let mut pause = self.serve_endpoints(&mut descriptors);
            if self.poll_node(true) | self.advance_tasks() {
                pause = Duration::ZERO;
            }
            self.monitor.get().inspect(|monitor| monitor.tick());
            let is_holding = self.home().is_some_and(|home| home.holding.load(Relaxed));
            if self.tasks.any() || self.has_unsent() || is_holding {
                pause = pause.min(TICK);
            }
            ticking = pause < PARKED;
            if ticking || !parking {
                service.parked.store(false, SeqCst);
                pause = pause.min(TICK);
            }

            let hang_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
            let lifeline = self.boot.lifeline().map(|fd| PollFd::new(fd, hang_up));
            if pause == TICK {
                service.tick_after(TICK);
                pause = PARKED;
            }
            let readable = descriptors.iter().map(AsFd::as_fd).chain([service.ticker.as_fd()]);
            let mut fds: Vec<_> =
                readable.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).chain(lifeline).collect();
            let _ = ppoll(&mut fds, Some(pause.into()), None);
            let is_ready =
                |index: usize| fds.get(descriptors.len() + index).is_some_and(|fd| fd.any() != Some(false));
            if is_ready(0) {
                let _ = nix::unistd::read(&service.ticker, &mut [0; 8]);
                // A thread that was unparked ticks at least once more.
                ticking |= parking;
            }
            if is_ready(1) && !service.stop.load(SeqCst) {
                process::exit_now(1);
            }
        }
    }

    /// Gives how long the thread may sleep, on the `descriptors` that it adds.
    fn serve_endpoints(&self, descriptors: &mut Vec<Arc<OwnedFd>>) -> Duration {
        let mut pause = PARKED;
        for endpoint in self.net.iter().flat_map(|net| net.endpoints()) {
            if endpoint.polled.swap(false, Relaxed) {
                self.flush(endpoint);
                pause = pause.min(TICK);
                continue;
            }
            let held = self.with(endpoint, |streams| Ok(streams.is_holding())) == Some(true);
            if endpoint.is_slept_on.load(SeqCst) && !held {
                continue;
            }
            let may_sleep = || self.with(endpoint, |streams| streams.endpoint.may_sleep());
            match if self.poll(endpoint) { Some(Sleep::No) } else { may_sleep() } {
                Some(Sleep::Until(descriptor)) => descriptors.push(descriptor),
                Some(Sleep::No) => pause = Duration::ZERO,
                Some(Sleep::Briefly) => pause = pause.min(BRIEF),
                None => {}
            }
            pause = pause.min(if held || endpoint.holding.load(Relaxed) { TICK } else { PARKED });
        }
        pause
    }
}
