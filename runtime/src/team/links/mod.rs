//! Persistent links between neighbours, over which they exchange data in numbered *rounds*.
//!
//! A receiver allocates buffers in its own segment and *grants* each to one sender permanently. A buffer's header holds
//! the number of the round whose data is in it, or 0 while the sender may fill it. On a node the sender packs straight
//! into it. From another node it packs into a local *staging* buffer and writes that across, and the receiver
//! *releases* the buffer by clearing the staging buffer's header.
//!
//! When it starts a round, a receiver makes sure that it has a long enough buffer for each round that it has not
//! finished. So a sender waits at most until its receiver starts the same round, in whatever order rounds are finished,
//! and it cannot run further ahead than there are buffers.
//!
//! The slices that are handed out are safe even if members disagree about the rounds: a buffer has one sender, and its
//! header gives it to one side at a time. All buffers are freed together with one block of the team's, once every
//! member has dropped that block.

mod buffer;
mod network;
mod receiving;
mod sending;

pub use receiving::Arrivals;

use super::communicator::{Communicator, Recorded};
use super::history::{Call, History};
use super::members::Members;
use super::reclaim::Block;
use super::reserve::Reservation;
use super::{Runtime, Team};
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::observe::order::{Flow, Order};
use crate::progress::{Awaited, Collective};
use crate::rma::ContextRef;
use crate::site::Site;
use crate::sync::Mutex;
use crate::transport::Operation;
use std::alloc::Layout;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

/// Every round's number has its highest bit set, so a word whose last byte has not landed is no round's.
const FIRST_ROUND: u64 = 1 << 63;

/// One member's links. Every call on them that takes the team is collective.
pub struct Links(Arc<LinkSet>);

struct LinkSet {
    members: Arc<Members>,
    history: Arc<History>,
    /// No other links of the job have it.
    id: u64,
    links: Box<[Link]>,
    /// Locked while a round starts.
    state: Mutex<State>,
}

struct Link {
    /// The neighbour's rank in the world, and the position of its segment if it is on this node.
    pe: usize,
    segment: Option<usize>,
    /// The words that hold the newest buffer that the other side has granted: in this PE's segment, and in its.
    grants: usize,
    its_grants: usize,
    inbox: receiving::Inbox,
}

struct State {
    block: Block,
    rounds: u64,
    /// For each link.
    granted: Box<[receiving::Granted]>,
    slots: Box<[sending::Slots]>,
}

/// A number of items that travel over the link at a position.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// The position.
    pub link: usize,
    /// The number.
    pub count: usize,
}

/// What a round's data is known by.
#[derive(Clone, Copy)]
struct Stamp {
    round: u64,
    /// The number and the tag of the team's call that started it.
    call: u64,
    tag: u64,
    site: Site,
}

impl Links {
    /// Links this member with those of these `ranks`, each of which must name it in turn. A lack of memory, here or in a
    /// round, ends the job.
    pub fn new<const N: usize>(team: &mut Team, call: Call<N>, ranks: &[usize]) -> Self {
        team.guarded_collective(call, "links", |comm, site| {
            let request = Reservation { bytes: &|_| 0, longest: 0, align: 1, capped: false, ids: 1 };
            let (extent, id) = comm.reserve(site, &request).unwrap_or_else(|error| {
                buffer::lack_memory(comm.pe(), site, error);
            });
            let mut block = Block { pe: comm.members.pe.clone(), extent };
            let words = buffer::allocate(&mut block, site, 8 * ranks.len().max(1));
            let links = connect(comm, ranks, words);
            let granted = ranks.iter().map(|_| Default::default()).collect();
            let slots = ranks.iter().map(|_| Default::default()).collect();
            let state = Mutex::new(State { block, rounds: FIRST_ROUND, granted, slots });
            let (members, history) = (comm.members.clone(), comm.history.clone());
            Self(Arc::new(LinkSet { members, history, id, links, state }))
        })
    }

    /// Whether `team` made them.
    #[inline]
    pub fn are_of(&self, team: &Team) -> bool {
        Arc::ptr_eq(&self.0.members, &team.comm.members)
    }

