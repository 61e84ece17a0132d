//! The messages of collectives, which wait at the receiver until it takes them.
//!
//! A team has a few *channels* from each member to each other, made on first use. A channel keeps its messages in
//! order, and its credit bounds how many wait. The receiver names the sender that it wants to hear, except on the
//! *any-source* channels, where it takes the messages of one collective call as they have come.

use super::credit::Credit;
use super::{Fault, Handler, Message, Messenger};
use crate::hash::Table;
use crate::memory::racy::Source;
use crate::sync::Mutex;
use crate::wire::Unpack;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The longest body of a message on a channel.
pub const MAX_BODY: usize = 63 * 256;
/// The channels below this are the any-source ones.
pub const LABELS: u8 = 17;
/// The channel for data, and those on which a receiver asks for a long message and hears that it has been written.
pub(crate) const DATA: u8 = LABELS;
pub(super) const READY: u8 = LABELS + 1;
pub(super) const WRITTEN: u8 = LABELS + 2;
/// A message starts with its team, its tag, and a word that holds the credit that it returns and its channel.
type Head = [u64; 3];
const HEAD: usize = size_of::<Head>();

/// In bytes. A member may hear from all others at once on an any-source channel, so those hold less.
#[inline]
fn window(channel: u8) -> u64 {
    if channel < LABELS { 64 << 10 } else { 256 << 10 }
}

/// So a sender is never more than 64 messages ahead.
#[inline]
fn cost(len: usize) -> u64 {
    len.max(4096) as u64
}

/// Where a message belongs, and the PE at its other end.
#[derive(Clone, Copy)]
pub(crate) struct Envelope {
    pub team: u64,
    /// The running tag of the team's calls.
    pub tag: u64,
    pub channel: u8,
    pub pe: usize,
}

impl Envelope {
    fn read([team, tag, last]: Head, pe: usize) -> (Self, u64) {
        (Self { team, tag, channel: last as u8, pe }, last >> 8)
    }

    fn head(self, credit: Credit) -> Head {
        [self.team, self.tag, credit.consumed << 8 | u64::from(self.channel)]
    }

    /// Names the queue in which it waits.
    #[inline]
    fn queue(self) -> (u8, u64) {
        if self.channel < LABELS { (0, self.tag) } else { (self.channel, self.pe as u64) }
    }
}

/// A message with its head.
type Queued = (Envelope, Vec<u8>);

#[derive(Default)]
struct TeamChannels {
    credit: Table<(u8, usize), Credit>,
    /// Messages that have come and not been taken. No queue is empty.
    queues: Table<(u8, u64), VecDeque<Queued>>,
}

#[derive(Default)]
pub(crate) struct Channels {
    teams: Mutex<Table<u64, TeamChannels>>,
    /// How many messages wait in all, so that looking for one takes no lock while there are none. Whoever files one wakes
    /// the PE afterwards.
    queued: AtomicUsize,
}

impl Channels {
    #[inline]
    fn credit<R>(&self, envelope: Envelope, step: impl FnOnce(&mut Credit) -> R) -> R {
        step(
            self.teams
                .lock()
                .entry(envelope.team)
                .or_default()
                .credit
                .entry((envelope.channel, envelope.pe))
                .or_default(),
        )
    }

