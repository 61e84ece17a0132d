//! The batches between one endpoint and one peer, and their format.
//!
//! A batch is a header and a run of messages. A message is a word with its length and its handler, and then its body,
//! padded to a multiple of 8 bytes. Batches are numbered, and are handled in that order. Each costs one unit of credit,
//! so the credit that comes back also acknowledges them. A header with no number only carries credit.

use super::Handler;
use super::credit::Credit;
use super::net::MAX_ENDPOINTS;
use super::requests::BatchRequest;
use crate::error::Result;
use crate::transport::{Address, Endpoint, MAX_MESSAGE};
use crate::wire::{Pack, Unpack};
use std::collections::VecDeque;
use std::ops::Range;

/// The most batches that a peer may have to buffer for one stream.
const WINDOW: u64 = 64;
pub(super) const HEADER: usize = 32;
/// The longest body of a message.
pub(crate) const MAX_BODY: usize = MAX_MESSAGE - HEADER - 8;

/// An endpoint of a PE.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Peer(pub(super) usize);

impl Peer {
    #[inline(always)]
    pub fn home(pe: usize) -> Self {
        Self(pe * MAX_ENDPOINTS)
    }

    pub fn pe(self) -> usize {
        self.0 / MAX_ENDPOINTS
    }
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The job's secret. A batch without it is dropped.
    pub secret: u64,
    pub from: Peer,
    /// Whether the sender wants an acknowledgement as soon as this batch has been handled.
    pub wants_acknowledgement: bool,
    /// From 1, or 0 for none.
    pub number: u64,
    /// How many batches of the opposite direction the sender has handled.
    pub consumed: u64,
}

impl Header {
    fn to_words(self) -> [u64; 4] {
        [
            self.secret,
            (self.from.0 as u64) << 1 | u64::from(self.wants_acknowledgement),
            self.number,
            self.consumed,
        ]
    }

    pub fn read(mut batch: &[u8]) -> Option<Self> {
        let [secret, from, number, consumed]: [u64; 4] = batch.unpack()?;
        Some(Self {
            secret,
            from: Peer(from as usize >> 1),
            wants_acknowledgement: from & 1 == 1,
            number,
            consumed,
        })
    }
}

/// Takes a handler's id and a body off the front of a batch's messages.
pub(super) fn next_message<'a>(messages: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let head: usize = messages.unpack()?;
    Some((head & 0xff, messages.unpack_padded(head >> 8)?))
}

/// The operations that some contexts have sent since the stream was last settled.
pub(super) struct Unsettled {
    /// Covers the bytes that they write.
    pub range: Range<usize>,
    pub contexts: u64,
    /// They are complete once this batch has been acknowledged.
    pub batch: u64,
}

#[derive(Default)]
pub(super) struct PeerStream {
    pub address: Option<Address>,
    pub credit: Credit,
    /// The batch that is being filled, if any, and the handler and position of its last message.
    open: Vec<u8>,
    last: Option<(Handler, usize)>,
    /// The most bytes in a batch.
    limit: usize,
    /// Batches that wait for credit or for the network.
    closed: VecDeque<Vec<u8>>,
    /// The last batch that asks for an acknowledgement.
    wanted: u64,
    /// How many batches have come in order, and whether the peer wants to hear that one has been handled.
    pub received: u64,
    pub owes_acknowledgement: bool,
    pub unsettled: Option<Unsettled>,
    /// The latest batch whose acknowledgement has a ticket, and that ticket.
    pub numbered: Option<(u64, u64)>,
    /// A bit for each context that wrote to the peer before its last fence, and has not since.
    pub after_fence: u64,
    /// Its [`end`](Self::end) after the last urgent write, while that is held.
    pub urgent_end: Option<(u64, usize)>,
    /// Those that await replies, oldest first.
    pub requests: VecDeque<BatchRequest>,
    /// How many outstanding operations go outside the stream, and how many wait for its acknowledgement.
    pub direct: usize,
    pub settling: usize,
    /// Whether it is in the endpoint's lists of those with something to send, and of those that are unsettled.
    pub is_due: bool,
    pub is_listed: bool,
}

impl PeerStream {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// The number of the batch that the next message goes in, if it fits.
    #[inline(always)]
    pub fn open_number(&self) -> u64 {
        self.credit.spent + self.closed.len() as u64 + 1
    }