    /// Starts a round as the collective `call`. `pack` gets each position in `sends`, and the bytes to fill, which are
    /// aligned for an `item` and to 64. No link may be twice in one list, and `team` must have made the links.
    #[inline]
    pub fn start<'a, const N: usize>(
        &'a self,
        team: &mut Team,
        call: Call<N>,
        item: Layout,
        [sends, receives]: [&'a [Share]; 2],
        pack: &mut dyn FnMut(usize, &mut [u8]),
    ) -> Arrivals<'a> {
        assert!(self.are_of(team));
        // A round does not talk through the team's communicator, so it need not wait for pending collectives.
        team.comm.run_call(call, |site| {
            self.0.start(team.comm.record(call.and(self.0.id), 0), site, item, [sends, receives], pack)
        })
    }
}

/// Tells each neighbour which of the words from `words` on is for its grants.
fn connect(comm: &Communicator, ranks: &[usize], words: usize) -> Box<[Link]> {
    let mine = || ranks.iter().copied().zip((words..).step_by(8));
    mine().for_each(|(rank, word)| comm.block_on(comm.send(rank, Source::of(&word))));
    let link = |(rank, grants)| {
        let (pe, its_grants) = (comm.world_rank(rank), comm.block_on(comm.receive_value(rank)));
        Link { pe, segment: comm.pe().neighbour(pe), grants, its_grants, inbox: Default::default() }
    };
    mine().map(link).collect()
}

impl LinkSet {
    #[inline(always)]
    fn pe(&self) -> &Runtime {
        &self.members.pe
    }

    fn start<'a>(
        self: &'a Arc<Self>,
        call: Recorded,
        site: Site,
        item: Layout,
        [sends, receives]: [&'a [Share]; 2],
        pack: &mut dyn FnMut(usize, &mut [u8]),
    ) -> Arrivals<'a> {
        let mut state = self.state.lock();
        state.rounds += 1;
        let stamp = Stamp { round: state.rounds, call: call.number, tag: call.tag, site };
        self.pe().tell_order(move || Order::Sending(self.members.part(call.number, Flow::All)));
        receives.iter().for_each(|&share| self.expect(&mut state, stamp, item, share));
        // Each member begins with the neighbour after itself, so that they do not all write to one at once.
        let first = sends.partition_point(|share| self.links[share.link].pe <= self.pe().rank);
        for position in (first..sends.len()).chain(0..first) {
            self.send(&mut state, stamp, item, sends[position], &mut |bytes| pack(position, bytes));
        }
        self.report_releases(site);
        Arrivals::new(self, stamp, item, receives)
    }

    /// The job must span nodes. All traffic goes through the home endpoint, so that it keeps its order.
    fn home(&self, site: Site) -> ContextRef<'_> {
        self.pe().all_contexts(site).next().expect("the job spans nodes")
    }

    /// Sets a word in a neighbour's segment, after all that was written there before. Between nodes it is held.
    #[inline]
    fn publish(&self, link: &Link, site: Site, offset: usize, value: u64) {
        match link.segment {
            Some(segment) => {
                // Pairs with the Acquire with which the neighbour polls the word.
                self.pe().word_at(segment, offset).store(value, Release);
                self.pe().wake_after_flag();
            }
            None => {
                let store = Operation::Atomic(Atomic::new(Op::Store, Kind::U64, value), None);
                self.home(site).post_in_order(Place { pe: link.pe, offset }, store);
            }
        }
    }

    /// Repeats `ready`, which depends on the neighbour at the other end of `link`.
    #[inline]
    fn wait<R>(&self, link: &Link, stamp: Stamp, ready: impl FnMut() -> Option<R>) -> R {
        self.pe().wait(Awaited::Collective(&Blocked { shared: self, pe: link.pe, call: stamp.call }), ready)
    }
}

/// A round that waits for a PE. The team may have gone on to other calls since it started.
struct Blocked<S> {
    shared: S,
    pe: usize,
    call: u64,
}

impl<S: Deref<Target = LinkSet> + Send + Sync> Collective for Blocked<S> {
    fn steps(&self) -> u64 {
        0
    }

    fn blocked_on(&self) -> usize {
        self.pe
    }

    fn describe(&self) -> String {
        format!("{}, on {}", self.shared.history.describe(self.call), self.shared.history.team())
    }

    fn compare_calls(&self) {
        self.shared.pe().compare_calls(self.shared.members.id, self.pe);
    }
}
