//! The checked barrier, which can combine a few words from every member on the way.
//!
//! Each member sets a flag, and the leader reads its whole group. The leaders combine by recursive doubling and set the
//! result as a flag. A team of one group skips the leaders: every member reads every flag. Each flag and message carries the
//! running tag, so nobody gets through unless all have made the same calls.

use super::communicator::Communicator;
use crate::future::{join, until};
use crate::memory::racy::{Sink, Source};
use bytemuck::Pod;

impl Communicator {
    /// Combines every member's `value`, of at most [`MAX_FLAG`](super::communicator::MAX_FLAG) bytes, in rank order. All get
    /// the same result, and none before all have called.
    #[inline(always)]
    pub async fn agree<T: Pod>(&self, value: T, mut combine: impl FnMut(T, T) -> T) -> T {
        if self.groups() == 1 {
            return until(self.fold_group(value, combine)).await;
        }
        let group = self.group();
        if self.rank() != group.start {
            self.set_flag(value).await;
            self.set_flag(()).await;
            return self.read_flag(group.start).await;
        }
        let ours = until(self.fold_group(value, &mut combine)).await;
        let result = self.agree_among_leaders(ours, combine).await;
        if group.len() > 1 {
            self.set_flag(result).await;
        }
        result
    }

    /// As `agree`, but blocking.
    #[inline(always)]
    pub fn agree_now<T: Pod>(&self, value: T, combine: impl FnMut(T, T) -> T) -> T {
        #[inline(never)]
        fn across_nodes<T: Pod>(comm: &Communicator, value: T, combine: impl FnMut(T, T) -> T) -> T {
            comm.block_on(comm.agree(value, combine))
        }
        if self.groups() == 1 {
            self.block_on(until(self.fold_group(value, combine)))
        } else {
            across_nodes(self, value, combine)
        }
    }

    /// Waits until every member has called.
    #[inline]
    pub fn synchronise(&self) -> impl Future<Output = ()> {
        self.agree((), |(), ()| ())
    }

    /// As `synchronise`, but blocking.
    pub fn synchronise_now(&self) {
        self.agree_now((), |(), ()| ());
    }

    /// Steps that set a flag with `value`, and then combine the group's flags.
    #[inline(always)]
    fn fold_group<T: Pod>(&self, value: T, mut combine: impl FnMut(T, T) -> T) -> impl FnMut() -> Option<T> {
        let group = self.group();
        let (mut is_set, mut next, mut result) = (group.len() == 1, group.start, value);
        #[inline(always)]
        move || {
            if !is_set {
                self.try_set_flag(value)?;
                is_set = true;
            }
            while next < group.end {
                let theirs = if next == self.rank() { value } else { self.try_read_flag(next)? };
                result = if next == group.start { theirs } else { combine(result, theirs) };
                next += 1;
            }
            self.all_flags_are_set();
            Some(result)
        }
    }

    async fn agree_among_leaders<T: Pod>(&self, value: T, mut combine: impl FnMut(T, T) -> T) -> T {
        let mut values = [value];
        let leader = |group: usize| self.ranks_of(group).start;
        let doubling = Doubling::new(self.groups(), self.group_of(self.rank()));
        self.double(doubling, leader, &mut values, |left, right, into| into[0] = combine(left[0], right[0]))
            .await;
        values[0]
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

    /// Fills `values` with an equal share from every member, in rank order. This member's is at the front to begin with.
    /// It is Bruck's algorithm: each round doubles what a member knows.
    pub async fn all_gather<T: Pod>(&self, values: &mut [T]) {
        let (rank, size, each) = (self.rank(), self.size(), values.len() / self.size());
        for known in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let len = each * (size - known).min(known);
            let (ours, theirs) = values.split_at_mut(each * known);
            let sending = self.send((rank + size - known) % size, Source::new(&ours[..len]));
            join(sending, self.receive((rank + known) % size, Sink::new(&mut theirs[..len]))).await;
        }
        values.rotate_right(each * rank);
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
