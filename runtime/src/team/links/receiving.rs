//! The receiver's side of a link: granting buffers, finding a round's data in them, and releasing them.
#![allow(unsafe_code)]

use super::buffer::{Buffer, CAPACITY, PREVIOUS, ROUND, SHORT, STAGING, TAG, capacity_for};
use super::{Link, LinkSet, Share, Stamp, State};
use crate::observe::order::{Flow, Order};
use crate::observe::span::Span;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::reclaim::Block;
use std::alloc::Layout;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// What rounds share while they finish.
#[derive(Default)]
pub(super) struct Inbox {
    /// The offset of the newest buffer that this PE has granted, or 0. Its header leads to the others.
    newest: AtomicUsize,
    /// How many rounds' data has been taken.
    taken: AtomicUsize,
    /// The staging buffers whose owner has not been told that they are free, each with the round that it holds.
    pub unreported: Mutex<Vec<[u64; 2]>>,
    /// The rounds that were dropped before their data was taken.
    abandoned: Mutex<Vec<Stamp>>,
}

/// What is needed to start a round.
#[derive(Default)]
pub(super) struct Granted {
    capacities: Vec<usize>,
    /// How many rounds have expected data.
    expected: usize,
}

impl LinkSet {
    /// Sees to it that the neighbour will find a buffer for a new round.
    #[inline]
    pub(super) fn expect(&self, state: &mut State, stamp: Stamp, item: Layout, share: Share) {
        let (link, granted) = (&self.links[share.link], &mut state.granted[share.link]);
        // Pairs with the Release in `release`, so that a release that is counted here is also reported.
        let taken = || link.inbox.taken.load(Acquire);
        if taken() != granted.expected {
            self.discard_abandoned(link, stamp.site);
        }
        granted.expected += 1;
        let capacity = capacity_for(item, share.count);
        let wanted = granted.expected - taken() + usize::from(capacity <= SHORT);
        for _ in granted.capacities.iter().filter(|&&its| its >= capacity).count()..wanted {
            self.grant(link, &mut state.block, stamp.site, capacity);
            granted.capacities.push(capacity);
        }
    }

    #[cold]
    fn grant(&self, link: &Link, block: &mut Block, site: Site, capacity: usize) {
        let buffer = Buffer::new(block, site, capacity);
        let header = buffer.header(self.pe());
        header[PREVIOUS].store(link.inbox.newest.load(Relaxed) as u64, Relaxed);
        header[CAPACITY].store(capacity as u64, Relaxed);
        // Pairs with the Acquire in `buffers`.
        link.inbox.newest.store(buffer.offset, Release);
        self.publish(link, site, link.its_grants, buffer.offset as u64);
    }

    /// Waiting for the data keeps a program that drops every round from running ahead without bound.
    fn discard_abandoned(&self, link: &Link, site: Site) {
        let abandoned = std::mem::take(&mut *link.inbox.abandoned.lock());
        abandoned.into_iter().for_each(|stamp| self.release(link, site, self.receive(link, stamp)));
    }

    /// Those that this PE has granted over `link`.
    #[inline]
    pub(super) fn buffers(&self, link: &Link) -> impl Iterator<Item = Buffer> {
        let at = |offset| (offset != 0).then_some(Buffer { segment: self.pe().segments.own_index(), offset });
        let previous = move |buffer: &Buffer| at(buffer.header(self.pe())[PREVIOUS].load(Relaxed) as usize);
        std::iter::successors(at(link.inbox.newest.load(Acquire)), previous)
    }

    /// The buffer that holds a round's data, if that has come.
    #[inline]
    fn find(&self, link: &Link, round: u64) -> Option<Buffer> {
        let holds_it = |buffer: &Buffer| buffer.round(self.pe()) == round;
        let is_whole = |buffer: &Buffer| link.segment.is_some() || self.between_writes(|| holds_it(buffer));
        self.buffers(link).find(|buffer| holds_it(buffer) && is_whole(buffer))
    }

    #[inline]
    fn receive(&self, link: &Link, stamp: Stamp) -> Buffer {
        let buffer = self.wait(link, stamp, || self.find(link, stamp.round));
        if buffer.header(self.pe())[TAG].load(Relaxed) != stamp.tag {
            self.pe().mismatch(self.members.id, link.pe);
        }
        let call = stamp.call;
        self.pe().tell_order(move || Order::Received(self.members.part(call, Flow::All), link.pe));
        buffer
    }

    #[inline]
    fn release(&self, link: &Link, site: Site, buffer: Buffer) {
        let header = buffer.header(self.pe());
        if link.segment.is_some() {
            link.inbox.taken.fetch_add(1, Release);
            // Pairs with the sender's Acquire in `Buffer::round`.
            header[ROUND].store(0, Release);
            return self.pe().wake_after_flag();
        }
        self.take_release(buffer);
        let round = header[ROUND].swap(0, Relaxed);
        link.inbox.unreported.lock().push([header[STAGING].load(Relaxed), round]);
        link.inbox.taken.fetch_add(1, Release);
        if header[CAPACITY].load(Relaxed) > SHORT as u64 {
            self.hold_releases(link, site);
            self.pe().flush(self.home(site).endpoint);
        }
    }
}

/// The data that a round has yet to take. If this is dropped, a later round discards the data.
pub struct Arrivals<'a> {
    shared: &'a LinkSet,
    stamp: Stamp,
    item: Layout,
    shares: &'a [Share],
}

impl<'a> Arrivals<'a> {
    pub(super) fn new(shared: &'a LinkSet, stamp: Stamp, item: Layout, shares: &'a [Share]) -> Self {
        Self { shared, stamp, item, shares }
    }

    /// Waits for each share in turn, and gives `unpack` its position and its bytes.
    pub fn finish(mut self, unpack: &mut dyn FnMut(usize, &[u8])) {
        let (shared, pe) = (self.shared, self.shared.pe());
        let _span = pe.span(|| Span::Rest(self.stamp.site.at));
        for (position, share) in self.shares.iter().enumerate() {
            let link = &shared.links[share.link];
            let buffer = shared.receive(link, self.stamp);
            pe.tell_arrival(link.pe, (shared.id, self.stamp.round));
            // Tags can be made to collide.
            if (buffer.header(pe)[CAPACITY].load(Relaxed) as usize) < capacity_for(self.item, share.count) {
                pe.mismatch(shared.members.id, link.pe);
            }
            let data = buffer.data(pe, self.item, share.count);
            // SAFETY: the bytes are within the buffer, which stays allocated while `shared` lives. The sender wrote them
            // before the header, and writes no more until the release. Only `self` looks for this round's number.
            unpack(position, unsafe { std::slice::from_raw_parts(data.as_ptr(), data.len()) });
            self.shares = &self.shares[1..];
            shared.release(link, self.stamp.site, buffer);
        }
    }

    /// Makes progress, and says whether all the data has come.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        let has_come =
            |share: &Share| self.shared.find(&self.shared.links[share.link], self.stamp.round).is_some();
        self.shared
            .pe()
            .test(Site::here("is_complete"), || self.shares.iter().all(has_come).then_some(()))
            .is_some()
    }
}

impl Drop for Arrivals<'_> {
    fn drop(&mut self) {
        for share in self.shares {
            self.shared.links[share.link].inbox.abandoned.lock().push(self.stamp);
        }
    }
}
