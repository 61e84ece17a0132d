//! The fair lock of Rust's `Lock` and of the C library: Mellor-Crummey and Scott's queue, in 8 bytes of each member.
//!
//! The first 4 bytes are the queue's tail, and are used on one member only. The other 4 are each member's node in the
//! queue. A member joins by swapping itself into the tail, tells its predecessor, and waits on its own node, so waiting
//! causes no network traffic. Its threads take turns to use that node. Both words name a member by its rank plus one,
//! and are zero again when the lock is idle.

use super::Rma;
use crate::memory::Place;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::message::OpenSpan;
use crate::observe::Event;
use crate::observe::span::Cause;
use crate::profile::Activity;
use crate::progress::Awaited;
use crate::site::Site;
use crate::topology::Ranks;
use std::time::Instant;

/// The bits of a place: a thread of the member is using it; the predecessor has let go; the successor.
const TAKEN: u64 = 1 << 31;
const GRANTED: u64 = 1 << 30;
const NEXT: u64 = GRANTED - 1;

/// The lock's bytes were not zero to begin with, or have been overwritten.
#[derive(Debug)]
pub struct Overwritten;

/// One member's access to a lock.
pub struct QueueLock<'a> {
    pub(crate) rma: &'a Rma,
    pub(crate) site: Site,
    /// Each member's rank in the world, this member's rank, and that of the member that has the tail.
    pub(crate) members: &'a Ranks,
    pub(crate) rank: usize,
    pub(crate) tail: usize,
    pub(crate) offset: usize,
}

impl QueueLock<'_> {
    fn place(&self, rank: usize) -> Place {
        Place { pe: self.members.get(rank), offset: self.offset + 4 }
    }

    fn on_tail(&self, atomic: Atomic) -> u64 {
        self.rma.fetch(self.site, Place { offset: self.offset, ..self.place(self.tail) }, atomic)
    }

    fn me(&self) -> u64 {
        self.rank as u64 + 1
    }

    /// Sets bits in the place of another member, which is waiting for them or soon will be.
    fn tell(&self, member: u64, bits: u64) -> Result<(), Overwritten> {
        let rank = Some(member.wrapping_sub(1) as usize)
            .filter(|&rank| rank < self.members.len())
            .ok_or(Overwritten)?;
        self.rma.signal(self.site, self.place(rank), Atomic::new(Op::Or, Kind::U32, bits));
        Ok(())
    }

    fn read_place(&self) -> u64 {
        Atomic::new(Op::Load, Kind::U32, 0).apply(self.rma.segments.own(self.offset + 4..self.offset + 8))
    }

    fn wait_for(&self, condition: impl Fn(u64) -> bool) -> u64 {
        self.rma.wait(Awaited::Store(self.site, Some(self.offset)), || {
            Some(self.read_place()).filter(|&bits| condition(bits))
        })
    }

    fn take_place(&self) -> Result<bool, Overwritten> {
        match self.rma.fetch(self.site, self.place(self.rank), Atomic::compare_swap(Kind::U32, 0, TAKEN)) {
            found if found != 0 && found & TAKEN == 0 => Err(Overwritten),
            found => Ok(found == 0),
        }
    }

    fn leave_place(&self) {
        self.rma.fetch(self.site, self.place(self.rank), Atomic::new(Op::Swap, Kind::U32, 0));
        self.rma.wake_own(None);
    }

    /// Has observers take what follows for one call on the lock.
    pub fn span(&self) -> OpenSpan<'_> {
        self.rma.call_span(Activity::Lock, self.site)
    }

    /// Whether a thread of this member holds the lock or waits for it.
    pub fn is_in_use(&self) -> bool {
        self.read_place() & TAKEN != 0
    }

    /// Waits for the lock.
    pub fn lock(&self) -> Result<(), Overwritten> {
        while !self.take_place()? {
            self.wait_for(|bits| bits == 0);
        }
        let predecessor = self.on_tail(Atomic::new(Op::Swap, Kind::U32, self.me()));
        if predecessor != 0 {
            self.tell(predecessor, self.me())?;
            self.rma.tell(|| Event::Awaits(Cause::Pe(self.place(predecessor as usize - 1).pe)));
            self.wait_for(|bits| bits & GRANTED != 0);
        }
        Ok(())
    }

    /// Takes the lock if it is idle. This is a test, which the program may repeat in place of a wait.
    pub fn try_lock(&self) -> Result<bool, Overwritten> {
        let start = Instant::now();
        let taken = self.take_place()? && {
            let taken = self.on_tail(Atomic::compare_swap(Kind::U32, 0, self.me())) == 0;
            if !taken {
                self.leave_place();
            }
            taken
        };
        self.rma.note_test((!taken).then_some((self.site, start)));
        Ok(taken)
    }

    /// Passes the lock on. The caller has completed the operations that it guards.
    pub fn unlock(&self) -> Result<(), Overwritten> {
        if self.read_place() & NEXT != 0
            || self.on_tail(Atomic::compare_swap(Kind::U32, self.me(), 0)) != self.me()
        {
            self.tell(self.wait_for(|bits| bits & NEXT != 0) & NEXT, GRANTED)?;
        }
        self.leave_place();
        Ok(())
    }
}
