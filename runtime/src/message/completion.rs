//! Starting operations on an endpoint in the right order, and finding out that they are complete.
//!
//! An operation is a *record* in the stream toward its target, or is *direct*: a write, read or atomic of the network.
//! Records keep their order. Any other two on the same bytes, or on two sides of a fence, are ordered by having the
//! later one wait. Records that fetch nothing are acknowledged together, and only on request or with other traffic.
//!
//! The contexts that share an endpoint have a bit each, so that none waits for what only the others have started.
#![allow(unsafe_code)]

use super::outstanding::{Access, EndsWhen, Outstanding, overlap};
use super::stream::{Peer, PeerStream, Unsettled};
use super::{Destination, Handler, Streams};
use crate::error::Result;
use crate::transport::{Operation, Remote, WriteOrder};
use std::ops::Range;

pub(crate) const EVERY_CONTEXT: u64 = u64::MAX;
/// A fence that leaves more than this outstanding asks for acknowledgements, which keeps the searches short.
const MAX_FENCED: usize = 128;

/// The operations of `contexts` with tickets below `end` must take effect before their later writes.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    contexts: u64,
    end: u64,
    /// Whether that includes writes to other PEs than their own target.
    across: bool,
}

impl Access {
    /// Makes this one of the operations that the acknowledgement of the open batch completes.
    #[inline(always)]
    fn add_to(&self, stream: &mut PeerStream) {
        let (Self { range, context, .. }, batch) = (self, stream.open_number());
        let all = stream.unsettled.get_or_insert(Unsettled { range: range.clone(), contexts: 0, batch });
        let range = all.range.start.min(range.start)..all.range.end.max(range.end);
        *all = Unsettled { range, contexts: all.contexts | context, batch };
    }
}

impl Streams {
    /// Counts a write of `context` to `pe`, and says whether it is probably a flag: it is the first after a fence, or the
    /// first since then to a PE that was written to before it.
    pub fn take_flag(&mut self, context: u64, pe: usize) -> bool {
        let take = |contexts: &mut u64| std::mem::replace(contexts, *contexts & !context) & context != 0;
        let stream = self.streams.get_mut(&Peer::home(pe));
        take(&mut self.after_fence) | stream.is_some_and(|stream| take(&mut stream.after_fence))
    }

    /// The stream of an access, unless that has to go through `record`: it may have to wait, or may be a flag.
    #[inline(always)]
    fn appendable_stream(&mut self, access: &Access) -> Option<&mut PeerStream> {
        let stream = self.streams.get_mut(&Peer::home(access.pe))?;
        let is_fenced = access.writes
            && ((self.after_fence | stream.after_fence) & access.context != 0
                || self.fences.iter().any(|fence| fence.across));
        (!is_fenced && stream.direct == 0).then_some(stream)
    }

    /// As `record` with no reply, if that only takes adding `len` bytes to a batch that is being held. Gives the batch to
    /// add them to.
    #[inline(always)]
    pub fn append(&mut self, access: &Access, len: usize) -> Option<&mut Vec<u8>> {
        let stream = self.appendable_stream(access)?;
        (stream.is_listed && stream.extend(Handler::Rma, len).is_some()).then_some(())?;
        access.add_to(stream);
        stream.extend(Handler::Rma, len)
    }

    /// As `record` with a reply, if that only takes adding to a request that is being held. Gives its ticket.
    ///
    /// # Safety
    /// As for `record`.
    #[inline(always)]
    pub unsafe fn append_request(
        &mut self,
        access: &Access,
        len: usize,
        Destination(sink, blocks): Destination<'_>,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Option<u64> {
        self.may_request().then_some(())?;
        let stream = self.appendable_stream(access)?;
        (!stream.requests.is_empty() && stream.takes_request(len)).then_some(())?;
        write(stream.extend(Handler::Rma, len)?);
        // SAFETY: the caller's promise.
        Some(self.expect_reply(access, Destination(unsafe { sink.unbound() }, blocks)))
    }

