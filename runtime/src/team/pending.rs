//! Collectives that go on after their call has returned.
//!
//! Such a collective belongs to the PE, not to its handle. Every wait and the service thread advance it, and the
//! team's next collective finishes it first.

use super::link::{Link, poll_once};
use crate::pe::{Awaited, Site};
use crate::sync::Mutex;
use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A team's link, lent to one pending collective. Keeping it any longer ends the job, because it could answer for the
/// team's later calls.
pub struct Loan(Arc<Link>);

impl Loan {
    pub(super) fn new(link: &Arc<Link>) -> Self {
        link.lent.store(true, Ordering::Relaxed);
        Self(link.clone())
    }
}

impl Deref for Loan {
    type Target = Link;

    #[inline(always)]
    fn deref(&self) -> &Link {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Pairs with the Acquire in `Deferred::poll`.
        self.0.lent.store(false, Ordering::Release);
    }
}

#[derive(Default)]
pub(crate) struct Deferred {
    /// Those that no thread is polling now.
    tasks: Mutex<Vec<(Arc<Link>, Site, Task)>>,
    /// All of them.
    count: AtomicUsize,
}

impl Deferred {
    #[inline]
    pub fn any(&self) -> bool {
        // Pairs with the Release in `poll`.
        self.count.load(Ordering::Acquire) > 0
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        self.tasks.lock().iter().map(|task| task.0.clone()).collect()
    }

    pub(super) fn add(&self, link: Arc<Link>, site: Site, task: Task) {
        link.busy.store(true, Ordering::Relaxed);
        self.count.fetch_add(1, Ordering::Relaxed);
        self.poll(link.clone(), site, task);
        if self.any() {
            link.pe().service.wake();
        }
    }

    /// Polls each once. No lock is held meanwhile, since a collective may wait for the network. `true` if any moved.
    #[inline]
    pub fn advance(&self) -> bool {
        self.any() && {
            let tasks = std::mem::take(&mut *self.tasks.lock());
            tasks.into_iter().fold(false, |moved, (link, site, task)| self.poll(link, site, task) | moved)
        }
    }

    fn poll(&self, link: Arc<Link>, site: Site, mut task: Task) -> bool {
        let before = link.steps();
        if link.pe().without_unwinding(site, || poll_once(task.as_mut())).is_none() {
            let moved = link.steps() != before;
            self.tasks.lock().push((link, site, task));
            return moved;
        }
        drop(task);
        if link.lent.load(Ordering::Acquire) {
            link.pe().fail(&format!("the pending collective at {} has kept its link", site.at));
        }
        // Pairs with the Acquire in `Link::finish_pending`.
        link.busy.store(false, Ordering::Release);
        self.count.fetch_sub(1, Ordering::Release);
        true
    }
}

impl Link {
    /// Waits until the team has no pending collective.
    #[inline(always)]
    pub(super) fn finish_pending(&self) {
        #[cold]
        fn wait(link: &Link) {
            link.pe().wait(Awaited::Collective(link), || (!link.busy.load(Ordering::Acquire)).then_some(()));
        }
        if self.busy.load(Ordering::Acquire) {
            wait(self);
        }
    }
}

/// A collective that has been started, and that gives a `T`.
///
/// It advances in the background, and whenever this PE waits for anything. The team's next collective finishes it
/// first. Dropping this handle does not cancel it.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let count = world.start_all_reduce(1, |a, b| a + b);
///     // Other work goes here.
///     assert_eq!(count.wait(), world.size());
/// }
/// ```
#[must_use = "the collective goes on, but only `wait` shows that it is over"]
pub struct Pending<T> {
    pub(super) link: Arc<Link>,
    pub(super) result: Arc<Mutex<Option<T>>>,
}

impl<T> Pending<T> {
    /// Waits until the collective is complete on this PE.
    pub fn wait(self) -> T {
        let pe = self.link.pe();
        pe.wait(Awaited::Collective(&self.link), || {
            pe.deferred.advance();
            self.result.lock().take()
        })
    }

    /// Advances the collective, and says whether [`wait`](Self::wait) would return at once.
    #[track_caller]
    pub fn is_complete(&self) -> bool {
        self.link.pe().make_progress(Site::here("is_complete"));
        self.result.lock().is_some()
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("complete", &self.result.lock().is_some()).finish()
    }
}
