//! How the members of a team talk during a collective: by posts within a group, and by notes between any two.
//!
//! A *group* is a run of consecutive ranks on one node, and its first member is its *leader*. Working within groups
//! and then among leaders therefore keeps rank order, however the launcher has dealt the ranks.
//!
//! Collectives are written as `async` functions over these calls. A blocking one is polled by its caller, and a pending
//! one by every wait of the PE. There are no wakers: whoever polls, polls again.
//!
//! Every post and note carries the running tag, which a program can steer to any value. So a *guarded* call, one that
//! hands out memory or a view of it, adds a *seal* to the tag: a keyed hash of that call alone.

use super::board::{self, Board};
use super::members::Members;
use crate::mail::MAX_NOTE;
use crate::memory::racy::{Sink, Source};
use crate::pe::reclaim::Block;
use crate::pe::{Awaited, Pe};
use crate::report::history::{Call, History};
use bytemuck::Pod;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

/// The most bytes in a post.
pub const MAX_POST: usize = 8 * board::PAYLOAD;
const LINES: usize = 32;
/// Where the words of `count_senders` are, after the posts.
pub(super) const COUNTERS: usize = 8 * board::LINE * LINES;
/// Where the members compare their last tags, on the first member's board. It is the last word of the counters' line.
pub(super) const LAST_TAGS: usize = BOARD_BYTES - 8;
/// The symmetric memory that a team needs.
pub(super) const BOARD_BYTES: usize = COUNTERS + 8 * board::LINE;

/// In place of a board's offset: each member is a group of its own, so they talk by notes alone.
pub(super) const NO_BOARD: usize = 0;

/// One member's end of a team.
///
/// One collective uses it at a time. Its atomics are only there so that a pending one can move between threads.
pub struct Link {
    pub(crate) members: Arc<Members>,
    pub(super) history: Arc<History>,
    /// Where each group starts, and then the team's size.
    bounds: Box<[usize]>,
    /// This PE's group: its number, its ranks, and the position of each member's segment on the node.
    own_group: usize,
    group: Range<usize>,
    segments: Box<[usize]>,
    pub(super) board: usize,
    _block: Option<Block>,

    /// The number of the current collective, and the tags of its notes and of its posts.
    pub(super) call: AtomicU64,
    pub(super) tag: AtomicU64,
    post_tag: AtomicU64,
    /// Whether that is a pending one.
    pub(super) busy: AtomicBool,
    /// Whether a [`Loan`](super::pending::Loan) of this link exists.
    pub(super) lent: AtomicBool,
    posts: AtomicU64,
    /// A post that every member of the group is known to have made.
    known: AtomicU64,
    /// The member that was last found wanting.
    awaited: AtomicUsize,
    steps: AtomicU64,
    /// For the collectives: the code of an algorithm that a test or a benchmark has forced on the team, or 0.
    pub forced: AtomicUsize,
    /// For the collectives: the codes of the algorithms that they have chosen so far.
    pub choices: OnceLock<Box<[AtomicU8]>>,
}

/// A future that repeats `ready` until it gives something.
#[inline(always)]
pub fn until<R>(ready: impl FnMut() -> Option<R>) -> impl Future<Output = R> {
    /// Unlike `poll_fn`, it is always inlined, which keeps a small collective's state in registers.
    struct Until<F>(F);
    impl<F> Unpin for Until<F> {}
    impl<R, F: FnMut() -> Option<R>> Future for Until<F> {
        type Output = R;

        #[inline(always)]
        fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<R> {
            self.0().map_or(Poll::Pending, Poll::Ready)
        }
    }
    Until(ready)
}