    /// Holds a record of at most `len` bytes, which `write` appends. Gives the tickets to wait for if there is a `reply`,
    /// or `None` if it cannot go yet. A flag is [sent soon](Self::send_soon).
    ///
    /// # Safety
    /// `reply` stays valid until its ticket is gone or the endpoint is closed.
    pub unsafe fn record(
        &mut self,
        access: &Access,
        len: usize,
        reply: Option<Destination<'_>>,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<Option<Range<u64>>> {
        let peer = Peer::home(access.pe);
        if reply.is_some() && !self.stream(peer)?.takes_request(len) {
            self.stream(peer)?.close();
        }
        if reply.is_some() && !self.may_request() || !self.has_room(peer)? || self.must_wait(access, true)? {
            return Ok(None);
        }
        self.hold(peer, Handler::Rma, len, true, write)?;
        let tickets = match reply {
            Some(Destination(sink, blocks)) => {
                // SAFETY: the caller's promise.
                let ticket = self.expect_reply(access, Destination(unsafe { sink.unbound() }, blocks));
                ticket..ticket + 1
            }
            None => self.leave_unsettled(access).map(|()| 0..0)?,
        };
        if access.writes && self.take_flag(access.context, access.pe) {
            self.send_soon(access.pe)?;
        }
        Ok(Some(tickets))
    }

    /// Starts a direct operation, and gives its ticket. `order` is the network's trait.
    ///
    /// # Safety
    /// As for [`Endpoint::post`](crate::transport::Endpoint::post).
    pub unsafe fn post(
        &mut self,
        access: &Access,
        at: Remote,
        operation: Operation<'_>,
        order: WriteOrder,
        fenced: bool,
    ) -> Result<Option<u64>> {
        let address = self.stream(Peer::home(access.pe))?.address.expect("a home endpoint has an address");
        if access.context != 0 && self.must_wait(access, false)? {
            return Ok(None);
        }
        // A flag must not queue behind a long transfer.
        self.send_urgent()?;
        let ticket = self.outstanding.next();
        // SAFETY: the caller's promise.
        if !unsafe { self.endpoint.post(address, at, operation, ticket, fenced) }? {
            return Ok(None);
        }
        if order == WriteOrder::Stream && self.stream(Peer::home(access.pe))?.credit.spent == 0 {
            // Only a message tells the two ends that they are connected.
            self.stream(Peer::home(access.pe))?.request_acknowledgement(1);
            self.mark_due(Peer::home(access.pe));
        }
        let ends_when = match (order, operation) {
            (WriteOrder::Stream, Operation::Write(_)) => EndsWhen::Sent,
            (WriteOrder::BeforeMessages, Operation::Write(_)) => EndsWhen::Delivered,
            _ => EndsWhen::Complete,
        };
        self.outstanding.add(Outstanding { access: access.clone(), borrows: operation.borrows(), ends_when });
        match ends_when {
            EndsWhen::Complete => self.stream(Peer::home(access.pe))?.direct += 1,
            EndsWhen::Sent if access.context != 0 => self.leave_unsettled(access)?,
            _ => {}
        }
        Ok(Some(ticket))
    }

    fn leave_unsettled(&mut self, access: &Access) -> Result<()> {
        let stream = self.stream(Peer::home(access.pe))?;
        access.add_to(stream);
        if !std::mem::replace(&mut stream.is_listed, true) {
            self.unsettled.push(access.pe);
        }
        Ok(())
    }

    /// Whether an earlier operation is in the way. If so, it has been asked to complete.
    fn must_wait(&mut self, access: &Access, in_stream: bool) -> Result<bool> {
        let Access { pe, ref range, writes, context } = *access;
        let stream = self.stream(Peer::home(pe))?;
        let meets_records = !in_stream
            && stream
                .unsettled
                .as_ref()
                .is_some_and(|all| all.contexts & context != 0 && overlap(&all.range, range));
        let may_conflict = !in_stream || stream.direct > 0;
        if meets_records || may_conflict && self.outstanding.conflict(access, in_stream) {
            return self.settle(context, Some(pe)).map(|_| true);
        }
        self.drop_passed_fences();
        let holds_back = |fence: &&Fence| {
            let may_be_overtaken = |old: &Outstanding| {
                old.is_of(fence.contexts, (!fence.across).then_some(pe)) && !old.precedes(pe, in_stream)
            };
            fence.contexts & context != 0 && self.outstanding.among(0..fence.end).any(may_be_overtaken)
        };
        let Some(&fence) = self.fences.iter().filter(|_| writes).find(holds_back) else { return Ok(false) };
        self.request(fence.contexts, (!fence.across).then_some(pe), fence.end).map(|()| true)
    }

