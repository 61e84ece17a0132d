//! The protocol that [`Protocol::Auto`] stands for. Every member has the same facts, so all choose alike.

use super::Protocol;
use super::bruck::RELAYED;
use pgas_runtime::support::Link;

/// Up to this many members, each can send to all the others in one round.
const FEW: usize = 8;

/// `bytes` is the size of every message, if they have one size. The result is never `Auto`.
pub(super) fn choose(link: &Link, bytes: Option<usize>) -> Protocol {
    match link.size() {
        size @ ..=FEW => Protocol::Bruck { radix: size.max(2) },
        // Atomics and a barrier cost little in shared memory.
        _ if link.groups() == 1 => Protocol::Accumulate,
        _ if bytes.is_some_and(|bytes| bytes <= RELAYED) => Protocol::Bruck { radix: 4 },
        _ => Protocol::Nbx,
    }
}
