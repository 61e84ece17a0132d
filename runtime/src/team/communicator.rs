//! How the members of a team talk during a collective: by flags within a node, and by messages between any two.
//!
//! A *group* is a run of consecutive ranks on one node. The first member of a node or of a group is its *leader*. Working
//! within groups and then among their leaders keeps rank order, however the launcher has dealt the ranks.
//!
//! Collectives are written as `async` functions over these calls. A blocking one is polled by its caller, and a pending
//! one by every wait of the PE. There are no wakers: whoever polls, polls again.
//!
//! Every flag and message carries the running tag, which a program can steer to any value. So a *guarded* call, one that
//! hands out memory or a view of it, adds a *seal* to the tag: a keyed hash of that call alone.

use super::Runtime;
use super::members::Members;
use super::sync_lines::{self, SyncLines};
use crate::future::{poll_once, until};
use crate::memory::map;
use crate::memory::racy::{Sink, Source};
use crate::message::channels::{DATA, Envelope};
use crate::message::rendezvous::Transferring;
use crate::profile::Activity;
use crate::progress::Awaited;
use crate::progress::Collective;
use crate::site::Site;
use crate::team::history::{Call, History, Origin};
use crate::team::reclaim::Block;
use crate::topology::Partition;
use bytemuck::Pod;
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// The most bytes in a flag.
pub const MAX_FLAG: usize = 8 * sync_lines::PAYLOAD;
const LINES: usize = 32;
/// Where the words of `count_senders` are, after the flags.
pub(super) const COUNTERS: usize = 8 * sync_lines::LINE * LINES;
/// Where the members compare their last tags, among a leader's lines. It is the last word of the counters' line.
pub(super) const LAST_TAGS: usize = COUNTERS + 8 * sync_lines::LINE - 8;
/// The number of a team's [lanes](super::lanes), and the distance between their sync lines.
pub(super) const LANES: usize = 8;
const LANE_BYTES: usize = (LAST_TAGS + 8).next_multiple_of(128);
/// The symmetric memory that a team needs.
pub(super) const SYNC_BYTES: usize = LANES * LANE_BYTES;
// The team that ends the job starts nothing, and so uses one lane.
const _: () = assert!(
    map::WORLD_FLAGS + SYNC_BYTES <= map::CLOSING_FLAGS && map::CLOSING_FLAGS + LANE_BYTES <= map::INBOX
);

/// In place of the lines' offset: each member counts as a node of its own, so they talk by messages alone.
pub(super) const NO_SYNC_LINES: usize = 0;

/// The name of a lane's channels. The ids that are handed out to teams never reach these bits.
pub(super) fn channels_of(team: u64, lane: usize) -> u64 {
    team ^ (lane as u64) << 56
}

/// A call that is in the team's history: its number, and the running tag after it.
#[derive(Clone, Copy)]
pub(super) struct Recorded {
    pub number: u64,
    pub tag: u64,
}

/// A member on this node: the position of its segment there, and its rank in the world.
#[derive(Clone, Copy)]
struct Neighbour {
    segment: usize,
    pe: usize,
}

/// One member's end of a team, or of one of its lanes.
///
/// One collective uses it at a time. Its atomics are only there so that a pending one can move between threads.
pub struct Communicator {
    pub(crate) members: Arc<Members>,
    pub(super) history: Arc<History>,
    nodes: Partition,
    groups: Partition,
    /// The ranks of this member's group.
    group: Range<usize>,
    /// The members of this node in rank order, and which of them this one is.
    neighbours: Box<[Neighbour]>,
    pub(super) index: usize,
    pub(super) lines: usize,
    channels: u64,
    _block: Option<Block>,

    /// The number of the current collective, and the tags of its messages and of its flags.
    pub(super) call: AtomicU64,
    tag: AtomicU64,
    flag_tag: AtomicU64,
    /// How many pending collectives have finished on it.
    pub(super) finished_turns: AtomicU64,
    /// Whether a [`Loan`](super::pending::Loan) of this communicator exists.
    pub(super) lent: AtomicBool,
    flags: AtomicU64,
    /// A flag that every member on this node is known to have set.
    known: AtomicU64,
    /// The PE that it last blocked on.
    blocked_on: AtomicUsize,
    steps: AtomicU64,
    /// For the collectives: the code of an algorithm that a test or a benchmark has forced on the team, or 0.
    pub forced: AtomicUsize,
    /// For the collectives: the codes of the algorithms that they have chosen so far.
    pub choices: OnceLock<Box<[AtomicU8]>>,
}

