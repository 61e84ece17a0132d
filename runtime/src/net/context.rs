//! One endpoint and everything that is in flight on it. Nothing here waits: a call that cannot go on says so.
//!
//! An operation takes one of two ways. A *direct* one is a write, read or atomic of the network. A *combined* one is
//! a record in a parcel, which is held until it is full or somebody waits, and which the target's CPU applies. The
//! target acknowledges parcels only when it is asked for a receipt.
#![allow(unsafe_code)]

use super::habit::Habit;
use super::ledger::{Flight, Ledger, Role, overlap};
use super::parcel::{FULL, Header, NO_STREAM, Record};
use super::receiver::Receiver;
use super::transport::{Address, Endpoint, Event, MAX_MESSAGE, Operation, Remote};
use super::{MAX_CONTEXTS, Net};
use crate::error::{Error, Result};
use crate::hash::Table;
use crate::memory::Place;
use crate::pe::Pe;
use std::ops::Range;

/// A receipt is asked for after this many bytes of parcels, and a stream stops while two are outstanding. That
/// bounds what a slow target has to buffer.
const RECEIPT_EVERY: usize = 128 << 10;
/// The most peers for which parcels are held at once.
const MAX_HOLDING: usize = 256;

/// What a context knows of a PE that it has addressed.
#[derive(Default)]
struct Peer {
    address: Address,
    /// The parcel that is being filled, and its number.
    held: Vec<u8>,
    number: u32,
    /// Covers every combined operation since the last request for a receipt.
    dirty: Option<Range<usize>>,
    unreceipted: usize,
    receipts_due: usize,
    /// How many direct operations are in flight.
    direct: usize,
}

pub(crate) struct Context {
    pub endpoint: Box<dyn Endpoint>,
    pub ledger: Ledger,
    /// The regions whose keys have been looked up, by PE and region.
    pub regions: Table<(usize, usize), Remote>,
    pub(super) habit: Habit,
    header: Header,
    peers: Vec<Option<Box<Peer>>>,
    /// The peers that have a parcel held, and those that are dirty.
    holding: Vec<usize>,
    dirty: Vec<usize>,
    spare_parcels: Vec<Vec<u8>>,
    receiver: Receiver,
    /// The endpoints that have asked for receipts.
    askers: Table<Vec<u8>, Address>,
}

impl Context {
    pub(super) fn new(endpoint: Box<dyn Endpoint>, secret: u64, pe: usize, index: usize, pes: usize) -> Self {
        Self {
            endpoint,
            ledger: Ledger::default(),
            regions: Table::default(),
            habit: Habit::default(),
            header: Header { secret, stream: (pe * MAX_CONTEXTS + index) as u32, number: 0 },
            peers: std::iter::repeat_with(|| None).take(pes).collect(),
            holding: Vec::new(),
            dirty: Vec::new(),
            spare_parcels: Vec::new(),
            receiver: Receiver::default(),
            askers: Table::default(),
        }
    }

    #[inline]
    fn meet(&mut self, net: &Net, pe: usize) -> Result<()> {
        if self.peers[pe].is_none() {
            let address = self.endpoint.resolve(&net.homes[pe].name)?;
            self.peers[pe] = Some(Box::new(Peer { address, ..Peer::default() }));
        }
        Ok(())
    }

    /// Starts a direct operation, and gives its ticket.
    ///
    /// # Safety
    /// As for [`Endpoint::post`].
    pub(super) unsafe fn post(
        &mut self,
        net: &Net,
        at: Place,
        remote: Remote,
        op: Operation<'_>,
    ) -> Result<Option<u64>> {
        self.meet(net, at.pe)?;
        let role = if op.borrows() { Role::Borrowing } else { Role::Detached };
        let range = at.offset..at.offset + op.len();
        let flight = Flight { pe: at.pe, range, writes: !matches!(op, Operation::Read(_)), role };
        if met(&mut self.peers, at.pe).dirty.as_ref().is_some_and(|dirty| overlap(dirty, &flight.range)) {
            self.settle(Some(at.pe))?;
        }
        let (peer, ticket) = (met(&mut self.peers, at.pe), self.ledger.next());
        let blocked = peer.direct + peer.receipts_due > 0 && self.ledger.blocks(&flight);
        // SAFETY: the caller's promise.
        if blocked || !unsafe { self.endpoint.post(peer.address, remote, op, ticket) }? {
            return Ok(None);
        }
        peer.direct += 1;
        self.ledger.add(flight);
        Ok(Some(ticket))
    }

