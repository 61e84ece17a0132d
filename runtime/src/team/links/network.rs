//! Moving a buffer to another node, and its release back.
//!
//! In software each send costs far more than its bytes, so a round should take only one. Short data and its header are
//! records in one message. Where the last byte of a write lands last, longer data and its header are one write, and the
//! header then carries a release in the other direction. Otherwise the header is a message that follows the write.
#![allow(unsafe_code)]

use super::buffer::{Buffer, RELEASED, RELEASED_ROUND, ROUND, SHORT, STAGING, TAG, data_offset};
use super::{Blocked, Link, LinkSet, Stamp};
use crate::future::until;
use crate::memory::Place;
use crate::memory::racy::Source;
use crate::message::channels::MAX_BODY;
use crate::progress::Task;
use crate::site::Site;
use crate::transport::Operation;
use std::alloc::Layout;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

/// Up to this length, the copies that a record takes cost less than setting up a write.
const CHEAP_RECORD: usize = 4096;

impl LinkSet {
    /// Moves the `count` items in `staging` to the buffer at `offset`. It does not wait for them to arrive.
    pub(super) fn write(
        self: &Arc<Self>,
        position: usize,
        stamp: Stamp,
        staging: Buffer,
        offset: usize,
        item: Layout,
        count: usize,
    ) {
        let (pe, home, link) = (self.pe(), self.home(stamp.site), &self.links[position]);
        let (header, data) = (staging.header(pe), staging.data(pe, item, count).source());
        header[STAGING].store(staging.offset as u64, Relaxed);
        header[ROUND].store(stamp.round, Relaxed);

        let at = Place { pe: link.pe, offset: data_offset(offset, item, count) };
        let whole = data_offset(staging.offset, item, count)..staging.offset + 8 * (ROUND + 1);
        let is_alike = staging.offset - whole.start == offset - at.offset;
        if (CHEAP_RECORD..SHORT).contains(&data.len()) && is_alike && home.lands_in_order(at, whole.len()) {
            let [released, round] = link.inbox.unreported.lock().pop().unwrap_or_default();
            header[RELEASED].store(released, Relaxed);
            header[RELEASED_ROUND].store(round, Relaxed);
            // SAFETY: the staging buffer is freed only after this PE has dropped the links and completed its operations.
            unsafe { home.write_unordered(at, pe.segments.own(whole).source()) };
            return;
        }
        if data.len() <= MAX_BODY {
            home.post_in_order(at, Operation::Write(data));
            return self.send_header(link, stamp, staging, offset);
        }
        // SAFETY: as above.
        let tickets = unsafe { home.write_unordered(at, data) };
        if home.net.traits.order.holds_back_messages() {
            return self.send_header(link, stamp, staging, offset);
        }
        let (collective, shared) =
            (Blocked { shared: self.clone(), pe: link.pe, call: stamp.call }, self.clone());
        let future = Box::pin(async move {
            let has_arrived = || shared.home(stamp.site).is_complete(tickets.clone(), Some(at.pe));
            until(|| has_arrived().then_some(())).await;
            shared.send_header(&shared.links[position], stamp, staging, offset);
        });
        pe.spawn(Task { collective: Arc::new(collective), site: stamp.site, future });
    }

    /// The releases that the neighbour has not heard of go in the same message.
    fn send_header(&self, link: &Link, stamp: Stamp, staging: Buffer, offset: usize) {
        let (home, words) = (self.home(stamp.site), [stamp.tag, staging.offset as u64]);
        self.hold_releases(link, stamp.site);
        home.post_in_order(
            Place { pe: link.pe, offset: offset + 8 * TAG },
            Operation::Write(Source::of(&words)),
        );
        self.publish(link, stamp.site, offset + 8 * ROUND, stamp.round);
        self.pe().flush(home.endpoint);
    }

    /// Runs `look` while no write is being put in place. A header whose round has been set is then whole, with its data.
    pub(super) fn between_writes<R>(&self, look: impl FnOnce() -> R) -> R {
        let _polling = self.pe().home().map(|home| home.streams.lock());
        look()
    }

    /// Frees the staging buffer that a whole header names, unless that has been done.
    pub(super) fn take_release(&self, buffer: Buffer) {
        let [staging, round] =
            [RELEASED, RELEASED_ROUND].map(|word| buffer.header(self.pe())[word].load(Relaxed));
        if staging != 0 {
            let header = Buffer { offset: staging as usize, ..buffer }.header(self.pe());
            // Pairs with the Acquire in `Buffer::round`.
            _ = header[ROUND].compare_exchange(round, 0, Release, Relaxed);
        }
    }

    /// Takes the releases that have come with rounds that this PE has not finished.
    pub(super) fn take_early_releases(&self, link: &Link) {
        if link.segment.is_none() {
            self.between_writes(|| {
                let full = self.buffers(link).filter(|buffer| buffer.round(self.pe()) >= super::FIRST_ROUND);
                full.for_each(|buffer| self.take_release(buffer));
            });
        }
    }

    /// Adds the releases that a neighbour on another node has not heard of to the next message for it.
    pub(super) fn hold_releases(&self, link: &Link, site: Site) {
        // The lock is not held while the network is waited for.
        let next = || link.inbox.unreported.lock().pop();
        std::iter::from_fn(next)
            .for_each(|[staging, _]| self.publish(link, site, staging as usize + 8 * ROUND, 0));
    }

    /// Sends all releases and grants.
    #[inline]
    pub(super) fn report_releases(&self, site: Site) {
        if let Some(home) = self.pe().home() {
            let far = self.links.iter().filter(|link| link.segment.is_none());
            far.for_each(|link| self.hold_releases(link, site));
            self.pe().flush(home);
        }
    }
}