impl Communicator {
    /// The sync lines are at offset `lines` on every member, and are zeroed.
    pub(super) fn new(
        members: Arc<Members>,
        lines: usize,
        block: Option<Block>,
        origin: Option<Origin>,
    ) -> Self {
        let [nodes, groups] = match lines {
            NO_SYNC_LINES => [(); 2].map(|()| Partition::blocks(members.size(), 1)),
            _ => [members.nodes.clone(), members.groups.clone()],
        };
        let here = nodes.ranks_of(nodes.part_of(members.rank));
        let neighbour = |pe| Neighbour { segment: members.pe.neighbour(pe).expect("it is on this node"), pe };
        let new_history = || Arc::new(History::new(members.id, origin));
        let history = members.pe.histories.lock().entry(members.id).or_insert_with(new_history).clone();
        Self {
            history,
            neighbours: here.iter().map(|rank| neighbour(members.world.get(rank))).collect(),
            index: here.index_of(members.rank).expect("it is on its node"),
            group: groups.positions(groups.part_of(members.rank)),
            blocked_on: members.pe.rank.into(),
            channels: members.id,
            members,
            nodes,
            groups,
            lines,
            _block: block,
            call: 0.into(),
            tag: 0.into(),
            flag_tag: 0.into(),
            finished_turns: 0.into(),
            lent: false.into(),
            flags: 0.into(),
            known: 0.into(),
            steps: 0.into(),
            forced: 0.into(),
            choices: OnceLock::new(),
        }
    }

    /// The communicator of another lane of the team. This one must outlive its use, for it owns the sync lines.
    pub(super) fn lane(&self, index: usize) -> Self {
        let lines = if self.lines == NO_SYNC_LINES { NO_SYNC_LINES } else { self.lines + index * LANE_BYTES };
        Self {
            channels: channels_of(self.members.id, index),
            ..Self::new(self.members.clone(), lines, None, None)
        }
    }

