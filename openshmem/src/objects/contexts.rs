//! Contexts and their handles.

use super::TeamHandle;
use crate::mutex::lock;
use crate::routine::Routine;
use pgas::Team;
use pgas_runtime::raw::Stream;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub struct Context {
    pub stream: Stream,
    pub team: TeamHandle,
}

/// `shmem_ctx_t`: one of the constants, or the address of a context, so that using it takes no look-up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ContextHandle(usize);

impl ContextHandle {
    pub const INVALID: Self = Self(0);
    pub const DEFAULT: Self = Self(1);

    /// The address that `Contexts::add` made this handle from. That of the invalid handle is null.
    #[inline(always)]
    pub fn address(self) -> *const Context {
        std::ptr::with_exposed_provenance(self.0)
    }
}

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
    pub fn add(&self, context: Context) -> ContextHandle {
        let context = Arc::new(context);
        let handle = ContextHandle(Arc::as_ptr(&context).expose_provenance());
        lock(&self.0).insert(handle, context);
        handle
    }

    pub fn remove(&self, handle: ContextHandle) -> Option<Arc<Context>> {
        lock(&self.0).remove(&handle)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn destroy_those_of(&self, routine: Routine, team: TeamHandle) {
        let doomed: Vec<_> = lock(&self.0).extract_if(|_, context| context.team == team).collect();
        doomed.into_iter().for_each(|(_, context)| context.stream.quiet(routine, None));
    }
}