    fn drop_passed_fences(&mut self) {
        self.fences
            .retain(|fence| self.outstanding.among(0..fence.end).any(|old| old.is_of(fence.contexts, None)));
    }

    /// Gives a ticket to the unsettled operations of `contexts` toward `only`, or toward all. Gives the next ticket.
    ///
    /// Operations of one batch end together, so they share a ticket however many fences come between them.
    fn number(&mut self, contexts: u64, only: Option<usize>) -> u64 {
        self.unsettled.retain(|&pe| {
            let stream = self.streams.get_mut(&Peer::home(pe)).expect("a stream that is listed exists");
            let is_wanted =
                |all: &mut Unsettled| all.contexts & contexts != 0 && only.is_none_or(|only| only == pe);
            if let Some(Unsettled { range, contexts, batch }) = stream.unsettled.take_if(is_wanted) {
                let access = Access { pe, range, writes: true, context: contexts };
                if let Some((_, ticket)) = stream.numbered.filter(|numbered| numbered.0 == batch) {
                    self.outstanding.widen(ticket, &access);
                } else {
                    stream.numbered = Some((batch, self.outstanding.next()));
                    let ends_when = EndsWhen::Acknowledged(batch);
                    self.outstanding.add(Outstanding { access, borrows: false, ends_when });
                    stream.settling += 1;
                }
            }
            stream.is_listed = stream.unsettled.is_some();
            stream.is_listed
        });
        self.outstanding.next()
    }

    /// Asks for the acknowledgements that such operations with tickets below `end` wait for, and sends what is held.
    fn request(&mut self, contexts: u64, only: Option<usize>, end: u64) -> Result<()> {
        let ours = self.outstanding.among(0..end).filter(|old| old.is_of(contexts, only));
        let batches = ours.filter_map(|old| {
            if let EndsWhen::Acknowledged(batch) = old.ends_when {
                Some((Peer::home(old.access.pe), batch))
            } else {
                None
            }
        });
        for (peer, batch) in batches.collect::<Vec<_>>() {
            self.stream(peer)?.request_acknowledgement(batch);
            self.mark_due(peer);
        }
        self.flush()
    }

    /// Starts completing all that `contexts` have toward `only`, or toward all. Gives the end of their tickets.
    pub fn settle(&mut self, contexts: u64, only: Option<usize>) -> Result<u64> {
        let end = self.number(contexts, only);
        self.request(contexts, only, end).map(|()| end)
    }

    /// Orders the operations of `contexts` before their later writes: to the same PE, or if `across` to any. It sends
    /// nothing. `true` if any is incomplete.
    pub fn fence(&mut self, contexts: u64, across: bool) -> Result<bool> {
        let direct = self.outstanding.among(self.last_fence..u64::MAX).filter(|old| old.access.writes);
        for pe in self.unsettled.iter().copied().chain(direct.map(|old| old.access.pe)) {
            self.streams.get_mut(&Peer::home(pe)).expect("it has been written to").after_fence |= contexts;
        }
        let end = self.number(contexts, None);
        self.last_fence = end;
        self.fences.retain(|fence| (fence.contexts, fence.across) != (contexts, across));
        self.fences.push(Fence { contexts, end, across });
        self.after_fence |= contexts;
        self.drop_passed_fences();
        if self.outstanding.len() > MAX_FENCED {
            self.request(contexts, None, end)?;
        }
        Ok(self.fences.iter().any(|fence| fence.contexts == contexts))
    }

    /// Starts completing what the fences of `contexts` put before a write to any PE. Gives the end of its tickets, if
    /// anything is left.
    pub fn settle_fences(&mut self, contexts: u64) -> Result<Option<u64>> {
        self.drop_passed_fences();
        let fences = self.fences.iter().filter(|fence| fence.across && fence.contexts & contexts != 0);
        let Some(end) = fences.map(|fence| fence.end).max() else { return Ok(None) };
        self.request(contexts, None, end).map(|()| Some(end))
    }

    /// Whether a fence of all contexts at once may be incomplete.
    pub fn has_common_fence(&self) -> bool {
        self.fences.iter().any(|fence| fence.contexts == EVERY_CONTEXT)
    }

    /// The operations with these tickets that have not ended.
    pub fn among(&self, tickets: Range<u64>) -> impl Iterator<Item = &Outstanding> {
        self.outstanding.among(tickets)
    }
}
