//! Moving and handling batches, and finding out that all have been handled.
//!
//! A batch is handled only while the next stage, which takes what comes of it, has no backlog. That bounds the buffers.
//! The last stage is always handled, so its backlog drains, then that of the one before, and so on: there is no cycle
//! of waits. The price is that the last generation's backlog has no bound but what its handlers push.

use super::Batch;
use super::buffers::{Buffers, GENERATIONS};
use super::route::Grid;
use super::stage::{BatchBuffer, Stage, WINDOW};
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, poll_once, until};
use std::pin::pin;

pub(super) struct Engine<'a, T> {
    pub buffers: Buffers<T>,
    comm: &'a Communicator,
    handler: &'a mut dyn FnMut(Batch<'_, T>),
    /// How many messages it has taken.
    taken: u64,
    /// How many batches the program has started since the network was polled.
    unpolled: usize,
    /// Whether the batches for the handler are being left for the body's next turn.
    defers: bool,
    /// Whether the program has started a batch since its last `test`.
    has_pushed: bool,
}

impl<'a, T: Pod> Engine<'a, T> {
    pub fn new(comm: &'a Communicator, grid: Grid, handler: &'a mut dyn FnMut(Batch<'_, T>)) -> Self {
        Self {
            buffers: Buffers::new(grid),
            comm,
            handler,
            taken: 0,
            unpolled: 0,
            defers: false,
            has_pushed: false,
        }
    }

    /// Handles what has come, without waiting.
    pub fn poll(&mut self) {
        // Messages from this node are taken first, since making progress would file a copy of each.
        self.step();
        self.comm.make_progress();
        self.step();
        self.unpolled = 0;
    }

    /// As `poll`, for a program that may be waiting for something by calling it.
    #[track_caller]
    pub fn test(&mut self) {
        let (comm, moved) = (self.comm, self.step() | std::mem::take(&mut self.has_pushed));
        comm.test("poll", || self.step() | moved);
        self.unpolled = 0;
    }

    /// Handles what has come, and goes on until no batch is waiting to be sent.
    #[cold]
    pub fn keep_up(&mut self) {
        // Polling the network may take several system calls, and credit lasts for a window.
        (self.unpolled, self.has_pushed) = (self.unpolled + 1, true);
        if self.unpolled < WINDOW {
            self.step();
        } else {
            self.poll();
        }
        self.wait_for_room();
    }

    /// Lets `work` handle one batch of generation 0, or none if none has come, and push. Then it makes room again.
    #[inline]
    pub fn take_turn(&mut self, work: impl FnOnce(&[T], &mut Buffers<T>)) {
        let arrived = self.take(1 << (self.buffers.grid.hops - 1)).map(|(.., batch)| batch);
        work(arrived.as_ref().map_or(&[], |batch| &batch.items), &mut self.buffers);
        self.buffers.depot.spare.extend(arrived);
        self.defers = true;
        self.poll();
        self.defers = false;
        self.wait_for_room();
    }

    fn wait_for_room(&mut self) {
        let is_clear = |engine: &Self| !engine.buffers.stages.iter().any(Stage::has_backlog);
        self.comm.block_on(until(|| {
            while !is_clear(self) && self.step() {}
            is_clear(self).then_some(())
        }));
    }

    /// Returns once no member has an item left anywhere.
    ///
    /// The members sum their messages in rounds, and each joins a round only when it is idle. If those taken by one round
    /// are as many as those sent by the next, none was in flight or taken in between, so all were idle at once.
    pub fn finish(&mut self) {
        let (comm, mut taken_before) = (self.comm, None);
        loop {
            comm.block_on(until(|| self.drain(0).then_some(())));
            let counts = [self.buffers.depot.sent, self.taken];
            let mut round = pin!(comm.agree(counts, |a, b| [a[0] + b[0], a[1] + b[1]]));
            let [sent, taken] = comm.block_on(until(|| {
                // Batches go on filling until the next round, but a long chain of items need not take a round a step.
                self.drain(GENERATIONS - 1);
                poll_once(round.as_mut())
            }));
            if taken_before.replace(taken) == Some(sent) {
                return;
            }
        }
    }

    /// Does all that can be done now, and from `generation` on with partly full batches too. `true` if nothing is left.
    fn drain(&mut self, generation: usize) -> bool {
        while self.step() || self.buffers.flush(generation) {}
        self.buffers.stages.iter().all(Stage::is_idle)
    }

    /// Handles and sends what may be. `true` if anything happened.
    fn step(&mut self) -> bool {
        let (comm, mut moved) = (self.comm, self.send_all());
        while let Some((stage, peer, batch)) = self.take(self.open_stages()) {
            let next = self.next(stage);
            self.handle(stage, next, peer, &batch);
            let Buffers { stages, depot, .. } = &mut self.buffers;
            depot.spare.push(batch);
            stages[stage].send(comm, depot);
            stages[next].send(comm, depot);
            moved = true;
        }
        // Credit may have come meanwhile.
        self.send_all() | moved
    }

    fn send_all(&mut self) -> bool {
        let Buffers { stages, depot, .. } = &mut self.buffers;
        stages
            .iter_mut()
            .rev()
            .filter(|stage| stage.has_backlog())
            .fold(false, |moved, stage| stage.send(self.comm, depot) | moved)
    }

    fn last_stage(&self) -> usize {
        self.buffers.grid.hops * GENERATIONS - 1
    }

    /// The stage that takes what comes of handling a batch of `stage`.
    fn next(&self, stage: usize) -> usize {
        if stage == self.last_stage() { stage + 1 - self.buffers.grid.hops } else { stage + 1 }
    }

    /// A bit for each stage whose batches may be handled now.
    fn open_stages(&self) -> u16 {
        let is_open = |&stage: &usize| {
            (stage == self.last_stage() || !self.buffers.stages[stage + 1].has_backlog())
                && !(self.defers && stage == self.buffers.grid.hops - 1)
        };
        (0..=self.last_stage()).filter(is_open).fold(0, |stages, stage| stages | 1 << stage)
    }

    /// The next batch of one of `stages`, with its stage and its sender. This member's own are few, and come first.
    fn take(&mut self, stages: u16) -> Option<(usize, usize, BatchBuffer<T>)> {
        let buffers = &mut self.buffers;
        let mut open =
            buffers.stages.iter_mut().enumerate().rev().filter(|(number, _)| stages >> number & 1 == 1);
        if let Some((stage, batch)) = open.find_map(|(number, stage)| Some((number, stage.own.pop_front()?)))
        {
            return Some((stage, self.comm.rank(), batch));
        }
        self.comm.try_take_any(stages, |peer, label, body| {
            let mut batch = buffers.take_batch();
            batch.read(body, buffers.grid.hops == 2);
            self.taken += 1;
            (label.into(), peer, batch)
        })
    }

    fn handle(&mut self, stage: usize, next: usize, peer: usize, batch: &BatchBuffer<T>) {
        let (grid, buffers) = (self.buffers.grid, &mut self.buffers);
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
