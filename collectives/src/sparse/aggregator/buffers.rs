//! Where pushed items wait.
//!
//! The program's items are of generation 0, and those that a handler pushes are one generation later than its batch.
//! Each hop of each generation is a *stage*, with buffers and credit of its own.

use super::route::Grid;
use super::stage::{BatchBuffer, Depot, Stage};
use bytemuck::Pod;
use pgas_runtime::support::MAX_BODY;

/// Later generations share the stages of the last.
pub(super) const GENERATIONS: usize = 4;

pub(super) struct Buffers<T> {
    pub grid: Grid,
    /// With one hop, only the first half is used.
    pub stages: [Stage<T>; 2 * GENERATIONS],
    pub depot: Depot<T>,
}

impl<T: Pod> Buffers<T> {
    pub fn new(grid: Grid) -> Self {
        let depot = Depot { spare: Vec::new(), scratch: Vec::new(), sent: 0 };
        Self { grid, stages: std::array::from_fn(Stage::new), depot }
    }

    /// How many items a message holds.
    pub fn batch_len(&self) -> usize {
        MAX_BODY / BatchBuffer::<T>::item_bytes(self.grid.hops == 2)
    }

    /// A batch with any contents, whose capacity is what a message holds.
    pub fn take_batch(&mut self) -> BatchBuffer<T> {
        self.depot.spare.pop().unwrap_or_else(|| {
            let (has_ranks, capacity) = (self.grid.hops == 2, self.batch_len());
            let ranks = Vec::with_capacity(if has_ranks { capacity } else { 0 });
            BatchBuffer { items: Vec::with_capacity(capacity), ranks }
        })
    }

    /// Adds an item for its first hop. `true` if that started a batch.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, stage: usize, target: usize, item: T) -> bool {
        // The inlined path is for an item that goes directly, and whose batch has room.
        let is_placed = self.grid.hops == 1 && self.stages[stage].items.try_push(target, item);
        !is_placed && self.route(stage, target, item)
    }

    #[inline(never)]
    #[track_caller]
    fn route(&mut self, stage: usize, target: usize, item: T) -> bool {
        let size = self.grid.size;
        assert!(target < size, "destination {target} is out of range for a team of {size} PEs");
        self.place(stage, self.grid.lane(0, target), target as u32, item)
    }

    /// Adds an item to the batch of a lane. `true` if that started one.
    #[inline]
    pub fn place(&mut self, stage: usize, lane: usize, rank: u32, item: T) -> bool {
        let mut starts = false;
        while !self.stages[stage].items.try_push(lane, item) {
            self.start_batch(stage, lane);
            starts = true;
        }
        if self.grid.hops == 2 {
            let has_room = self.stages[stage].ranks.try_push(lane, rank);
            assert!(has_room, "a batch holds as many ranks as items");
        }
        starts
    }

    #[cold]
    fn start_batch(&mut self, stage: usize, lane: usize) {
        let (mut batch, grid) = (self.take_batch(), self.grid);
        batch.items.clear();
        batch.ranks.clear();
        let (peer, stage) = (grid.peer(stage % grid.hops, lane), &mut self.stages[stage]);
        stage.close(lane, peer, batch);
        stage.is_holding = true;
    }

    /// Closes the batches that are partly full, in the first stage from `generation` on that has any and no backlog.
    /// `true` if there was one. What they cause may then still join the batches of later stages.
    pub fn flush(&mut self, generation: usize) -> bool {
        let can_flush = |(_, stage): &(usize, &mut Stage<T>)| stage.is_holding && !stage.has_backlog();
        let mut stages = self.stages.iter_mut().enumerate().skip(generation * self.grid.hops);
        let Some((number, stage)) = stages.find(can_flush) else { return false };
        for lane in 0..self.grid.lanes() {
            stage.close(lane, self.grid.peer(number % self.grid.hops, lane), BatchBuffer::NONE);
        }
        stage.is_holding = false;
        true
    }
}
