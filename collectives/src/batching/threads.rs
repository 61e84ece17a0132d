//! Letting other threads send.
//!
//! Only the thread that runs the collective may handle incoming batches, and senders get credit only when it does. So
//! that thread keeps handling for as long as the other threads work, and they pass it their items through a short
//! queue. When the queue is empty it sends partly full batches, since the threads may be waiting for replies to those.

use super::engine::Engine;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::task::Waker;

/// How many messages may wait for the serving thread.
const QUEUED: usize = 8;

/// A thread's end of the queue. It cannot outlive the work that was given it.
pub struct Feed<'a, M> {
    /// `None` says that the work has ended.
    queue: SyncSender<Option<M>>,
    server: Waker,
    work: PhantomData<&'a ()>,
}

impl<M> Feed<'_, M> {
    /// Hands `message` over, and sleeps while the queue is full.
    pub fn send(&self, message: M) {
        self.pass(Some(message));
    }

    fn pass(&self, message: Option<M>) {
        // The serving thread is gone only if it has panicked, which ends the job.
        _ = self.queue.send(message);
        self.server.wake_by_ref();
    }
}

impl<M> Clone for Feed<'_, M> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), server: self.server.clone(), work: PhantomData }
    }
}

/// Runs `work` on a new thread. Until it returns, this one handles what comes, and gives `accept` what is fed.
#[track_caller]
pub fn serve_threads<'a, E: Engine<'a>, M: Send, R: Send>(
    engine: &mut E,
    work: impl FnOnce(Feed<'_, M>) -> R + Send,
    mut accept: impl FnMut(&mut E, M),
) -> R {
    let (comm, at) = (engine.comm(), Location::caller());
    let outcome = std::thread::scope(|scope| {
        let (queue, fed) = sync_channel(QUEUED);
        let feed = Feed { queue, server: comm.waker(), work: PhantomData };
        let worker = scope.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(feed.clone())));
            feed.pass(None);
            outcome
        });
        let next = |engine: &mut E| loop {
            match fed.try_recv() {
                Ok(message) => return Some(message),
                Err(_) if engine.step_when_idle() => {}
                Err(_) => return None,
            }
        };
        while let Some(message) = comm.wait_in("with_sender", at, || next(engine)) {
            accept(engine, message);
        }
        worker.join().flatten()
    });
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
