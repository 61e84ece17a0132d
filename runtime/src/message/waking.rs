//! Waking the sleeping threads of this PE, and of the others on its node.
//!
//! Each PE has one [doorbell](crate::transport::doorbell) that any PE of its node can ring. Each of its further
//! endpoints has another, which only the PE itself rings.

use super::net::MAX_ENDPOINTS;
use super::{Messenger, SharedEndpoint};
use crate::memory::map;
use crate::os::sleep;
use crate::sync::{AtomicU64, Ordering};
use crate::transport::doorbell::{Doorbell, FOR_ANY_WORD, FOR_NAMED_WORD, ON_DESCRIPTOR, ON_FUTEX};
use std::fs::File;
use std::io::Write;

const BYTES: usize = 64;
const _: () = assert!(map::ENDPOINT_DOORBELLS + MAX_ENDPOINTS * BYTES <= map::WORLD_FLAGS);

impl Messenger {
    #[inline(always)]
    fn doorbell_at(&self, segment: usize, offset: usize) -> Doorbell<'_> {
        let [state, watchers, offset, value] = self.segments.words(segment, offset);
        Doorbell { state, watchers, offset, value }
    }

    /// The doorbell of the node's PE `index`.
    #[inline(always)]
    fn doorbell(&self, index: usize) -> Doorbell<'_> {
        self.doorbell_at(0, map::DOORBELLS + index * BYTES)
    }

    /// The doorbell and the eventfd of those who wait for `endpoint`. Without one, they are the home endpoint's.
    pub fn doorbell_of<'a>(
        &'a self,
        endpoint: Option<&'a SharedEndpoint>,
    ) -> (Doorbell<'a>, Option<&'a File>) {
        let me = self.segments.own_index();
        match endpoint.and_then(|endpoint| Some((endpoint.index, endpoint.eventfd.as_ref()?))) {
            Some((index, eventfd)) => {
                (self.doorbell_at(me, map::ENDPOINT_DOORBELLS + index * BYTES), Some(eventfd))
            }
            None => (self.doorbell(me), self.eventfds.get(me)),
        }
    }

    /// Wakes the threads of the node's PE `index`, so that they see what this thread has written.
    #[inline]
    pub fn wake(&self, index: usize) {
        self.ring_doorbell(index, (self.doorbell(index), self.eventfds.get(index)));
    }

    /// Wakes this PE's threads that wait for `endpoint`, or without one for anything but the network.
    pub fn wake_own(&self, endpoint: Option<&SharedEndpoint>) {
        self.ring_doorbell(self.segments.own_index(), self.doorbell_of(endpoint));
    }

    #[inline]
    fn ring_doorbell(&self, index: usize, (doorbell, eventfd): (Doorbell<'_>, Option<&File>)) {
        let sleepers = doorbell.ring();
        if let Some(scheduler) = (sleepers != 0).then(|| self.boot.scheduler()).flatten() {
            return scheduler.wake(index);
        }
        if sleepers & ON_FUTEX != 0 {
            sleep::futex_wake(doorbell.state);
        }
        if let Some(mut eventfd) = eventfd.filter(|_| sleepers & ON_DESCRIPTOR != 0) {
            let _ = eventfd.write(&1u64.to_ne_bytes());
        }
    }

    /// Asks the node's PE `index` to wake this one when it next sets a flag or reads its ring.
    pub fn watch(&self, index: usize) {
        self.doorbell(index).watch(self.segments.own_index());
    }

    /// Wakes the PEs that have asked for that.
    #[inline(always)]
    pub fn wake_watchers(&self) {
        #[cold]
        fn wake_each(this: &Messenger, watchers: u64) {
            let indices = (0..this.segments.count()).filter(|index| watchers >> (index % 64) & 1 == 1);
            indices.for_each(|index| this.wake(index));
        }
        match self.doorbell(self.segments.own_index()).take_watchers() {
            0 => {}
            watchers => wake_each(self, watchers),
        }
    }

    /// Wakes the PEs that wait for the flag that this one has just set.
    #[inline(always)]
    pub fn wake_after_flag(&self) {
        // A fence would slow every barrier. Without one, a member that goes to sleep within nanoseconds of the store may
        // be missed, and then wakes when its first and shortest sleep ends. That is worth avoiding only if sleeps are common.
        if self.oversubscribed {
            std::sync::atomic::fence(Ordering::SeqCst);
        }
        self.wake_watchers();
    }

    /// The aligned word around `offset` of the node's PE `index`.
    #[inline(always)]
    pub fn word_at(&self, index: usize, offset: usize) -> &AtomicU64 {
        &self.segments.words::<1>(index, offset & !7)[0]
    }

    /// Wakes the node's PEs that sleep until a word changes, unless it is known that it has not.
    pub fn wake_after_stores(&self) {
        for index in 0..self.segments.count() {
            let doorbell = self.doorbell(index);
            let has_changed = || {
                let word = self.word_at(index, doorbell.offset.load(Ordering::Relaxed) as usize);
                word.load(Ordering::Relaxed) != doorbell.value.load(Ordering::Relaxed)
            };
            // Pairs with the announcement, which follows the naming of the word.
            let state = doorbell.state.load(Ordering::Acquire);
            if state & FOR_ANY_WORD != 0 || state & FOR_NAMED_WORD != 0 && has_changed() {
                self.wake(index);
            }
        }
    }
}
