//! Teams and their handles.

use crate::mutex::lock;
use pgas::{Handle, Team};
use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// `shmem_team_t`. It is a number that is never reused, so a stale one is recognised.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct TeamHandle(usize);

impl TeamHandle {
    pub const INVALID: Self = Self(0);
    pub const WORLD: Self = Self(1);
    pub const SHARED: Self = Self(2);
}

/// `shmem_team_config_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Config {
    num_contexts: c_int,
}

pub const NUM_CONTEXTS: c_long = 1;

pub struct Entry {
    /// Locked during a collective.
    pub team: Mutex<Team>,
    pub handle: Handle,
    pub config: Config,
    /// Whether it is `SHMEM_TEAM_SHARED` or was split from that, which gives its atomics a domain of their own.
    pub is_apart: bool,
}

pub struct Teams {
    pub world: Entry,
    pub shared: Entry,
    others: Mutex<HashMap<TeamHandle, Arc<Entry>>>,
    next: AtomicUsize,
}

impl Entry {
    fn new(team: Team, config: Config, is_apart: bool) -> Self {
        Self { handle: team.handle(), team: Mutex::new(team), config, is_apart }
    }

    /// The rank in `other` of the member `pe`, if there is one and it is there.
    pub fn translate(&self, pe: c_int, other: &Handle) -> Option<usize> {
        Some(pe as usize)
            .filter(|&pe| pe < self.handle.size())
            .and_then(|pe| self.handle.translate(pe, other))
    }
}

impl Teams {
    pub fn new(world: Team, shared: Team) -> Self {
        let [world, shared] = [(world, false), (shared, true)]
            .map(|(team, is_apart)| Entry::new(team, Config::default(), is_apart));
        Self { world, shared, others: Mutex::default(), next: (TeamHandle::SHARED.0 + 1).into() }
    }

    /// Drops all but the predefined teams.
    pub fn clear(&self) {
        lock(&self.others).clear();
    }

    pub fn add(&self, team: Team, config: Config, is_apart: bool) -> TeamHandle {
        let handle = TeamHandle(self.next.fetch_add(1, Relaxed));
        lock(&self.others).insert(handle, Arc::new(Entry::new(team, config, is_apart)));
        handle
    }

    /// A team that `add` has given this handle, unless it has been removed.
    pub fn find(&self, handle: TeamHandle) -> Option<Arc<Entry>> {
        lock(&self.others).get(&handle).cloned()
    }

    pub fn remove(&self, handle: TeamHandle) {
        lock(&self.others).remove(&handle);
    }
}
