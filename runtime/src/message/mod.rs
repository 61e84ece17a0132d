//! Active messages: bytes for a handler on another PE.
//!
//! On the node they go through the target's ring, and beyond it in batches. Those from one PE to another are handled in
//! the order in which they were sent. A handler runs on whichever thread polls, with no lock held that sending takes,
//! so it may reply. It must not wait.

pub(crate) mod channels;
mod coalescing;
mod completion;
mod contexts;
mod credit;
mod endpoint;
mod net;
mod node;
mod outstanding;
pub(crate) mod rendezvous;
mod requests;
mod stream;
mod telling;
mod waking;

pub(crate) use completion::EVERY_CONTEXT;
pub(crate) use contexts::{ContextId, ContextLease};
pub(crate) use endpoint::Streams;
pub(crate) use net::{Listening, Net, SharedEndpoint};
pub(crate) use outstanding::Access;
pub(crate) use requests::{Destination, Replies};
pub(crate) use stream::{MAX_BODY, Peer};
pub use telling::OpenSpan;

use crate::local::{Local, layer_above};
use crate::memory::racy::Source;
use crate::observe::Observers;
use std::borrow::Cow;
use std::fs::File;
use std::sync::OnceLock;

/// Every handler's id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handler {
    /// This layer's own: an endpoint's name, the replies to requests, and a channel's messages and credit.
    Name,
    Replies,
    Channel,
    Credit,
    /// Puts, gets and atomics.
    Rma,
    /// The news that a block is free, and its acknowledgement.
    Release,
    /// The records and clocks of a profile.
    Profile,
    /// The logs of the race detector.
    Races,
    /// The questions and answers of the mismatch report, and those of the stall report.
    Compare,
    Difference,
    Survey,
    Status,
}

const HANDLERS: usize = Handler::Status as usize + 1;

pub(crate) struct Message<'a> {
    pub from: Peer,
    /// The endpoint that it came to, unless it came through the ring.
    endpoint: Option<&'a SharedEndpoint>,
    pub body: Cow<'a, [u8]>,
}

/// Why a handler ends the job. That happens once the thread has stopped dispatching, since ending takes messages too.
pub(crate) enum Fault {
    Damaged,
    Report(String),
}

type Callback = Box<dyn Fn(&Messenger, Message<'_>) -> Result<(), Fault> + Send + Sync>;

pub(crate) struct Messenger {
    /// Only if the job spans nodes. It is dropped before the segments, which are registered with it.
    pub net: Option<Net>,
    local: Local,
    handlers: [OnceLock<Callback>; HANDLERS],
    inbox: node::Inbox,
    pub channels: channels::Channels,
    pub observers: Observers,
    /// If the job spans nodes: for each PE of this node, the eventfd that ends its sleep on the network's descriptor.
    eventfds: Vec<File>,
}

layer_above!(Messenger, local: Local);

impl Messenger {
    pub fn new(local: Local, net: Option<Net>, eventfds: Vec<File>) -> Self {
        let (handlers, inbox, channels, observers) = Default::default();
        let this = Self { net, local, handlers, inbox, channels, observers, eventfds };
        this.register(Handler::Name, |this, message| this.on_endpoint(message, Streams::learn_name));
        this.register(Handler::Replies, |this, message| this.on_endpoint(message, Streams::take_replies));
        this.register(Handler::Channel, |this, message| this.channels.file(message, true));
        this.register(Handler::Credit, |this, message| this.channels.file(message, false));
        this
    }

    /// Each id gets its handler once, before anything is polled.
    pub fn register(
        &self,
        id: Handler,
        handler: impl Fn(&Self, Message<'_>) -> Result<(), Fault> + Send + Sync + 'static,
    ) {
        assert!(self.handlers[id as usize].set(Box::new(handler)).is_ok(), "a handler is registered once");
    }

    fn dispatch(&self, id: usize, message: Message<'_>) -> Result<(), Fault> {
        self.handlers.get(id).and_then(OnceLock::get).ok_or(Fault::Damaged)?(self, message)
    }

    #[cold]
    fn report(&self, fault: Fault) -> ! {
        match fault {
            Fault::Damaged => self.fail("a damaged message came from another PE"),
            Fault::Report(report) => self.end_job(1, &report),
        }
    }

    /// Sends a message in two parts, which arrive as one, without delay. `false` if there is no room now.
    pub fn try_send(&self, to: usize, handler: Handler, parts: [Source<'_>; 2]) -> bool {
        match self.neighbour(to) {
            Some(index) => self.try_send_on_node(index, handler, parts),
            None => self.send_off_node(to, handler, parts, false),
        }
    }

    /// As `try_send`, but it keeps a copy until there is room. It is for replies and reports, which are few.
    pub fn send(&self, to: usize, handler: Handler, parts: [Source<'_>; 2]) {
        match self.neighbour(to) {
            Some(index) => self.send_on_node(index, handler, parts),
            None => _ = self.send_off_node(to, handler, parts, true),
        }
    }
}
