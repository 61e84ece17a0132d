//! The messages between the PE that measures and its mirror.
//!
//! Every message sets the peer's signal word to its sequence number and the size of the reply that it wants. So the
//! mirror needs no knowledge of the procedure, and may miss those messages of a burst that want no reply.

use super::{ReceiveMode, SendMode};
use pgas_runtime::support;
use pgas_runtime::{Atomics, Handle, Signal, Window, nonblocking};
use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

/// The low half of a signal is one of these, or the size of the reply that is wanted.
const NO_REPLY: u32 = u32::MAX;
const DISMISSED: u32 = u32::MAX - 1;

pub(super) struct Wire<'a> {
    team: Handle,
    peer: usize,
    inbox: Window<'a, u8>,
    signals: Atomics<'a, u64>,
    /// What is sent from, and received into.
    private: Vec<u8>,
    /// The latest signal: sent by the PE that measures, and seen by the mirror.
    latest: u64,
}

impl<'a> Wire<'a> {
    /// Each part of `inbox` has `len` bytes.
    pub fn new(
        team: Handle,
        peer: usize,
        inbox: Window<'a, u8>,
        signals: Atomics<'a, u64>,
        len: usize,
    ) -> Self {
        Self { team, peer, inbox, signals, private: vec![1; len], latest: 0 }
    }

    pub fn now(&self) -> Duration {
        support::now(&self.team)
    }

    /// Lets time pass as a program that computes would, without attending to the network.
    pub fn compute_for(&self, time: Duration) {
        support::compute_until(&self.team, self.now() + time);
    }

    #[inline]
    fn put_signal(&self, bytes: Range<usize>) {
        let (at, signal) = ((self.peer, bytes.start), Signal::Set(self.latest));
        self.inbox.put_signal(at, &self.private[bytes], self.signals, (self.peer, 0), signal);
        // The signals of a burst would otherwise share messages, and the gap would not be that of the link.
        support::send_what_is_held(&self.team);
    }

    /// Sends these bytes of the buffer, and asks for a reply of `reply` bytes, if any. Gives what `sent` does, which is
    /// called when the time that counts as os(m) is over.
    #[inline]
    pub fn send<R>(
        &mut self,
        mode: SendMode,
        bytes: Range<usize>,
        reply: Option<usize>,
        sent: impl FnOnce(&Self) -> R,
    ) -> R {
        self.number(reply.map_or(NO_REPLY, |bytes| bytes as u32));
        match mode {
            SendMode::Send => self.put_signal(bytes),
            SendMode::Ssend => {
                self.put_signal(bytes);
                self.inbox.quiet();
            }
            SendMode::Isend => {
                let result = nonblocking(|scope| {
                    scope.put_slice(self.inbox, (self.peer, bytes.start), &self.private[bytes]);
                    sent(self)
                });
                self.put_signal(0..0);
                return result;
            }
        }
        sent(self)
    }

    #[inline]
    fn number(&mut self, request: u32) {
        self.latest = ((self.latest >> 32) + 1) << 32 | u64::from(request);
    }

    /// Waits for the reply to the latest message.
    #[inline]
    pub fn await_reply(&self) {
        self.signals.wait_until(0, |signal| signal == self.latest);
    }

    pub fn receive(&mut self, mode: ReceiveMode, bytes: usize) {
        self.await_reply();
        if mode == ReceiveMode::Recv {
            self.inbox.get_slice((self.team.rank(), 0), black_box(&mut self.private[..bytes]));
        }
    }

    /// Makes `mirror` return on the peer.
    pub fn dismiss(mut self) {
        self.number(DISMISSED);
        self.put_signal(0..0);
    }

    /// Replies as asked.
    pub fn mirror(mut self) {
        loop {
            self.latest =
                self.signals.wait_until(0, |signal| signal != self.latest && signal as u32 != NO_REPLY);
            match self.latest as u32 {
                DISMISSED => return,
                bytes => self.put_signal(0..bytes as usize),
            }
        }
    }
}
