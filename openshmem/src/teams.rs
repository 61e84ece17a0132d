//! Teams and their handles.

use crate::groups::name;
use crate::library::{Library, if_open, library, lock};
use crate::life::for_query;
use crate::routine::Routine;
use pgas::{Handle, Team};
use pgas_runtime::call;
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
    const SHARED: Self = Self(2);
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
    config: Config,
}

pub struct Teams {
    pub world: Entry,
    shared: Entry,
    others: Mutex<HashMap<TeamHandle, Arc<Entry>>>,
    next: AtomicUsize,
}

impl Entry {
    fn new(team: Team, config: Config) -> Self {
        Self { handle: team.handle(), team: Mutex::new(team), config }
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
        let [world, shared] = [world, shared].map(|team| Entry::new(team, Config::default()));
        Self { world, shared, others: Mutex::default(), next: (TeamHandle::SHARED.0 + 1).into() }
    }

    /// Drops all but the predefined teams.
    pub fn clear(&self) {
        lock(&self.others).clear();
    }

    pub fn add(&self, team: Team, config: Config) -> TeamHandle {
        let handle = TeamHandle(self.next.fetch_add(1, Relaxed));
        lock(&self.others).insert(handle, Arc::new(Entry::new(team, config)));
        handle
    }
}

impl Library {
    /// Runs `body` on a team. `None` for `SHMEM_TEAM_INVALID`.
    #[inline(always)]
    pub fn with_team<R>(
        &self,
        routine: Routine,
        handle: TeamHandle,
        body: impl FnOnce(&Entry) -> R,
    ) -> Option<R> {
        let other;
        Some(body(match handle {
            TeamHandle::INVALID => return None,
            TeamHandle::WORLD => &self.teams.world,
            TeamHandle::SHARED => &self.teams.shared,
            _ => {
                other = self.other_team(routine, handle);
                &other
            }
        }))
    }

    fn other_team(&self, routine: Routine, handle: TeamHandle) -> Arc<Entry> {
        let found = lock(&self.teams.others).get(&handle).cloned();
        found.unwrap_or_else(|| {
            self.fail(routine, format_args!("the team has been destroyed, or was never made"))
        })
    }
}

/// A rank or a size for C, which has -1 for none.
fn number(value: Option<usize>) -> c_int {
    value.map_or(-1, |value| value as c_int)
}

/// What a routine returns: 0 for success.
pub fn status(succeeded: bool) -> c_int {
    if succeeded { 0 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_rank(routine: Routine, team: TeamHandle) -> c_int {
    number(for_query(routine).with_team(routine, team, |team| team.handle.rank()))
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_size(routine: Routine, team: TeamHandle) -> c_int {
    number(for_query(routine).with_team(routine, team, |team| team.handle.size()))
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_translate(routine: Routine, from: TeamHandle, pe: c_int, to: TeamHandle) -> c_int {
    let library = for_query(routine);
    let in_other = |from: &Entry| library.with_team(routine, to, |to| from.translate(pe, &to.handle))?;
    number(library.with_team(routine, from, in_other).flatten())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_get_config(
    routine: Routine,
    team: TeamHandle,
    mask: c_long,
    into: *mut Config,
) -> c_int {
    match library(routine).with_team(routine, team, |team| team.config) {
        Some(_) if mask & NUM_CONTEXTS == 0 => status(true),
        Some(config) if !into.is_null() => {
            // SAFETY: the program's promise.
            unsafe { into.write(config) };
            status(true)
        }
        _ => status(false),
    }
}

/// Does nothing once the library is closed, so that destructors may call it.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_destroy_team(routine: Routine, handle: TeamHandle) {
    let Some(library) = if_open() else { return };
    if let TeamHandle::WORLD | TeamHandle::SHARED = handle {
        library.fail(routine, format_args!("a predefined team cannot be destroyed"));
    }
    library.with_team(routine, handle, |entry| {
        name(&mut lock(&entry.team), call!(">shmem_team_destroy()"));
        library.contexts.destroy_those_of(routine, handle);
        lock(&library.teams.others).remove(&handle);
    });
}
