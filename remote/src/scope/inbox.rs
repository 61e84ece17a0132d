//! Turning the [records](crate::record) that have come into runs of calls and replies.

use super::{Scope, Server};
use crate::codec::{MAX_MESSAGE, Reader};
use crate::record::{DEFINITION, Head, PART, REPLIES, ROOM};
use foldhash::fast::FixedState;
use pgas_runtime::support::RemoteCall;
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Default)]
pub(super) struct Inbox {
    /// By source and number: the method, and the call as a report shows it.
    defined: HashMap<(usize, u32), (u16, Rc<RemoteCall>), FixedState>,
    /// By source, the parts of a long body that have come.
    parts: HashMap<usize, Vec<u8>, FixedState>,
}

impl Scope<'_> {
    /// Relays or runs what is in a batch from `peer`. `None` if it is damaged.
    #[inline]
    pub(super) fn unpack(
        &self,
        server: &dyn Server,
        hop: usize,
        peer: usize,
        mut batch: &[u8],
    ) -> Option<()> {
        let (grid, inbox) = (self.outbox.borrow().queues.grid, &mut *self.inbox.borrow_mut());
        while !batch.is_empty() {
            let (Head { rank, kind }, body) =
                Head::split(&mut batch).filter(|(head, _)| head.rank < grid.size)?;
            if hop + 1 < grid.hops {
                self.outbox.borrow_mut().append(1, grid.lane(1, rank), Head { rank: peer, kind }, body);
                continue;
            }
            let source = if hop == 0 { peer } else { rank };
            if kind == PART {
                let parts = inbox.parts.entry(source).or_default();
                (parts.len() <= MAX_MESSAGE + ROOM).then(|| parts.extend_from_slice(body))?;
            } else if !inbox.parts.is_empty()
                && let Some(mut whole) = inbox.parts.remove(&source)
            {
                whole.extend_from_slice(body);
                self.accept(server, inbox, source, kind, Reader(&whole))?;
            } else {
                self.accept(server, inbox, source, kind, Reader(body))?;
            }
        }
        Some(())
    }

    fn accept(
        &self,
        server: &dyn Server,
        inbox: &mut Inbox,
        source: usize,
        kind: u32,
        mut body: Reader<'_>,
    ) -> Option<()> {
        match kind {
            DEFINITION => {
                let (kind, method, at): (u32, u16, String) = body.get().ok()?;
                let (name, pe) = (server.name_of(method)?, self.comm.world_rank(source));
                let call = RemoteCall { method: name, pe, at };
                inbox.defined.insert((source, kind), (method, call.into()));
            }
            REPLIES => {
                let mut tickets = self.tickets.borrow_mut();
                while body.has_more() {
                    tickets.deliver(body.get().ok()?, body.get_bytes().ok()?)?;
                }
            }
            _ => {
                let (method, call) = inbox.defined.get(&(source, kind))?;
                self.caller.set(Some(source));
                self.comm.run_handler(call, || {
                    let bytes = body.0.len();
                    let outcome = self.without_waiting(|| server.run(*method, body));
                    let calls = outcome.unwrap_or_else(|cause| self.comm.fail(&cause.to_string()));
                    self.comm.note_handled(source, calls, bytes);
                });
                self.caller.set(None);
            }
        }
        Some(())
    }
}
