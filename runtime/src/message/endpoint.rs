//! One endpoint and its streams: sending batches, and taking in what has come. Nothing here waits, and no handler runs.

use super::coalescing::Coalescing;
use super::completion::Fence;
use super::net::{Homes, MAX_ENDPOINTS};
use super::outstanding::{EndsWhen, Tickets};
use super::stream::{Header, Peer, PeerStream};
use super::{Handler, Message};
use crate::boot::Boot;
use crate::error::{Error, Result};
use crate::hash::Table;
use crate::transport::{Endpoint, MAX_MESSAGE, NetEvent, Remote};
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// The most peers for which batches are held at once.
const MAX_HELD: usize = 256;

pub(crate) struct Streams {
    pub endpoint: Box<dyn Endpoint>,
    /// The regions whose keys have been looked up, by PE and region.
    pub regions: Table<(usize, usize), Remote>,
    homes: Arc<Homes>,
    /// For its clock.
    boot: Arc<dyn Boot>,
    header: Header,
    max_batch: usize,
    /// Each is made on first use.
    pub(super) streams: Table<Peer, PeerStream>,
    /// The peers with something to send, and buffers for batches.
    due: Vec<Peer>,
    spare: Vec<Vec<u8>>,
    coalescing: Coalescing,
    /// Batches that are next to be handled, and those that have overtaken an earlier one.
    arrived: Vec<Vec<u8>>,
    early: Table<(Peer, u64), Vec<u8>>,
    /// Whether a thread is handling batches. It handles those that come meanwhile too, which keeps their order.
    dispatching: bool,

    pub(super) outstanding: Tickets,
    /// What the requests of all streams await, in bytes.
    pub(super) awaited: usize,
    /// The PEs whose streams may be unsettled.
    pub(super) unsettled: Vec<usize>,
    pub(super) fences: Vec<Fence>,
    /// A bit for each context whose next write is the first after a fence.
    pub(super) after_fence: u64,
    /// The next ticket at the time of the last fence.
    pub(super) last_fence: u64,
}

impl Streams {
    pub(super) fn new(
        endpoint: Box<dyn Endpoint>,
        homes: Arc<Homes>,
        boot: Arc<dyn Boot>,
        secret: u64,
        me: Peer,
        max_batch: usize,
    ) -> Self {
        let header = Header { secret, from: me, wants_acknowledgement: false, number: 0, consumed: 0 };
        let (regions, streams, due, spare, arrived, early, dispatching) = Default::default();
        let (outstanding, awaited, unsettled, fences, after_fence, last_fence) = Default::default();
        Self {
            endpoint,
            regions,
            homes,
            boot,
            header,
            max_batch,
            streams,
            due,
            spare,
            coalescing: Coalescing::default(),
            arrived,
            early,
            dispatching,
            outstanding,
            awaited,
            unsettled,
            fences,
            after_fence,
            last_fence,
        }
    }

