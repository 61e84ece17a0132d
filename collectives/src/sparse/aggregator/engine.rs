//! Moving and handling loads, and finding out that all have been handled.
//!
//! A load is handled only while the next stage, which takes what comes of it, has no backlog. That bounds the buffers.
//! The last stage is always handled, so its backlog drains, then that of the one before, and so on: there is no cycle
//! of waits. The price is that the last generation's backlog has no bound but what its handlers push.

use super::Batch;
use super::buffers::{Buffers, GENERATIONS};
use super::route::Grid;
use super::stage::{Load, Stage, WINDOW, read_label};
use bytemuck::Pod;
use pgas_runtime::support::{Link, poll_once, until};
use std::pin::pin;

pub(super) struct Engine<'a, T> {
    pub buffers: Buffers<T>,
    link: &'a Link,
    handler: &'a mut dyn FnMut(Batch<'_, T>),
    /// How many letters it has taken.
    taken: u64,
    /// How many loads the program has started since the network was polled.
    unpolled: u16,
    /// Whether the loads for the handler are being left for the body's next turn.
    defers: bool,
}

impl<'a, T: Pod> Engine<'a, T> {
    pub fn new(link: &'a Link, grid: Grid, handler: &'a mut dyn FnMut(Batch<'_, T>)) -> Self {
        Self { buffers: Buffers::new(grid), link, handler, taken: 0, unpolled: 0, defers: false }
    }

    /// Handles what has come, without waiting.
    pub fn poll(&mut self) {
        // Letters from this node are taken first, since making progress would file a copy of each.
        self.step();
        self.link.make_progress();
        self.step();
        self.unpolled = 0;
    }

    /// Handles what has come, and goes on until no load is waiting to be sent.
    #[cold]
    pub fn keep_up(&mut self) {
        // Polling the network may take several system calls, and credit lasts for a window.
        self.unpolled += 1;
        if self.unpolled < WINDOW {
            self.step();
        } else {
            self.poll();
        }
        self.wait_for_room();
    }

    /// Lets `work` handle one load of generation 0, or none if none has come, and push. Then it makes room again.
    #[inline]
    pub fn take_turn(&mut self, work: impl FnOnce(&[T], &mut Buffers<T>)) {
        let stage = self.buffers.grid.hops - 1;
        let arrived = self.buffers.stages[stage].arrived.pop_front();
        work(arrived.as_ref().map_or(&[], |(_, load)| &load.items), &mut self.buffers);
        if let Some((peer, load)) = arrived {
            self.buffers.depot.spare.push(load);
            self.buffers.stages[stage].handled(self.link, peer);
        }
        self.defers = true;
        self.poll();
        self.defers = false;
        self.wait_for_room();
    }

    fn wait_for_room(&mut self) {
        let is_clear = |engine: &Self| !engine.buffers.stages.iter().any(Stage::has_backlog);
        self.link.block_on(until(|| {
            while !is_clear(self) && self.step() {}
            is_clear(self).then_some(())
        }));
    }

    /// Returns once no member has an item left anywhere.
    ///
    /// The members sum their letters in waves, and each joins a wave only when it is idle. If those taken by one wave
    /// are as many as those sent by the next, none was in flight or taken in between, so all were idle at once.
    pub fn finish(&mut self) {
        let (link, mut taken_before) = (self.link, None);
        loop {
            link.block_on(until(|| self.drain(0).then_some(())));
            let counts = [self.buffers.depot.sent, self.taken];
            let mut wave = pin!(link.agree(counts, |a, b| [a[0] + b[0], a[1] + b[1]]));
            let [sent, taken] = link.block_on(until(|| {
                // Loads go on filling until the next wave, but a long chain of items need not take a wave a step.
                self.drain(GENERATIONS - 1);
                poll_once(wave.as_mut())
            }));
            if taken_before.replace(taken) == Some(sent) {
                return;
            }
        }
    }

    /// Does all that can be done now, and from `generation` on with partly full loads too. `true` if nothing is left.
    fn drain(&mut self, generation: usize) -> bool {
        while self.step() || self.buffers.flush(generation) {}
        self.buffers.stages.iter().all(Stage::is_idle)
    }

    /// Takes the letters that have come, and handles and sends what may be. `true` if anything happened.
    fn step(&mut self) -> bool {
        let (link, hops, taken) = (self.link, self.buffers.grid.hops, self.taken);
        while self.take_letter().is_some() {
            self.taken += 1;
        }
        let (mut moved, last) = (self.taken != taken, hops * GENERATIONS - 1);
        for stage in (0..=last).rev() {
            let next = if stage == last { last + 1 - hops } else { stage + 1 };
            while (stage == last || !self.buffers.stages[next].has_backlog())
                && !(self.defers && stage == hops - 1)
                && let Some((peer, load)) = self.buffers.stages[stage].arrived.pop_front()
            {
                self.handle(stage, next, peer, &load);
                let Buffers { stages, depot, .. } = &mut self.buffers;
                depot.spare.push(load);
                stages[stage].handled(link, peer);
                stages[next].send(link, depot);
                moved = true;
            }
            moved |= self.buffers.stages[stage].send(link, &mut self.buffers.depot);
        }
        moved
    }

    fn take_letter(&mut self) -> Option<()> {
        let buffers = &mut self.buffers;
        self.link.try_take_letter(|peer, label, body| {
            let (stage, credit) = read_label(label);
            buffers.stages[stage].credit(peer, credit);
            if !body.is_empty() {
                let mut load = buffers.take_load();
                load.read(body, buffers.grid.hops == 2);
                buffers.stages[stage].arrived.push_back((peer, load));
            }
        })
    }

    fn handle(&mut self, stage: usize, next: usize, peer: usize, load: &Load<T>) {
        let (grid, buffers) = (self.buffers.grid, &mut self.buffers);
        let is_reply = stage >= grid.hops;
        if grid.hops == 1 {
            (self.handler)(Batch { source: peer, is_reply, items: &load.items, buffers, stage: next });
        } else if stage.is_multiple_of(2) {
            for (&item, &target) in load.items.iter().zip(&load.ranks) {
                buffers.place(next, grid.lane(1, target as usize), peer as u32, item);
            }
        } else {
            let mut rest = &load.items[..];
            for run in load.ranks.chunk_by(u32::eq) {
                let items = rest.split_off(..run.len()).expect("each rank has an item");
                (self.handler)(Batch { source: run[0] as usize, is_reply, items, buffers, stage: next });
            }
        }
    }
}
