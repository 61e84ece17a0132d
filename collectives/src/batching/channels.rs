//! Sending and receiving batches.
//!
//! Each stage has two any-source channels, one of them for urgent batches. A member takes batches off them in the order
//! of arrival, and only when it is about to handle them. So the channels' credit bounds the batches that it has not
//! handled.

use super::holds::{HOLDS, Holds};
use super::route::Grid;
use super::stage::Closed;
use pgas_runtime::support::{Communicator, Source};
use std::collections::VecDeque;

/// How many full batches a channel holds, and so how many a member leaves for itself.
pub(super) const WINDOW: usize = 4;
/// The most stages. A batch's label is its stage, plus this if it is urgent.
pub(super) const STAGES: usize = 8;
const _: () = assert!(2 * STAGES <= HOLDS as usize);
/// How many free batches are kept beyond one for each lane, so that a burst does not keep its memory.
const SPARE: usize = 32;

/// The contents of a batch.
pub trait Payload {
    /// An empty batch with room for a message.
    fn new(grid: Grid) -> Self;
    /// Replaces the contents with those of a message, which is not empty.
    fn read(&mut self, message: Source<'_>, grid: Grid);
    /// The message, which may be put together in `scratch`.
    fn message<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Source<'a>;
}

/// What has come.
pub(super) struct Arrival<B> {
    pub stage: usize,
    pub peer: usize,
    pub closed: Closed<B>,
}

pub(super) struct Channels<B> {
    grid: Grid,
    pub holds: Holds,
    /// How many messages it has sent, and how many it has taken.
    pub sent: u64,
    pub taken: u64,
    /// By stage, the batches that this member has sent to itself and not handled, and a bit for each that has any.
    own: [VecDeque<Closed<B>>; STAGES],
    pub own_stages: u32,
    /// Whether the latest batch that it took was one of those.
    took_own: bool,
    /// Batches that are free, with stale contents.
    spare: Vec<B>,
    scratch: Vec<u8>,
}

impl<B: Payload> Channels<B> {
    pub fn new(grid: Grid) -> Self {
        let (holds, sent, taken, own, own_stages, took_own, spare, scratch) = Default::default();
        Self { grid, holds, sent, taken, own, own_stages, took_own, spare, scratch }
    }

    /// A batch with any contents.
    #[inline]
    pub fn free_batch(&mut self) -> B {
        self.spare.pop().unwrap_or_else(|| B::new(self.grid))
    }

    #[inline]
    pub fn recycle(&mut self, batch: Option<B>) {
        if let Some(batch) = batch.filter(|_| self.spare.len() < SPARE + self.grid.lanes()) {
            self.spare.push(batch);
        }
    }

    /// Sends the batch of a lane, or gives it back if there is no room.
    #[inline]
    pub fn try_send(
        &mut self,
        comm: &Communicator,
        stage: usize,
        lane: usize,
        closed: Closed<B>,
    ) -> Option<Closed<B>> {
        let peer = self.grid.peer(stage & (self.grid.hops - 1), lane);
        if peer == self.grid.rank {
            if self.own[stage].len() == WINDOW {
                return Some(closed);
            }
            self.own[stage].push_back(closed);
            self.own_stages |= 1 << stage;
            return None;
        }
        let label = stage + if closed.is_urgent { STAGES } else { 0 };
        let message = closed.batch.as_ref().map_or(Source::of(&()), |batch| batch.message(&mut self.scratch));
        if comm.try_send_any(peer, label as u8, message).is_none() {
            return Some(closed);
        }
        self.sent += 1;
        self.recycle(closed.batch);
        None
    }

    /// The next batch of one of `stages`, which has a bit for each. This member's own take turns with the others', or a
    /// handler that keeps calling itself would shut those out.
    #[inline]
    pub fn take(&mut self, comm: &Communicator, stages: u32) -> Option<Arrival<B>> {
        let own_stage = (self.own_stages & stages).checked_ilog2();
        if (std::mem::take(&mut self.took_own) || own_stage.is_none())
            && let Some(arrival) = self.take_message(comm, stages)
        {
            return Some(arrival);
        }
        let stage = own_stage? as usize;
        let closed = self.own[stage].pop_front()?;
        self.own_stages &= !(u32::from(self.own[stage].is_empty()) << stage);
        self.took_own = true;
        Some(Arrival { stage, peer: self.grid.rank, closed })
    }

    /// A message about holds comes as an arrival with nothing in it.
    #[inline]
    fn take_message(&mut self, comm: &Communicator, stages: u32) -> Option<Arrival<B>> {
        if !comm.may_have_messages() {
            return None;
        }
        let (mut batch, mut is_sound) = (None, true);
        let (peer, label) =
            comm.try_take_any(stages | stages << STAGES | 1 << HOLDS, |peer, label, message| {
                if label == HOLDS {
                    is_sound = self.holds.receive(comm, peer, message).is_some();
                } else if !message.is_empty() {
                    batch.insert(self.free_batch()).read(message, self.grid);
                }
                (peer, usize::from(label))
            })?;
        if !is_sound {
            comm.fail("a damaged message came from another PE");
        }
        self.taken += 1;
        Some(Arrival {
            stage: label % STAGES,
            peer,
            closed: Closed { batch, is_urgent: label & STAGES != 0 },
        })
    }
}
