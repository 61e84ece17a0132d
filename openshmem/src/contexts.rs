//! The routines that make and destroy contexts, and that order and complete their operations.

use crate::library::{if_open, library};
use crate::objects::{Context, ContextHandle, TeamHandle};
use crate::routine::{Routine, status};
use pgas_runtime::raw::Stream;
use std::ffi::{c_int, c_long};

/// `SHMEM_CTX_SERIALIZED`, `SHMEM_CTX_PRIVATE` and `SHMEM_CTX_NOSTORE`. A context here needs none of their promises.
const OPTIONS: c_long = 0b111;

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_create_context(
    routine: Routine,
    team: TeamHandle,
    options: c_long,
    into: *mut ContextHandle,
) -> c_int {
    let library = library(routine);
    let members = library.with_team(routine, team, |team| (team.handle.clone(), team.is_apart));
    let context = (members.filter(|_| options & !OPTIONS == 0))
        .map(|(members, is_apart)| Context { stream: Stream::with_context(&members, is_apart), team });
    let handle = context.map_or(ContextHandle::INVALID, |context| library.contexts.add(context));
    // SAFETY: the program's promise.
    unsafe { into.write(handle) };
    status(handle != ContextHandle::INVALID)
}

/// Does nothing once the library is closed, so that destructors may call it.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_destroy_context(routine: Routine, handle: ContextHandle) {
    let Some(library) = if_open().filter(|_| handle != ContextHandle::INVALID) else { return };
    match library.contexts.remove(handle) {
        Some(context) => context.stream.quiet(routine, None),
        None if handle == ContextHandle::DEFAULT => {
            library.fail(routine, format_args!("the default context cannot be destroyed"))
        }
        None => library.fail(routine, format_args!("the context has been destroyed, or was never made")),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_team_of(routine: Routine, handle: ContextHandle) -> TeamHandle {
    // SAFETY: the program's promise.
    unsafe { library(routine).context(handle) }.map_or(TeamHandle::INVALID, |context| context.team)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_flush(routine: Routine, handle: ContextHandle) {
    // SAFETY: the program's promise.
    if let Some(context) = unsafe { library(routine).context(handle) } {
        context.stream.flush();
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_fence(routine: Routine, handle: ContextHandle) {
    // SAFETY: the program's promise.
    if let Some(context) = unsafe { library(routine).context(handle) } {
        context.stream.fence(routine);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_quiet(routine: Routine, handle: ContextHandle) {
    // SAFETY: the program's promise.
    if let Some(context) = unsafe { library(routine).context(handle) } {
        context.stream.quiet(routine, None);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_quiet_toward(routine: Routine, handle: ContextHandle, pe: c_int) {
    let library = library(routine);
    // SAFETY: the program's promise.
    if let Some(Context { stream, .. }) = unsafe { library.context(handle) } {
        stream.quiet(routine, Some(library.member(routine, stream, pe)));
    }
}
