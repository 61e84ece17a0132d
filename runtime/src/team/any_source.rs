//! How a member hears from members that it does not expect: by any-source messages, and by a counter that anybody adds to.

use super::communicator::{COUNTERS, Communicator};
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::message::channels::LABELS;
use crate::message::rendezvous::Transferring;
use crate::observe::order::Order;
use crate::site::Site;
use crate::transport::Operation;

impl Communicator {
    /// Sends a member up to [`MAX_BODY`](crate::message::channels::MAX_BODY) bytes on the any-source channel `label`, if
    /// there is credit and room now. The member must take the message in this same collective.
    ///
    /// Credit and room come only as messages are read. So a caller that waits for them takes or
    /// [files](Self::file_messages) its own meanwhile.
    #[inline]
    pub fn try_send_any(&self, to: usize, label: u8, body: Source<'_>) -> Option<()> {
        assert!(label < LABELS);
        self.tell_current(Order::Sending);
        self.outcome(to, self.pe().try_send_on(self.envelope(to, label), body))
    }

    /// Gives `take` the sender, label and body of this collective's next any-source message that has one of `labels`, a
    /// bit for each, if one has come. `take` may not use the communicator.
    pub fn try_take_any<R>(&self, labels: u32, take: impl FnOnce(usize, u8, Source<'_>) -> R) -> Option<R> {
        let (from, taken) = self.pe().try_take(self.envelope(self.rank(), 0), labels, |its, body| {
            let sender = self.members.rank_of(its.pe).unwrap_or_else(|| self.unexpected(its.pe));
            (its.pe, take(sender, its.channel, body))
        })?;
        self.tell_current(move |part| Order::Received(part, from));
        self.outcome(self.rank(), true).map(|()| taken)
    }

    /// Reads the messages that have come from this node, and keeps them until they are taken.
    pub fn file_messages(&self) {
        self.pe().poll_node(true);
    }

    /// `false` if it is certain that no message has come on any channel. It costs a few loads.
    #[inline(always)]
    pub fn may_have_messages(&self) -> bool {
        self.pe().may_have_messages()
    }

    /// Says whose message is missing, so that a long wait checks that this member is in the same collective.
    pub fn block_on_member(&self, member: usize) {
        self.outcome(member, false);
    }

    /// Does once what a wait does, for a collective that has work of its own and so may not wait for a long time.
    pub fn make_progress(&self) {
        self.pe().make_progress(Site::here(Site::COLLECTIVE));
    }

    /// As `make_progress` and then `step`, for the program's `call`. If `step` keeps giving `false`, that is a wait.
    #[track_caller]
    pub fn test(&self, call: &'static str, step: impl FnOnce() -> bool) {
        self.pe().test(Site::here(call), || step().then_some(()));
    }

    /// Adds one to a counter on each of `targets`, and gives how many the members have added to this one's. Every
    /// member calls it, and it is a barrier.
    ///
    /// Calls take turns between two counters, since a member may begin its next call before this one has read.
    pub fn count_senders(&self, targets: impl Iterator<Item = usize>) -> usize {
        let (pe, site, one) = (self.pe(), Site::here(Site::COLLECTIVE), Atomic::new(Op::Add, Kind::U64, 1));
        let word = |member: usize, index: u64| Place {
            pe: self.world_rank(member),
            offset: self.lines + COUNTERS + 8 * index as usize,
        };
        // Only its owner touches the third word, which counts the calls.
        let calls = word(self.rank(), 2).offset;
        let turn = one.apply(pe.segments.own(calls..calls + 8)) % 2;

        targets.for_each(|target| pe.run(site, word(target, turn), Operation::Atomic(one, None)));
        pe.quiet(site, None);
        self.synchronise_now();
        pe.fetch(site, word(self.rank(), turn), Atomic::new(Op::Swap, Kind::U64, 0)) as usize
    }
}