    /// The place of the next byte: a batch's number, and an offset in it.
    pub fn end(&self) -> (u64, usize) {
        (self.open_number(), self.open.len())
    }

    /// Whether anything has been added behind an urgent write since this was last asked.
    pub fn take_joined(&mut self) -> bool {
        let end = self.end();
        self.urgent_end.as_mut().is_some_and(|earlier| std::mem::replace(earlier, end) != end)
    }

    pub fn is_backed_up(&self) -> bool {
        !self.closed.is_empty()
    }

    /// Whether the open batch has room for `len` more bytes of requests. Batches of those stay short, so that the target
    /// answers one while the next is being filled.
    #[inline(always)]
    pub fn takes_request(&self, len: usize) -> bool {
        self.open.len() + len <= MAX_MESSAGE
    }

    /// The open batch, if it ends in a message for `handler` and has room for `len` more bytes of that.
    #[inline(always)]
    pub fn extend(&mut self, handler: Handler, len: usize) -> Option<&mut Vec<u8>> {
        let continues =
            self.last.is_some_and(|last| last.0 == handler) && self.open.len() + len <= self.limit;
        continues.then_some(&mut self.open)
    }

    /// Starts a message, and gives the batch to append its `len` bytes to.
    pub fn begin(&mut self, handler: Handler, len: usize, spare: &mut Vec<Vec<u8>>) -> &mut Vec<u8> {
        assert!(len <= MAX_BODY);
        self.end_message();
        if self.open.len() + 8 + len > self.limit {
            self.close();
        }
        if self.open.is_empty() {
            self.open = spare.pop().unwrap_or_else(|| Vec::with_capacity(MAX_MESSAGE));
            self.open.clear();
            self.open.resize(HEADER, 0);
        }
        self.last = Some((handler, self.open.len()));
        self.open.pack(0u64)
    }

    fn end_message(&mut self) {
        if let Some((handler, at)) = self.last.take() {
            let head = (self.open.len() - at - 8) << 8 | handler as usize;
            self.open[at..at + 8].copy_from_slice(&head.to_ne_bytes());
            self.open.pad();
        }
    }

    pub fn close(&mut self) {
        self.end_message();
        self.closed.extend(Some(std::mem::take(&mut self.open)).filter(|open| !open.is_empty()));
    }

    /// Has the peer acknowledge `batch` without delay. If that has gone or has no messages yet, an empty one asks.
    pub fn request_acknowledgement(&mut self, batch: u64) {
        if batch > self.wanted.max(self.credit.returned) {
            self.close();
            if self.closed.is_empty() || batch == self.open_number() {
                self.closed.push_back(vec![0; HEADER]);
            }
            self.wanted = self.open_number() - 1;
        }
    }

    /// Sends the closed batches and the credit that is due, as far as it can. `true` if nothing at all is left.
    pub fn transmit(
        &mut self,
        endpoint: &mut dyn Endpoint,
        mut header: Header,
        spare: &mut Vec<Vec<u8>>,
    ) -> Result<bool> {
        let Some(address) = self.address else { return Ok(false) };
        header.consumed = self.credit.consumed;
        while let Some(batch) = self.closed.front_mut().filter(|_| self.credit.allows(1, WINDOW)) {
            let number = self.credit.spent + 1;
            let header = Header { number, wants_acknowledgement: number == self.wanted, ..header };
            batch[..HEADER].copy_from_slice(bytemuck::bytes_of(&header.to_words()));
            if !endpoint.send(address, batch)? {
                return Ok(false);
            }
            if number == 1 {
                endpoint.connected();
            }
            spare.extend(self.closed.pop_front().filter(|batch| batch.capacity() >= MAX_MESSAGE));
            (self.credit.spent, self.credit.reported, self.owes_acknowledgement) =
                (number, header.consumed, false);
        }
        if self.owes_credit() && endpoint.send(address, bytemuck::bytes_of(&header.to_words()))? {
            (self.credit.reported, self.owes_acknowledgement) = (header.consumed, false);
        }
        Ok(!self.owes_credit() && self.closed.is_empty() && self.open.is_empty())
    }

    pub fn owes_credit(&self) -> bool {
        self.owes_acknowledgement || self.credit.is_due(WINDOW)
    }
}
