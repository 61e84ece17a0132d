//! Moving strings of bytes whose lengths only their senders know, in logarithmic rounds.
//!
//! A string travels as a *head* of fixed size, which holds its length and its first bytes, and then the *tail*, if there is
//! one. So a short string costs no more than a `Pod` value, and a head fits in a flag.

use crate::everyday::slices::run;
use crate::messages::Peers;
use crate::movement::Movement;
use pgas_runtime::support::{Communicator, MAX_FLAG, Sink, Source};

const LENGTH: usize = size_of::<usize>();
/// The most bytes of a string that are in its head.
const INLINE: usize = MAX_FLAG - LENGTH;

type Head = [u8; MAX_FLAG];

fn head(bytes: &[u8]) -> Head {
    let (mut head, inline) = ([0; MAX_FLAG], bytes.len().min(INLINE));
    head[..LENGTH].copy_from_slice(&bytes.len().to_ne_bytes());
    head[LENGTH..][..inline].copy_from_slice(&bytes[..inline]);
    head
}

fn tail(bytes: &[u8]) -> &[u8] {
    bytes.get(INLINE..).unwrap_or_default()
}

/// The string that starts with `head`. If it has a tail, `fill` fills that.
fn assemble(head: &Head, fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut bytes = vec![0; length(head)];
    let (inline, tail) = bytes.split_at_mut(length(head).min(INLINE));
    inline.copy_from_slice(&head[LENGTH..][..inline.len()]);
    if !tail.is_empty() {
        fill(tail);
    }
    bytes
}

fn length(bytes: &[u8]) -> usize {
    bytemuck::pod_read_unaligned(&bytes[..LENGTH])
}

pub(super) fn send(comm: &Communicator, to: usize, bytes: &[u8]) {
    for piece in [&head(bytes), tail(bytes)].into_iter().filter(|piece| !piece.is_empty()) {
        comm.block_on(comm.send(to, Source::new(piece)));
    }
}

pub(super) fn receive(comm: &Communicator, from: usize) -> Vec<u8> {
    let head = comm.block_on(comm.receive_value(from));
    assemble(&head, |tail| comm.block_on(comm.receive(from, Sink::new(tail))))
}

/// Gives the root's `bytes`.
pub(super) fn broadcast(comm: &Communicator, root: usize, mut bytes: Vec<u8>) -> Vec<u8> {
    let spread = |piece: &mut [u8]| {
        let piece = Sink::new(piece);
        run(comm, Movement::Broadcast { root }, piece.len(), piece, piece.source());
    };
    let mut head = head(&bytes);
    spread(&mut head);
    if comm.rank() != root {
        return assemble(&head, spread);
    }
    if bytes.len() > INLINE {
        spread(&mut bytes[INLINE..]);
    }
    bytes
}

/// Gives the root every member's string. An edge of the tree carries those below it as one, each after its length.
pub(super) fn gather(comm: &Communicator, root: usize, mine: Vec<u8>) -> Option<Vec<Vec<u8>>> {
    let (peers, mut held) = (Peers::by_node(comm), vec![mine]);
    for edge in peers.tree(comm.nodes().position_of(root)).iter().rev() {
        if edge.is_parent {
            let mut joined = Vec::new();
            for bytes in held {
                joined.extend(bytes.len().to_ne_bytes());
                joined.extend(bytes);
            }
            send(comm, peers.rank(edge.peer), &joined);
            return None;
        }
        let joined = receive(comm, peers.rank(edge.peer));
        let mut rest = &joined[..];
        let below = edge.below.clone().map(|_| {
            let bytes;
            (bytes, rest) = rest[LENGTH..].split_at(length(rest));
            bytes.to_vec()
        });
        let at = if edge.peer < peers.me { 0 } else { held.len() };
        held.splice(at..at, below);
    }
    Some((0..comm.size()).map(|rank| std::mem::take(&mut held[comm.nodes().position_of(rank)])).collect())
}

/// Gives every member's string. The heads tell everybody all lengths, and the tails then go by Bruck's algorithm.
pub(super) fn all_gather(comm: &Communicator, mine: &[u8]) -> Vec<Vec<u8>> {
    let mut heads = vec![[0; MAX_FLAG]; comm.size()];
    run(comm, Movement::AllGather, MAX_FLAG, Sink::new(&mut heads), Source::new(&head(mine)));
    let mut all: Vec<Vec<u8>> = heads.iter().map(|head| assemble(head, |_| ())).collect();
    let tails: Vec<Sink<'_>> =
        all.iter_mut().map(|bytes| Sink::new(bytes.get_mut(INLINE..).unwrap_or_default())).collect();
    if tails.iter().any(|tail| !tail.is_empty()) {
        tails[comm.rank()].copy_from(Source::new(tail(mine)));
        comm.block_on(comm.all_gather(comm.nodes().count() > 1, |rank| tails[rank]));
    }
    all
}