    /// The stream toward `peer`. Peers know the names of home endpoints only, so any other begins by giving its own.
    pub(super) fn stream(&mut self, peer: Peer) -> Result<&mut PeerStream> {
        Ok(match self.streams.entry(peer) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut stream = PeerStream::new(self.max_batch);
                if peer == Peer::home(peer.pe()) {
                    stream.address = Some(self.endpoint.resolve(self.homes.name(peer.pe()))?);
                }
                if self.header.from != Peer::home(self.header.from.pe()) {
                    let name = self.endpoint.name();
                    stream.begin(Handler::Name, name.len(), &mut self.spare).extend_from_slice(name);
                }
                new.insert(stream)
            }
        })
    }

    pub(super) fn learn_name(&mut self, message: &Message<'_>) -> Option<()> {
        self.streams.get_mut(&message.from)?.address = Some(self.endpoint.resolve(&message.body).ok()?);
        Some(())
    }

    /// Notes that a stream has something to send.
    pub(super) fn mark_due(&mut self, peer: Peer) {
        if self.streams.get_mut(&peer).is_some_and(|stream| !std::mem::replace(&mut stream.is_due, true)) {
            self.due.push(peer);
        }
    }

    /// Whether `peer` takes another message from the program, after sending what the network has room for.
    pub(super) fn has_room(&mut self, peer: Peer) -> Result<bool> {
        if self.due.len() >= MAX_HELD {
            self.flush()?;
        }
        if !self.stream(peer)?.is_backed_up() {
            return Ok(true);
        }
        self.transmit(peer)?;
        Ok(!self.stream(peer)?.is_backed_up())
    }

    /// Holds a message of `len` bytes, which `write` appends. If `joins`, it may become part of the message before it.
    pub(super) fn hold(
        &mut self,
        peer: Peer,
        handler: Handler,
        len: usize,
        joins: bool,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        if !std::mem::replace(&mut self.stream(peer)?.is_due, true) {
            self.due.push(peer);
        }
        let stream = self.streams.get_mut(&peer).expect("it has just been made");
        match stream.extend(handler, len).filter(|_| joins) {
            Some(batch) => write(batch),
            None => write(stream.begin(handler, len, &mut self.spare)),
        }
        // A batch that this has filled leaves now.
        if stream.is_backed_up() { self.transmit(peer).map(drop) } else { Ok(()) }
    }

    fn transmit(&mut self, peer: Peer) -> Result<bool> {
        let stream = self.streams.get_mut(&peer).expect("a stream that sends exists");
        stream.transmit(&mut *self.endpoint, self.header, &mut self.spare)
    }

    /// Sends everything that credit and the network allow.
    pub fn flush(&mut self) -> Result<()> {
        self.count_saved_messages();
        self.send_all()
    }

    /// Makes what is held for `pe` [urgent](super::coalescing). It leaves now, unless holding it has been paying off.
    pub fn send_soon(&mut self, pe: usize) -> Result<()> {
        let Some(stream) = self.streams.get_mut(&Peer::home(pe)).filter(|stream| stream.is_due) else {
            return Ok(());
        };
        if stream.take_joined() {
            self.coalescing.save_message();
        }
        stream.urgent_end = Some(stream.end());
        if self.coalescing.may_hold(self.boot.now()) { Ok(()) } else { self.send_urgent() }
    }

    /// As `flush`, for a wait that is satisfied at once. Urgent writes stay if holding them has been paying off.
    pub fn flush_for_satisfied_wait(&mut self) -> Result<()> {
        self.count_saved_messages();
        if self.coalescing.is_holding() && self.coalescing.may_hold_past_wait(self.boot.now()) {
            self.send_due(|stream| stream.urgent_end.is_none()).map(drop)
        } else {
            self.send_all()
        }
    }

    /// Sends only the streams that have urgent writes.
    pub(super) fn send_urgent(&mut self) -> Result<()> {
        if !self.coalescing.is_holding() {
            return Ok(());
        }
        self.count_saved_messages();
        self.send_and_settle(false)
    }

    fn send_all(&mut self) -> Result<()> {
        if self.coalescing.is_holding() {
            self.send_and_settle(true)
        } else {
            self.send_due(|_| true).map(drop)
        }
    }

    /// Sends the streams that have urgent writes, and the others if `all`. The time that it takes goes into the balances.
    fn send_and_settle(&mut self, all: bool) -> Result<()> {
        let start = self.boot.now();
        let messages = self.send_due(|stream| stream.urgent_end.take().is_some() || all)?;
        self.coalescing.sent(messages, start, self.boot.now());
        Ok(())
    }

    fn count_saved_messages(&mut self) {
        if !self.coalescing.is_holding() {
            return;
        }
        for peer in &self.due {
            if self.streams.get_mut(peer).is_some_and(PeerStream::take_joined) {
                self.coalescing.save_message();
            }
        }
    }

    /// Sends the streams that are due and `is_chosen`, and gives their number.
    fn send_due(&mut self, mut is_chosen: impl FnMut(&mut PeerStream) -> bool) -> Result<u32> {
        let mut result = Ok(0);
        self.due.retain(|peer| {
            let stream = self.streams.get_mut(peer).expect("a stream that is due exists");
            if is_chosen(stream) {
                result.iter_mut().for_each(|count| *count += 1);
                stream.close();
                let sent = stream.transmit(&mut *self.endpoint, self.header, &mut self.spare);
                stream.is_due = !sent.unwrap_or_else(|error| {
                    result = Err(error);
                    false
                });
            }
            stream.is_due
        });
        result
    }

    /// Whether something is waiting to be sent.
    pub fn is_holding(&self) -> bool {
        !self.due.is_empty()
    }

    /// Takes in completions and batches. `true` if there were any.
    pub(super) fn poll(&mut self) -> Result<bool> {
        let (mut busy, mut failure, mut batches) = (false, None, Vec::new());
        self.endpoint.poll(&mut |event| {
            busy = true;
            match event {
                NetEvent::Done(ticket) => {
                    let done =
                        self.outstanding.remove(ticket).filter(|done| done.ends_when == EndsWhen::Complete);
                    let stream = done.and_then(|done| self.streams.get_mut(&Peer::home(done.access.pe)));
                    stream.into_iter().for_each(|stream| stream.direct -= 1);
                }
                NetEvent::Failed(ticket, cause) => {
                    // It stays outstanding, so that nobody takes it for complete while the job ends.
                    let failed = ticket.and_then(|ticket| self.outstanding.among(ticket..ticket + 1).next());
                    let target =
                        failed.map_or(String::new(), |failed| format!(" to PE {}", failed.access.pe));
                    failure = Some(format!("a network operation{target} failed: {cause}"));
                }
                NetEvent::Message(bytes) => {
                    let header = Header::read(bytes).filter(|header| header.secret == self.header.secret);
                    batches.extend(header.map(|header| {
                        let mut batch = self.spare.pop().unwrap_or_else(|| Vec::with_capacity(MAX_MESSAGE));
                        bytes.clone_into(&mut batch);
                        (header, batch)
                    }));
                }
            }
        })?;
        batches.into_iter().try_for_each(|(header, batch)| self.accept(header, batch))?;
        failure.map_or(Ok(busy), |reason| Err(Error::network(reason)))
    }

    /// Takes a batch's credit, and puts it in order.
    fn accept(&mut self, Header { from, number, consumed, .. }: Header, batch: Vec<u8>) -> Result<()> {
        if from.0 >= self.homes.count * MAX_ENDPOINTS {
            return Err(Error::network("a damaged message came over the network"));
        }
        self.stream(from)?.credit.take_report(consumed);
        let stream = self.streams.get_mut(&from).expect("it has just been made");
        stream.unsettled.take_if(|unsettled| unsettled.batch <= consumed);
        if stream.settling > 0 {
            stream.settling -= self.outstanding.acknowledge(from.pe(), consumed);
        }
        if number == 1 {
            self.endpoint.connected();
        }
        match number {
            0 => self.spare.push(batch),
            _ if number != stream.received + 1 => _ = self.early.insert((from, number), batch),
            _ => {
                let mut next = Some(batch);
                while let Some(batch) = next {
                    self.arrived.push(batch);
                    stream.received += 1;
                    next = self.early.remove(&(from, stream.received + 1));
                }
            }
        }
        Ok(())
    }

    /// Counts the batches in `handled` as consumed, and replaces them with those that the calling thread handles next.
    pub(super) fn swap_batches(&mut self, handled: &mut Vec<Vec<u8>>) {
        if handled.is_empty() && (self.dispatching || self.arrived.is_empty()) {
            return;
        }
        for batch in handled.drain(..) {
            let header = Header::read(&batch).expect("it has been accepted");
            let stream = self.streams.get_mut(&header.from).expect("it has been accepted");
            stream.credit.consumed += 1;
            stream.owes_acknowledgement |= header.wants_acknowledgement;
            if stream.owes_credit() {
                self.mark_due(header.from);
            }
            self.spare.push(batch);
        }
        self.dispatching = !self.arrived.is_empty();
        // An empty list goes back too, so that its memory is used again.
        if self.dispatching {
            std::mem::swap(handled, &mut self.arrived)
        } else {
            self.arrived = std::mem::take(handled)
        }
    }
}
