//! The five ways for a member to learn who sends to it.

use super::notice::{Combine, INLINE, Message, Notice};
use super::{bruck, choice, counts, nbx};
use pgas_runtime::support::Communicator;

/// How the members of a sparse exchange learn who sends to them. It changes the cost, and never what is delivered.
///
/// In [`reduce_scatter`](super::reduce_scatter) it also changes how the operands are grouped, though not their order. So
/// a sum of floats may round differently from one protocol to another, and under `Auto` from one layout of PEs to
/// another.
///
/// The costs below are for one of P members. Each message is sent once besides, unless Bruck's algorithm relays it.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Protocol};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let next = (world.rank() + 1) % world.size();
///     let by_nbx = sparse::exchange(world, [(next, [1u8])], 1, Protocol::Nbx);
///     assert_eq!(sparse::exchange(world, [(next, [1u8])], 1, Protocol::Bruck { radix: 3 }), by_nbx);
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// One of the others, chosen by the team and the size of the messages.
    #[default]
    Auto,
    /// Every member tells every other how much it sends, in P - 1 messages.
    #[doc(alias = "PEX")]
    AllToAll,
    /// A reduce-scatter of P counts, in log P rounds, tells each member how many send to it.
    #[doc(alias = "PCX")]
    ReduceScatter,
    /// A sender adds one to a counter at each destination, which reads it after a barrier.
    #[doc(alias = "RSX")]
    Accumulate,
    /// Destinations acknowledge. A member that has all its acknowledgements joins a barrier, and receives until that
    /// is over.
    Nbx,
    /// Word of each message is relayed by the digits of its distance, with the message itself if it has at most 512
    /// bytes. Each digit of P takes a round of up to `radix - 1` messages.
    Bruck {
        /// The base of the digits, from 2 up. From P up there is one round, and nothing is relayed.
        radix: usize,
    },
}

impl Protocol {
    /// Those without a radix, in the order of their codes.
    const PLAIN: [Self; 5] = [Self::Auto, Self::AllToAll, Self::ReduceScatter, Self::Accumulate, Self::Nbx];

    /// A word for members to compare. Panics if the radix is none.
    #[track_caller]
    pub(super) fn code(self) -> usize {
        if let Self::Bruck { radix } = self {
            assert!(radix >= 2, "Protocol::Bruck needs a radix of at least 2, but has {radix}");
            return radix.saturating_add(Self::PLAIN.len());
        }
        Self::PLAIN.iter().position(|&plain| plain == self).expect("it is listed")
    }

    /// The inverse of `code`.
    pub(super) fn show(code: u64) -> String {
        let bruck = || Self::Bruck { radix: code as usize - Self::PLAIN.len() };
        format!("{:?}", Self::PLAIN.get(code as usize).copied().unwrap_or_else(bruck))
    }

    /// Tells each destination of its message, none of which is for this member. `bytes` is the size of every member's
    /// messages, if they have one size. Gives the notices for this member, in any order, and the most bytes of a
    /// message that a notice holds.
    pub(super) fn announce(
        self,
        comm: &Communicator,
        messages: &[Message<'_>],
        bytes: Option<usize>,
        combine: Option<Combine<'_>>,
    ) -> (Vec<Notice>, usize) {
        match self {
            Self::Auto => choice::choose(comm, bytes).announce(comm, messages, bytes, combine),
            Self::AllToAll => (counts::all_to_all(comm, messages), 0),
            Self::ReduceScatter => (counts::reduce_scatter(comm, messages), INLINE),
            Self::Accumulate => (counts::accumulate(comm, messages), INLINE),
            Self::Nbx => (nbx::announce(comm, messages), INLINE),
            Self::Bruck { radix } => {
                let inline = if radix < comm.size() { bruck::RELAYED } else { INLINE };
                (bruck::announce(comm, messages, radix, inline, combine), inline)
            }
        }
    }
}
