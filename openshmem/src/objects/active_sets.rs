//! The teams that stand for the active sets that the program has used.

use crate::mutex::lock;
use pgas::Team;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// A set's start, stride and size, and what tells apart the collectives that may run on it at once.
pub type SetKey = ([usize; 3], usize);

#[derive(Default)]
pub struct ActiveSets {
    teams: Mutex<HashMap<SetKey, Arc<OnceLock<Mutex<Team>>>>>,
    concurrent: AtomicBool,
}

impl ActiveSets {
    /// Whether threads may run collectives on one set at once, each with its own `pSync`. All PEs say the same.
    pub fn set_concurrent(&self, concurrent: bool) {
        self.concurrent.store(concurrent, Relaxed);
    }

    pub fn are_concurrent(&self) -> bool {
        self.concurrent.load(Relaxed)
    }

    /// The place of a set's team. Making the team is collective, so the caller fills it outside the table's lock.
    pub fn team(&self, key: SetKey) -> Arc<OnceLock<Mutex<Team>>> {
        lock(&self.teams).entry(key).or_default().clone()
    }
}
