//! The routines that ask about a team or destroy it.

use crate::groups::name;
use crate::library::{for_query, if_open, library};
use crate::mutex::lock;
use crate::objects::{Config, Entry, NUM_CONTEXTS, TeamHandle};
use crate::routine::{Routine, status};
use pgas_runtime::call;
use std::ffi::{c_int, c_long};

/// A rank or a size for C, which has -1 for none.
fn number(value: Option<usize>) -> c_int {
    value.map_or(-1, |value| value as c_int)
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
        let _span = name(&mut lock(&entry.team), call!(">shmem_team_destroy()"));
        library.contexts.destroy_those_of(routine, handle);
        library.teams.remove(handle);
    });
}
