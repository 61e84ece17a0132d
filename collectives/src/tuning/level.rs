//! The cost of a message, a flag or a direct copy, within a node or between nodes, given the model of that link. Times
//! are in seconds.

use pgas_runtime::support::{Estimate, MAX_BODY, MAX_EAGER, Model, Row};
use std::sync::LazyLock;

/// Up to this size, the put and the signal of a measured message cross the network together. A longer put is
/// acknowledged first, which a message or a get does not pay for.
const COMBINED: usize = 4096;
/// For each byte of a copy in private memory, at most.
const COPY: f64 = 0.03e-9;
/// Finding a message's channel and its credit, at each end.
const BOOKKEEPING: f64 = 50e-9;

/// A model from L, and rows of m with os(m), or(m) and g(m), in nanoseconds.
fn built_in(latency: f64, rows: &[(usize, [f64; 3])]) -> Model {
    let row = |&(bytes, times): &(usize, [f64; 3])| {
        let [send_overhead, receive_overhead, gap] =
            times.map(|time| Estimate { mean: time * 1e-9, ..Estimate::default() });
        Row { timestamp: 0, bytes, send_overhead, receive_overhead, gap: gap.mean }
    };
    Model::new("built in", latency * 1e-9, rows.iter().map(row).collect()).expect("the rows are in order")
}

/// Round figures for shared memory and for TCP.
static NODE: LazyLock<Model> = LazyLock::new(|| {
    built_in(60.0, &[(0, [10.0, 20.0, 10.0]), (4096, [80.0, 300.0, 80.0]), (1 << 20, [22e3, 40e3, 22e3])])
});
static NETWORK: LazyLock<Model> = LazyLock::new(|| {
    built_in(2e3, &[(0, [4e3, 2e3, 4e3]), (4096, [4.5e3, 2.5e3, 5e3]), (1 << 20, [200e3, 200e3, 200e3])])
});

/// The cost of some bytes that go as messages.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    /// From the start of sending to the end of receiving.
    pub time: f64,
    /// From one to the next, for a PE that only sends or only receives.
    pub gap: f64,
    /// The work at each end.
    send: f64,
    receive: f64,
}

impl Message {
    /// A step in which each PE sends one and waits for one.
    pub fn round(self) -> f64 {
        self.time.max(self.send + self.receive)
    }

    /// From one to the next, for a PE that both sends and receives.
    pub fn two_way_gap(self) -> f64 {
        self.gap.max(self.send + self.receive)
    }

    /// Until a PE has sent so many, all at once, and received so many that were sent meanwhile.
    pub fn crossing(self, sent: usize, received: usize) -> f64 {
        self.series(sent.max(received)).max(sent as f64 * self.send + received as f64 * self.receive)
    }

    /// Until `count` of them, from one PE or to one PE, have arrived.
    pub fn series(self, count: usize) -> f64 {
        count.checked_sub(1).map_or(0.0, |further| self.time + further as f64 * self.gap)
    }
}

/// The link within a node, or the one between nodes.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    pub model: &'a Model,
    on_node: bool,
    /// How many PEs use the adapter at once.
    users: usize,
}

impl<'a> Level<'a> {
    pub fn node(model: Option<&'a Model>) -> Self {
        Self { model: model.unwrap_or_else(|| &NODE), on_node: true, users: 1 }
    }

    pub fn network(model: Option<&'a Model>) -> Self {
        Self { model: model.unwrap_or_else(|| &NETWORK), on_node: false, users: 1 }
    }

    /// The same link, when so many PEs of a node all do the same on it. They share the adapter's bandwidth, and each has the
    /// cost of a message to itself.
    pub fn shared(self, users: usize) -> Self {
        Self { users, ..self }
    }

    /// How long a put or a get keeps the link busy, or within a node the PE that does it.
    pub fn transfer(self, bytes: usize) -> f64 {
        match self.on_node {
            true => self.read_and_write(bytes, bytes),
            false => {
                let alone = self.model.gap(bytes.min(COMBINED))
                    + self.per_byte() * bytes.saturating_sub(COMBINED) as f64;
                if self.users > 1 {
                    alone.max(self.per_byte() * self.users as f64 * bytes as f64)
                } else {
                    alone
                }
            }
        }
    }

    /// A copy that reads so much of other PEs' memory, and writes so much. or(m) is a copy that is bound by such reads,
    /// and os(m) one that is bound by its writes.
    pub fn read_and_write(self, read: usize, written: usize) -> f64 {
        f64::midpoint(self.scaled(read, Model::receive_overhead), self.scaled(written, Model::send_overhead))
    }

    /// A time that past the last row grows in proportion, since the slope between the last two rows may be noise.
    fn scaled(self, bytes: usize, time: fn(&'a Model, usize) -> f64) -> f64 {
        let last = self.largest();
        time(self.model, bytes.min(last)) * (bytes as f64 / last as f64).max(1.0)
    }

    /// The slope of g(m) for long messages.
    fn per_byte(self) -> f64 {
        let (last, from) = (self.largest(), (self.largest() / 2).min(2 * COMBINED));
        (self.model.gap(last) - self.model.gap(from)).max(0.0) / (last - from) as f64
    }

    fn largest(self) -> usize {
        self.model.rows().last().map_or(1, |row| row.bytes.max(1))
    }

    /// A copy in private memory. or(m) includes one, so it takes no longer than that.
    pub fn copy(self, bytes: usize) -> f64 {
        bytes as f64 * COPY.min(self.model.receive_overhead(self.largest()) / self.largest() as f64)
    }

    /// The gap and the two overheads of one message.
    fn one_message(self, bytes: usize) -> [f64; 3] {
        let overheads = [Model::send_overhead, Model::receive_overhead];
        if self.on_node {
            let [send, receive] = overheads.map(|overhead| BOOKKEEPING + overhead(self.model, bytes));
            return [send.max(receive), send, receive];
        }
        // It is copied into a batch, into the mailbox and out again.
        let [send, receive] = overheads.map(|overhead| {
            let slope = (overhead(self.model, COMBINED) - overhead(self.model, 0)) / COMBINED as f64;
            let beyond = slope.clamp(0.0, self.per_byte()) * bytes.saturating_sub(COMBINED) as f64;
            overhead(self.model, bytes.min(COMBINED)) + beyond + 1.5 * self.copy(bytes)
        });
        [self.transfer(bytes).max(send).max(receive), send, receive]
    }

    pub fn message(self, bytes: usize) -> Message {
        if bytes > MAX_EAGER && !self.on_node {
            // The receiver says that it is ready, and the sender writes and says so. The next one waits for all that.
            let (empty, transfer) = (self.message(0), self.transfer(bytes));
            let time = 2.0 * empty.time + transfer;
            return Message { time, gap: time, send: empty.two_way_gap(), receive: empty.two_way_gap() };
        }
        let (before, last) =
            (bytes.saturating_sub(1) / MAX_BODY, bytes.saturating_sub(1) % MAX_BODY + bytes.min(1));
        let [gap, send, receive] = self.one_message(last);
        let [full_gap, full_send, full_receive] =
            if before > 0 { self.one_message(MAX_BODY) } else { [0.0; 3] };
        let gap = gap + before as f64 * full_gap;
        // Within a node, a message as measured is not read, and a message is not read before it is all written.
        let unmeasured = if self.on_node { send.min(receive) } else { 0.0 };
        Message {
            time: self.model.latency() + gap + unmeasured,
            gap,
            send: send + before as f64 * full_send,
            receive: receive + before as f64 * full_receive,
        }
    }
}
