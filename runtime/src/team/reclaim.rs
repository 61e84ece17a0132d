//! Reusing the memory of dropped arrays and teams.
//!
//! Dropping only *retires* a block, on one PE. At its next barrier or allocation, on any team, the PE completes its
//! operations and adds one to a counter in the block's trailer on the first member. Whoever brings that to the number
//! of members knows that nobody can touch the block, and sets a flag in each member's trailer. It then sets a word that each
//! member checks after every barrier, and a member that finds it set frees the blocks that have their flags.
//! So no member waits for another, and the team itself may be long gone.

use super::Runtime;
use super::communicator::{LANES, channels_of};
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::{Place, map};
use crate::site::Site;
use crate::sync::Mutex;
use crate::transport::Operation;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The bytes at the end of a block: the counter, then the flag.
pub(crate) const TRAILER: usize = 64;

/// A range of offsets that the same PEs have set aside in their segments.
#[derive(Clone)]
pub(crate) struct Extent {
    pub range: Range<usize>,
    /// What this PE has counted against its cap.
    pub charged: u64,
    /// Those PEs.
    pub members: Arc<[u32]>,
    /// The team whose sync lines it holds, if it does.
    pub team: Option<u64>,
    /// Further ranges, of this PE's segment alone, that are freed with it.
    pub annexes: Vec<Range<usize>>,
}

impl Extent {
    fn counter(&self) -> Place {
        Place { pe: self.members[0] as usize, offset: self.range.end - TRAILER }
    }

    fn flag(&self, pe: usize) -> Place {
        Place { pe, offset: self.range.end - TRAILER + 8 }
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
    /// Counted, and waiting for the flag.
    announced: Mutex<Vec<Extent>>,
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
        self.reclaim.announced.lock().extend(retired.iter().cloned());
        let mut told: BTreeSet<u32> = BTreeSet::new();
        for extent in &retired {
            extent.team.into_iter().for_each(|team| self.check_last_tag(site, team));
            // The atomics release, so each member's last accesses come before any member's reuse.
            let before = self.fetch(site, extent.counter(), Atomic::new(Op::Add, Kind::U64, 1));
            if before + 1 == extent.members.len() as u64 {
                let set = Operation::Atomic(Atomic::new(Op::Store, Kind::U64, 1), None);
                extent.members.iter().for_each(|&pe| self.run(site, extent.flag(pe as usize), set));
                told.extend(&*extent.members);
            }
        }
        self.quiet(site, None);
        let news = Operation::Atomic(Atomic::new(Op::Store, Kind::U64, 1), None);
        told.into_iter().for_each(|pe| self.run(site, Place { pe: pe as usize, offset: map::FREED }, news));
        self.quiet(site, None);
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
        self.reclaim.announced.lock().retain(|extent| {
            let flag = extent.flag(self.rank).offset;
            let done = Atomic::new(Op::Load, Kind::U64, 0).apply(self.segments.own(flag..flag + 8)) != 0;
            if done {
                self.free(extent.range.clone(), extent.charged);
                extent.annexes.iter().for_each(|annex| self.free(annex.clone(), 0));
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
