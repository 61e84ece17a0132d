//! One member's outgoing batches, and the choice of which incoming ones to handle.
//!
//! Handling a batch may add to the next stage. So a batch is handled only while that stage has no backlog, which bounds
//! the buffers. This cannot deadlock: the last stage is always handled, so its backlog drains, then that of the stage
//! before it, and so on. [Holds](super::holds) bound what the last stage's handlers queue.

use super::channels::{Arrival, Channels, Payload, STAGES};
use super::route::Grid;
use super::stage::{Closed, Stage};
use pgas_runtime::support::Communicator;

/// A member is congested when so many more batches wait than a flush can queue.
const CONGESTED: usize = 32;

/// The state of an [`Engine`](super::Engine).
pub struct Queues<B> {
    /// The routes.
    pub grid: Grid,
    pub(super) stages: Vec<Stage<B>>,
    pub(super) channels: Channels<B>,
    /// A bit for each stage that has a backlog, and for each that is to be flushed.
    pub(super) backlogs: u32,
    pub(super) flushing: u32,
    /// How many batches the body has filled since the network was polled, and whether any since its last `test`.
    pub(super) unpolled: usize,
    pub(super) has_filled: bool,
}

impl<B: Payload> Queues<B> {
    /// There are 1 to 4 `generations`.
    pub fn new(grid: Grid, generations: usize) -> Self {
        assert!((1..=STAGES / 2).contains(&generations));
        let stages = (0..grid.hops * generations).map(|_| Stage::new()).collect();
        let (backlogs, flushing, unpolled, has_filled) = Default::default();
        Self { grid, stages, channels: Channels::new(grid), backlogs, flushing, unpolled, has_filled }
    }

    /// A batch, with any contents, for the caller to fill in a lane that has none.
    #[inline]
    pub fn open(&mut self, stage: usize, lane: usize) -> B {
        self.stages[stage].open(lane);
        self.channels.free_batch()
    }

    /// Queues the batch of a lane, which is full.
    pub fn close(&mut self, stage: usize, lane: usize, batch: B) {
        self.stages[stage].close(lane, false);
        self.enqueue(stage, lane, Closed { batch: Some(batch), is_urgent: false });
    }

    /// Sends or queues what a lane with no backlog has held.
    #[inline]
    pub(super) fn close_early(&mut self, comm: &Communicator, stage: usize, lane: usize, closed: Closed<B>) {
        self.stages[stage].close(lane, closed.is_urgent);
        if let Some(refused) = self.channels.try_send(comm, stage, lane, closed) {
            self.enqueue(stage, lane, refused);
        }
    }

    fn enqueue(&mut self, stage: usize, lane: usize, closed: Closed<B>) {
        self.stages[stage].enqueue(lane, closed);
        self.backlogs |= 1 << stage;
    }

    /// Whether the body must wait for a release before it sends any more.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.channels.holds.held_by.is_some()
    }

    /// The stage that takes what comes of handling a batch of `stage`.
    #[inline]
    pub fn next(&self, stage: usize) -> usize {
        if stage + 1 == self.stages.len() { self.last_generation() } else { stage + 1 }
    }

    /// The first stage of the last generation.
    #[inline]
    pub(super) fn last_generation(&self) -> usize {
        self.stages.len() - self.grid.hops
    }

    /// Whether there is nothing to send or to handle, apart from partly full batches and what may have come.
    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.backlogs | self.flushing | self.channels.own_stages == 0 && self.channels.holds.is_idle()
    }

    /// Whether nothing will happen unless a message comes.
    pub(super) fn is_idle(&self) -> bool {
        self.is_quiet() && self.stages.iter().all(|stage| stage.holding == 0)
    }

    /// Sends all that can go. `true` if anything went.
    #[inline(always)]
    pub fn send(&mut self, comm: &Communicator) -> bool {
        (self.backlogs != 0 || !self.channels.holds.is_idle()) && self.send_waiting(comm)
    }

    fn send_waiting(&mut self, comm: &Communicator) -> bool {
        let mut moved = false;
        for (number, stage) in self.stages.iter_mut().enumerate().rev().filter(|stage| stage.1.backlog > 0) {
            moved |= stage.send(|lane, closed| self.channels.try_send(comm, number, lane, closed));
            self.backlogs &= !(u32::from(stage.backlog == 0) << number);
        }
        let has_backlog = self.stages[self.last_generation()].backlog > 0;
        let sent = self.channels.holds.send(comm, has_backlog);
        self.channels.sent += sent;
        moved || sent > 0
    }

    /// A bit for each stage whose batches may be handled now.
    #[inline]
    pub(super) fn open_stages(&self) -> u32 {
        !(self.backlogs >> 1) & ((1 << self.stages.len()) - 1)
    }

    /// The next batch of one of `stages`. Its sender gets a hold, if there is cause.
    #[inline]
    pub(super) fn take(&mut self, comm: &Communicator, stages: u32) -> Option<Arrival<B>> {
        let arrival = self.channels.take(comm, stages)?;
        if arrival.closed.batch.is_some() && arrival.peer != self.grid.rank {
            let is_congested = self.stages[self.last_generation()].backlog > CONGESTED + self.grid.lanes();
            self.channels.sent += u64::from(self.channels.holds.answer(comm, arrival.peer, is_congested));
        }
        Some(arrival)
    }
}
