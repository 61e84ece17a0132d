//! Where pushed items wait, and how they are handed to the handler.

use super::Batch;
use crate::batching::{Engine, Grid, Payload, Queues};
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Lanes, MAX_BODY, Sink, Source};
use std::ops::DerefMut;

/// Later generations share the stages of the last.
const GENERATIONS: usize = 4;

/// Items that travel together.
pub(super) struct BatchBuffer<T> {
    pub items: Vec<T>,
    /// With two hops, one for each item: on the first hop its target, and on the second its source.
    ranks: Vec<u32>,
}

/// The bytes that an item takes in a message.
fn item_bytes<T>(grid: Grid) -> usize {
    size_of::<T>() + if grid.hops == 2 { size_of::<u32>() } else { 0 }
}

impl<T: Pod> Payload for BatchBuffer<T> {
    fn new(grid: Grid) -> Self {
        let capacity = MAX_BODY / item_bytes::<T>(grid);
        Self { items: Vec::with_capacity(capacity), ranks: Vec::with_capacity((grid.hops - 1) * capacity) }
    }

    fn read(&mut self, message: Source<'_>, grid: Grid) {
        let len = message.len() / item_bytes::<T>(grid);
        self.items.resize(len, T::zeroed());
        self.ranks.resize((grid.hops - 1) * len, 0);
        Sink::new(&mut self.items).copy_from(message.slice(0..len * size_of::<T>()));
        Sink::new(&mut self.ranks).copy_from(message.slice(len * size_of::<T>()..message.len()));
    }

    fn message<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Source<'a> {
        if self.ranks.is_empty() {
            return Source::new(&self.items);
        }
        scratch.clear();
        Source::new(&self.items).append_to(scratch);
        Source::new(&self.ranks).append_to(scratch);
        Source::new(scratch)
    }
}

pub(super) struct ItemBuffers<T> {
    pub queues: Queues<BatchBuffer<T>>,
    /// The batches that are being filled, by stage and lane. A lane that has none has no room.
    pub items: [Lanes<T>; 2 * GENERATIONS],
    ranks: [Lanes<u32>; 2 * GENERATIONS],
}

impl<T: Pod> ItemBuffers<T> {
    pub fn new(grid: Grid) -> Self {
        Self { queues: Queues::new(grid, GENERATIONS), items: Default::default(), ranks: Default::default() }
    }

    /// How many items a message holds.
    pub fn batch_len(&self) -> usize {
        MAX_BODY / item_bytes::<T>(self.queues.grid)
    }

    /// Adds an item for its first hop. `true` if that started a batch.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, stage: usize, target: usize, item: T) -> bool {
        // The inlined path is for an item that goes directly, and whose batch has room.
        let is_placed = self.queues.grid.hops == 1 && self.items[stage].try_push(target, item);
        !is_placed && self.route(stage, target, item)
    }

    #[inline(never)]
    #[track_caller]
    fn route(&mut self, stage: usize, target: usize, item: T) -> bool {
        let grid = self.queues.grid;
        check_destination(target, grid.size);
        self.place(stage, grid.lane(0, target), target as u32, item)
    }

    /// Adds an item to the batch of a lane. `true` if that started one.
    #[inline]
    fn place(&mut self, stage: usize, lane: usize, rank: u32, item: T) -> bool {
        let mut starts = false;
        while !self.items[stage].try_push(lane, item) {
            self.start_batch(stage, lane);
            starts = true;
        }
        if self.queues.grid.hops == 2 {
            let has_room = self.ranks[stage].try_push(lane, rank);
            assert!(has_room, "a batch holds as many ranks as items");
        }
        starts
    }

    #[cold]
    fn start_batch(&mut self, stage: usize, lane: usize) {
        let full = self.take_open(stage, lane);
        if !full.items.is_empty() {
            self.queues.close(stage, lane, full);
        }
        let BatchBuffer { mut items, mut ranks } = self.queues.open(stage, lane);
        items.clear();
        ranks.clear();
        self.items[stage].replace(lane, items);
        self.ranks[stage].replace(lane, ranks);
    }

    fn take_open(&mut self, stage: usize, lane: usize) -> BatchBuffer<T> {
        let items = self.items[stage].replace(lane, Vec::new());
        BatchBuffer { items, ranks: self.ranks[stage].replace(lane, Vec::new()) }
    }
}

#[inline]
#[track_caller]
pub(super) fn check_destination(target: usize, size: usize) {
    assert!(target < size, "destination {target} is out of range for a team of {size} PEs");
}

/// The engine of an aggregator.
pub(super) struct Items<'a, T> {
    pub buffers: ItemBuffers<T>,
    pub comm: &'a Communicator,
    pub handler: &'a mut dyn FnMut(Batch<'_, T>),
}

impl<T: Pod> Items<'_, T> {
    /// Adds an item of the body's.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, pe: usize, item: T) {
        if self.buffers.push(0, pe, item) {
            self.keep_up();
        }
    }
}

impl<'a, T: Pod> Engine<'a> for Items<'a, T> {
    type Batch = BatchBuffer<T>;

    fn comm(&self) -> &'a Communicator {
        self.comm
    }

    fn queues(&mut self) -> impl DerefMut<Target = Queues<Self::Batch>> {
        &mut self.buffers.queues
    }

    fn take_open(&mut self, stage: usize, lane: usize) -> Self::Batch {
        self.buffers.take_open(stage, lane)
    }

    fn handle(&mut self, stage: usize, peer: usize, batch: &Self::Batch) {
        let buffers = &mut self.buffers;
        let (grid, next) = (buffers.queues.grid, buffers.queues.next(stage));
        let is_reply = stage >= grid.hops;
        if grid.hops == 1 {
            (self.handler)(Batch { source: peer, is_reply, items: &batch.items, buffers, stage: next });
        } else if stage.is_multiple_of(2) {
            for (&item, &target) in batch.items.iter().zip(&batch.ranks) {
                buffers.place(next, grid.lane(1, target as usize), peer as u32, item);
            }
        } else {
            let mut rest = &batch.items[..];
            for run in batch.ranks.chunk_by(u32::eq) {
                let items = rest.split_off(..run.len()).expect("each rank has an item");
                (self.handler)(Batch { source: run[0] as usize, is_reply, items, buffers, stage: next });
            }
        }
    }
}
