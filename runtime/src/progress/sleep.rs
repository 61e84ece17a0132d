//! The last stage of a wait, in which the thread sleeps until its [doorbell](crate::transport::doorbell) rings.
//!
//! One thread sleeps on an endpoint's descriptor, and any others on a futex. Messages, flags, signals and locks ring
//! the doorbell, but an inlined store does not. So a thread that waits for a store publishes which word it waits for.
//! Every PE of the node checks the published words when it begins a wait and when its own sleep times out, and wakes
//! the threads whose words have changed.
//!
//! A sleep times out after a small fraction of the time waited so far. For a store, that fraction is divided by the
//! number of nodes. The delays along a chain of waits through all PEs then add up to far less than the wait that caused
//! them, so they shrink each time round.

use super::{Awaited, Progress};
use crate::message::SharedEndpoint;
use crate::os::sleep::futex_wait;
use crate::transport::Sleep;
use crate::transport::doorbell::{Doorbell, FOR_ANY_WORD, FOR_NAMED_WORD, ON_DESCRIPTOR, ON_FUTEX};
use nix::poll::{PollFd, PollFlags, ppoll};
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

/// A sleep lasts this fraction of the time waited, but at least so long for each PE of the node, and at most so long.
const FRACTION: u32 = 32;
const SHORTEST: Duration = Duration::from_micros(125);
const LONGEST: Duration = Duration::from_millis(16);

pub(super) struct Sleeper<'a> {
    progress: &'a Progress,
    awaited: Awaited<'a>,
    endpoint: Option<&'a SharedEndpoint>,
    doorbell: Doorbell<'a>,
    eventfd: Option<&'a File>,
    announced: Option<u64>,
    /// Whether it is the thread that sleeps on the endpoint's descriptor, and the one whose word the doorbell names.
    has_descriptor: bool,
    has_name: bool,
}

impl<'a> Sleeper<'a> {
    pub fn new(progress: &'a Progress, awaited: Awaited<'a>) -> Self {
        let endpoint =
            if let Awaited::Network(_, endpoint, _) = awaited { Some(endpoint) } else { progress.home() };
        let (doorbell, eventfd) = progress.doorbell_of(endpoint);
        Self {
            progress,
            awaited,
            endpoint,
            doorbell,
            eventfd,
            announced: None,
            has_descriptor: false,
            has_name: false,
        }
    }

    pub fn forget_announcement(&mut self) {
        self.announced = None;
    }

    /// Calls take turns, and the caller looks at what it awaits in between. The first announces. The second gives the
    /// doorbell's state if it has not rung since, and the thread may then sleep.
    pub fn announce_or_confirm(&mut self) -> Option<u64> {
        if let Some(announced) = self.announced.take() {
            return self.doorbell.silent_since(announced);
        }
        let (progress, doorbell) = (self.progress, self.doorbell);
        let own = if let Awaited::Collective(collective) = self.awaited { Some(collective) } else { None };
        let pending = if progress.tasks.any() { progress.tasks.collectives() } else { Vec::new() };
        let blocking =
            pending.iter().map(|pending| pending.blocked_on()).chain(own.map(|own| own.blocked_on()));
        blocking.filter_map(|pe| progress.neighbour(pe)).for_each(|index| progress.watch(index));

        self.has_descriptor = self.has_descriptor
            || self.endpoint.is_some_and(|endpoint| !endpoint.has_sleeper.swap(true, SeqCst));
        let store = match self.awaited {
            Awaited::Store(_, Some(offset))
                if self.has_name
                    || doorbell.offset.compare_exchange(0, offset as u64, Relaxed, Relaxed).is_ok() =>
            {
                self.has_name = true;
                doorbell
                    .value
                    .store(progress.word_at(progress.segments.own_index(), offset).load(SeqCst), Relaxed);
                FOR_NAMED_WORD
            }
            Awaited::Store(..) => FOR_ANY_WORD,
            _ => 0,
        };
        self.announced =
            Some(doorbell.announce(store | if self.has_descriptor { ON_DESCRIPTOR } else { ON_FUTEX }));
        None
    }

    /// As `announce_or_confirm`, and sleeps if it may. The thread has had no work for the time `idle`.
    pub fn announce_or_sleep(&mut self, idle: Duration) {
        let (progress, Some(state)) = (self.progress, self.announce_or_confirm()) else { return };
        if progress.finished.load(SeqCst) && !matches!(self.awaited, Awaited::Network(..)) {
            progress.ended();
        }
        let (neighbours, is_for_store) =
            (progress.segments.count() as u32, matches!(self.awaited, Awaited::Store(..)));
        let nodes = if is_for_store { progress.size() as u32 / neighbours } else { 1 };
        let time = (idle / FRACTION / nodes).max(SHORTEST * neighbours).min(LONGEST);
        match self.endpoint.zip(self.eventfd).filter(|_| self.has_descriptor) {
            Some((endpoint, eventfd)) => self.sleep_on_descriptor(endpoint, eventfd, time),
            None => futex_wait(self.doorbell.state, state, time),
        }
        if is_for_store && self.doorbell.silent_since(state).is_some() {
            progress.wake_after_stores();
        }
    }

    fn sleep_on_descriptor(&self, endpoint: &SharedEndpoint, mut eventfd: &File, time: Duration) {
        let (descriptor, time) = match self.progress.with(endpoint, |streams| streams.endpoint.may_sleep()) {
            Some(Sleep::Until(descriptor)) => (Some(descriptor), time),
            Some(Sleep::No) => return std::thread::yield_now(),
            Some(Sleep::Briefly) | None => (None, time),
        };
        let descriptors = [eventfd.as_fd()].into_iter().chain(descriptor.as_ref().map(AsFd::as_fd));
        let mut fds: Vec<_> = descriptors.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        endpoint.is_slept_on.store(true, SeqCst);
        endpoint.polled.store(false, Relaxed);
        let woken = ppoll(&mut fds, Some(time.into()), None) != Ok(0);
        // Pairs with the service thread's check before it parks. What has woken this thread may keep it busy for long.
        endpoint.is_slept_on.store(false, SeqCst);
        if woken {
            self.progress.service.unpark();
        }
        if fds[0].any() == Some(true) {
            let _ = eventfd.read(&mut [0; 8]);
        }
    }
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        if self.has_name {
            self.doorbell.offset.store(0, Relaxed);
        }
        if let Some(endpoint) = self.endpoint.filter(|_| self.has_descriptor) {
            // Another sleeper or the service thread takes the descriptor over.
            self.doorbell.state.fetch_and(!ON_DESCRIPTOR, SeqCst);
            endpoint.has_sleeper.store(false, SeqCst);
            self.progress.wake_own(Some(endpoint));
            self.progress.service.unpark();
        }
    }
}
