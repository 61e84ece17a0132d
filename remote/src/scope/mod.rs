//! The part of a scope of calls that does not depend on the service's type.
//!
//! It is an [`Engine`] with one generation, so every batch is handled as soon as it is taken. A call from the body may
//! wait for room, and runs handlers meanwhile. No handler can run while the service's state is borrowed. Calls are then
//! only queued, and a wait is an error.

mod inbox;
mod outbox;

use crate::codec::{Reader, Undecodable, Unsendable, Writer, Written};
use crate::record::{Batch, Site};
use crate::tickets::Tickets;
use inbox::Inbox;
use outbox::Outbox;
use pgas_collectives::batching::{Engine, Grid, Queues, Route};
use pgas_runtime::support::{Communicator, MAX_BODY};
use std::cell::{Cell, RefCell, RefMut};
use std::ops::DerefMut;
use std::panic::Location;

/// The service of a scope.
pub(crate) trait Server {
    fn name_of(&self, method: u16) -> Option<&'static str>;
    /// Runs all the calls of a run, and gives their number.
    fn run(&self, method: u16, calls: Reader<'_>) -> Result<usize, Undecodable>;
    /// See [`Engine::has_work`].
    fn has_work(&self) -> bool;
    fn work(&self);
}

pub(crate) struct Scope<'a> {
    pub comm: &'a Communicator,
    outbox: RefCell<Outbox>,
    inbox: RefCell<Inbox>,
    pub tickets: RefCell<Tickets>,
    /// The member whose calls are running.
    pub caller: Cell<Option<usize>>,
    is_state_borrowed: Cell<bool>,
}

impl<'a> Scope<'a> {
    pub fn new(comm: &'a Communicator, route: Route) -> Self {
        let outbox = RefCell::new(Outbox::new(Grid::new(route, comm.rank(), comm.size())));
        let (inbox, tickets, caller, is_state_borrowed) = Default::default();
        Self { comm, outbox, inbox, tickets, caller, is_state_borrowed }
    }

    /// Queues a call for `target`, whose arguments `write` writes: at least one byte.
    #[inline(always)]
    pub fn send(
        &self,
        server: &dyn Server,
        target: usize,
        site: Site,
        write: impl FnOnce(&mut Writer<'_>) -> Written,
    ) {
        let mut outbox = self.outbox.borrow_mut();
        let (bytes, limit) = match outbox.continued(target, site) {
            Some(bytes) => (bytes, MAX_BODY),
            None => self.begin_run(&mut outbox, target, site),
        };
        let start = bytes.len();
        if let Err(cause) = write(&mut Writer::new(bytes)) {
            refuse(self.comm, Some(target), site, cause);
        }
        // Handlers run only once the call is queued, so that theirs cannot overtake it.
        if bytes.len() > limit {
            drop(outbox);
            self.make_room(server, target, start);
        }
    }

    /// Gives the batch, and the length past which the caller must make room.
    #[inline(never)]
    fn begin_run<'o>(&self, outbox: &'o mut Outbox, target: usize, site: Site) -> (&'o mut Vec<u8>, usize) {
        check_target(self.comm, target, site);
        // A body that flushes after every call never fills a batch, but must heed a hold all the same.
        let must_wait = outbox.queues.is_held() && !self.is_state_borrowed.get();
        (outbox.begin_run(target, site), if must_wait { 0 } else { MAX_BODY })
    }

    #[cold]
    fn make_room(&self, server: &dyn Server, target: usize, start: usize) {
        self.outbox.borrow_mut().carry_over(target, start);
        match self.is_state_borrowed.get() {
            true => _ = self.outbox.borrow_mut().queues.send(self.comm),
            false => Turn { scope: self, server }.keep_up(),
        }
    }

