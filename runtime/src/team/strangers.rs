//! How a member hears from members that it does not expect: by letters, and by a counter that anybody adds to.

use super::link::{COUNTERS, Link};
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::net::transport::Operation;
use crate::pe::Site;
use std::sync::atomic::Ordering::Relaxed;

impl Link {
    /// Sends a member up to [`MAX_NOTE`](crate::mail::MAX_NOTE) bytes with a label, if there is room now. The member
    /// must take the letter in this same collective. Nothing holds back a sender whose letters are not being taken.
    pub fn try_send_letter(&self, to: usize, label: u16, body: Source<'_>) -> Option<()> {
        let (team, tag) = (self.members.id, self.tag.load(Relaxed));
        self.outcome(to, self.pe().try_send_letter(team, tag, self.world_rank(to), label, body))
    }

    /// Gives `take` the sender, label and body of this collective's next letter from anybody, if one has come. `take`
    /// may not use the link.
    pub fn try_take_letter<R>(&self, take: impl FnOnce(usize, u16, Source<'_>) -> R) -> Option<R> {
        let taken =
            self.pe().try_take_letter(self.members.id, self.tag.load(Relaxed), |pe, label, body| {
                take(self.members.rank_of(pe).expect("a member sent it"), label, body)
            })?;
        self.outcome(self.rank(), true).map(|()| taken)
    }

    /// Says whose letter is missing, so that a long wait checks that this member is in the same collective.
    pub fn await_letter_of(&self, member: usize) {
        self.outcome(member, false);
    }

    /// Does once what a wait does, for a collective that has work of its own and so may not wait for a long time.
    pub fn make_progress(&self) {
        self.pe().make_progress(Site::here("a collective"));
    }

    /// Adds one to a counter on each of `targets`, and gives how many the members have added to this one's. Every
    /// member calls it, and it is a barrier.
    ///
    /// Calls take turns between two counters, since a member may begin its next call before this one has read.
    pub fn count_senders(&self, targets: impl Iterator<Item = usize>) -> usize {
        let (pe, site, one) = (self.pe(), Site::here("a collective"), Atomic::new(Op::Add, Kind::U64, 1));
        let word = |member: usize, index: u64| Place {
            pe: self.world_rank(member),
            offset: self.board + COUNTERS + 8 * index as usize,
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