    /// As `combine`, if that only takes adding to a parcel that is being held.
    #[inline(always)]
    pub(super) fn append(&mut self, at: Place, len: usize, record: Record<'_>) -> Option<()> {
        let peer = self.peers[at.pe].as_mut().filter(|peer| peer.direct == 0 && peer.receipts_due < 2)?;
        let dirty = peer.dirty.as_mut().filter(|_| (1..=FULL - record.len()).contains(&peer.held.len()))?;
        *dirty = dirty.start.min(at.offset)..dirty.end.max(at.offset + len);
        record.write(&mut peer.held);
        Some(())
    }

    /// Holds a put or an atomic that touches `len` bytes at `at`.
    pub(super) fn combine(
        &mut self,
        net: &Net,
        at: Place,
        len: usize,
        record: Record<'_>,
    ) -> Result<Option<()>> {
        self.meet(net, at.pe)?;
        let (peer, range) = (met(&mut self.peers, at.pe), at.offset..at.offset + len);
        let flight = || Flight { pe: at.pe, range: range.clone(), writes: true, role: Role::Receipt };
        if peer.receipts_due >= 2
            || peer.direct > 0 && self.ledger.blocks(&flight())
            || !self.hold(at.pe, record)?
        {
            return Ok(None);
        }
        match &mut met(&mut self.peers, at.pe).dirty {
            Some(dirty) => *dirty = dirty.start.min(range.start)..dirty.end.max(range.end),
            clean => {
                *clean = Some(range);
                self.dirty.push(at.pe);
            }
        }
        Ok(Some(()))
    }

    /// Sends a note without delay. Notes have their own flow control, and need no receipt.
    pub(super) fn note(&mut self, net: &Net, pe: usize, note: Record<'_>) -> Result<bool> {
        self.meet(net, pe)?;
        let held = self.hold(pe, note)?;
        self.flush()?;
        Ok(held)
    }

    /// Adds a record to the parcel for `pe`. `false` if that is full and cannot be sent now.
    fn hold(&mut self, pe: usize, record: Record<'_>) -> Result<bool> {
        let len = met(&mut self.peers, pe).held.len();
        if (len == 0 || len + record.len() > FULL) && !self.start_parcel(pe)? {
            return Ok(false);
        }
        record.write(&mut met(&mut self.peers, pe).held);
        Ok(true)
    }

    fn start_parcel(&mut self, pe: usize) -> Result<bool> {
        if !met(&mut self.peers, pe).held.is_empty() {
            if !self.send(pe)? {
                return Ok(false);
            }
            self.holding.retain(|&other| other != pe);
        } else if self.holding.len() >= MAX_HOLDING {
            self.flush()?;
        }
        self.open_parcel(pe);
        Ok(true)
    }

    fn open_parcel(&mut self, pe: usize) {
        let peer = met(&mut self.peers, pe);
        peer.held = self.spare_parcels.pop().unwrap_or_else(|| Vec::with_capacity(MAX_MESSAGE));
        Header { number: peer.number, ..self.header }.write(&mut peer.held);
        self.holding.push(pe);
    }

    /// Adds a request for a receipt to the parcel for `pe`, if it is dirty. A parcel always has room for one.
    fn ask(&mut self, pe: usize) {
        let Some(range) = self.peers[pe].as_mut().and_then(|peer| peer.dirty.take()) else { return };
        if met(&mut self.peers, pe).held.is_empty() {
            self.open_parcel(pe);
        }
        let peer = met(&mut self.peers, pe);
        Record::Ask { ticket: self.ledger.next(), name: self.endpoint.name() }.write(&mut peer.held);
        self.ledger.add(Flight { pe, range, writes: true, role: Role::Receipt });
        (peer.unreceipted, peer.receipts_due) = (0, peer.receipts_due + 1);
        self.dirty.retain(|&other| other != pe);
    }

