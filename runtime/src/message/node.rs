//! Messages within a node, through the target's [ring](crate::transport::ring).
//!
//! The *stamp* that marks a message as ready has a cache line of its own, and a short message lies in the rest of that
//! line. So it costs one transfer between cores, as a flag does.

use super::{Fault, Handler, Message, Messenger, Peer};
use crate::memory::map;
use crate::memory::racy::Source;
use crate::sync::{Mutex, Ordering, fence};
use crate::transport::MAX_MESSAGE;
use crate::transport::ring::{CELL, Ring};
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;

const CELLS: usize = 512;
const LINE: usize = 64;
const STAMPS: usize = map::INBOX + 256;
const BYTES: usize = STAMPS + LINE * CELLS;
const _: () = assert!(BYTES + CELLS * CELL + MAX_MESSAGE <= map::OFFERS);
/// A message starts with a word that holds its sender and its handler.
const HEAD: usize = 8;

/// Where in a segment the message of `len` bytes at `cell` is.
#[inline(always)]
fn offset_of(cell: usize, len: usize) -> usize {
    if len <= LINE - 8 { STAMPS + cell * LINE + 8 } else { BYTES + cell * CELL }
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Held by the thread that reads the ring.
    reader: Mutex<()>,
    /// Messages that have found no room, with the index of their target. Later ones wait for them.
    unsent: Mutex<VecDeque<(usize, Handler, Vec<u8>)>>,
    has_unsent: AtomicBool,
}

impl Messenger {
    #[inline(always)]
    fn ring(&self, index: usize) -> Ring<'_, { LINE / 8 }> {
        let ends = self.segments.words::<32>(index, map::INBOX);
        Ring {
            tail: &ends[0],
            old_head: &ends[1],
            head: &ends[16],
            stamps: self.segments.words::<{ LINE / 8 * CELLS }>(index, STAMPS).as_chunks().0,
        }
    }

    fn push(&self, index: usize, handler: Handler, [first, second]: [Source<'_>; 2]) -> bool {
        let (middle, len) = (HEAD + first.len(), HEAD + first.len() + second.len());
        assert!(len <= MAX_MESSAGE);
        let pushed = self.ring(index).push(len, |cell| {
            let bytes = self.segments.bytes(index, offset_of(cell, len), len);
            bytes.slice(0..HEAD).copy_from(Source::of(&(self.rank << 8 | handler as usize)));
            bytes.slice(HEAD..middle).copy_from(first);
            bytes.slice(middle..len).copy_from(second);
        });
        if pushed {
            self.wake(index)
        } else {
            self.watch(index)
        }
        pushed
    }

    pub(super) fn try_send_on_node(&self, index: usize, handler: Handler, parts: [Source<'_>; 2]) -> bool {
        let is_behind = self.has_unsent() && self.inbox.unsent.lock().iter().any(|unsent| unsent.0 == index);
        !is_behind && self.push(index, handler, parts)
    }

    pub(super) fn send_on_node(&self, index: usize, handler: Handler, parts: [Source<'_>; 2]) {
        if !self.try_send_on_node(index, handler, parts) {
            let (mut unsent, mut body) = (self.inbox.unsent.lock(), Vec::new());
            parts.iter().for_each(|part| part.append_to(&mut body));
            unsent.push_back((index, handler, body));
            self.inbox.has_unsent.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn has_unsent(&self) -> bool {
        self.inbox.has_unsent.load(Ordering::Relaxed)
    }

    /// Sends what has found no room before, and if `receiving` handles what is in the ring. `true` if anything came.
    #[inline]
    pub fn poll_node(&self, receiving: bool) -> bool {
        if self.has_unsent() {
            let (mut unsent, mut full) = (self.inbox.unsent.lock(), Vec::new());
            unsent.retain(|(index, handler, body)| {
                let parts = [Source::new(body), Source::new::<u8>(&[])];
                (full.contains(index) || !self.push(*index, *handler, parts))
                    .then(|| full.push(*index))
                    .is_some()
            });
            self.inbox.has_unsent.store(!unsent.is_empty(), Ordering::Relaxed);
        }
        receiving && self.ring_has_messages() && self.read_ring(|| false, |_, _, _| false)
    }

    #[inline(always)]
    pub(super) fn ring_has_messages(&self) -> bool {
        let ring = self.ring(self.segments.own_index());
        // A long message's first line then comes with its stamp, and not after it.
        self.segments.own(BYTES..BYTES + CELLS * CELL).source().prefetch(ring.next_cell() * CELL);
        ring.next().is_some()
    }

    /// Unless `is_satisfied` once no other thread reads the ring, handles its messages until `intercept` takes one. That
    /// gets the sender, the handler's id and the body, which is not copied for it. `true` if any message was read.
    pub(super) fn read_ring(
        &self,
        is_satisfied: impl FnOnce() -> bool,
        mut intercept: impl FnMut(usize, usize, Source<'_>) -> bool,
    ) -> bool {
        let (reader, me) = (self.inbox.reader.lock(), self.segments.own_index());
        let (mut outcome, mut read, mut handled) = (Ok(is_satisfied()), false, false);
        let mut take = |cell: usize, len: usize| -> Result<bool, Fault> {
            let bytes = self.segments.bytes(me, offset_of(cell, len), len).source();
            let (head, body): (usize, _) = (bytes.slice(0..HEAD).read(), bytes.slice(HEAD..len));
            if intercept(head >> 8, head & 0xff, body) {
                return Ok(true);
            }
            let mut copy = Vec::new();
            body.append_to(&mut copy);
            handled = true;
            self.dispatch(
                head & 0xff,
                Message { from: Peer::home(head >> 8), endpoint: None, body: copy.into() },
            )?;
            Ok(false)
        };
        while matches!(outcome, Ok(false))
            && let Some(next) = self.ring(me).pop(&mut take)
        {
            (outcome, read) = (next, true);
        }
        drop(reader);
        outcome.unwrap_or_else(|fault| self.report(fault));
        if handled {
            self.wake(me);
        }
        // A sender may have asked to be told of room.
        fence(Ordering::SeqCst);
        self.wake_watchers();
        read
    }
}
