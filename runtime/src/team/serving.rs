//! What a collective needs when the program's own code runs inside it: its handlers, its waits and its threads.

use super::communicator::Communicator;
use crate::message::OpenSpan;
use crate::observe::Event;
use crate::observe::span::{Cause, Span};
use crate::profile::Activity;
use crate::progress::{Awaited, Collective};
use crate::site::{RemoteCall, Site};
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};

/// The program's call within a collective.
struct Inner<'a>(&'a Communicator, Site);

impl Communicator {
    /// Repeats `ready` until it gives something. The stall report shows the wait as `call`, made `at` that place.
    #[inline(always)]
    pub fn wait_in<R>(
        &self,
        call: &'static str,
        at: &'static Location<'static>,
        ready: impl FnMut() -> Option<R>,
    ) -> R {
        self.pe().wait(Awaited::Collective(&Inner(self, Site { call, at })), ready)
    }

    /// Has observers take what follows for the program's code in the current collective.
    #[inline]
    pub fn body_span(&self) -> OpenSpan<'_> {
        self.pe().span(|| Span::Body(self.history.latest_place()))
    }

    /// Has them take it for that collective's own work, within the program's code.
    #[inline(always)]
    pub fn work_span(&self) -> OpenSpan<'_> {
        self.pe().span(|| Span::Rest(self.history.latest_place()))
    }

    /// Has them take it for the program's `call`, which waits for a message.
    #[inline(always)]
    pub fn wait_span(&self, call: &'static str, at: &'static Location<'static>) -> OpenSpan<'_> {
        let span = self.pe().call_span(Activity::Wait, Site { call, at });
        self.pe().tell(|| Event::Awaits(Cause::Message));
        span
    }

    /// Tells them what the running handler has been given by `member`.
    #[inline(always)]
    pub fn note_handled(&self, member: usize, calls: usize, bytes: usize) {
        self.pe().tell(|| Event::Handled { pe: self.world_rank(member), calls, bytes });
    }

    /// Runs `handler`, and adds `call` to the report of any failure in it. A collective in it is such a failure.
    #[inline]
    pub fn run_handler<R>(&self, call: &Rc<RemoteCall>, handler: impl FnOnce() -> R) -> R {
        let _span = self.pe().span(|| Span::Remote(call));
        self.pe().run_handler(Site { call: Site::COLLECTIVE, at: self.history.latest_place() }, call, handler)
    }

    /// Ends the job with a report that names this PE and `cause`.
    #[cold]
    pub fn fail(&self, cause: &str) -> ! {
        self.pe().fail(cause)
    }

    /// Makes a wait for the current collective look again, from any thread.
    pub fn waker(&self) -> Waker {
        struct Doorbell(Arc<super::Runtime>);
        impl Wake for Doorbell {
            fn wake(self: Arc<Self>) {
                self.wake_by_ref();
            }

            fn wake_by_ref(self: &Arc<Self>) {
                self.0.wake_own(None);
            }
        }
        Arc::new(Doorbell(self.members.pe.clone())).into()
    }
}

impl Collective for Inner<'_> {
    fn steps(&self) -> u64 {
        self.0.steps()
    }

    fn blocked_on(&self) -> usize {
        self.0.blocked_on()
    }

    fn describe(&self) -> String {
        format!("called {} at {}, after it had {}", self.1.call, self.1.at, self.0.describe())
    }

    fn compare_calls(&self) {
        self.0.compare_calls();
    }
}
