//! The algorithms for the six collectives that move blocks between windows.

use super::frame::{Work, signal};
use super::{InSync, Mode, OutSync};
use crate::messages::{Peers, block, part};
use crate::movement::{self, Movement};
use crate::tuning::{Algorithm, choose};
use pgas_runtime::support::Flow;
use pgas_runtime::support::{Communicator, Sink, Source, Span, spread};
use std::iter::{empty, once};
use std::ops::Range;

/// A movement of blocks of `len` bytes.
pub(super) struct Move {
    pub movement: Movement,
    pub len: usize,
}

impl Move {
    /// This member's own buffers. One that it has no use for is empty, since its part may not even have it.
    #[inline(always)]
    fn buffers<'a>(&self, comm: &Communicator, dst: Span<'a>, src: Span<'a>) -> (Sink<'a>, Source<'a>) {
        let own = |span: Span<'a>, root: usize| {
            if root == comm.rank() { comm.own(span) } else { Sink::new::<u8>(&mut []) }
        };
        match self.movement {
            Movement::Broadcast { root } | Movement::Scatter { root } => {
                (comm.own(dst), own(src, root).source())
            }
            Movement::Gather { root } => (own(dst, root), comm.own(src).source()),
            _ => (comm.own(dst), comm.own(src).source()),
        }
    }

    /// Each member moves its own blocks: it gets them, except that in a gather it puts. So the root's node is not held
    /// to the speed of one core, and a member waits only for those whose data it touches.
    async fn direct(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        let (me, everyone, len) = (comm.rank(), 0..comm.size(), self.len);
        let (touched, touching): (Range<usize>, Range<usize>) = match self.movement {
            Movement::Broadcast { root } | Movement::Scatter { root } | Movement::Gather { root } => {
                (root..root + 1, if me == root { everyone } else { 0..0 })
            }
            Movement::AllGather | Movement::AllToAll => (everyone.clone(), everyone),
            Movement::Permute { to, from } => (from..from + 1, to..to + 1),
        };
        if mode.entry == InSync::My {
            signal(comm, touching.clone(), touched.clone()).await;
        }
        let (mine, my_src) = self.buffers(comm, dst, src);
        comm.transfer(|transfers| {
            // Each starts at another member. Its own block comes last, and is copied while the network works.
            for member in touched.clone().cycle().skip((me + 1) % touched.len()).take(touched.len()) {
                match self.movement {
                    Movement::Broadcast { .. } | Movement::Permute { .. } => transfers.get(mine, src, member),
                    Movement::Scatter { .. } => transfers.get(mine, src.slice(block(me, len)), member),
                    Movement::Gather { .. } => transfers.put(dst.slice(block(me, len)), member, my_src),
                    Movement::AllGather => transfers.get(mine.slice(block(member, len)), src, member),
                    Movement::AllToAll => {
                        transfers.get(mine.slice(block(member, len)), src.slice(block(me, len)), member)
                    }
                }
            }
        });
        if mode.exit == OutSync::My {
            signal(comm, touched, touching).await;
        }
    }

    /// A broadcast within one node, in which each member copies one slice to everybody. It is always the same slice, so
    /// it stays in that core's cache.
    async fn shared(&self, comm: &Communicator, root: usize, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        if mode.entry == InSync::My {
            comm.synchronise().await;
        }
        let lines = part(self.len.div_ceil(64), comm.size(), comm.rank());
        let slice = self.len.min(64 * lines.start)..self.len.min(64 * lines.end);
        let outputs: Vec<Sink<'_>> =
            comm.group().flat_map(|member| comm.nearby_sink(dst.slice(slice.clone()), member)).collect();
        comm.nearby_source(src.slice(slice), root).into_iter().for_each(|source| spread(&outputs, source));
        if mode.exit == OutSync::My {
            comm.synchronise().await;
        }
    }

    /// A broadcast by messages to one member of each group, from whose window the rest of the group copies.
    async fn two_level(
        &self,
        comm: &Communicator,
        algorithm: Algorithm,
        root: usize,
        dst: Span<'_>,
        src: Span<'_>,
    ) {
        let (mine, my_src) = self.buffers(comm, dst, src);
        if let Some(leaders) = Peers::leaders(comm, comm.groups(), root) {
            movement::broadcast(leaders, algorithm, comm.groups().part_of(root), mine, my_src).await;
        }
        copy_from_leader(comm, if comm.group().contains(&root) { root } else { comm.group().start }, dst)
            .await;
    }
}

/// Copies the `leader`'s `span` to the rest of its group, once it calls.
pub(super) async fn copy_from_leader(comm: &Communicator, leader: usize, span: Span<'_>) {
    signal(comm, empty(), once(leader)).await;
    let leads = leader == comm.rank();
    comm.nearby_source(span, leader)
        .filter(|_| !leads)
        .into_iter()
        .for_each(|theirs| comm.own(span).copy_from(theirs));
    signal(comm, empty(), if leads { comm.group() } else { 0..0 }).await;
}

/// Up to this size, a message down the tree is cheaper than the two signals around a copy.
const LONG: usize = 1024;

impl Work for Move {
    fn flow(&self) -> Flow {
        self.movement.flow()
    }

    fn buffers<'a>(&self, rank: usize, dst: Span<'a>, src: Span<'a>) -> [Span<'a>; 2] {
        match self.flow() {
            Flow::From(root) if root as usize != rank => [dst, src.at(0, 0)],
            Flow::To(root) if root as usize != rank => [dst.at(0, 0), src],
            _ => [dst, src],
        }
    }

    async fn run(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        match (self.movement, choose(comm, self.movement.operation(), self.len, Some(mode))) {
            (_, Algorithm::Direct) => self.direct(comm, dst, src, mode).await,
            (Movement::Broadcast { root }, Algorithm::Shared) => {
                self.shared(comm, root, dst, src, mode).await
            }
            (Movement::Broadcast { root }, algorithm)
                if self.len > LONG && comm.nodes().count() > 1 && comm.nodes().is_consecutive() =>
            {
                self.two_level(comm, algorithm, root, dst, src).await;
            }
            (movement, algorithm) => {
                let (dst, src) = self.buffers(comm, dst, src);
                movement.by_messages(comm, algorithm, self.len, dst, src).await;
            }
        }
    }
}
