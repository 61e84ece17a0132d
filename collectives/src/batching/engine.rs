//! Sending and handling batches, waiting for room, and detecting termination.

use super::channels::{Arrival, Payload, WINDOW};
use super::queues::Queues;
use super::stage::Closed;
use pgas_runtime::support::{Communicator, Sequence, poll_once, until};
use std::ops::DerefMut;
use std::pin::pin;

/// The most batches that one step handles, so that an endless chain of them does not keep the body from running.
const STEP: usize = 256;

/// One member's end of an exchange of batches, for the length of one collective.
pub trait Engine<'a> {
    /// The format of its batches.
    type Batch: Payload;

    /// The collective's communicator.
    fn comm(&self) -> &'a Communicator;

    /// Its state.
    fn queues(&mut self) -> impl DerefMut<Target = Queues<Self::Batch>>;

    /// Gives up the batch that it is filling in a lane, which is not empty.
    fn take_open(&mut self, stage: usize, lane: usize) -> Self::Batch;

    /// Handles a batch that has come from `peer`. It never waits.
    fn handle(&mut self, stage: usize, peer: usize, batch: &Self::Batch);

    /// Whether a message has left this member with work of its own, which keeps [`finish`](Self::finish) from ending.
    fn has_work(&mut self) -> bool {
        false
    }

    /// Does that work.
    fn work(&mut self) {}

    /// Handles and sends what may be, or a good deal of it. `true` if anything happened.
    #[inline(always)]
    fn step(&mut self) -> bool {
        let is_quiet = self.queues().is_quiet();
        (!is_quiet || self.comm().may_have_messages()) && self.step_without(0)
    }

    /// As `step`, but leaves the batches of `deferred`, which has a bit for each stage.
    fn step_without(&mut self, deferred: u32) -> bool {
        let (comm, mut moved) = (self.comm(), send(self));
        for _ in 0..STEP {
            let mut queues = self.queues();
            let open = queues.open_stages() & !deferred;
            let Some(arrival) = queues.take(comm, open) else { break };
            drop(queues);
            arrival.closed.batch.iter().for_each(|batch| self.handle(arrival.stage, arrival.peer, batch));
            retire(self, arrival);
            send(self);
            moved = true;
        }
        // Credit may have come meanwhile.
        send(self) | moved
    }

    /// Gives `work` the next batch of `stage`, or `None` if none has come, in place of `handle`.
    #[inline]
    fn take_turn(&mut self, stage: usize, work: impl FnOnce(&mut Self, Option<&Self::Batch>)) {
        let comm = self.comm();
        let arrival = self.queues().take(comm, 1 << stage);
        // Looking any further would file a copy of each batch that waits in the ring. Only a relay has to.
        if arrival.is_none() || self.queues().grid.hops == 2 {
            self.step_without(1 << stage);
            comm.make_progress();
        }
        work(self, arrival.as_ref().and_then(|arrival| arrival.closed.batch.as_ref()));
        arrival.into_iter().for_each(|arrival| retire(self, arrival));
        send(self);
        self.wait_for_room();
    }

    /// Handles what has come, without waiting, for a body that may be waiting for something by repeating `call`.
    #[track_caller]
    fn test(&mut self, call: &'static str) {
        let _span = self.comm().work_span();
        // Messages from this node are taken first, since making progress would file a copy of each.
        let moved = self.step() | std::mem::take(&mut self.queues().has_filled);
        self.comm().test(call, || self.step() | moved);
        self.queues().unpolled = 0;
    }

    /// For a body that has filled a batch: handles what has come, and waits for room.
    #[cold]
    fn keep_up(&mut self) {
        let _span = self.comm().work_span();
        let mut queues = self.queues();
        (queues.unpolled, queues.has_filled) = ((queues.unpolled + 1) % WINDOW, true);
        // Polling the network may take several system calls, and credit lasts for a window.
        let polls = queues.unpolled == 0;
        drop(queues);
        self.step();
        if polls {
            self.comm().make_progress();
            self.step();
        }
        self.wait_for_room();
    }

    /// Handles what comes until no batch is waiting to be sent, and no congested member holds this one.
    fn wait_for_room(&mut self) {
        let _span = self.comm().work_span();
        // One release is enough, or holds that are out of date could keep the body waiting forever.
        let releases = self.queues().channels.holds.releases;
        let has_room = |engine: &mut Self| {
            let queues = engine.queues();
            queues.backlogs | queues.flushing == 0
                && (!queues.is_held() || queues.channels.holds.releases > releases)
        };
        self.comm().block_on(until(|| {
            while !has_room(self) && self.step() {}
            has_room(self).then_some(())
        }));
    }

    /// Sends the batches of generation 0 as urgent ones, also those that it relays. That of a lane with a backlog goes on
    /// filling, and follows in a later step.
    #[inline]
    fn flush(&mut self) {
        let _span = self.comm().work_span();
        let hops = self.queues().grid.hops;
        self.queues().flushing |= (1 << hops) - 1;
        send(self);
    }

    /// Does something, if need be with partly full batches. `false` if there is nothing to do.
    #[inline]
    fn step_when_idle(&mut self) -> bool {
        self.step() || close_first(self, 0)
    }

    /// Returns once no member has a batch or work left anywhere, and gives the wrapping sum of the members' `marks`. Another
    /// member may be past it while this one still handles what comes.
    ///
    /// The members sum their messages in rounds, and each joins a round only when it is idle. If those taken by one round
    /// are as many as those sent by the next, none was in flight or taken in between, so all were idle at once.
    fn finish(&mut self, marks: u64) -> u64 {
        let _span = self.comm().work_span();
        let (comm, mut taken_before) = (self.comm(), None);
        let last_generation = self.queues().last_generation();
        loop {
            drain_until(self, 0, |engine| engine.queues().is_idle().then_some(()));
            let sent = self.queues().channels.sent;
            let taken = self.queues().channels.taken;
            let add = |a: [u64; 3], b: [u64; 3]| [0, 1, 2].map(|n| a[n].wrapping_add(b[n]));
            comm.contribute();
            let mut round = pin!(comm.agree_in(Sequence::ByNode, [sent, taken, marks], add));
            // Batches go on filling until the next round, but a long chain of items need not take a round a step.
            let [sent, taken, marks] = drain_until(self, last_generation, |_| poll_once(round.as_mut()));
            if taken_before.replace(taken) == Some(sent) {
                return marks;
            }
        }
    }
}

