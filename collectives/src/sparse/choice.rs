//! The predicted time of each protocol, and the one that [`Protocol::Auto`] stands for.
//!
//! All members must choose alike, and none knows how many messages the others have. So a prediction is for the usual
//! benchmark of these protocols, in which each member sends to a few others at random. Times are in seconds.

use super::Protocol;
use super::bruck::RELAYED;
use super::notice::{HEAD, INLINE};
use crate::tuning::{self, Machine};
use pgas_runtime::support::{Communicator, Sequence};

/// The size that is assumed for messages of varying sizes.
const USUAL_BYTES: usize = 512;
/// The radices that are tried for Bruck's algorithm, in rising order. One of at least P makes a single round.
const RADICES: [usize; 8] = [2, 3, 4, 6, 8, 16, 32, 64];
/// Making a bundle and filing it, or a list of notices.
const BUNDLE: f64 = 60e-9;

fn candidates() -> impl Iterator<Item = Protocol> {
    let plain = [Protocol::AllToAll, Protocol::ReduceScatter, Protocol::Accumulate, Protocol::Nbx];
    RADICES.map(|radix| Protocol::Bruck { radix }).into_iter().chain(plain)
}

/// `bytes` is the size of every message, if they have one size. The result is never `Auto`.
pub(super) fn choose(comm: &Communicator, bytes: Option<usize>) -> Protocol {
    let bytes = bytes.unwrap_or(USUAL_BYTES);
    let index = tuning::remember(comm, Sequence::ByNode, tuning::SPARSE, bytes, |machine| {
        machine.cheapest_protocol(bytes)
    });
    candidates().nth(index).expect("it is a candidate")
}

impl Machine<'_> {
    /// The messages that each member is assumed to send in a sparse exchange, if there are that many others.
    pub const NEIGHBOURS: usize = 6;

    /// What `Protocol::Auto` stands for on this machine, with messages of `bytes`.
    pub fn protocol(&self, bytes: usize) -> Protocol {
        candidates().nth(self.cheapest_protocol(bytes)).expect("it is a candidate")
    }

    /// The position among the candidates of the choice for the whole class of `bytes`.
    fn cheapest_protocol(&self, bytes: usize) -> usize {
        let times = candidates().map(|protocol| self.exchange_time(protocol, tuning::size_class(bytes).1));
        times.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
    }

    /// The time of a sparse exchange with messages of `bytes`.
    pub fn exchange_time(&self, protocol: Protocol, bytes: usize) -> f64 {
        let (comm, others) = (self.busy(), self.pes - 1);
        let (sent, empty) = (Self::NEIGHBOURS.min(others), comm.message(0));
        // Chance gives the busiest receiver more than its share, and the more so in a large team.
        let busiest = (sent + self.pes.ilog2() as usize).min(others);
        let scattered = |bytes: usize| comm.message(bytes).crossing(sent, busiest);
        // Notices that go straight to their targets, and the messages that do not fit in them.
        let (notices, rest) = match bytes <= INLINE {
            true => (scattered(HEAD + bytes), 0.0),
            false => (scattered(HEAD), scattered(bytes)),
        };
        match protocol {
            Protocol::Auto => self.exchange_time(self.protocol(bytes), bytes),
            Protocol::AllToAll => BUNDLE + self.spray(others, 8) + scattered(bytes),
            Protocol::ReduceScatter => {
                let counts = self.shifts(|step| 4 * (self.pes.div_ceil(step) / 2));
                let unhidden = (notices - comm.model.latency()).max(0.0);
                BUNDLE * f64::from(1 + self.pes.ilog2()) + unhidden + counts + rest
            }
            Protocol::Accumulate if self.nodes == 1 => {
                notices + self.node.model.message_time(0) + self.agreement(0) + rest
            }
            Protocol::Accumulate => {
                let adds = sent as f64 * empty.two_way_gap() + empty.crossing(busiest, sent);
                notices + adds + self.agreement(0) + rest
            }
            Protocol::Nbx => BUNDLE + notices + empty.crossing(sent, sent) + self.agreement(0) + rest,
            Protocol::Bruck { radix } if radix >= self.pes => {
                let bundles = comm.message(0).two_way_gap() * (others - sent) as f64;
                BUNDLE * others as f64 + notices + bundles + rest
            }
            Protocol::Bruck { radix } => {
                let (carried, rest) = if bytes <= RELAYED { (bytes, 0.0) } else { (0, scattered(bytes)) };
                let units = std::iter::successors(Some(1usize), |unit| unit.checked_mul(radix.max(2)));
                let round = |unit: usize| {
                    let digits = radix.clamp(2, self.pes.div_ceil(unit));
                    let bundle = busiest * (HEAD + carried) / digits;
                    BUNDLE * (digits - 1) as f64 + self.spray(digits - 1, bundle)
                };
                units.take_while(|&unit| unit < self.pes).map(round).sum::<f64>() + rest
            }
        }
    }

    /// Every PE sends `bytes` to `count` others at once, and waits for as many.
    fn spray(&self, count: usize, bytes: usize) -> f64 {
        self.busy().message(bytes).crossing(count, count)
    }
}
