//! Records that fetch something, and their replies.
//!
//! All such records in one batch make one *request*, with one ticket. Batches are handled in order, and so are their
//! replies. So a reply needs no header: it belongs to the first destination in the stream's queue.

use super::outstanding::{Access, EndsWhen, Outstanding};
use super::stream::{MAX_BODY, Peer};
use super::{Handler, Message, Messenger, Streams};
use crate::memory::blocks::Spacing;
use crate::memory::racy::{Sink, Source};
use crate::wire::{Pack, Unpack};
use std::collections::VecDeque;

/// The most that an endpoint awaits, in bytes of replies and of their places. It bounds the queues, and what a target
/// holds for a peer that is slow to take its replies.
const MAX_AWAITED: usize = 4 << 20;

/// Where a record's reply goes: to these blocks of the sink, which is their extent.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a>(pub Sink<'a>, pub Spacing);

impl Destination<'_> {
    #[inline(always)]
    fn cost(&self) -> usize {
        self.1.packed().0 + size_of::<Self>()
    }
}

pub(super) struct BatchRequest {
    ticket: u64,
    batch: u64,
    /// Of the records that have not been answered. It is never empty.
    places: VecDeque<Destination<'static>>,
}

impl Streams {
    #[inline(always)]
    pub(super) fn may_request(&self) -> bool {
        self.awaited < MAX_AWAITED
    }

    /// Makes a record of the open batch part of that batch's request, and gives the request's ticket.
    #[inline(always)]
    pub(super) fn expect_reply(&mut self, access: &Access, place: Destination<'static>) -> u64 {
        let stream = self.streams.get_mut(&Peer::home(access.pe)).expect("it has an open batch");
        let batch = stream.open_number();
        self.awaited += place.cost();
        if let Some(request) = stream.requests.back_mut().filter(|request| request.batch == batch) {
            request.places.push_back(place);
            self.outstanding.widen(request.ticket, access);
            return request.ticket;
        }
        let ticket = self.outstanding.next();
        stream.requests.push_back(BatchRequest { ticket, batch, places: [place].into() });
        self.outstanding.add(Outstanding {
            access: access.clone(),
            borrows: true,
            ends_when: EndsWhen::Answered,
        });
        ticket
    }

    pub(super) fn take_replies(&mut self, message: &Message<'_>) -> Option<()> {
        let (requests, mut replies) = (&mut self.streams.get_mut(&message.from)?.requests, &*message.body);
        while !replies.is_empty() {
            let request = requests.front_mut()?;
            let place @ Destination(sink, blocks) = *request.places.front()?;
            let (len, step) = blocks.packed();
            let reply = Source::new(replies.unpack_padded(len)?);
            match blocks.count {
                1 => sink.copy_from(reply),
                _ => sink.copy_blocks(blocks.step, reply, Spacing { step, ..blocks }),
            }
            self.awaited -= place.cost();
            request.places.pop_front();
            if request.places.is_empty() {
                self.outstanding.remove(request.ticket);
                requests.pop_front();
            }
        }
        Some(())
    }
}

/// For a handler: the replies to the records of one message. They leave once the batches that have come are handled.
pub(crate) struct Replies<'a> {
    messenger: &'a Messenger,
    request: &'a Message<'a>,
    bytes: Vec<u8>,
}

impl<'a> Replies<'a> {
    pub fn to(messenger: &'a Messenger, request: &'a Message<'a>) -> Self {
        Self { messenger, request, bytes: Vec::new() }
    }

    /// Adds a reply with these blocks of `data`, which fit in a message.
    #[inline(always)]
    pub fn add(&mut self, data: Source<'_>, blocks: Spacing) -> Option<()> {
        if self.bytes.len() + blocks.packed().0 > MAX_BODY {
            self.send()?;
        }
        match (blocks.count, blocks.len) {
            (1, 8) => _ = self.bytes.pack(data.read::<u64>()),
            _ => {
                data.append_blocks_to(blocks, &mut self.bytes);
                self.bytes.pad();
            }
        }
        Some(())
    }

    /// Passes on those that have been added. `None` if the message did not come over the network.
    pub fn send(&mut self) -> Option<()> {
        if !self.bytes.is_empty() {
            let (to, bytes) = (self.request.from, &self.bytes);
            self.messenger.with(self.request.endpoint?, |streams| {
                streams.hold(to, Handler::Replies, bytes.len(), true, |batch| batch.extend_from_slice(bytes))
            });
            self.bytes.clear();
        }
        Some(())
    }
}
