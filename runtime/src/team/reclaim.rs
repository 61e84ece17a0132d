//! Reusing the memory of dropped arrays and teams.
//!
//! Dropping only *retires* a block, on one PE. At its next barrier or allocation, on any team, the PE completes its
//! operations and increments a counter in the block's trailer on its node's leader. The nodes form a tree. A node's
//! counter is full when all its members and child nodes have counted, and whoever fills it increments the counter of
//! the parent node. Whoever fills the root's counter knows that nobody can access the block any more.
//!
//! That PE *releases* the block, by messages down a tree of the leaders. Once the nodes below it have answered, a
//! leader's handler sets a flag in the block's trailer on each member of its node, and then a word that each member
//! checks after every barrier. A member that finds the word set frees the blocks whose flags are set. So no member
//! waits for another to call, and the team itself may have been dropped long before.

use super::Runtime;
use super::communicator::{LANES, channels_of};
use crate::hash::Table;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::memory::{Place, map};
use crate::message::{Fault, Handler, Messenger};
use crate::progress::Awaited;
use crate::site::Site;
use crate::sync::Mutex;
use crate::topology::{Partition, Ranks};
use crate::wire::Unpack;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The most children of a node in the tree.
const RADIX: usize = 8;

/// The node above this one.
pub(super) fn parent(node: usize) -> Option<usize> {
    node.checked_sub(1).map(|node| node / RADIX)
}

fn children(node: usize, nodes: usize) -> Range<usize> {
    (RADIX * node + 1).min(nodes)..(RADIX * node + 1 + RADIX).min(nodes)
}

/// The bytes at the end of a block: the counter, then the flag.
pub(crate) const TRAILER: usize = 64;

/// A range of offsets that the same PEs have set aside in their segments.
#[derive(Clone)]
pub(crate) struct Extent {
    pub range: Range<usize>,
    /// What this PE has counted against its cap.
    pub charged: u64,
    /// Those PEs, and which of them are on each node.
    pub members: Ranks,
    pub nodes: Partition,
    /// The team whose sync lines it holds, if it does.
    pub team: Option<u64>,
    /// Further ranges, of this PE's segment alone, that are freed with it.
    pub extra_ranges: Vec<Range<usize>>,
}

impl Extent {
    fn leader(&self, node: usize) -> usize {
        self.members.get(self.nodes.member(node, 0))
    }

    fn node_of(&self, pe: usize) -> usize {
        self.nodes.part_of(self.members.index_of(pe).expect("it is a member"))
    }

    fn counter(&self, node: usize) -> Place {
        Place { pe: self.leader(node), offset: self.range.end - TRAILER }
    }

    fn flag(&self) -> usize {
        self.range.end - TRAILER + 8
    }
}

/// An extent that is retired when this is dropped.
pub(crate) struct Block {
    pub pe: Arc<Runtime>,
    pub extent: Extent,
}