    pub(super) fn file(&self, message: Message<'_>, has_body: bool) -> Result<(), Fault> {
        let head = (&*message.body).unpack().ok_or(Fault::Damaged)?;
        let ((envelope, consumed), mut teams) = (Envelope::read(head, message.from.pe()), self.teams.lock());
        // Credit may come after the team has been forgotten.
        let credit = teams
            .get_mut(&envelope.team)
            .and_then(|team| team.credit.get_mut(&(envelope.channel, envelope.pe)));
        credit.into_iter().for_each(|credit| credit.take_report(consumed));
        if has_body {
            let queue = teams.entry(envelope.team).or_default().queues.entry(envelope.queue()).or_default();
            queue.push_back((envelope, message.body.into_owned()));
            self.queued.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    #[inline]
    fn dequeue(&self, wanted: Envelope, accepts: impl Fn(Envelope) -> bool) -> Option<Queued> {
        if self.queued.load(Relaxed) == 0 {
            return None;
        }
        let mut teams = self.teams.lock();
        let queues = &mut teams.get_mut(&wanted.team)?.queues;
        let queue = queues.get_mut(&wanted.queue())?;
        let found = queue.remove(queue.iter().position(|message| accepts(message.0))?);
        self.queued.fetch_sub(1, Relaxed);
        if queue.is_empty() {
            queues.remove(&wanted.queue());
        }
        found
    }

    /// Drops the channels of a team that every member has dropped.
    pub fn forget(&self, team: u64) {
        let queues = self.teams.lock().remove(&team).unwrap_or_default().queues;
        self.queued.fetch_sub(queues.values().map(VecDeque::len).sum(), Relaxed);
    }
}

impl Messenger {
    /// Sends on a channel. `false` if there is no credit or no room. One thread at a time may use a team's channels.
    pub fn try_send_on(&self, envelope: Envelope, body: Source<'_>) -> bool {
        assert!(body.len() <= MAX_BODY);
        // Credit is spent beforehand, and given back in the rare case of no room, so that a send takes the lock once.
        let before =
            self.channels.credit(envelope, |credit| credit.spend(cost(body.len()), window(envelope.channel)));
        let sent = before.is_some_and(|before| {
            let time = self.departure_time();
            let sent =
                self.try_send(envelope.pe, Handler::Channel, [Source::of(&envelope.head(before)), body]);
            if !sent {
                self.channels
                    .credit(envelope, |now| (now.spent, now.reported) = (before.spent, before.reported));
            } else if self.observers.any() {
                self.tell_of_message(envelope, body.len(), before.spent, time);
            }
            sent
        });
        if !sent {
            // Credit may be in the ring, or the target may be waiting for room there in turn. A sender on an any-source
            // channel reads the ring by taking messages, which spares them a copy.
            self.poll_node(envelope.channel >= LABELS);
        }
        sent
    }

    /// A message is named by its channel and by the credit that was spent before it, which both ends count alike.
    #[cold]
    fn tell_of_message(&self, envelope: Envelope, len: usize, spent: u64, time: u64) {
        if envelope.channel <= DATA {
            self.tell_sent(envelope.pe, len);
        }
        if self.has_arrow(envelope) {
            self.tell_departure(envelope.pe, (envelope.team, envelope.channel, spent), time);
        }
    }

    /// The pieces of a copy within a node would only crowd a timeline.
    fn has_arrow(&self, envelope: Envelope) -> bool {
        envelope.channel < LABELS || self.neighbour(envelope.pe).is_none()
    }

    /// `false` if it is certain that `try_take` would find nothing.
    #[inline(always)]
    pub fn may_have_messages(&self) -> bool {
        self.ring_has_messages() || self.channels.queued.load(Relaxed) > 0
    }

    /// Gives `take` the next message of `wanted`'s queue that is on one of `channels`, a bit for each, if one has come.
    /// `take` may not use the channels.
    pub fn try_take<R>(
        &self,
        wanted: Envelope,
        channels: u32,
        take: impl FnOnce(Envelope, Source<'_>) -> R,
    ) -> Option<R> {
        let accepts = |its: Envelope| {
            its.team == wanted.team
                && its.queue() == wanted.queue()
                && channels.checked_shr(its.channel.into()).unwrap_or(0) & 1 == 1
        };
        let (mut take, mut taken, mut queued) = (Some(take), None, None);
        let mut consume = |envelope: Envelope, returned: u64, body: Source<'_>| {
            taken = take.take().map(|take| (envelope, returned, body.len(), take(envelope, body)));
        };
        let mut dequeue = || {
            queued = self.channels.dequeue(wanted, accepts);
            queued.is_some()
        };
        // The message that is wanted goes straight from the ring to its place.
        let intercept = |from: usize, handler: usize, message: Source<'_>| {
            handler == Handler::Channel as usize && {
                let head = [0, 8, 16].map(|start| message.slice(start..start + 8).read());
                let (envelope, returned) = Envelope::read(head, from);
                accepts(envelope)
                    .then(|| consume(envelope, returned, message.slice(HEAD..message.len())))
                    .is_some()
            }
        };
        _ = if self.ring_has_messages() { self.read_ring(dequeue, intercept) } else { dequeue() };
        queued.into_iter().for_each(|(envelope, bytes)| consume(envelope, 0, Source::new(&bytes[HEAD..])));

        let (envelope, returned, len, result) = taken?;
        if self.observers.any() && self.has_arrow(envelope) {
            let consumed = self.channels.credit(envelope, |credit| credit.consumed);
            self.tell_arrival(envelope.pe, (envelope.team, envelope.channel, consumed));
        }
        let report = self.channels.credit(envelope, |credit| {
            credit.take_report(returned);
            credit.consumed += cost(len);
            credit.is_due(window(envelope.channel)).then(|| {
                credit.reported = credit.consumed;
                envelope.head(*credit)
            })
        });
        report.inspect(|head| {
            self.send(envelope.pe, Handler::Credit, [Source::of(head), Source::new::<u8>(&[])])
        });
        Some(result)
    }
}
