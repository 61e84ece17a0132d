//! All-gather and all-to-all.

use super::{Peers, block};
use crate::algorithm::Algorithm;
use pgas_runtime::support::{Communicator, Sink, Source, join};

/// By `Ring`, by `Leaders`, or else by `Bruck`. `part` says where a rank's block is, and this member's is there already.
pub(crate) async fn all_gather<'a>(
    comm: &'a Communicator,
    algorithm: Algorithm,
    part: impl Fn(usize) -> Sink<'a>,
) {
    let peers = Peers::by_node(comm);
    match algorithm {
        Algorithm::Ring => all_gather_ring(peers, |peer| part(peers.rank(peer))).await,
        _ => comm.all_gather(algorithm == Algorithm::Leaders, part).await,
    }
}

/// Passes every peer's block round the ring. `each` says where a block is, and this peer's is there already. The blocks
/// may differ in length.
pub(crate) async fn all_gather_ring<'a>(peers: Peers<'a>, each: impl Fn(usize) -> Sink<'a>) {
    for round in 1..peers.count {
        peers.shift(1, each(peers.around(round - 1).1).source(), each(peers.around(round).1)).await;
    }
}

/// Gives `outgoing(n)` to peer `n`, and puts the block from peer `n` in `incoming(n)`, by `Bruck` or else by `Pairwise`.
pub(crate) async fn all_to_all<'a>(
    peers: Peers<'a>,
    algorithm: Algorithm,
    incoming: impl Fn(usize) -> Sink<'a>,
    outgoing: impl Fn(usize) -> Source<'a>,
) {
    match algorithm {
        Algorithm::Bruck => all_to_all_bruck(peers, incoming, outgoing).await,
        _ => all_to_all_pairwise(peers, incoming, outgoing).await,
    }
}

/// A block travels by the binary digits of its distance, so each round carries about half of all blocks in one message.
async fn all_to_all_bruck<'a>(
    peers: Peers<'_>,
    incoming: impl Fn(usize) -> Sink<'a>,
    outgoing: impl Fn(usize) -> Source<'a>,
) {
    let len = outgoing(0).len();
    let mut by_distance = Vec::with_capacity(len * peers.count);
    (0..peers.count).for_each(|distance| outgoing(peers.around(distance).0).append_to(&mut by_distance));
    let (mut leaving, mut arriving) = (Vec::new(), Vec::new());
    for digit in (0..peers.count.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let moving = move || (0..peers.count).filter(move |distance| distance & digit != 0);
        leaving.clear();
        moving().for_each(|distance| leaving.extend_from_slice(&by_distance[block(distance, len)]));
        arriving.resize(leaving.len(), 0u8);
        peers.shift(digit, Source::new(&leaving), Sink::new(&mut arriving)).await;
        for (index, distance) in moving().enumerate() {
            by_distance[block(distance, len)].copy_from_slice(&arriving[block(index, len)]);
        }
    }
    for distance in 0..peers.count {
        incoming(peers.around(distance).1).copy_from(Source::new(&by_distance[block(distance, len)]));
    }
}

/// As `all_to_all`, with one message for each block. The blocks may differ in length, and empty ones cost nothing.
pub(crate) async fn all_to_all_pairwise<'a>(
    peers: Peers<'a>,
    incoming: impl Fn(usize) -> Sink<'a>,
    outgoing: impl Fn(usize) -> Source<'a>,
) {
    let mut own = Some((incoming(peers.me), outgoing(peers.me)));
    let mut copy_own = || own.take().into_iter().for_each(|(into, data)| into.copy_from(data));
    for (to, from) in (1..peers.count).map(|distance| peers.around(distance)) {
        let (data, into) = (outgoing(to), incoming(from));
        let sending = async move {
            if !data.is_empty() {
                peers.send(to, data).await;
            }
        };
        let receiving = async move {
            if !into.is_empty() {
                peers.receive(from, into).await;
            }
        };
        // This peer's own block is copied once the first transfers have started.
        join(join(receiving, sending), async { copy_own() }).await;
    }
    copy_own();
}