    fn send(&mut self, pe: usize) -> Result<bool> {
        if met(&mut self.peers, pe).unreceipted >= RECEIPT_EVERY {
            self.ask(pe);
        }
        let peer = met(&mut self.peers, pe);
        let sent = self.endpoint.send(peer.address, &peer.held)?;
        if sent {
            // A short message takes a whole buffer at the target.
            peer.unreceipted += peer.held.len().max(MAX_MESSAGE / 8);
            peer.number = peer.number.wrapping_add(1);
            peer.held.clear();
            self.spare_parcels.push(std::mem::take(&mut peer.held));
        }
        Ok(sent)
    }

    /// Sends every parcel that the network has room for.
    pub fn flush(&mut self) -> Result<()> {
        for index in (0..self.holding.len()).rev() {
            if self.send(self.holding[index])? {
                self.holding.swap_remove(index);
            }
        }
        Ok(())
    }

    /// Whether something is waiting to be sent.
    pub fn is_holding(&self) -> bool {
        !self.holding.is_empty() || !self.receiver.owed.is_empty()
    }

    /// Puts all combined operations toward `only`, or toward every PE, in the ledger.
    pub(super) fn settle(&mut self, only: Option<usize>) -> Result<()> {
        match only {
            Some(pe) => self.ask(pe),
            None => {
                let mut dirty = std::mem::take(&mut self.dirty);
                dirty.drain(..).for_each(|pe| self.ask(pe));
                self.dirty = dirty;
            }
        }
        self.flush()
    }

    /// Makes progress. `true` if anything came.
    pub fn poll(&mut self, pe: &Pe) -> Result<bool> {
        let (mut busy, mut failure) = (false, None);
        self.endpoint.poll(&mut |event| {
            busy = true;
            match event {
                Event::Done(ticket) => {
                    self.ledger
                        .remove(ticket)
                        .into_iter()
                        .for_each(|flight| met(&mut self.peers, flight.pe).direct -= 1);
                }
                Event::Failed(ticket, cause) => {
                    // The flight stays in the ledger, so that nobody takes it for complete while the job ends.
                    let flight = ticket.and_then(|ticket| self.ledger.among(ticket..ticket + 1).next());
                    let target = flight.map_or(String::new(), |flight| format!(" to PE {}", flight.pe));
                    failure = Some(format!("a network operation{target} failed: {cause}"));
                }
                Event::Message(parcel) => {
                    if self.receiver.receive(pe, self.header.secret, parcel).is_none() {
                        failure = Some("a damaged message came over the network".to_owned());
                    }
                }
            }
        })?;
        for flight in self.receiver.receipts.drain(..).filter_map(|ticket| self.ledger.remove(ticket)) {
            met(&mut self.peers, flight.pe).receipts_due -= 1;
        }
        self.send_receipts()?;
        failure.map_or(Ok(busy), |reason| Err(Error::network(reason)))
    }

    fn send_receipts(&mut self) -> Result<()> {
        for index in (0..self.receiver.owed.len()).rev() {
            let (ticket, name) = &self.receiver.owed[index];
            if !self.askers.contains_key(name) {
                self.askers.insert(name.clone(), self.endpoint.resolve(name)?);
            }
            let mut parcel = Vec::with_capacity(32);
            Header { stream: NO_STREAM, ..self.header }.write(&mut parcel);
            Record::Receipt { ticket: *ticket }.write(&mut parcel);
            if self.endpoint.send(self.askers[name], &parcel)? {
                self.receiver.owed.swap_remove(index);
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn met(peers: &mut [Option<Box<Peer>>], pe: usize) -> &mut Peer {
    peers[pe].as_mut().expect("the peer has been met")
}
