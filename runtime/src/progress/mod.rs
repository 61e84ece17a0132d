//! Keeping a PE's communication going: in every wait of the program's, and otherwise on the service thread.

mod contention;
mod idling;
mod service;
mod sleep;
mod tasks;
mod wait;

pub(crate) use tasks::Task;

use crate::error::Result;
use crate::local::layer_above;
use crate::message::{Messenger, SharedEndpoint};
use crate::site::Site;
use std::sync::OnceLock;
use std::time::Instant;

pub(crate) struct Progress {
    messenger: Messenger,
    pub service: service::Service,
    pub tasks: tasks::Tasks,
    pub monitor: OnceLock<Box<dyn Monitor>>,
    /// Whether a wait begins by spinning on memory alone.
    spins: bool,
    /// Whether it does so before it even reads the clock, which a profile would take for communicating.
    spins_untimed: bool,
}

layer_above!(Progress, messenger: Messenger);

/// A team's current collective.
pub(crate) trait Collective: Send + Sync {
    /// Rises whenever it gets anywhere.
    fn steps(&self) -> u64;
    /// The PE that it last blocked on.
    fn blocked_on(&self) -> usize;
    /// The call, for a report.
    fn describe(&self) -> String;
    /// Has that PE check that it is in the same collective.
    fn compare_calls(&self);
}

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited<'a> {
    Collective(&'a dyn Collective),
    /// An endpoint's traffic toward a PE.
    Network(Site, &'a SharedEndpoint, usize),
    /// A store to this PE's memory: at this offset, if only one word matters.
    Store(Site, Option<usize>),
    /// Whatever the call waits for.
    Call(Site),
}

/// Is told of long waits.
pub(crate) trait Monitor: Send + Sync {
    /// Called again and again by a thread that has waited `since` then. It may give the wait a `number`.
    fn waiting(&self, awaited: Awaited<'_>, since: Instant, number: &mut Option<u64>);
    fn ended(&self, number: u64);
    /// Called after a test that ran from `start` has failed, and with `None` after one has succeeded.
    fn tested(&self, failure: Option<(Site, Instant)>);
    /// Called by the service thread, at least ten times a second.
    fn tick(&self);
}

impl Progress {
    pub fn new(messenger: Messenger) -> Result<Self> {
        let spins =
            !messenger.oversubscribed && messenger.net.is_none() && messenger.boot.scheduler().is_none();
        let spins_untimed = spins && !messenger.settings.is_profiled();
        let (tasks, monitor) = Default::default();
        Ok(Self { messenger, service: service::Service::new()?, tasks, monitor, spins, spins_untimed })
    }

    /// Sends what the calling thread's context holds.
    #[inline]
    pub fn send_what_is_held(&self) {
        self.own_endpoint().into_iter().for_each(|endpoint| self.flush(endpoint));
    }

    /// The endpoint of the calling thread's context, if it has one.
    #[inline]
    pub fn own_endpoint(&self) -> Option<&SharedEndpoint> {
        self.net.as_ref().and_then(|net| Some(net.endpoint(net.current()?.endpoint)))
    }
}
