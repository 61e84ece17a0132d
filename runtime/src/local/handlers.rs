//! Which remote call a thread is running, so that a failure can name the PE and the line that made it.

use super::Local;
use crate::site::{RemoteCall, Site};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    static RUNNING: RefCell<Option<Rc<RemoteCall>>> = const { RefCell::new(None) };
}

/// What to add to a report of this thread's: the call that it is running, or nothing.
pub(crate) fn in_handler() -> String {
    let running = RUNNING.try_with(|running| running.borrow().clone());
    running.ok().flatten().map_or(String::new(), |call| format!(", in {call}"))
}

impl Local {
    /// Runs `handler` on behalf of `call`. Unwinding ends the job.
    #[inline]
    pub fn run_handler<R>(&self, site: Site, call: &Rc<RemoteCall>, handler: impl FnOnce() -> R) -> R {
        RUNNING.replace(Some(call.clone()));
        self.ending.is_in_handler.store(true, Relaxed);
        let result = self.without_unwinding(site, handler);
        self.ending.is_in_handler.store(false, Relaxed);
        RUNNING.take();
        result
    }

    /// Ends the job if this thread is in a handler. No other member can be known to join the collective at `site` then.
    #[inline(always)]
    pub fn refuse_in_handler(&self, site: Site) {
        #[cold]
        fn check(pe: &Local, site: Site) {
            if RUNNING.with_borrow(Option::is_some) {
                pe.fail(&format!("a handler may not call a collective, but one does at {}", site.at));
            }
        }
        if self.ending.is_in_handler.load(Relaxed) {
            check(self, site);
        }
    }
}
