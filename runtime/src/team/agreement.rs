//! The checked barrier, which can combine a few words from every member on the way.
//!
//! Each member sets a flag, and a leader reads those of its node, or of its group if rank order matters. The leaders combine by
//! recursive doubling and set the result as a flag. A small team on one node skips the leaders: every member reads every flag.
//! Each flag and message carries the running tag, so nobody gets through unless all have made the same calls.

use super::communicator::Communicator;
use crate::future::{join, until};
use crate::memory::racy::{Sink, Source};
use crate::topology::Partition;
use bytemuck::Pod;
use std::ops::Range;

/// The most members that all read each other's flags. The reads grow with the square of their number.
const MAX_FLAT: usize = 64;

/// The order in which the members' values are combined.
#[derive(Clone, Copy)]
pub enum Sequence {
    /// That of their ranks. Only the members of a group can be combined before the network is used.
    ByRank,
    /// Node by node, for a function to which the order does not matter.
    ByNode,
}

impl Communicator {
    /// The sets of members that are next to each other in `sequence` and on one node.
    #[inline]
    pub fn parts(&self, sequence: Sequence) -> &Partition {
        match sequence {
            Sequence::ByRank => self.groups(),
            Sequence::ByNode => self.nodes(),
        }
    }

    #[inline(always)]
    fn is_flat(&self) -> bool {
        self.node_size() == self.size() && self.size() <= MAX_FLAT
    }

    /// Combines every member's `value`, of at most [`MAX_FLAG`](super::communicator::MAX_FLAG) bytes. All get the same
    /// result, and none before all have called.
    #[inline(always)]
    pub async fn agree_in<T: Pod>(
        &self,
        sequence: Sequence,
        value: T,
        mut combine: impl FnMut(T, T) -> T,
    ) -> T {
        if self.is_flat() {
            return until(self.fold_flags(0..self.size(), value, combine)).await;
        }
        let ours = match sequence {
            Sequence::ByRank => self.index_of(self.group().start)..self.index_of(self.group().end),
            Sequence::ByNode => 0..self.node_size(),
        };
        if self.index != ours.start {
            self.set_flag(value).await;
            self.set_flag(()).await;
            let result = until(|| self.try_read_flag_at(ours.start)).await;
            if ours.len() == self.node_size() {
                self.note_flags_set(1);
            }
            return result;
        }
        let (parts, mut values) =
            (self.parts(sequence), [until(self.fold_flags(ours, value, &mut combine)).await]);
        let doubling = Doubling::new(parts.count(), parts.part_of(self.rank()));
        let combine = |left: &[T], right: &[T], into: &mut [T]| into[0] = combine(left[0], right[0]);
        self.double(doubling, |part| parts.member(part, 0), &mut values, combine).await;
        if self.node_size() > 1 {
            self.set_flag(values[0]).await;
        }
        values[0]
    }

    /// As `agree_in`, but blocking.
    #[inline(always)]
    pub fn agree_now_in<T: Pod>(&self, sequence: Sequence, value: T, combine: impl FnMut(T, T) -> T) -> T {
        #[inline(never)]
        fn by_leaders<T: Pod>(
            comm: &Communicator,
            sequence: Sequence,
            value: T,
            combine: impl FnMut(T, T) -> T,
        ) -> T {
            comm.block_on(comm.agree_in(sequence, value, combine))
        }
        match self.is_flat() {
            true => self.block_on(until(self.fold_flags(0..self.size(), value, combine))),
            false => by_leaders(self, sequence, value, combine),
        }
    }

    /// As `agree_now_in`, in rank order.
    #[inline(always)]
    pub fn agree_now<T: Pod>(&self, value: T, combine: impl FnMut(T, T) -> T) -> T {
        self.agree_now_in(Sequence::ByRank, value, combine)
    }

    /// Waits until every member has called.
    #[inline]
    pub fn synchronise(&self) -> impl Future<Output = ()> {
        self.agree_in(Sequence::ByNode, (), |(), ()| ())
    }

    /// As `synchronise`, but blocking.
    pub fn synchronise_now(&self) {
        self.agree_now_in(Sequence::ByNode, (), |(), ()| ());
    }

    /// Steps that set a flag with `value`, and then combine the flags of some of this node's members, this one among them.
    #[inline(always)]
    fn fold_flags<T: Pod>(
        &self,
        indices: Range<usize>,
        value: T,
        mut combine: impl FnMut(T, T) -> T,
    ) -> impl FnMut() -> Option<T> {
        let (mut is_set, mut next, mut result) = (self.node_size() == 1, indices.start, value);
        #[inline(always)]
        move || {
            if !is_set {
                self.try_set_flag(value)?;
                is_set = true;
            }
            while next < indices.end {
                let theirs = if next == self.index { value } else { self.try_read_flag_at(next)? };
                result = if next == indices.start { theirs } else { combine(result, theirs) };
                next += 1;
            }
            if indices.len() == self.node_size() {
                self.note_flags_set(0);
            }
            Some(result)
        }
    }

    /// Recursive doubling among the members `rank(0)`, `rank(1)` and so on. `combine(left, right, into)` joins the
    /// results of two neighbouring runs of them. All end with the same `values`.
    pub async fn double<T: Pod>(
        &self,
        plan: Doubling,
        rank: impl Fn(usize) -> usize,
        values: &mut [T],
        mut combine: impl FnMut(&[T], &[T], &mut [T]),
    ) {
        if let Some(proxy) = plan.proxy() {
            self.send(rank(proxy), Source::new(values)).await;
            return self.receive(rank(proxy), Sink::new(values)).await;
        }
        let (mut ours, mut theirs) = (values.to_vec(), values.to_vec());
        if let Some(client) = plan.client() {
            self.receive(rank(client), Sink::new(&mut theirs)).await;
            combine(&ours, &theirs, values);
        }
        for partner in plan.partners() {
            ours.copy_from_slice(values);
            join(
                self.send(rank(partner), Source::new(&ours)),
                self.receive(rank(partner), Sink::new(&mut theirs)),
            )
            .await;
            if partner < plan.me { combine(&theirs, &ours, values) } else { combine(&ours, &theirs, values) }
        }
        if let Some(client) = plan.client() {
            self.send(rank(client), Source::new(values)).await;
        }
    }
}

/// Who talks to whom in recursive doubling, for any number of participants. Those beyond a power of two pair off
/// with their left neighbours, so that every partial result covers a run of consecutive participants.
#[derive(Clone, Copy)]
pub struct Doubling {
    me: usize,
    /// The power of two, and how many pairs there are.
    core: usize,
    pairs: usize,
}

impl Doubling {
    /// The plan for participant `me` of `count`.
    pub fn new(count: usize, me: usize) -> Self {
        let core = 1 << count.ilog2();
        Self { me, core, pairs: count - core }
    }

    /// Who takes part in this one's place.
    fn proxy(self) -> Option<usize> {
        (self.me < 2 * self.pairs && self.me % 2 == 1).then(|| self.me - 1)
    }

    /// In whose place this one takes part.
    fn client(self) -> Option<usize> {
        (self.me < 2 * self.pairs && self.me.is_multiple_of(2)).then_some(self.me + 1)
    }

    /// The partner in each round, nearest first.
    fn partners(self) -> impl Iterator<Item = usize> {
        let position = if self.me < 2 * self.pairs { self.me / 2 } else { self.me - self.pairs };
        (0..self.core.ilog2())
            .map(move |round| position ^ 1 << round)
            .map(move |other| other + other.min(self.pairs))
    }
}
