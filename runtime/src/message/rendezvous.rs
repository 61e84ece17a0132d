//! Sending any number of bytes on a team's data channel.
//!
//! They go in messages, except for long ones between nodes. There the receiver exposes its buffer and sends its address,
//! and the sender writes straight into it and then sends a notice. Both use channels of their own, so no other message can
//! be mistaken for these. A receiver that cannot register its buffer says so, and gets the data in messages.
//!
//! The network uses both buffers meanwhile, so these futures must be polled to their end. Dropping one ends the job.
#![allow(unsafe_code)]

use super::channels::{Envelope, MAX_BODY, READY, WRITTEN};
use super::{Access, Messenger, Streams};
use crate::error::Result;
use crate::future::until;
use crate::memory::racy::{Sink, Source};
use crate::site::Site;
use crate::transport::{Operation, Remote, WriteOrder};
use std::ops::Range;

/// Up to this length a sender need not wait for its receiver.
pub const MAX_EAGER: usize = 64 << 10;

/// The length that the receiver expects, whether its buffer is exposed, and the address and key of that.
type Ready = [u64; 4];

/// The collective that a transfer is part of.
pub(crate) trait Transferring: Sync {
    /// Notes whether a step toward `pe` has succeeded, and passes that on.
    fn step(&self, pe: usize, succeeded: bool) -> Option<()>;
    /// Ends the job, because `pe` has sent something else than was expected.
    fn unexpected(&self, pe: usize) -> !;
}

/// Each message's share of `len` bytes, of which there is at least one.
fn pieces(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.max(1)).step_by(most).map(move |start| start..len.min(start + most))
}

impl Messenger {
    fn is_long(&self, pe: usize, len: usize) -> bool {
        len > MAX_EAGER && self.neighbour(pe).is_none()
    }

    fn at_home<R>(&self, step: impl FnOnce(&mut Streams) -> Result<R>) -> R {
        self.with(self.home().expect("the job spans nodes"), step).unwrap_or_else(|| self.ended())
    }

    fn send_one(&self, call: &impl Transferring, to: Envelope, data: Source<'_>) -> impl Future<Output = ()> {
        until(move || call.step(to.pe, self.try_send_on(to, data)))
    }

    fn receive_one(
        &self,
        call: &impl Transferring,
        from: Envelope,
        into: Sink<'_>,
    ) -> impl Future<Output = ()> {
        let take = move |its: Envelope, body: Source<'_>| {
            (its.tag == from.tag && body.len() == into.len()).then(|| into.copy_from(body))
        };
        until(move || match self.try_take(from, 1 << from.channel, take) {
            Some(None) => call.unexpected(from.pe),
            taken => call.step(from.pe, taken.is_some()),
        })
    }

    /// Sends bytes, of which the receiver must `receive_bytes` exactly as many.
    pub async fn send_bytes(&self, call: &impl Transferring, to: Envelope, data: Source<'_>) {
        if self.is_long(to.pe, data.len()) {
            let mut ready = Ready::default();
            self.receive_one(call, Envelope { channel: READY, ..to }, Sink::of(&mut ready)).await;
            match ready {
                [len, ..] if len != data.len() as u64 => call.unexpected(to.pe),
                [_, 1, address, key] => {
                    self.tell_sent(to.pe, data.len());
                    return Box::pin(self.write(call, to, Remote { address, key }, data)).await;
                }
                _ => {}
            }
        }
        for piece in pieces(data.len(), MAX_BODY) {
            self.send_one(call, to, data.slice(piece)).await;
        }
    }

    async fn write(&self, call: &impl Transferring, to: Envelope, buffer: Remote, data: Source<'_>) {
        let (traits, guard) = (
            self.net.as_ref().expect("the job spans nodes").traits,
            self.guard(Site::here(Site::COLLECTIVE)),
        );
        let (access, mut tickets) = (Access { pe: to.pe, range: 0..0, writes: true, context: 0 }, Vec::new());
        let is_done = |tickets: &[u64]| {
            let has_ended = |streams: &Streams, ticket| streams.among(ticket..ticket + 1).next().is_none();
            let all = self.at_home(|streams| Ok(tickets.iter().all(|&ticket| has_ended(streams, ticket))));
            call.step(to.pe, all)
        };
        let mut piece = 0..0;
        while piece.end < data.len() {
            piece = piece.end..piece.end + traits.piece(data.len(), piece.end);
            if traits.order == WriteOrder::Stream {
                // That takes a poll, and no round trip.
                until(|| is_done(&tickets)).await;
            }
            let (at, write) = (buffer.add(piece.start), Operation::Write(data.slice(piece.clone())));
            until(|| {
                // SAFETY: the tickets are waited for below, and the guard ends the job if that is cut short.
                let ticket =
                    self.at_home(|streams| unsafe { streams.post(&access, at, write, traits.order, false) });
                call.step(to.pe, ticket.map(|ticket| tickets.push(ticket)).is_some())
            })
            .await;
        }
        let done = || until(|| is_done(&tickets));
        if !traits.order.holds_back_messages() {
            done().await;
        }
        self.send_one(call, Envelope { channel: WRITTEN, ..to }, data.slice(0..0)).await;
        done().await;
        std::mem::forget(guard);
    }

    /// Receives the next bytes that a PE has sent.
    pub async fn receive_bytes(&self, call: &impl Transferring, from: Envelope, into: Sink<'_>) {
        if self.is_long(from.pe, into.len()) {
            let guard = self.guard(Site::here(Site::COLLECTIVE));
            // SAFETY: it is withdrawn below, and the guard ends the job if that is cut short.
            let exposed = self.at_home(|streams| Ok(unsafe { streams.endpoint.expose(into) }.ok()));
            let Remote { address, key } = exposed.unwrap_or_default();
            let ready: Ready = [into.len() as u64, exposed.is_some().into(), address, key];
            self.send_one(call, Envelope { channel: READY, ..from }, Source::of(&ready)).await;
            if let Some(buffer) = exposed {
                self.receive_one(call, Envelope { channel: WRITTEN, ..from }, into.slice(0..0)).await;
                self.at_home(|streams| {
                    streams.endpoint.withdraw(buffer);
                    Ok(())
                });
                return std::mem::forget(guard);
            }
            std::mem::forget(guard);
        }
        for piece in pieces(into.len(), MAX_BODY) {
            self.receive_one(call, from, into.slice(piece)).await;
        }
    }
}
