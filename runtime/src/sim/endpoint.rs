//! The transport in the simulator.
#![allow(unsafe_code)]

use super::Probe;
use super::world::{Happening, State};
use crate::error::Result;
use crate::memory::atomic::Atomic;
use crate::memory::racy::{Sink, Source};
use crate::transport::word;
use crate::transport::{
    Address, Endpoint, NetEvent, Operation, Remote, Route, Sleep, Traits, Transport, WriteOrder,
};

/// The most operations that a hostile endpoint has in flight.
const DEPTH: usize = 16;

pub(super) enum Arrival {
    /// With what was fetched, and where it goes.
    Done(u64, Option<(Sink<'static>, Vec<u8>)>),
    Message(Vec<u8>),
}

pub(super) struct SimTransport(pub Probe, pub Traits);

impl Transport for SimTransport {
    fn traits(&self) -> Traits {
        self.1
    }

    fn route(&self) -> Route {
        Route { provider: "sim".into(), adapter: "sim".into(), fallback: None }
    }

    fn open(&self) -> Result<Box<dyn Endpoint>> {
        Ok(Box::new(SimEndpoint {
            name: self.0.rank.to_ne_bytes(),
            probe: self.0.clone(),
            order: self.1.order,
            flying: Vec::new(),
            next_ticket: 0,
            next_key: 0,
        }))
    }
}

struct SimEndpoint {
    probe: Probe,
    name: [u8; 8],
    /// The tickets in flight.
    flying: Vec<u64>,
    next_ticket: u64,
    next_key: u64,
    order: WriteOrder,
}

impl State {
    /// The time that something takes to cross. On a hostile network, now and then very long.
    fn crossing(&mut self) -> u64 {
        let latency = self.network.latency;
        let spread = if self.random(16) == 0 { 100 } else { 3 };
        latency + if self.network.hostile { self.random(spread * latency) } else { 0 }
    }

    /// Puts `bytes` on `pe`'s link, no earlier than `time`. Gives when they have left.
    fn occupy_link(&mut self, pe: usize, time: u64, bytes: usize) -> u64 {
        let gap = (self.network.gap)(bytes);
        self.pes[pe].link_free = self.pes[pe].link_free.max(time) + gap;
        self.pes[pe].link_free.max(self.occupy_adapter(pe, 0, time, gap))
    }

    /// The same for one direction of the adapter that `pe` shares with its node, for a message with this `gap`.
    fn occupy_adapter(&mut self, pe: usize, direction: usize, time: u64, gap: u64) -> u64 {
        let (first, busy) = (self.pes[pe].node[0], gap.saturating_sub((self.network.gap)(0)));
        let free = &mut self.pes[first].adapter_free[direction];
        *free = time.max(*free) + busy;
        if busy > 0 { *free } else { 0 }
    }

    /// Sends `bytes` from `pe`, unless the network refuses. Gives when they have left.
    fn depart(&mut self, pe: usize, bytes: usize, counted: usize) -> Option<u64> {
        let now = self.pes[pe].clock;
        if self.network.hostile && self.random(16) == 0 {
            self.wake_at(pe, now + 100);
            return None;
        }
        self.pes[pe].clock += self.network.overhead;
        self.pes[pe].traffic.messages += 1;
        self.pes[pe].traffic.bytes += counted as u64;
        Some(self.occupy_link(pe, now, bytes).max(self.pes[pe].clock))
    }

    fn at(&mut self, time: u64, action: impl FnOnce(&mut Self) + Send + 'static) {
        self.schedule(time, Happening::Action(Box::new(action)));
    }

    /// Has `bytes` that have left at `sent` wait for `to`'s link, which takes one message at a time. Calls `cross` with
    /// the time at which they count as having left.
    fn queue(
        &mut self,
        sent: u64,
        to: usize,
        bytes: usize,
        cross: impl FnOnce(&mut Self, u64) + Send + 'static,
    ) {
        match (self.network.gap)(bytes) {
            0 => cross(self, sent),
            gap => self.at(sent - gap, move |state| {
                let admitted = sent.max(state.pes[to].intake_free + gap);
                state.pes[to].intake_free = admitted;
                let through = state.occupy_adapter(to, 1, sent - gap, gap);
                cross(state, admitted.max(through));
            }),
        }
    }

    fn deliver(&mut self, sent: u64, to: usize, arrival: Arrival) {
        let time = sent + self.crossing();
        self.at(time, move |state| state.arrive(to, arrival));
    }

    fn arrive(&mut self, to: usize, arrival: Arrival) {
        self.pes[to].arrivals.push_back(arrival);
        self.wake(to);
    }

    /// At `time` or later, does `action` once the writes that `from` has started with tickets below `end` have landed.
    fn follow_writes(
        &mut self,
        time: u64,
        [from, to]: [usize; 2],
        end: u64,
        action: Box<dyn FnOnce(&mut Self) + Send>,
    ) {
        self.at(time, move |state| match state.pes[from].writes.range((to, 0)..(to, end)).next() {
            Some(_) => state.follow_writes(time + 100, [from, to], end, action),
            None => action(state),
        });
    }

    /// At `time`, has `access` touch `len` bytes of `pe`'s memory.
    fn touch(
        &mut self,
        time: u64,
        pe: usize,
        at: Remote,
        len: usize,
        access: impl FnOnce(&mut Self, Sink<'_>) + Send + 'static,
    ) {
        self.at(time, move |state| {
            let Some(&memory) = state.pes[pe].memory.get(&at.key) else { return };
            access(state, memory.slice(at.address as usize..at.address as usize + len));
            state.wake(pe);
        });
    }

    /// A hostile network lands a write in up to three pieces, in any order unless it is `ordered`.
    fn write(&mut self, sent: u64, to: usize, at: Remote, data: Source<'_>, ordered: bool) -> u64 {
        let mut cuts = [0, 0, 0, data.len()];
        if self.network.hostile && data.len() > 8 {
            cuts[1..3].fill_with(|| self.random(data.len() as u64) as usize);
            cuts.sort_unstable();
        }
        let mut landed = sent;
        for piece in cuts.windows(2).map(|cut| cut[0]..cut[1]).filter(|piece| !piece.is_empty()) {
            let (time, mut bytes) =
                ((sent + self.crossing()).max(if ordered { landed + 1 } else { 0 }), Vec::new());
            data.slice(piece.clone()).append_to(&mut bytes);
            self.touch(time, to, at.add(piece.start), piece.len(), move |_, memory| {
                memory.copy_from(Source::new(&bytes))
            });
            landed = landed.max(time);
        }
        landed
    }
}

impl Endpoint for SimEndpoint {
    fn name(&self) -> &[u8] {
        &self.name
    }

    fn resolve(&mut self, name: &[u8]) -> Result<Address> {
        Ok(bytemuck::pod_read_unaligned(name))
    }

    fn supports(&self, _: Atomic) -> bool {
        true
    }

    unsafe fn expose(&mut self, memory: Sink<'_>) -> Result<Remote> {
        // SAFETY: it is withdrawn, or the PE takes it away as it leaves. Nothing happens once a PE unwinds.
        self.probe.world.lock().pes[self.probe.rank]
            .memory
            .insert(self.next_key, unsafe { memory.unbound() });
        self.next_key += 1;
        Ok(Remote { address: 0, key: self.next_key - 1 })
    }

    fn withdraw(&mut self, memory: Remote) {
        self.probe.world.lock().pes[self.probe.rank].memory.remove(&memory.key);
    }

    unsafe fn post(
        &mut self,
        to: Address,
        at: Remote,
        operation: Operation<'_>,
        ticket: u64,
        fenced: bool,
    ) -> Result<bool> {
        let (mut state, me, to, order) = (self.probe.world.lock(), self.probe.rank, to as usize, self.order);
        let (len, full) = (operation.len(), state.network.hostile && self.flying.len() >= DEPTH);
        let outgoing = if matches!(operation, Operation::Read(_)) { 0 } else { len };
        let Some(sent) = (!full).then(|| state.depart(me, outgoing, len)).flatten() else { return Ok(false) };
        self.flying.push(ticket);
        self.next_ticket = ticket + 1;
        let (atomic, sink) = match operation {
            Operation::Write(data) => {
                let mut bytes = Vec::new();
                data.append_to(&mut bytes);
                if order != WriteOrder::None {
                    state.pes[me].writes.insert((to, ticket));
                }
                if order == WriteOrder::Stream {
                    state.at(sent, move |state| state.arrive(me, Arrival::Done(ticket, None)));
                }
                state.queue(sent, to, len, move |state, sent| {
                    let landed = state.write(sent, to, at, Source::new(&bytes), order == WriteOrder::Stream);
                    if order != WriteOrder::None {
                        state.at(landed + 1, move |state| _ = state.pes[me].writes.remove(&(to, ticket)));
                    }
                    if order != WriteOrder::Stream {
                        state.deliver(landed, me, Arrival::Done(ticket, None));
                    }
                });
                return Ok(true);
            }
            Operation::Accumulate(..) => unreachable!("sums travel in messages"),
            Operation::Read(sink) => (None, Some(sink)),
            Operation::Atomic(atomic, old) => (Some(atomic), old),
        };
        // SAFETY: it is written only by this endpoint's `poll`, as that reports the ticket.
        let (sink, time) = (sink.map(|sink| unsafe { sink.unbound() }), sent + state.crossing());
        let apply = move |state: &mut State, memory: Sink<'_>| {
            let mut fetched = Vec::new();
            match atomic {
                Some(atomic) => word(&atomic.apply(memory), len).append_to(&mut fetched),
                None => memory.source().append_to(&mut fetched),
            }
            let sent = state.occupy_link(to, state.time, len);
            let done = Arrival::Done(ticket, sink.map(|sink| (sink, fetched)));
            state.queue(sent, me, len, move |state, sent| state.deliver(sent, me, done));
        };
        let touch = move |state: &mut State| state.touch(time, to, at, len, apply);
        if fenced {
            state.follow_writes(time, [me, to], ticket, Box::new(touch))
        } else {
            touch(&mut state)
        }
        Ok(true)
    }

    fn send(&mut self, to: Address, message: &[u8]) -> Result<bool> {
        let mut state = self.probe.world.lock();
        let Some(sent) = state.depart(self.probe.rank, message.len(), message.len()) else {
            return Ok(false);
        };
        let (to, arrival) = (to as usize, Arrival::Message(message.to_vec()));
        let (me, end) =
            (self.probe.rank, if self.order.holds_back_messages() { self.next_ticket } else { 0 });
        state.queue(sent, to, message.len(), move |state, sent| {
            let time = sent + state.crossing();
            state.follow_writes(time, [me, to], end, Box::new(move |state| state.arrive(to, arrival)));
        });
        Ok(true)
    }

    fn poll(&mut self, handle: &mut dyn FnMut(NetEvent<'_>)) -> Result<()> {
        let mut state = self.probe.world.lock();
        if state.failure.is_some() {
            // Nothing more happens, and a PE that is unwinding must not wait for its buffers.
            self.flying.drain(..).for_each(|ticket| handle(NetEvent::Done(ticket)));
            return Ok(());
        }
        let (overhead, pe) = (state.network.overhead, &mut state.pes[self.probe.rank]);
        for arrival in pe.arrivals.drain(..) {
            match arrival {
                Arrival::Message(message) => {
                    pe.clock += overhead;
                    handle(NetEvent::Message(&message));
                }
                Arrival::Done(ticket, fetched) => {
                    fetched.into_iter().for_each(|(sink, bytes)| sink.copy_from(Source::new(&bytes)));
                    self.flying.retain(|&other| other != ticket);
                    handle(NetEvent::Done(ticket));
                }
            }
        }
        Ok(())
    }

    fn may_sleep(&mut self) -> Result<Sleep> {
        Ok(Sleep::Briefly)
    }
}
