//! The predicted time of each algorithm, in seconds: from the moment when all members enter, until the last is done.

use super::Algorithm::{self, *};
use super::{Machine, Operation};
use crate::messages::Scratch;
use crate::messages::reductions::segment;
use crate::mode::{InSync, Mode, OutSync};
use pgas_runtime::support::MAX_BODY;

/// A piece of the pipeline.
const PIECE: usize = 2 * MAX_BODY;
/// Above this size, a broadcast between windows sends to one PE of each node, and the rest copy from that.
const TWO_LEVEL: usize = 1024;
/// Gets that are not kept in step by rounds meet at their targets. This is the time that each loses, as a share of its
/// own, in the simulator.
const COLLISIONS: f64 = 0.6;
/// Setting up the lists and buffers of a step.
const SETUP: f64 = 50e-9;

/// The time for `bytes` that are handled `most` at a time.
fn in_pieces(bytes: usize, most: usize, time: impl Fn(usize) -> f64) -> f64 {
    let (whole, rest) = (bytes / most, bytes % most);
    let whole_time = if whole > 0 { whole as f64 * time(most) } else { 0.0 };
    whole_time + if rest > 0 { time(rest) } else { 0.0 }
}

impl Machine<'_> {
    /// The time of `algorithm` for blocks of `bytes`, which are in windows if `mode` is given.
    pub fn time(&self, operation: Operation, algorithm: Algorithm, bytes: usize, mode: Option<Mode>) -> f64 {
        let halves =
            mode.map_or(0, |mode| u8::from(mode.entry == InSync::All) + u8::from(mode.exit == OutSync::All));
        let signals = mode.map_or([false; 2], |mode| [mode.entry == InSync::My, mode.exit == OutSync::My]);
        let blocks = |count: usize| bytes.saturating_mul(count);
        let work = match (operation, algorithm) {
            (_, Board) => self.agreement(bytes),
            (Operation::AllReduce, Direct) => self.direct_reduction(bytes, signals),
            (_, Direct) => self.direct(operation, bytes, signals),
            (_, Shared) => {
                let barriers = f64::from(u8::from(signals[0]) + u8::from(signals[1])) * self.agreement(0);
                barriers + 2.0 * SETUP + self.node.read_and_write(bytes / self.pes, bytes)
            }
            (Operation::Broadcast, _) if mode.is_some() && bytes > TWO_LEVEL && self.nodes > 1 => {
                self.leaders().broadcast(algorithm, bytes) + self.copy_from_leader(bytes)
            }
            (Operation::Broadcast, _) => self.broadcast(algorithm, bytes),
            (Operation::AllReduce, _) if mode.is_some() && (2..self.pes).contains(&self.nodes) => {
                let on_node = 2.0 * self.flags(self.per_node() - 1) + self.node.transfer(bytes);
                on_node + self.leaders().reduction(algorithm, bytes) + self.copy_from_leader(bytes)
            }
            (_, Leaders) => self.by_leaders(operation, bytes),
            (Operation::AllReduce, _) => self.reduction(algorithm, bytes),
            (Operation::Permute, _) => self.busy().message(bytes).round(),
            (_, Tree) => 2.0 * SETUP + self.tree(blocks) + self.copy(blocks(self.pes / 2)),
            (_, Linear) => {
                let (near, far) = self.others();
                self.node.message(bytes).series(near)
                    + self.network.message(bytes).series(far)
                    + self.copy(bytes)
            }
            (Operation::AllGather, Bruck) => self.all_gather(bytes),
            (_, Bruck) => {
                // The distances that have this binary digit.
                let moving = |digit: usize| {
                    blocks(self.pes / (2 * digit) * digit + (self.pes % (2 * digit)).saturating_sub(digit))
                };
                let copies = 2 + self.pes.next_power_of_two().ilog2();
                3.0 * SETUP + self.shifts(moving) + f64::from(copies) * self.copy(blocks(self.pes))
            }
            (_, Ring) => self.ring(bytes) + self.copy(bytes),
            _ => self.with_copy(self.pairwise(bytes), bytes),
        };
        work + if halves > 0 { f64::from(halves) * self.agreement(0) } else { 0.0 }
    }

    /// By Bruck's algorithm.
    fn all_gather(self, bytes: usize) -> f64 {
        let blocks = |count: usize| bytes.saturating_mul(count);
        SETUP + self.shifts(|known| blocks(known.min(self.pes - known))) + 3.0 * self.copy(blocks(self.pes))
    }

    fn by_leaders(self, operation: Operation, bytes: usize) -> f64 {
        let (others, all) = (self.per_node() - 1, bytes.saturating_mul(self.pes));
        // The members beyond a power of two make no path longer, and cost the leader one more message.
        let tree = |bytes: usize| {
            let message = self.node.message(bytes);
            f64::from(self.per_node().ilog2()) * message.time
                + if self.per_node().is_power_of_two() { 0.0 } else { message.gap }
        };
        match operation {
            Operation::AllGather => {
                let across = self.leaders().all_gather(bytes.saturating_mul(self.per_node()));
                self.node.message(bytes).series(others) + across + tree(all)
            }
            Operation::AllToAll => {
                let packing = self.copy(self.pair(bytes).saturating_mul(self.nodes));
                2.0 * (self.node.message(all).series(others) + packing)
                    + self.among_leaders(operation, bytes).1
            }
            _ => 2.0 * (SETUP + tree(bytes)) + self.among_leaders(operation, bytes).1,
        }
    }

    /// The better algorithm for the leaders' part of an all-to-all or an all-reduce, and its time.
    pub(super) fn among_leaders(self, operation: Operation, bytes: usize) -> (Algorithm, f64) {
        let (algorithms, bytes) = match operation {
            Operation::AllToAll => ([Bruck, Pairwise], self.pair(bytes)),
            _ => ([Doubling, ReduceScatter], bytes),
        };
        let [first, second] =
            algorithms.map(|algorithm| (algorithm, self.leaders().time(operation, algorithm, bytes, None)));
        if second.1 < first.1 { second } else { first }
    }

    /// The time of `messages`, and of a copy of a member's own block. That is made while the network works.
    fn with_copy(self, messages: f64, bytes: usize) -> f64 {
        if self.nodes > 1 { messages.max(self.copy(bytes)) } else { messages + self.copy(bytes) }
    }

    fn broadcast(self, algorithm: Algorithm, bytes: usize) -> f64 {
        if algorithm == Tree {
            return self.with_copy(self.tree(|_| bytes), bytes);
        }
        let first = bytes.min(PIECE);
        let filling = (self.nodes - 1) as f64 * self.network.message(first).time
            + (self.pes - self.nodes) as f64 * self.node.message(first).time;
        let gap = |piece| {
            let message = self.outer().message(piece);
            if self.pes > 2 { message.two_way_gap() } else { message.gap }
        };
        self.with_copy(SETUP + filling + in_pieces(bytes - first, PIECE, gap), bytes)
    }

    fn copy_from_leader(self, bytes: usize) -> f64 {
        let copying = if self.per_node() > 1 { self.node.transfer(bytes) } else { 0.0 };
        self.flags(1) + copying + self.flags(self.per_node() - 1)
    }

    /// By messages. Combining costs about what a copy does.
    fn reduction(self, algorithm: Algorithm, bytes: usize) -> f64 {
        let segment = segment::<u8>();
        if algorithm == Doubling {
            let copies = f64::from(2 + 3 * self.pes.ilog2());
            return 2.0 * SETUP
                + in_pieces(bytes, segment, |piece| self.doubling(piece) + copies * self.copy(piece));
        }
        let one_segment = |piece: usize| {
            let share = piece.div_ceil(self.pes);
            self.pairwise(share) + self.ring(share) + self.copy(piece - share)
        };
        2.0 * SETUP + in_pieces(bytes, Scratch::MOST * self.pes, one_segment)
    }

    /// `signals` says whether the members tell each other that they have entered, and that they are done.
    fn direct(self, operation: Operation, bytes: usize, signals: [bool; 2]) -> f64 {
        let (near, far) = self.others();
        let is_all = matches!(operation, Operation::AllGather | Operation::AllToAll);
        let halves = f64::from(u8::from(signals[0]) + u8::from(signals[1]));
        let copies = if is_all { near + 1 } else { 1 };
        let on_node = SETUP + halves * self.flags(near) + copies as f64 * self.node.transfer(bytes);
        if far == 0 {
            return on_node;
        }
        let link = if is_all || operation == Operation::Permute { self.busy() } else { self.network };
        let (empty, transfer) = (link.message(0), link.transfer(bytes));
        let (latency, count) = (self.network.model.latency(), far as f64);
        // The copies are made while the network works.
        on_node.max(match operation {
            Operation::Permute => halves * empty.round() + empty.time + latency + transfer,
            // A PE's link carries its requests, and its answers to the others.
            _ if is_all => {
                let signalling = latency + count * empty.two_way_gap();
                let collisions = COLLISIONS * (count - 1.0) * transfer;
                halves * signalling + 2.0 * latency + count * (empty.gap + transfer) + collisions
            }
            // The root's link is the limit. Its first signals are answered while it sends the last.
            _ => {
                let start = if signals[0] { (2.0 * empty.time).max(count * empty.gap) } else { empty.time };
                start + count * transfer + latency + if signals[1] { empty.time } else { 0.0 }
            }
        })
    }

    /// Each member fetches its slice from one member after another, and then puts the result to all.
    fn direct_reduction(self, bytes: usize, signals: [bool; 2]) -> f64 {
        let barriers = f64::from(u8::from(signals[0]) + u8::from(signals[1])) * self.agreement(0);
        let (slice, (near, far)) = (bytes.div_ceil(self.pes).max(bytes.min(64)), self.others());
        let on_node = 2.0 * SETUP + (near + 1) as f64 * self.node.transfer(slice);
        if far == 0 {
            return barriers + on_node;
        }
        // All start at the same member, so the last waits for all others' turns, in fetching and again in putting.
        let queue = (bytes.div_ceil(slice.max(1)).saturating_sub(near + 2)) as f64;
        let trip = self.network.model.round_trip(0) - self.network.model.gap(0);
        let across = in_pieces(slice, Scratch::MOST, |piece| {
            (far + 1) as f64 * trip
                + 2.0 * (far as f64 * self.busy().transfer(piece) + queue * self.network.transfer(piece))
        });
        barriers + on_node + across + self.copy(bytes)
    }
}