    /// Runs `work`, which borrows the state.
    #[inline]
    pub fn without_waiting<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Borrow<'a>(&'a Cell<bool>);
        impl Drop for Borrow<'_> {
            #[inline]
            fn drop(&mut self) {
                self.0.set(false);
            }
        }
        self.is_state_borrowed.set(true);
        let _borrow = Borrow(&self.is_state_borrowed);
        work()
    }

    /// Ends the job if the state is borrowed, since `call` needs it or lets handlers run.
    #[inline]
    pub fn check_state_is_free(&self, call: &str, at: &Location<'_>) {
        if self.is_state_borrowed.get() {
            let advice = "Nothing else runs on this PE until that returns, so it may only make one-way calls";
            self.comm.fail(&format!("`{call}` at {at} would deadlock inside a handler or `local`. {advice}"));
        }
    }

    /// The engine, for the program's `call`.
    #[inline]
    pub fn turn<'t>(&'t self, server: &'t dyn Server, call: &str, at: &Location<'_>) -> Turn<'t, 'a> {
        self.check_state_is_free(call, at);
        Turn { scope: self, server }
    }

    /// Sends what is held, and runs calls until `is_ready`.
    #[inline]
    pub fn wait_until(
        &self,
        server: &dyn Server,
        (call, at): (&'static str, &'static Location<'static>),
        mut is_ready: impl FnMut() -> bool,
    ) {
        let mut turn = self.turn(server, call, at);
        let _span = self.comm.wait_span(call, at);
        turn.flush();
        self.comm.wait_in(call, at, || {
            while !is_ready() {
                turn.step_when_idle().then_some(())?;
            }
            Some(())
        });
    }

    /// Sends what is held, and runs calls until the reply for `ticket` has come.
    pub fn wait_for_reply(&self, server: &dyn Server, ticket: u32, at: &'static Location<'static>) {
        let has_come = || self.tickets.borrow_mut().look(ticket, None).is_some();
        // Not flushing for a reply that has come lets a pipeline of calls share batches.
        if !has_come() {
            self.wait_until(server, ("wait", at), has_come);
        }
    }

    /// Runs calls until none is left anywhere, and gives the sum of the members' `marks`.
    pub fn finish(&self, server: &dyn Server, marks: u64) -> u64 {
        Turn { scope: self, server }.finish(marks)
    }
}

#[inline]
pub(crate) fn check_target(comm: &Communicator, target: usize, site: Site) {
    let size = comm.size();
    assert!(target < size, "rank {target} is out of range for a team of {size} PEs, at {}", site.at);
}

/// Ends the job because a call to `target`, or to all, cannot be written.
#[cold]
pub(crate) fn refuse(comm: &Communicator, target: Option<usize>, site: Site, cause: Unsendable) -> ! {
    let target = target.map_or("all".to_owned(), |target| format!("PE {}", comm.world_rank(target)));
    match site.method {
        Site::REPLY => comm.fail(&format!("a result cannot be sent to {target}: {cause}")),
        _ => comm.fail(&format!("the call at {} cannot be sent to {target}: {cause}", site.at)),
    }
}

/// A scope whose state is free, so that handlers may run.
pub(crate) struct Turn<'t, 'a> {
    scope: &'t Scope<'a>,
    server: &'t dyn Server,
}

impl<'a> Engine<'a> for Turn<'_, 'a> {
    type Batch = Batch;

    #[inline]
    fn comm(&self) -> &'a Communicator {
        self.scope.comm
    }

    #[inline]
    fn queues(&mut self) -> impl DerefMut<Target = Queues<Batch>> {
        RefMut::map(self.scope.outbox.borrow_mut(), |outbox| &mut outbox.queues)
    }

    #[inline]
    fn take_open(&mut self, hop: usize, lane: usize) -> Batch {
        self.scope.outbox.borrow_mut().take_open(hop, lane)
    }

    fn handle(&mut self, hop: usize, peer: usize, batch: &Batch) {
        let comm = self.scope.comm;
        if self.scope.unpack(self.server, hop, peer, &batch.0).is_none() {
            comm.fail(&format!("a damaged batch of calls came from PE {}", comm.world_rank(peer)));
        }
    }

    fn has_work(&mut self) -> bool {
        self.server.has_work()
    }

    fn work(&mut self) {
        let _span = self.scope.comm.body_span();
        self.server.work();
    }
}
