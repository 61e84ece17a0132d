//! Explicit contexts.

use super::Runtime;
use crate::message::ContextLease;
use crate::observe::order::{Order, new_context_number};
use crate::site::Site;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

/// A stream of operations that is ordered and completed apart from all others. [`Team::context`](crate::Team::context)
/// makes one. No call on it is collective.
///
/// Every thread has a context of its own with no set-up, so most programs need no other. An explicit one that a single
/// thread keeps is *private*: it lets that thread complete one stream without waiting for another. One that several
/// threads use is *shared*: a `quiet` by any of them completes what all have issued on it.
///
/// A PE has as many endpoints as CPUs, and its contexts share them. Dropping a context
/// loses no operation, and barriers complete those of all contexts.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut array = world.alloc_each::<usize>(4)?;
///     let (window, me) = (world.enter(array.as_window()), world.rank());
///     let context = &world.context();
///     std::thread::scope(|scope| {
///         for thread in 0..4 {
///             scope.spawn(move || context.run(|| window.put((me, thread), thread)));
///         }
///     });
///     context.quiet();
///     assert_eq!(window.get((me, 3)), 3);
///     Ok(())
/// }
/// ```
pub struct Context {
    pe: Arc<Runtime>,
    /// Only if the job spans nodes.
    lease: Option<ContextLease>,
    /// What observers know it by.
    pub(crate) number: u32,
}

impl Context {
    pub(crate) fn new(pe: &Arc<Runtime>) -> Self {
        Self { pe: pe.clone(), lease: pe.net.as_ref().map(|net| net.lease()), number: new_context_number() }
    }

    /// Runs `body` with this in place of the calling thread's own context.
    ///
    /// Whatever the views say of "the calling thread's operations" then holds for the operations on this context. They
    /// are not ordered with those outside it, not even on one element.
    #[inline]
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> R {
        let _on_this = self.pe.amend(|now| now.context = Some(self.number));
        match &self.lease {
            Some(lease) => lease.occupy(body),
            None => body(),
        }
    }

    /// Waits until the operations that any thread has issued on this context are complete at their targets.
    #[track_caller]
    pub fn quiet(&self) {
        let site = Site::here("quiet");
        self.run(|| {
            self.pe.quiet(site, None);
            self.pe.tell_order(|| Order::Quiet(None));
        });
        // As in a view's `quiet`.
        fence(Ordering::SeqCst);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
