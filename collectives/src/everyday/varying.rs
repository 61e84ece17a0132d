//! The collectives whose parts differ in length.
//!
//! The members first exchange the lengths, with the same collective for equal blocks. In a large team short parts are
//! sent along with their lengths, so they take logarithmic rounds too. Each longer part is then sent directly to its
//! destination.

use super::slices::run;
use crate::messages::{Peers, all, rooted};
use crate::movement::Movement;
use crate::tuning::{Algorithm, Operation, choose};
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Sequence, Sink, Source};

const LENGTH: usize = size_of::<usize>();
/// Up to this many members, agreeing on what is short takes longer than sending every part by itself.
const FEW: usize = 8;
/// A short part has at most so many bytes, and one from each member at most so many together.
const SHORT: usize = 1 << 10;
const ALL_SHORT: usize = 16 << 20;

/// The bytes of the longest part that rides with its length. All are padded to that, so a member that has few short parts asks
/// for none.
fn agree_on_width(comm: &Communicator, outgoing: &[Source<'_>]) -> usize {
    if comm.size() <= FEW {
        return 0;
    }
    let limit = SHORT.min(ALL_SHORT / comm.size());
    let short = || outgoing.iter().map(|part| part.len()).filter(|len| (1..=limit).contains(len));
    let wanted = short().max().filter(|_| 4 * short().count() >= outgoing.len());
    comm.agree_now_in(Sequence::ByNode, wanted.unwrap_or(0), usize::max)
}

/// A scatter, a gather or an all-to-all. This member gives `parts`, and gets `count` of them.
pub(super) fn move_parts<T: Pod>(
    comm: &Communicator,
    movement: Movement,
    parts: &[&[T]],
    count: usize,
) -> Vec<Vec<T>> {
    let outgoing: Vec<Source<'_>> = parts.iter().map(|part| Source::new(part)).collect();
    let (width, mut heads) = (agree_on_width(comm, &outgoing), Vec::new());
    for (index, (part, bytes)) in parts.iter().zip(&outgoing).enumerate() {
        heads.extend(part.len().to_ne_bytes());
        if bytes.len() <= width {
            bytes.append_to(&mut heads);
        }
        heads.resize((index + 1) * (LENGTH + width), 0);
    }
    let mut arrived = vec![0u8; count * (LENGTH + width)];
    run(comm, movement, LENGTH + width, Sink::new(&mut arrived), Source::new(&heads));

    let heads = || arrived.chunks(LENGTH + width).map(|head| head.split_at(LENGTH));
    let mut parts: Vec<Vec<T>> =
        heads().map(|(len, _)| vec![T::zeroed(); bytemuck::pod_read_unaligned(len)]).collect();
    let incoming: Vec<Sink<'_>> = parts.iter_mut().map(|part| Sink::new(part)).collect();
    for (part, (_, inline)) in incoming.iter().zip(heads()).filter(|(part, _)| part.len() <= width) {
        part.copy_from(Source::new(&inline[..part.len()]));
    }
    let if_long = |len: usize| 0..if len > width { len } else { 0 };
    let into = |index: usize| incoming[index].slice(if_long(incoming[index].len()));
    let from = |index: usize| outgoing[index].slice(if_long(outgoing[index].len()));
    let peers = Peers::all(comm);
    match movement {
        Movement::Scatter { root } => comm.block_on(rooted::scatter_linear(peers, root, into(0), from)),
        Movement::Gather { root } => comm.block_on(rooted::gather_linear(peers, root, into, from(0))),
        _ => comm.block_on(all::all_to_all_pairwise(peers, into, from)),
    }
    parts
}

/// Every member learns every length, so the parts can go by the algorithm for blocks of their mean size.
pub(super) fn all_gather<T: Pod>(comm: &Communicator, mine: &[T]) -> Vec<Vec<T>> {
    let mut lens = vec![0usize; comm.size()];
    run(comm, Movement::AllGather, LENGTH, Sink::new(&mut lens), Source::of(&mine.len()));
    let mut parts: Vec<Vec<T>> = lens.iter().map(|&len| vec![T::zeroed(); len]).collect();
    let sinks: Vec<Sink<'_>> = parts.iter_mut().map(|part| Sink::new(part)).collect();
    sinks[comm.rank()].copy_from(Source::new(mine));
    let mean = sinks.iter().map(|part| part.len()).sum::<usize>().div_ceil(comm.size());
    let algorithm: Algorithm = choose(comm, Operation::AllGather, mean, None);
    comm.block_on(all::all_gather(comm, algorithm, |rank| sinks[rank]));
    parts
}
