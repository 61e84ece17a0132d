//! Collectives in which only the leaders use the network. A leader collects from its members first, and hands out the result
//! at the end.

use super::reductions::{all_reduce, prepend, reduce, scan};
use super::{Peers, all, block, rooted};
use crate::algorithm::Algorithm;
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Sequence, Sink, Source};

/// An all-to-all in which the leaders swap, by `algorithm`, one block for each pair of nodes.
pub(crate) async fn all_to_all(
    comm: &Communicator,
    algorithm: Algorithm,
    incoming: Sink<'_>,
    outgoing: Source<'_>,
) {
    let (nodes, ours) = (comm.nodes(), Peers::within(comm, comm.nodes()));
    let Some(leaders) = Peers::leaders(comm, nodes, 0) else {
        ours.send(0, outgoing).await;
        return ours.receive(0, incoming).await;
    };
    // A pair's block has a row for each sender and a column for each receiver, as many as the largest node needs.
    let (len, side) = (outgoing.len() / comm.size(), nodes.largest());
    let cell = move |node: usize, row: usize, column: usize| block((node * side + row) * side + column, len);
    let everyone = || {
        (0..nodes.count()).flat_map(|node| (0..nodes.positions(node).len()).map(move |index| (node, index)))
    };
    let pair = side * side * len;
    let mut buffers = [pair * nodes.count(), pair * nodes.count(), outgoing.len()].map(|len| vec![0u8; len]);
    let [leaving, arrived, theirs] = buffers.each_mut().map(|buffer| Sink::new(buffer));

    for member in 0..ours.count {
        if member > 0 {
            ours.receive(member, theirs).await;
        }
        let blocks = if member > 0 { theirs.source() } else { outgoing };
        for (node, index) in everyone() {
            leaving
                .slice(cell(node, member, index))
                .copy_from(blocks.slice(block(nodes.member(node, index), len)));
        }
    }
    let (into, from) =
        (|node| arrived.slice(block(node, pair)), |node| leaving.slice(block(node, pair)).source());
    all::all_to_all(leaders, algorithm, into, from).await;
    for member in (0..ours.count).rev() {
        let blocks = if member > 0 { theirs } else { incoming };
        for (node, index) in everyone() {
            blocks
                .slice(block(nodes.member(node, index), len))
                .copy_from(arrived.slice(cell(node, index, member)).source());
        }
        if member > 0 {
            ours.send(member, theirs.source()).await;
        }
    }
}

/// An all-reduce in which the leaders use `algorithm`.
pub(crate) async fn reduce_for_all<T: Pod>(
    comm: &Communicator,
    sequence: Sequence,
    algorithm: Algorithm,
    values: &mut [T],
    op: &impl Fn(T, T) -> T,
) {
    let ours = Peers::within(comm, comm.parts(sequence));
    reduce(ours, 0, values, op).await;
    if let Some(leaders) = Peers::leaders(comm, comm.parts(sequence), 0) {
        all_reduce(leaders, algorithm, values, op).await;
    }
    let bytes = Sink::new(values);
    rooted::broadcast_tree(ours, 0, bytes, bytes.source()).await;
}

/// As [`scan`], for the whole team. Each group scans by itself, and the leaders scan the groups' totals.
pub(crate) async fn scan_team<T: Pod>(
    comm: &Communicator,
    values: &mut [T],
    op: &impl Fn(T, T) -> T,
) -> Option<Vec<T>> {
    let ours = Peers::within(comm, comm.groups());
    let within = scan(ours, values, op).await;
    if comm.groups().count() == 1 {
        return within;
    }
    let (last, mut total) = (ours.count - 1, values.to_vec());
    if last > 0 && ours.me == last {
        ours.send(0, Source::new(values)).await;
    }
    let mut earlier = None;
    if let Some(leaders) = Peers::leaders(comm, comm.groups(), 0) {
        if last > 0 {
            ours.receive(last, Sink::new(&mut total)).await;
        }
        earlier = scan(leaders, &mut total, op).await;
    }
    if comm.group().start == 0 {
        return within;
    }
    let mut earlier = earlier.unwrap_or(total);
    let bytes = Sink::new(&mut earlier);
    rooted::broadcast_tree(ours, 0, bytes, bytes.source()).await;
    prepend(&earlier, values, op);
    let Some(mut within) = within else { return Some(earlier) };
    prepend(&earlier, &mut within, op);
    Some(within)
}
