//! From the program's handles to teams and contexts. A handle that names none ends the job.

use super::Library;
use crate::objects::{Context, ContextHandle, Entry, TeamHandle};
use crate::routine::Routine;
use pgas_runtime::raw::Stream;
use std::sync::Arc;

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
        self.teams.find(handle).unwrap_or_else(|| {
            self.fail(routine, format_args!("the team has been destroyed, or was never made"))
        })
    }

    /// The context of a handle. `None` for `SHMEM_CTX_INVALID`.
    ///
    /// # Safety
    /// The handle is a constant, or its context has not been destroyed.
    #[inline(always)]
    pub unsafe fn context(&self, handle: ContextHandle) -> Option<&Context> {
        match handle {
            ContextHandle::DEFAULT => Some(&self.default),
            // SAFETY: the caller's promise. The invalid handle is the null pointer.
            _ => unsafe { handle.address().as_ref() },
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