/// Polls `future` once.
#[inline(always)]
pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Option<F::Output> {
    match future.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

impl Link {
    /// The board is at offset `board` on every member, and is zeroed.
    pub(super) fn new(members: Arc<Members>, board: usize, block: Option<Block>) -> Self {
        let seat = |rank: usize| members.pe.seats[members.world[rank] as usize];
        let starts_group =
            |&rank: &usize| rank == 0 || board == NO_BOARD || seat(rank).node != seat(rank - 1).node;
        let bounds: Box<[usize]> = (0..members.size()).filter(starts_group).chain([members.size()]).collect();
        let own_group = bounds.partition_point(|&start| start <= members.rank) - 1;
        let group = bounds[own_group]..bounds[own_group + 1];
        Self {
            history: members.pe.reports.new_history(members.id),
            segments: group.clone().map(|rank| seat(rank).index as usize).collect(),
            awaited: members.rank.into(),
            members,
            bounds,
            own_group,
            group,
            board,
            _block: block,
            call: 0.into(),
            tag: 0.into(),
            post_tag: 0.into(),
            busy: false.into(),
            lent: false.into(),
            posts: 0.into(),
            known: 0.into(),
            steps: 0.into(),
            forced: 0.into(),
            choices: OnceLock::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn pe(&self) -> &Pe {
        &self.members.pe
    }

    /// This member's rank.
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.members.rank
    }

    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.members.size()
    }

    /// The ranks of this member's group.
    #[inline(always)]
    pub fn group(&self) -> Range<usize> {
        self.group.clone()
    }

    /// The number of groups.
    #[inline(always)]
    pub fn groups(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The number of the group that holds `rank`.
    #[inline]
    pub fn group_of(&self, rank: usize) -> usize {
        if self.group.contains(&rank) {
            self.own_group
        } else {
            self.bounds.partition_point(|&start| start <= rank) - 1
        }
    }

    /// The ranks of group number `index`.
    #[inline]
    pub fn ranks_of(&self, index: usize) -> Range<usize> {
        self.bounds[index]..self.bounds[index + 1]
    }

    /// Makes `call` the current collective. Its `seal` is 0 unless it is guarded.
    #[inline(always)]
    pub(super) fn begin<const N: usize>(&self, call: Call<N>, seal: u64) {
        self.history.record(call, seal);
        self.set_tags(seal);
        self.call.store(self.call.load(Relaxed) + 1, Relaxed);
        self.pe().reports.latest_team.store(self.members.id, Relaxed);
    }

    /// Puts `seal` on what is sent and expected from now on.
    ///
    /// Posts are matched by number, and unguarded calls can leave a group's counts apart, so that one step of a call
    /// would pass for another. So a post's seal depends on the count. The factor is odd, and so loses none of its bits.
    #[inline(always)]
    pub(super) fn set_tags(&self, seal: u64) {
        let (running, factor) = (self.history.running(), 2 * self.posts.load(Relaxed) + 1);
        self.tag.store(running.wrapping_add(seal), Relaxed);
        self.post_tag.store(running.wrapping_add(seal.wrapping_mul(factor)), Relaxed);
    }

    /// Waits for part of the current collective.
    #[inline(always)]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        self.pe().wait(
            Awaited::Collective(self),
            #[inline(always)]
            || poll_once(future.as_mut()),
        )
    }

    /// Rises whenever the current collective gets anywhere.
    pub(crate) fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// Notes whether what was wanted of `member` was there.
    #[inline(always)]
    pub(super) fn outcome(&self, member: usize, there: bool) -> Option<()> {
        match there {
            true => self.steps.store(self.steps() + 1, Relaxed),
            false => self.awaited.store(member, Relaxed),
        }
        there.then_some(())
    }

    /// The current collective, for a report.
    pub(crate) fn describe(&self) -> String {
        self.history.describe(self.call.load(Relaxed))
    }

    /// Has the awaited member check that it is in the same collective.
    pub(crate) fn compare_notes(&self) {
        self.pe().compare_notes(self.members.id, self.world_rank(self.awaited.load(Relaxed)));
    }

    #[inline(always)]
    pub(crate) fn world_rank(&self, member: usize) -> usize {
        self.members.world[member] as usize
    }

    #[cold]
    pub(super) fn mismatch(&self, member: usize) -> ! {
        self.pe().mismatch(self.members.id, self.world_rank(member))
    }

    #[inline(always)]
    fn board(&self, member: usize) -> Board<'_, LINES> {
        let segment = self.segments[member - self.group.start];
        Board(self.pe().segments.words::<{ board::LINE * LINES }>(segment, self.board))
    }

    /// Posts up to [`MAX_POST`] bytes for the group, unless a member is too far behind. Every member of the group
    /// must post equally often.
    #[inline(always)]
    pub fn try_post<T: Pod>(&self, value: T) -> Option<()> {
        let number = self.posts.load(Relaxed) + 1;
        if let Some(needed) = Board::<LINES>::precondition(number, self.known.load(Relaxed)) {
            self.catch_up(needed)?;
        }
        let mut words = [0; board::PAYLOAD];
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.board(self.rank()).post(
            number,
            self.post_tag.load(Relaxed),
            &words[..size_of::<T>().div_ceil(8)],
        );
        self.posts.store(number, Relaxed);
        Some(())
    }

    fn catch_up(&self, needed: u64) -> Option<()> {
        if let Some(slow) = self.group().find(|&member| !self.board(member).has_posted(needed)) {
            return self.outcome(slow, false);
        }
        self.known.store(needed, Relaxed);
        Some(())
    }

    /// What a member of the group has posted to go with this member's latest post, if it has.
    #[inline(always)]
    pub fn try_read<T: Pod>(&self, member: usize) -> Option<T> {
        let mut words = [0; board::PAYLOAD];
        let tag = self.board(member).read(self.posts.load(Relaxed), &mut words[..size_of::<T>().div_ceil(8)]);
        self.outcome(member, tag.is_some())?;
        if tag != Some(self.post_tag.load(Relaxed)) {
            self.mismatch(member);
        }
        Some(bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<T>()]))
    }

    /// Notes that every member's latest post has been read, which spares the next posts a check.
    #[inline(always)]
    pub(super) fn all_have_posted(&self) {
        self.known.store(self.posts.load(Relaxed), Relaxed);
    }

    /// Waits until [`try_post`](Self::try_post) succeeds.
    #[inline(always)]
    pub fn post<T: Pod>(&self, value: T) -> impl Future<Output = ()> {
        until(move || self.try_post(value))
    }

    /// Waits until [`try_read`](Self::try_read) succeeds.
    #[inline(always)]
    pub fn read<T: Pod>(&self, member: usize) -> impl Future<Output = T> {
        until(move || self.try_read(member))
    }

    /// Sends bytes to a member, which must `receive` exactly as many. It waits only if the channel is full.
    pub fn send(&self, to: usize, data: Source<'_>) -> impl Future<Output = ()> {
        let (team, tag, pe) = (self.members.id, self.tag.load(Relaxed), self.world_rank(to));
        in_notes(data.len(), move |piece| {
            self.outcome(to, self.pe().try_send(team, tag, pe, data.slice(piece)))
        })
    }

    /// Receives the next bytes that a member has sent.
    pub fn receive(&self, from: usize, into: Sink<'_>) -> impl Future<Output = ()> {
        let (team, tag, pe) = (self.members.id, self.tag.load(Relaxed), self.world_rank(from));
        in_notes(into.len(), move |piece| {
            let received = self.pe().try_receive(team, tag, pe, into.slice(piece));
            self.outcome(from, received.unwrap_or_else(|_| self.mismatch(from)))
        })
    }

    /// Receives one value.
    pub async fn receive_value<T: Pod>(&self, from: usize) -> T {
        let mut value = [T::zeroed()];
        self.receive(from, Sink::new(&mut value)).await;
        value[0]
    }
}

/// Applies `step` to each note's share of `len` bytes, of which there is at least one, until it has succeeded on all.
fn in_notes(len: usize, mut step: impl FnMut(Range<usize>) -> Option<()>) -> impl Future<Output = ()> {
    let mut done = 0;
    until(move || {
        loop {
            step(done..len.min(done + MAX_NOTE))?;
            done += MAX_NOTE;
            if done >= len {
                return Some(());
            }
        }
    })
}

/// Runs two futures together.
pub async fn join(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    let (mut first, mut second, mut done) = (pin!(first), pin!(second), [false; 2]);
    let both = || {
        done[0] = done[0] || poll_once(first.as_mut()).is_some();
        done[1] = done[1] || poll_once(second.as_mut()).is_some();
        (done == [true; 2]).then_some(())
    };
    until(both).await
}
