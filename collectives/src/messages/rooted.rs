//! Broadcast, scatter and gather.

use super::{Peers, block, blocks, pieces};
use pgas_runtime::support::{MAX_BODY, Sink, Source};

/// Each peer but the root receives `into` its buffer, and each passes on its `data`.
pub(crate) async fn broadcast_tree(peers: Peers<'_>, root: usize, into: Sink<'_>, data: Source<'_>) {
    for edge in peers.tree(root) {
        match edge.is_parent {
            true => peers.receive(edge.peer, into).await,
            false => peers.send(edge.peer, data).await,
        }
    }
}

/// As `broadcast_tree`. Each peer passes a piece on while the next arrives, so every link is busy all the time.
pub(crate) async fn broadcast_pipeline(peers: Peers<'_>, root: usize, into: Sink<'_>, data: Source<'_>) {
    let (next, previous) = peers.around(1);
    for piece in pieces(data.len(), 2 * MAX_BODY) {
        if peers.me != root {
            peers.receive(previous, into.slice(piece.clone())).await;
        }
        if next != root {
            peers.send(next, data.slice(piece)).await;
        }
    }
}

/// Gives each peer its block of the root's `all`.
pub(crate) async fn scatter_tree(peers: Peers<'_>, root: usize, mine: Sink<'_>, all: Source<'_>) {
    let (len, edges) = (mine.len(), peers.tree(root));
    let (mut held, mut first, mut subtree) = (all, 0, Vec::new());
    if let Some(edge) = edges.first().filter(|edge| edge.is_parent) {
        subtree.resize(edge.below.len() * len, 0u8);
        peers.receive(edge.peer, Sink::new(&mut subtree)).await;
        (held, first) = (Source::new(&subtree), edge.below.start);
    }
    for edge in edges.iter().filter(|edge| !edge.is_parent) {
        peers
            .send(edge.peer, held.slice(blocks(edge.below.start - first..edge.below.end - first, len)))
            .await;
    }
    mine.copy_from(held.slice(block(peers.me - first, len)));
}

/// Puts each peer's block in the root's `all`.
pub(crate) async fn gather_tree(peers: Peers<'_>, root: usize, all: Sink<'_>, mine: Source<'_>) {
    let (len, edges) = (mine.len(), peers.tree(root));
    let parent = edges.first().filter(|edge| edge.is_parent);
    let mut subtree = vec![0u8; parent.map_or(0, |edge| edge.below.len() * len)];
    let (held, first) = parent.map_or((all, 0), |edge| (Sink::new(&mut subtree), edge.below.start));
    held.slice(block(peers.me - first, len)).copy_from(mine);
    for edge in edges.iter().rev() {
        match edge.is_parent {
            true => peers.send(edge.peer, held.source()).await,
            false => {
                peers
                    .receive(
                        edge.peer,
                        held.slice(blocks(edge.below.start - first..edge.below.end - first, len)),
                    )
                    .await
            }
        }
    }
}

/// Gives each peer what `each` says on the root. The blocks may differ in length, and empty ones cost nothing.
pub(crate) async fn scatter_linear<'a>(
    peers: Peers<'a>,
    root: usize,
    mine: Sink<'a>,
    each: impl Fn(usize) -> Source<'a>,
) {
    if peers.me != root {
        if !mine.is_empty() {
            peers.receive(root, mine).await;
        }
        return;
    }
    for peer in
        (1..peers.count).map(|distance| peers.around(distance).0).filter(|&peer| !each(peer).is_empty())
    {
        peers.send(peer, each(peer)).await;
    }
    mine.copy_from(each(root));
}

/// Puts each peer's block where `each` says on the root. The blocks may differ in length, and empty ones cost nothing.
pub(crate) async fn gather_linear<'a>(
    peers: Peers<'a>,
    root: usize,
    each: impl Fn(usize) -> Sink<'a>,
    mine: Source<'a>,
) {
    if peers.me != root {
        if !mine.is_empty() {
            peers.send(root, mine).await;
        }
        return;
    }
    each(root).copy_from(mine);
    for peer in
        (1..peers.count).map(|distance| peers.around(distance).0).filter(|&peer| !each(peer).is_empty())
    {
        peers.receive(peer, each(peer)).await;
    }
}
