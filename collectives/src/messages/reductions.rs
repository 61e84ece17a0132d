//! Element-wise reductions and scans. All keep the peers' order, so the function need only be associative, and all work
//! a segment at a time, so their scratch memory is bounded.

use super::all::all_gather_ring;
use super::{Peers, Scratch, blocks, part, pieces};
use crate::algorithm::Algorithm;
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Doubling, MAX_FLAG, Sequence, Sink, Source, combine, join};

/// The elements in a segment.
pub(crate) fn segment<T>() -> usize {
    ((128 << 10) / size_of::<T>().max(1)).max(1)
}

/// The elements that one peer reduces at a time in a reduce-scatter.
pub(crate) fn share<T>() -> usize {
    (Scratch::MOST / size_of::<T>().max(1)).max(1)
}

/// `values = left op values`.
pub(super) fn prepend<T: Copy>(left: &[T], values: &mut [T], op: &impl Fn(T, T) -> T) {
    values.iter_mut().zip(left).for_each(|(value, &left)| *value = op(left, *value));
}

/// `values = values op right`.
pub(crate) fn append<T: Copy>(values: &mut [T], right: &[T], op: &impl Fn(T, T) -> T) {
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

/// An all-reduce of up to [`MAX_FLAG`] bytes, inside the barrier.
#[inline(always)]
pub(crate) async fn all_reduce_board<T: Pod>(
    comm: &Communicator,
    sequence: Sequence,
    dst: Sink<'_>,
    src: Source<'_>,
    op: &impl Fn(T, T) -> T,
) {
    let (mut words, len, size) = ([0u64; MAX_FLAG / 8], src.len(), size_of::<T>());
    // The messages between nodes must have the length that `all_reduce_board_now` gives them.
    if len == size {
        return dst.copy_from(Source::of(&comm.agree_in(sequence, src.read(), op).await));
    }
    Sink::of(&mut words).slice(0..len).copy_from(src);
    let combine = |mut left: [u64; MAX_FLAG / 8], right: [u64; MAX_FLAG / 8]| {
        let lefts = bytemuck::bytes_of_mut(&mut left)[..len].chunks_exact_mut(size.max(1));
        for (left, right) in lefts.zip(bytemuck::bytes_of(&right).chunks_exact(size.max(1))) {
            let result = op(bytemuck::pod_read_unaligned(left), bytemuck::pod_read_unaligned(right));
            left.copy_from_slice(bytemuck::bytes_of(&result));
        }
        left
    };
    dst.copy_from(Source::of(&comm.agree_in(sequence, words, combine).await).slice(0..len));
}

/// As `all_reduce_board`, but blocking.
#[inline(always)]
pub(crate) fn all_reduce_board_now<T: Pod>(
    comm: &Communicator,
    sequence: Sequence,
    dst: Sink<'_>,
    src: Source<'_>,
    op: &impl Fn(T, T) -> T,
) {
    #[inline(never)]
    fn several<T: Pod>(
        comm: &Communicator,
        sequence: Sequence,
        dst: Sink<'_>,
        src: Source<'_>,
        op: &impl Fn(T, T) -> T,
    ) {
        comm.block_on(all_reduce_board(comm, sequence, dst, src, op));
    }
    match src.len() == size_of::<T>() {
        true => dst.copy_from(Source::of(&comm.agree_now_in(sequence, src.read(), op))),
        false => several(comm, sequence, dst, src, op),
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
                .comm
                .double(Doubling::new(peers.count, peers.me), |peer| peers.rank(peer), values, combine)
                .await;
        }
        return;
    }
    let bytes = Sink::new(values);
    all_reduce_scattering(peers, bytes, bytes.source(), op).await;
}

/// An all-reduce by `ReduceScatter`. `dst` may be exactly `src`.
pub(crate) async fn all_reduce_scattering<T: Pod>(
    peers: Peers<'_>,
    dst: Sink<'_>,
    src: Source<'_>,
    op: &impl Fn(T, T) -> T,
) {
    let size = size_of::<T>().max(1);
    for piece in pieces(src.len() / size, share::<T>().saturating_mul(peers.count)) {
        let bytes = |peer| {
            let share = part(piece.len(), peers.count, peer);
            blocks(piece.start + share.start..piece.start + share.end, size)
        };
        reduce_scatter_segment(peers, dst.slice(bytes(peers.me)), |peer| src.slice(bytes(peer)), op).await;
        all_gather_ring(peers, |peer| dst.slice(bytes(peer))).await;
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
    for piece in pieces(len, share::<T>()).filter(|_| size_of::<T>() > 0) {
        let block = |peer: usize| Source::new(&blocks[peer * len..][piece.clone()]);
        reduce_scatter_segment(peers, Sink::new(&mut result[piece.clone()]), block, op).await;
    }
}

/// Blocks arrive from the peers before this one, nearest first, and then from the last peer down. Each of the two runs
/// grows leftwards, and they are joined at the end. `result` may be exactly this peer's own block.
async fn reduce_scatter_segment<'a, T: Pod>(
    peers: Peers<'_>,
    result: Sink<'_>,
    block: impl Fn(usize) -> Source<'a>,
    op: &impl Fn(T, T) -> T,
) {
    let mut scratch = Scratch::take();
    let [theirs, later] = scratch.buffers(result.len());
    let mut earlier = block(peers.me);
    for distance in 1..peers.count {
        let (to, from) = peers.around(distance);
        let starts_later_run = distance == peers.me + 1;
        peers.shift(distance, block(to), if starts_later_run { later } else { theirs }).await;
        if from < peers.me {
            combine(&[result], theirs.source(), earlier, op);
            earlier = result.source();
        } else if !starts_later_run {
            combine(&[later], theirs.source(), later.source(), op);
        }
    }
    match peers.me + 1 < peers.count {
        true => combine(&[result], earlier, later.source(), op),
        false if peers.count == 1 => result.copy_from(earlier),
        false => {}
    }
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
