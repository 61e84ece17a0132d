//! The collectives that only move bytes, on this member's own buffers.

use crate::algorithm::{Algorithm, Operation};
use crate::messages::{Peers, all, block, flags, leaders, rooted};
use crate::tuning::choose_among_leaders;
use pgas_runtime::support::{Communicator, Flow, MAX_FLAG, Sink, Source, join};

/// What moves where.
#[derive(Clone, Copy)]
pub(crate) enum Movement {
    Broadcast {
        root: usize,
    },
    Scatter {
        root: usize,
    },
    Gather {
        root: usize,
    },
    AllGather,
    AllToAll,
    /// This member's block goes `to` one member, and it gets the block `from` another.
    Permute {
        to: usize,
        from: usize,
    },
}

impl Movement {
    /// The root, if there is one.
    #[inline(always)]
    pub fn root(self) -> Option<usize> {
        match self {
            Self::Broadcast { root } | Self::Scatter { root } | Self::Gather { root } => Some(root),
            _ => None,
        }
    }

    /// Whose data reaches whom.
    #[inline(always)]
    pub fn flow(self) -> Flow {
        match self {
            Self::Broadcast { root } | Self::Scatter { root } => Flow::From(root as u32),
            Self::Gather { root } => Flow::To(root as u32),
            _ => Flow::All,
        }
    }

    #[inline(always)]
    pub fn operation(self) -> Operation {
        match self {
            Self::Broadcast { .. } => Operation::Broadcast,
            Self::Scatter { .. } => Operation::Scatter,
            Self::Gather { .. } => Operation::Gather,
            Self::AllGather => Operation::AllGather,
            Self::AllToAll => Operation::AllToAll,
            Self::Permute { .. } => Operation::Permute,
        }
    }

    /// Runs `Algorithm::Board`, with flags of `WORDS` words. A block has `len` bytes. A buffer that this member has no use for is empty.
    #[inline(always)]
    fn by_board<const WORDS: usize>(
        self,
        comm: &Communicator,
        len: usize,
        dst: Sink<'_>,
        src: Source<'_>,
    ) -> impl Future<Output = ()> {
        let (me, everyone) = (comm.rank(), 0..comm.size());
        // Whose flags to read, which block of each, and whether they go side by side.
        let (from, index, side_by_side) = match self {
            Self::Broadcast { root } => (root..root + 1, 0, false),
            Self::Scatter { root } => (root..root + 1, me, false),
            Self::Gather { root } => (if me == root { everyone } else { 0..0 }, 0, true),
            Self::AllGather => (everyone, 0, true),
            Self::AllToAll => (everyone, me, true),
            Self::Permute { from, .. } => (from..from + 1, 0, false),
        };
        flags::exchange::<WORDS>(
            comm,
            src,
            from,
            #[inline(always)]
            move |member: usize, flag: Source<'_>| {
                dst.slice(block(if side_by_side { member } else { 0 }, len))
                    .copy_from(flag.slice(block(index, len)));
            },
        )
    }

    /// As `by_board`, but blocking. Blocks of one word, the commonest, are copied without a call.
    #[inline(always)]
    pub fn by_board_now(self, comm: &Communicator, len: usize, dst: Sink<'_>, src: Source<'_>) {
        #[inline(never)]
        fn any_length(movement: Movement, comm: &Communicator, len: usize, dst: Sink<'_>, src: Source<'_>) {
            comm.block_on(movement.by_board::<{ MAX_FLAG / 8 }>(comm, len, dst, src));
        }
        match (len, self) {
            (8, Self::Scatter { .. } | Self::AllToAll) => {
                comm.block_on(self.by_board::<{ MAX_FLAG / 8 }>(comm, 8, dst, src))
            }
            (8, _) => comm.block_on(self.by_board::<1>(comm, 8, dst, src)),
            _ => any_length(self, comm, len, dst, src),
        }
    }

    /// Runs any algorithm that needs no window. The arguments are as for `by_board`.
    pub async fn by_messages(
        self,
        comm: &Communicator,
        algorithm: Algorithm,
        len: usize,
        dst: Sink<'_>,
        src: Source<'_>,
    ) {
        let (peers, by_node) = (Peers::all(comm), Peers::by_node(comm));
        let (dst_block, src_block) = (|rank| dst.slice(block(rank, len)), |rank| src.slice(block(rank, len)));
        let position = |rank| comm.nodes().position_of(rank);
        // A tree keeps its blocks node by node, so a root may have to put them in or out of that order.
        let reorders = |root| root == comm.rank() && !comm.nodes().is_consecutive();
        match (self, algorithm) {
            (_, Algorithm::Board) => self.by_board::<{ MAX_FLAG / 8 }>(comm, len, dst, src).await,
            (Self::Broadcast { root }, _) => broadcast(by_node, algorithm, position(root), dst, src).await,
            (Self::Scatter { root }, Algorithm::Tree) if reorders(root) => {
                let mut all = Vec::with_capacity(src.len());
                (0..by_node.count).for_each(|peer| src_block(by_node.rank(peer)).append_to(&mut all));
                rooted::scatter_tree(by_node, by_node.me, dst, Source::new(&all)).await;
            }
            (Self::Scatter { root }, Algorithm::Tree) => {
                rooted::scatter_tree(by_node, position(root), dst, src).await
            }
            (Self::Scatter { root }, _) => rooted::scatter_linear(peers, root, dst, src_block).await,
            (Self::Gather { root }, Algorithm::Tree) if reorders(root) => {
                let mut all = vec![0u8; dst.len()];
                rooted::gather_tree(by_node, by_node.me, Sink::new(&mut all), src).await;
                (0..by_node.count).for_each(|peer| {
                    dst_block(by_node.rank(peer)).copy_from(Source::new(&all[block(peer, len)]))
                });
            }
            (Self::Gather { root }, Algorithm::Tree) => {
                rooted::gather_tree(by_node, position(root), dst, src).await
            }
            (Self::Gather { root }, _) => rooted::gather_linear(peers, root, dst_block, src).await,
            (Self::AllGather, _) => {
                dst_block(peers.me).copy_from(src);
                all::all_gather(comm, algorithm, dst_block).await;
            }
            (Self::AllToAll, Algorithm::Leaders) => {
                leaders::all_to_all(comm, choose_among_leaders(comm, Operation::AllToAll, len), dst, src)
                    .await
            }
            (Self::AllToAll, _) => {
                let (into, from) =
                    (|peer| dst_block(by_node.rank(peer)), |peer| src_block(by_node.rank(peer)));
                all::all_to_all(by_node, algorithm, into, from).await
            }
            (Self::Permute { to, .. }, _) if to == peers.me => dst.copy_from(src),
            (Self::Permute { to, from }, _) => join(peers.send(to, src), peers.receive(from, dst)).await,
        }
    }
}

/// By `Tree` or `Pipeline`. The root's `src` may be its `dst`.
pub(crate) async fn broadcast(
    peers: Peers<'_>,
    algorithm: Algorithm,
    root: usize,
    dst: Sink<'_>,
    src: Source<'_>,
) {
    // The root sends first, and makes its own copy while the others receive.
    let data = if peers.me == root { src } else { dst.source() };
    match algorithm {
        Algorithm::Pipeline => rooted::broadcast_pipeline(peers, root, dst, data).await,
        _ => rooted::broadcast_tree(peers, root, dst, data).await,
    }
    if peers.me == root {
        dst.copy_from(src);
    }
}