    #[inline(always)]
    pub(crate) fn pe(&self) -> &Runtime {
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

    /// The members of each group.
    #[inline(always)]
    pub fn groups(&self) -> &Partition {
        &self.groups
    }

    /// The members on each node.
    #[inline(always)]
    pub fn nodes(&self) -> &Partition {
        &self.nodes
    }

    /// The number of members on this node.
    #[inline(always)]
    pub fn node_size(&self) -> usize {
        self.neighbours.len()
    }

    /// Which of this node's members a member of this group is.
    #[inline(always)]
    pub(super) fn index_of(&self, member: usize) -> usize {
        self.index + member - self.rank()
    }

    /// Runs `body` as the program's collective `call`. Unwinding out of it ends the job.
    #[inline(always)]
    pub(super) fn run_call<R, const N: usize>(&self, call: Call<N>, body: impl FnOnce(Site) -> R) -> R {
        let (pe, site) = (self.pe(), Site { call: Site::COLLECTIVE, at: call.at });
        if pe.finished.load(Relaxed) {
            pe.ended();
        }
        pe.refuse_in_handler(site);
        let _span = pe.span(|| call.span(Activity::Collective));
        pe.without_unwinding(
            site,
            #[inline(always)]
            || {
                pe.obey_fence();
                body(site)
            },
        )
    }

    /// Adds `call` to the team's history. Its `seal` is 0 unless it is guarded.
    #[inline(always)]
    pub(super) fn record<const N: usize>(&self, call: Call<N>, seal: u64) -> Recorded {
        let (number, tag) = self.history.record(call, seal);
        self.pe().latest_team.store(self.members.id, Relaxed);
        Recorded { number, tag }
    }

    /// Makes `call` the current collective, and puts `seal` on what is sent and expected from now on.
    ///
    /// Flags are matched by number, and unguarded calls can leave a node's counts apart, so that one step of a call
    /// would pass for another. So a flag's seal depends on the count. The factor is odd, and so loses none of its bits.
    #[inline(always)]
    pub(super) fn begin(&self, call: Recorded, seal: u64) {
        let factor = 2 * self.flags.load(Relaxed) + 1;
        self.call.store(call.number, Relaxed);
        self.tag.store(call.tag.wrapping_add(seal), Relaxed);
        self.flag_tag.store(call.tag.wrapping_add(seal.wrapping_mul(factor)), Relaxed);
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

    /// Notes whether what was wanted of `member` was there.
    #[inline(always)]
    pub(super) fn outcome(&self, member: usize, there: bool) -> Option<()> {
        self.step(if there { 0 } else { self.world_rank(member) }, there)
    }

    /// The rank in the world of `member`.
    #[inline(always)]
    pub fn world_rank(&self, member: usize) -> usize {
        self.members.world.get(member)
    }

    #[cold]
    pub(super) fn mismatch(&self, member: usize) -> ! {
        self.unexpected(self.world_rank(member))
    }

    #[inline(always)]
    fn lines_of(&self, Neighbour { segment, .. }: Neighbour) -> SyncLines<'_, LINES> {
        SyncLines(self.pe().segments.words::<{ sync_lines::LINE * LINES }>(segment, self.lines))
    }

    /// Sets a flag with up to [`MAX_FLAG`] bytes for the node, unless a member is too far behind. Every member on the node
    /// must set equally many.
    #[inline(always)]
    pub fn try_set_flag<T: Pod>(&self, value: T) -> Option<()> {
        let number = self.flags.load(Relaxed) + 1;
        if let Some(needed) = SyncLines::<LINES>::precondition(number, self.known.load(Relaxed)) {
            self.catch_up(needed)?;
        }
        let mut words = [0; sync_lines::PAYLOAD];
        bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.lines_of(self.neighbours[self.index]).set_flag(
            number,
            self.flag_tag.load(Relaxed),
            &words[..size_of::<T>().div_ceil(8)],
        );
        self.flags.store(number, Relaxed);
        self.pe().wake_after_flag();
        Some(())
    }

    fn catch_up(&self, needed: u64) -> Option<()> {
        if let Some(slow) = self.neighbours.iter().find(|&&member| !self.lines_of(member).has_set(needed)) {
            return self.step(slow.pe, false);
        }
        self.known.store(needed, Relaxed);
        Some(())
    }

    /// What a member of the group has set to go with this member's latest flag, if it has.
    #[inline(always)]
    pub fn try_read_flag<T: Pod>(&self, member: usize) -> Option<T> {
        self.try_read_flag_at(self.index_of(member))
    }

    /// As `try_read_flag`, for this node's member number `index`.
    #[inline(always)]
    pub(super) fn try_read_flag_at<T: Pod>(&self, index: usize) -> Option<T> {
        let (member, mut words) = (self.neighbours[index], [0; sync_lines::PAYLOAD]);
        let tag =
            self.lines_of(member).read(self.flags.load(Relaxed), &mut words[..size_of::<T>().div_ceil(8)]);
        self.step(member.pe, tag.is_some())?;
        if tag != Some(self.flag_tag.load(Relaxed)) {
            self.unexpected(member.pe);
        }
        if size_of::<T>() > 0 && self.pe().observers.any() && index != self.index {
            self.pe().tell_read(member.pe, size_of::<T>());
        }
        Some(bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..size_of::<T>()]))
    }

    /// Notes that every member on the node has set all of this one's flags but the last `missing`, which spares the next flags a
    /// check.
    #[inline(always)]
    pub(super) fn note_flags_set(&self, missing: u64) {
        self.known.store(self.flags.load(Relaxed) - missing, Relaxed);
    }

    /// Waits until [`try_set_flag`](Self::try_set_flag) succeeds.
    #[inline(always)]
    pub fn set_flag<T: Pod>(&self, value: T) -> impl Future<Output = ()> {
        until(move || self.try_set_flag(value))
    }

    /// Waits until [`try_read_flag`](Self::try_read_flag) succeeds.
    #[inline(always)]
    pub fn read_flag<T: Pod>(&self, member: usize) -> impl Future<Output = T> {
        until(move || self.try_read_flag(member))
    }

    /// For the current collective's messages to or from `member`.
    #[inline]
    pub(super) fn envelope(&self, member: usize, channel: u8) -> Envelope {
        Envelope { team: self.channels, tag: self.tag.load(Relaxed), channel, pe: self.world_rank(member) }
    }

    /// Sends bytes to a member, which must `receive` exactly as many. It waits for the member only if the channel is
    /// full, or if more than [`MAX_EAGER`](crate::message::rendezvous::MAX_EAGER) bytes go to another node.
    pub fn send(&self, to: usize, data: Source<'_>) -> impl Future<Output = ()> {
        self.pe().send_bytes(self, self.envelope(to, DATA), data)
    }

    /// Receives the next bytes that a member has sent.
    pub fn receive(&self, from: usize, into: Sink<'_>) -> impl Future<Output = ()> {
        self.pe().receive_bytes(self, self.envelope(from, DATA), into)
    }

    /// Receives one value.
    pub async fn receive_value<T: Pod>(&self, from: usize) -> T {
        let mut value = [T::zeroed()];
        self.receive(from, Sink::new(&mut value)).await;
        value[0]
    }
}

impl Collective for Communicator {
    fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    fn blocked_on(&self) -> usize {
        self.blocked_on.load(Relaxed)
    }

    fn describe(&self) -> String {
        format!("{}, on {}", self.history.describe(self.call.load(Relaxed)), self.history.team())
    }

    fn compare_calls(&self) {
        self.pe().compare_calls(self.members.id, self.blocked_on());
    }
}

impl Transferring for Communicator {
    #[inline(always)]
    fn step(&self, pe: usize, succeeded: bool) -> Option<()> {
        match succeeded {
            true => self.steps.store(self.steps() + 1, Relaxed),
            false => self.blocked_on.store(pe, Relaxed),
        }
        succeeded.then_some(())
    }

    #[cold]
    fn unexpected(&self, pe: usize) -> ! {
        self.pe().mismatch(self.members.id, pe)
    }
}
