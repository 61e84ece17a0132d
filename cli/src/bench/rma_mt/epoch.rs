//! The nine sync modes, from the public API.

use super::options::Sync;
use pgas::prelude::*;
use pgas::{Context, RwLock};

/// The signals of post, start, complete and wait. Each counts epochs.
const POSTED: usize = 0;
const COMPLETED: usize = 1;

/// What an MPI window has besides its memory.
pub(super) struct Epochs<'a> {
    pub mode: Sync,
    pub partner: usize,
    /// `None` if each thread completes only its own operations.
    pub context: Option<Context>,
    /// One for each PE.
    pub locks: &'a [RwLock],
    pub signals: Atomics<'a, u64>,
}

impl Epochs<'_> {
    /// Runs `body` on the window's context.
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        match &self.context {
            Some(context) => context.run(body),
            None => body(),
        }
    }

    /// The flush modes hold the target's lock from before the first epoch until after the last.
    pub fn standing_lock(&self) -> Option<&RwLock> {
        let stands = !matches!(self.mode, Sync::LockAll | Sync::Lock | Sync::Fence | Sync::Pscw);
        stands.then(|| &self.locks[self.partner])
    }

    /// On the origin: opens epoch `number`, counted from 1.
    pub fn open(&self, number: u64) {
        self.run(|| match self.mode {
            Sync::LockAll => self.locks.iter().for_each(RwLock::lock_shared),
            Sync::Lock => self.locks[self.partner].lock_shared(),
            Sync::Pscw => _ = self.signals.wait_until(POSTED, |posted| posted >= number),
            _ => {}
        });
    }

    /// On the origin. A fence is the caller's business, since it needs the team.
    pub fn close(&self, number: u64) {
        self.run(|| match self.mode {
            Sync::LockAll => self.locks.iter().for_each(RwLock::unlock_shared),
            Sync::Lock => self.locks[self.partner].unlock_shared(),
            Sync::Flush | Sync::AllFlush => self.signals.quiet_toward(self.partner),
            Sync::FlushAll => self.signals.quiet(),
            Sync::FlushLocal | Sync::FlushLocalAll | Sync::Fence => {}
            Sync::Pscw => {
                self.signals.fence();
                self.signal(COMPLETED, number);
            }
        });
    }

    /// On the target, under pscw: lets the origin open an epoch.
    pub fn post(&self, number: u64) {
        self.signal(POSTED, number);
    }

    /// On the target, under pscw: waits until the origin has closed it.
    pub fn wait(&self, number: u64) {
        self.signals.wait_until(COMPLETED, |completed| completed >= number);
    }

    fn signal(&self, word: usize, number: u64) {
        self.signals.store((self.partner, word), number);
        self.signals.quiet_toward(self.partner);
    }
}