/// Does all that can be done, and from `first_stage` on with partly full batches too, until `ready` gives something.
fn drain_until<'a, E: Engine<'a> + ?Sized, R>(
    engine: &mut E,
    first_stage: usize,
    mut ready: impl FnMut(&mut E) -> Option<R>,
) -> R {
    loop {
        // Work is done outside the wait, which would otherwise count as a stall.
        while engine.has_work() {
            engine.work();
        }
        // After a batch the wait begins anew, since it looks most often at first.
        let outcome = engine.comm().block_on(until(|| {
            if engine.step() || close_first(engine, first_stage) {
                Some(None)
            } else {
                ready(engine).map(Some)
            }
        }));
        if let Some(result) = outcome {
            return result;
        }
    }
}

/// Is done with a batch that has been handled.
#[inline]
fn retire<'a, E: Engine<'a> + ?Sized>(engine: &mut E, arrival: Arrival<E::Batch>) {
    let mut queues = engine.queues();
    queues.channels.recycle(arrival.closed.batch);
    let next = queues.next(arrival.stage);
    queues.flushing |=
        u32::from(arrival.closed.is_urgent && !queues.stages[next].unflushed.is_empty()) << next;
}

/// Sends all that can go, and flushes the stages that are due. `true` if anything happened.
#[inline(always)]
fn send<'a, E: Engine<'a> + ?Sized>(engine: &mut E) -> bool {
    let comm = engine.comm();
    let mut queues = engine.queues();
    let (mut moved, mut due) = (queues.send(comm), std::mem::take(&mut queues.flushing));
    drop(queues);
    while due != 0 {
        moved |= close(engine, due.trailing_zeros() as usize, true);
        due &= due - 1;
    }
    moved
}

/// Closes the partly full batches of the first stage from `first` on that has any and no backlog. `true` if there was
/// one. What they cause may then still join the batches of later stages.
#[inline]
fn close_first<'a, E: Engine<'a> + ?Sized>(engine: &mut E, first: usize) -> bool {
    let found = engine.queues().stages[first..].iter().position(|it| it.holding > 0 && it.backlog == 0);
    found.is_some_and(|position| close(engine, first + position, false))
}

/// Closes the batches of a stage's lanes that have no backlog. A flush of the others stays due. `true` if it closed any.
fn close<'a, E: Engine<'a> + ?Sized>(engine: &mut E, stage: usize, is_urgent: bool) -> bool {
    let (comm, mut position, mut moved) = (engine.comm(), 0, false);
    loop {
        let mut queues = engine.queues();
        let lanes = &mut queues.stages[stage];
        let Some(&lane) = lanes.unflushed.get(position) else { return moved };
        let is_holding = lanes.is_holding(lane);
        if lanes.is_blocked(lane) || !is_holding && !is_urgent {
            queues.flushing |= u32::from(is_urgent) << stage;
            position += 1;
            continue;
        }
        if is_urgent {
            _ = lanes.unflushed.swap_remove(position)
        } else {
            position += 1
        }
        drop(queues);
        let batch = is_holding.then(|| engine.take_open(stage, lane));
        engine.queues().close_early(comm, stage, lane, Closed { batch, is_urgent });
        moved = true;
    }
}
