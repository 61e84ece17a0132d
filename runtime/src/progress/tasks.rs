//! Collectives that go on after their call has returned. Every wait and the service thread advance them.

use super::{Collective, Progress};
use crate::future::poll_once;
use crate::observe::span::Span;
use crate::site::Site;
use crate::sync::Mutex;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) struct Task {
    pub collective: Arc<dyn Collective>,
    pub site: Site,
    pub future: Pin<Box<dyn Future<Output = ()> + Send>>,
}

#[derive(Default)]
pub(crate) struct Tasks {
    /// Those that no thread is polling now.
    idle: Mutex<Vec<Task>>,
    /// All of them.
    count: AtomicUsize,
}

impl Tasks {
    #[inline]
    pub fn any(&self) -> bool {
        // Pairs with the Release in `poll_task`.
        self.count.load(Ordering::Acquire) > 0
    }

    pub fn collectives(&self) -> Vec<Arc<dyn Collective>> {
        self.idle.lock().iter().map(|task| task.collective.clone()).collect()
    }
}

impl Progress {
    /// Polls a new task once, and keeps it unless that finishes it.
    pub fn spawn(&self, task: Task) {
        self.tasks.count.fetch_add(1, Ordering::Relaxed);
        self.poll_task(task);
        if self.tasks.any() {
            self.service.unpark();
        }
    }

    /// Polls each once. No lock is held meanwhile, since a collective may wait for the network. `true` if any moved.
    #[inline]
    pub fn advance_tasks(&self) -> bool {
        self.tasks.any() && {
            let tasks = std::mem::take(&mut *self.tasks.idle.lock());
            tasks.into_iter().fold(false, |moved, task| self.poll_task(task) | moved)
        }
    }

    fn poll_task(&self, mut task: Task) -> bool {
        let _span = self.span(|| Span::Rest(task.site.at));
        let before = task.collective.steps();
        if self.without_unwinding(task.site, || poll_once(task.future.as_mut())).is_none() {
            let moved = task.collective.steps() != before;
            self.tasks.idle.lock().push(task);
            return moved;
        }
        self.tasks.count.fetch_sub(1, Ordering::Release);
        self.wake_own(None);
        true
    }
}