impl Drop for Block {
    fn drop(&mut self) {
        self.pe.reclaim.retired.lock().push(self.extent.clone());
        self.pe.reclaim.any_retired.store(true, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Reclaim {
    retired: Mutex<Vec<Extent>>,
    any_retired: AtomicBool,
    /// By their first offsets: the blocks that have been counted, and wait for their flags.
    announced: Mutex<Table<usize, Announced>>,
    /// How many releases this PE has begun that have not reached every member.
    releasing: AtomicUsize,
}

struct Announced {
    extent: Extent,
    /// While this PE passes a release on: who sent that, unless it began here, and the answers that are still to come.
    sender: Option<usize>,
    unanswered: usize,
}

/// In a message, in place of the node on which the release began.
const ANSWER: usize = usize::MAX;

impl Reclaim {
    pub(super) fn new(messenger: &Messenger) -> Arc<Self> {
        let this = Arc::new(Self::default());
        let reclaim = this.clone();
        messenger.register(Handler::Release, move |messenger, message| {
            let [start, top] = (&*message.body).unpack().ok_or(Fault::Damaged)?;
            reclaim.release(messenger, start, top, Some(message.from.pe())).ok_or(Fault::Damaged)
        });
        this
    }

    /// Takes an answer, or passes a release down the tree that has the node `top` at its top.
    fn release(&self, pe: &Messenger, start: usize, top: usize, from: Option<usize>) -> Option<()> {
        let mut announced = self.announced.lock();
        let Announced { extent, sender, unanswered } = announced.get_mut(&start)?;
        let (node, nodes) = (extent.node_of(pe.rank), extent.nodes.count());
        let send = |to, top| pe.send(to, Handler::Release, [Source::of(&start), Source::of::<usize>(&top)]);
        if top == ANSWER {
            *unanswered = unanswered.checked_sub(1)?;
        } else {
            let below = children((node + nodes).checked_sub(top)? % nodes, nodes);
            (*sender, *unanswered) = (from, below.len());
            below.for_each(|child| send(extent.leader((child + top) % nodes), top));
        }
        if *unanswered == 0 {
            let here = extent.nodes.ranks_of(node);
            for index in here.iter().filter_map(|rank| pe.neighbour(extent.members.get(rank))) {
                // They pair with the Acquires in `collect` and `collect_retired`.
                pe.word_at(index, extent.flag()).store(1, Ordering::Release);
                pe.word_at(index, map::FREED).store(1, Ordering::Release);
            }
            match *sender {
                Some(sender) => send(sender, ANSWER),
                // Pairs with the Acquire in `announce`.
                None => _ = self.releasing.fetch_sub(1, Ordering::Release),
            }
        }
        Some(())
    }
}

impl Runtime {
    /// Tells the other members of the blocks that have been retired.
    #[inline]
    pub fn announce_retired(&self, site: Site) {
        if self.reclaim.any_retired.load(Ordering::Relaxed) {
            self.announce(site);
        }
    }

    #[cold]
    fn announce(&self, site: Site) {
        self.reclaim.any_retired.store(false, Ordering::Relaxed);
        let retired = std::mem::take(&mut *self.reclaim.retired.lock());
        self.drain(site);
        let entry = |extent: &Extent| {
            (extent.range.start, Announced { extent: extent.clone(), sender: None, unanswered: 0 })
        };
        self.reclaim.announced.lock().extend(retired.iter().map(entry));
        for extent in &retired {
            extent.team.into_iter().for_each(|team| self.check_last_tag(site, team));
            // The atomics release and acquire, so each member's last accesses come before any member's reuse.
            let completes = |node: usize| {
                let due = extent.nodes.positions(node).len() + children(node, extent.nodes.count()).len();
                self.fetch(site, extent.counter(node), Atomic::new(Op::Add, Kind::U64, 1)) + 1 == due as u64
            };
            let ours = extent.node_of(self.rank);
            if std::iter::successors(Some(ours), |&node| parent(node)).all(completes) {
                self.reclaim.releasing.fetch_add(1, Ordering::Relaxed);
                self.reclaim.release(self, extent.range.start, ours, None);
            }
        }
        // So a member that finds this PE in a barrier finds its flags set.
        self.wait(Awaited::Call(site), || {
            (self.reclaim.releasing.load(Ordering::Acquire) == 0).then_some(())
        });
    }

    /// Frees the blocks that every member has announced.
    #[inline(always)]
    pub fn collect_retired(&self) {
        let news = self.word_at(self.segments.own_index(), map::FREED);
        // The Acquire pairs with the store that follows the flags.
        if news.load(Ordering::Relaxed) != 0 && news.swap(0, Ordering::Acquire) != 0 {
            self.collect();
        }
    }

    #[cold]
    fn collect(&self) {
        self.reclaim.announced.lock().retain(|_, Announced { extent, .. }| {
            let done = self.word_at(self.segments.own_index(), extent.flag()).load(Ordering::Acquire) != 0;
            if done {
                self.free(extent.range.clone(), extent.charged);
                extent.extra_ranges.iter().for_each(|extra| self.free(extra.clone(), 0));
                extent.team.into_iter().for_each(|team| {
                    (0..LANES).for_each(|lane| self.channels.forget(channels_of(team, lane)));
                    self.histories.lock().remove(&team);
                });
            }
            !done
        });
    }

    /// Frees offsets that no PE can touch.
    pub fn free(&self, range: Range<usize>, charged: u64) {
        let mut heap = self.heap.lock();
        heap.release(&self.segments, range);
        heap.refund(charged);
    }
}
