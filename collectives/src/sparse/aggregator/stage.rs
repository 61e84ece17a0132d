//! The buffers of one step of an item's journey.
//!
//! Each stage has an any-source channel of its own. A member takes a batch off it only to handle it, so the channel's
//! credit bounds the batches that it has not handled.

use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Lanes, Sink, Source};
use std::collections::{BTreeMap, VecDeque};

/// How many full batches a channel holds, and so how many a member leaves for itself.
pub(super) const WINDOW: usize = 4;

/// Items that travel together.
pub(super) struct BatchBuffer<T> {
    pub items: Vec<T>,
    /// With two hops, one for each item: on the first hop its target, and on the second its source.
    pub ranks: Vec<u32>,
}

impl<T: Pod> BatchBuffer<T> {
    /// One that has no memory, and so no room.
    pub const NONE: Self = Self { items: Vec::new(), ranks: Vec::new() };

    /// The bytes that an item takes in a message.
    pub fn item_bytes(has_ranks: bool) -> usize {
        size_of::<T>() + if has_ranks { size_of::<u32>() } else { 0 }
    }

    /// Replaces the contents with a message's.
    pub fn read(&mut self, message: Source<'_>, has_ranks: bool) {
        let len = message.len() / Self::item_bytes(has_ranks);
        self.items.resize(len, T::zeroed());
        self.ranks.resize(if has_ranks { len } else { 0 }, 0);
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

/// What all the stages of a member share.
pub(super) struct Depot<T> {
    /// Batches that are free, with stale contents.
    pub spare: Vec<BatchBuffer<T>>,
    pub scratch: Vec<u8>,
    /// How many messages it has sent.
    pub sent: u64,
}

pub(super) struct Stage<T> {
    label: u8,
    /// The batches that are being filled, by lane. A lane that has none has no room.
    pub items: Lanes<T>,
    pub ranks: Lanes<u32>,
    /// Whether any of them has items.
    pub is_holding: bool,
    /// Batches that this member has sent to itself, and not handled.
    pub own: VecDeque<BatchBuffer<T>>,
    /// By peer, the batches that are closed and have not been sent. No queue is empty.
    waiting: BTreeMap<usize, VecDeque<BatchBuffer<T>>>,
}

impl<T: Pod> Stage<T> {
    pub fn new(number: usize) -> Self {
        let (items, ranks, is_holding, own, waiting) = Default::default();
        Self { label: number as u8, items, ranks, is_holding, own, waiting }
    }

    pub fn has_backlog(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Whether nothing will happen here unless a message comes.
    pub fn is_idle(&self) -> bool {
        !self.is_holding && self.waiting.is_empty() && self.own.is_empty()
    }

    /// Queues the batch of `lane` for `peer`, if it has items, and goes on with `next`, which is empty.
    pub fn close(&mut self, lane: usize, peer: usize, next: BatchBuffer<T>) {
        let batch = BatchBuffer {
            items: self.items.replace(lane, next.items),
            ranks: self.ranks.replace(lane, next.ranks),
        };
        if !batch.items.is_empty() {
            self.waiting.entry(peer).or_default().push_back(batch);
        }
    }

    /// Sends all that can go. `true` if anything went.
    pub fn send(&mut self, comm: &Communicator, depot: &mut Depot<T>) -> bool {
        let mut moved = false;
        self.waiting.retain(|&peer, batches| {
            while let Some(batch) = batches.front() {
                if peer == comm.rank() && self.own.len() < WINDOW {
                    self.own.extend(batches.pop_front());
                } else if peer != comm.rank()
                    && comm.try_send_any(peer, self.label, batch.message(&mut depot.scratch)).is_some()
                {
                    depot.spare.extend(batches.pop_front());
                    depot.sent += 1;
                } else {
                    return true;
                }
                moved = true;
            }
            false
        });
        moved
    }
}
