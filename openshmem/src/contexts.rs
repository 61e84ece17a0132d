//! Contexts, and the routines that order and complete their operations.

use crate::library::{Library, if_open, library, lock};
use crate::routine::Routine;
use crate::teams::{TeamHandle, status};
use pgas::Team;
use pgas_runtime::raw::Stream;
use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::sync::{Arc, Mutex};

pub struct Context {
    pub stream: Stream,
    team: TeamHandle,
}

/// `shmem_ctx_t`: one of the constants, or the address of a context, so that using it takes no look-up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ContextHandle(usize);

const INVALID: ContextHandle = ContextHandle(0);
const DEFAULT: ContextHandle = ContextHandle(1);

/// `SHMEM_CTX_SERIALIZED`, `SHMEM_CTX_PRIVATE` and `SHMEM_CTX_NOSTORE`. A context here needs none of their promises.
const OPTIONS: c_long = 0b111;

/// The contexts that the program has made.
#[derive(Default)]
pub struct Contexts(Mutex<HashMap<ContextHandle, Arc<Context>>>);

impl Context {
    /// The default context. Threads do not contend for it, because each has its own behind it.
    pub fn of_all_threads(world: &Team) -> Self {
        Self { stream: Stream::of_all_threads(world.as_ref()), team: TeamHandle::WORLD }
    }
}

impl Contexts {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn destroy_those_of(&self, routine: Routine, team: TeamHandle) {
        let doomed: Vec<_> = lock(&self.0).extract_if(|_, context| context.team == team).collect();
        doomed.into_iter().for_each(|(_, context)| context.stream.quiet(routine, None));
    }
}

impl Library {
    /// # Safety
    /// The handle is a constant, or its context has not been destroyed.
    #[inline(always)]
    unsafe fn context(&self, handle: ContextHandle) -> Option<&Context> {
        match handle {
            DEFAULT => Some(&self.default),
            // SAFETY: the caller's promise. The invalid handle is the null pointer.
            ContextHandle(address) => unsafe {
                std::ptr::with_exposed_provenance::<Context>(address).as_ref()
            },
        }
    }

    /// The stream of a context, which must not be the invalid one.
    ///
    /// # Safety
    /// As for `context`.
    #[inline(always)]
    pub unsafe fn stream(&self, routine: Routine, handle: ContextHandle) -> &Stream {
        // SAFETY: the caller's promise.
        match unsafe { self.context(handle) } {
            Some(context) => &context.stream,
            None => self.fail(routine, format_args!("the context is SHMEM_CTX_INVALID")),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_create_context(
    routine: Routine,
    team: TeamHandle,
    options: c_long,
    into: *mut ContextHandle,
) -> c_int {
    let library = library(routine);
    let members =
        library.with_team(routine, team, |team| team.handle.clone()).filter(|_| options & !OPTIONS == 0);
    let handle = members.map_or(INVALID, |members| {
        let context = Arc::new(Context { stream: Stream::with_context(&members), team });
        let handle = ContextHandle(Arc::as_ptr(&context).expose_provenance());
        lock(&library.contexts.0).insert(handle, context);
        handle
    });
    // SAFETY: the program's promise.
    unsafe { into.write(handle) };
    status(handle != INVALID)
}

/// Does nothing once the library is closed, so that destructors may call it.
#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_destroy_context(routine: Routine, handle: ContextHandle) {
    let Some(library) = if_open().filter(|_| handle != INVALID) else { return };
    let context = lock(&library.contexts.0).remove(&handle);
    match context {
        Some(context) => context.stream.quiet(routine, None),
        None if handle == DEFAULT => {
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
