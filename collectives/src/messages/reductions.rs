//! Element-wise reductions and scans. All keep the peers' order, so the function need only be associative, and all work
//! a segment at a time, so their scratch memory is bounded.

use super::all::all_gather_ring;
use super::{Peers, part, pieces};
use crate::algorithm::Algorithm;
use bytemuck::Pod;
use pgas_runtime::support::{Doubling, Link, MAX_POST, Sink, Source, join};

/// The elements in a segment.
pub(crate) fn segment<T>() -> usize {
    ((128 << 10) / size_of::<T>().max(1)).max(1)
}

/// `values = left op values`.
fn prepend<T: Copy>(left: &[T], values: &mut [T], op: &impl Fn(T, T) -> T) {
    values.iter_mut().zip(left).for_each(|(value, &left)| *value = op(left, *value));
}

/// `values = values op right`.
fn append<T: Copy>(values: &mut [T], right: &[T], op: &impl Fn(T, T) -> T) {
    values.iter_mut().zip(right).for_each(|(value, &right)| *value = op(*value, right));
}

/// Leaves the result in the root's `values`. The others' stay as they were.
pub(crate) async fn reduce<T: Pod>(peers: Peers<'_>, root: usize, values: &mut [T], op: &impl Fn(T, T) -> T) {
    let edges = peers.tree(root);
    for values in values.chunks_mut(segment::<T>()) {
        let (mut partial, mut theirs) = (values.to_vec(), values.to_vec());
        for edge in edges.iter().rev() {
            if edge.is_parent {
                peers.send(edge.peer, Source::new(&partial)).await;
            } else {
                peers.receive(edge.peer, Sink::new(&mut theirs)).await;
                if edge.peer < peers.me {
                    prepend(&theirs, &mut partial, op)
                } else {
                    append(&mut partial, &theirs, op)
                }
            }
        }
        if peers.me == root {
            values.copy_from_slice(&partial);
        }
    }
}

/// An all-reduce of up to [`MAX_POST`] bytes, inside the barrier.
#[inline(always)]
pub(crate) async fn all_reduce_board<T: Pod>(
    link: &Link,
    dst: Sink<'_>,
    src: Source<'_>,
    op: &impl Fn(T, T) -> T,
) {
    let (mut words, len, size) = ([0u64; MAX_POST / 8], src.len(), size_of::<T>());
    // The notes between nodes must have the length that `all_reduce_board_now` gives them.
    if len == size {
        return dst.copy_from(Source::of(&link.agree(src.read(), op).await));
    }
    Sink::of(&mut words).slice(0..len).copy_from(src);
    let combine = |mut left: [u64; MAX_POST / 8], right: [u64; MAX_POST / 8]| {
        let lefts = bytemuck::bytes_of_mut(&mut left)[..len].chunks_exact_mut(size.max(1));
        for (left, right) in lefts.zip(bytemuck::bytes_of(&right).chunks_exact(size.max(1))) {
            let result = op(bytemuck::pod_read_unaligned(left), bytemuck::pod_read_unaligned(right));
            left.copy_from_slice(bytemuck::bytes_of(&result));
        }
        left
    };
    dst.copy_from(Source::of(&link.agree(words, combine).await).slice(0..len));
}

/// As `all_reduce_board`, but blocking.
#[inline(always)]
pub(crate) fn all_reduce_board_now<T: Pod>(
    link: &Link,
    dst: Sink<'_>,
    src: Source<'_>,
    op: &impl Fn(T, T) -> T,
) {
    #[inline(never)]
    fn several<T: Pod>(link: &Link, dst: Sink<'_>, src: Source<'_>, op: &impl Fn(T, T) -> T) {
        link.block_on(all_reduce_board(link, dst, src, op));
    }
    match src.len() == size_of::<T>() {
        true => dst.copy_from(Source::of(&link.agree_now(src.read(), op))),
        false => several(link, dst, src, op),
    }
}

/// Leaves the same result in every peer's `values`, by `Doubling` or by `ReduceScatter`.
pub(crate) async fn all_reduce<T: Pod>(
    peers: Peers<'_>,
    algorithm: Algorithm,
    values: &mut [T],
    op: &impl Fn(T, T) -> T,
) {
    if algorithm != Algorithm::ReduceScatter {
        for values in values.chunks_mut(segment::<T>()) {
            let combine = |left: &[T], right: &[T], into: &mut [T]| {
                into.copy_from_slice(left);
                append(into, right, op);
            };
            peers
                .link
                .double(Doubling::new(peers.count, peers.me), |peer| peers.rank(peer), values, combine)
                .await;
        }
        return;
    }
    for values in values.chunks_mut(segment::<T>().saturating_mul(peers.count)) {
        let (len, size) = (values.len(), size_of::<T>());
        let mut mine = values[part(len, peers.count, peers.me)].to_vec();
        reduce_scatter_segment(peers, &mut mine, |peer| &values[part(len, peers.count, peer)], op).await;
        values[part(len, peers.count, peers.me)].copy_from_slice(&mine);
        let bytes = Sink::new(values);
        all_gather_ring(peers, |peer| bytes.slice(super::blocks(part(len, peers.count, peer), size))).await;
    }
}

/// Reduces block `n` of every peer's `blocks` into peer `n`'s `result`.
pub(crate) async fn reduce_scatter<T: Pod>(
    peers: Peers<'_>,
    result: &mut [T],
    blocks: &[T],
    op: &impl Fn(T, T) -> T,
) {
    let len = result.len();
    for piece in pieces(len, segment::<T>()) {
        reduce_scatter_segment(
            peers,
            &mut result[piece.clone()],
            |peer| &blocks[peer * len..][piece.clone()],
            op,
        )
        .await;
    }
}

/// Blocks arrive from the peers before this one, nearest first, and then from the last peer down. Each of the two runs
/// grows leftwards, and they are joined at the end.
async fn reduce_scatter_segment<'a, T: Pod>(
    peers: Peers<'_>,
    result: &mut [T],
    block: impl Fn(usize) -> &'a [T],
    op: &impl Fn(T, T) -> T,
) {
    result.copy_from_slice(block(peers.me));
    let (mut theirs, mut later) = (result.to_vec(), None::<Vec<T>>);
    for distance in 1..peers.count {
        let (to, from) = peers.around(distance);
        peers.shift(distance, Source::new(block(to)), Sink::new(&mut theirs)).await;
        match &mut later {
            _ if from < peers.me => prepend(&theirs, result, op),
            Some(later) => prepend(&theirs, later, op),
            None => later = Some(theirs.clone()),
        }
    }
    later.iter().for_each(|later| append(result, later, op));
}

/// Scans one segment by doubling: `values` becomes the inclusive scan. Gives the exclusive one, except on the first peer.
pub(crate) async fn scan<T: Pod>(
    peers: Peers<'_>,
    values: &mut [T],
    op: &impl Fn(T, T) -> T,
) -> Option<Vec<T>> {
    let (mut theirs, mut before) = (values.to_vec(), None::<Vec<T>>);
    for distance in (0..peers.count.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let (data, into) = (Source::new(values), Sink::new(&mut theirs));
        let sending = async move {
            if peers.me + distance < peers.count {
                peers.send(peers.me + distance, data).await;
            }
        };
        let Some(from) = peers.me.checked_sub(distance) else {
            sending.await;
            continue;
        };
        join(sending, peers.receive(from, into)).await;
        prepend(&theirs, values, op);
        match &mut before {
            Some(before) => prepend(&theirs, before, op),
            None => before = Some(theirs.clone()),
        }
    }
    before
}
