//! The algorithms for the six collectives that move blocks between windows.

use super::frame::{Work, signal};
use super::{InSync, Mode, OutSync};
use crate::messages::{Peers, block, part};
use crate::movement::{self, Movement};
use crate::tuning::{Algorithm, choose};
use pgas_runtime::support::{Link, Sink, Source, Span, spread};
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
    fn buffers<'a>(&self, link: &Link, dst: Span<'a>, src: Span<'a>) -> (Sink<'a>, Source<'a>) {
        let own = |span: Span<'a>, root: usize| {
            if root == link.rank() { link.own(span) } else { Sink::new::<u8>(&mut []) }
        };
        match self.movement {
            Movement::Broadcast { root } | Movement::Scatter { root } => {
                (link.own(dst), own(src, root).source())
            }
            Movement::Gather { root } => (own(dst, root), link.own(src).source()),
            _ => (link.own(dst), link.own(src).source()),
        }
    }

    /// Each member moves its own blocks: it gets them, except that in a gather it puts. So the root's node is not held
    /// to the speed of one core, and a member waits only for those whose data it touches.
    async fn direct(&self, link: &Link, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        let (me, everyone, len) = (link.rank(), 0..link.size(), self.len);
        let (touched, touching): (Range<usize>, Range<usize>) = match self.movement {
            Movement::Broadcast { root } | Movement::Scatter { root } | Movement::Gather { root } => {
                (root..root + 1, if me == root { everyone } else { 0..0 })
            }
            Movement::AllGather | Movement::AllToAll => (everyone.clone(), everyone),
            Movement::Permute { to, from } => (from..from + 1, to..to + 1),
        };
        if mode.entry == InSync::My {
            signal(link, touching.clone(), touched.clone()).await;
        }
        let (mine, my_src) = self.buffers(link, dst, src);
        link.transfer(|transfers| {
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
            signal(link, touched, touching).await;
        }
    }

    /// A broadcast within one node, in which each member copies one slice to everybody. It is always the same slice, so
    /// it stays in that core's cache.
    async fn shared(&self, link: &Link, root: usize, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        if mode.entry == InSync::My {
            link.synchronise().await;
        }
        let lines = part(self.len.div_ceil(64), link.size(), link.rank());
        let slice = self.len.min(64 * lines.start)..self.len.min(64 * lines.end);
        let outputs: Vec<Sink<'_>> =
            link.group().flat_map(|member| link.nearby(dst.slice(slice.clone()), member)).collect();
        link.nearby(src.slice(slice), root).into_iter().for_each(|source| spread(&outputs, source.source()));
        if mode.exit == OutSync::My {
            link.synchronise().await;
        }
    }

    /// A broadcast by messages to one member of each group, from whose window the rest of the group copies.
    async fn two_level(&self, link: &Link, algorithm: Algorithm, root: usize, dst: Span<'_>, src: Span<'_>) {
        let (mine, my_src) = self.buffers(link, dst, src);
        if let Some(leaders) = Peers::leaders(link, root) {
            movement::broadcast(leaders, algorithm, link.group_of(root), mine, my_src).await;
        }
        copy_from_leader(link, if link.group().contains(&root) { root } else { link.group().start }, dst)
            .await;
    }
}

/// Copies the `leader`'s `span` to the rest of its group, once it calls.
pub(super) async fn copy_from_leader(link: &Link, leader: usize, span: Span<'_>) {
    signal(link, empty(), once(leader)).await;
    let leads = leader == link.rank();
    link.nearby(span, leader)
        .filter(|_| !leads)
        .into_iter()
        .for_each(|theirs| link.own(span).copy_from(theirs.source()));
    signal(link, empty(), if leads { link.group() } else { 0..0 }).await;
}

/// Up to this size, a note down the tree is cheaper than the two signals around a copy.
const LONG: usize = 1024;

impl Work for Move {
    async fn run(&self, link: &Link, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        match (self.movement, choose(link, self.movement.operation(), self.len, Some(mode))) {
            (_, Algorithm::Direct) => self.direct(link, dst, src, mode).await,
            (Movement::Broadcast { root }, Algorithm::Shared) => {
                self.shared(link, root, dst, src, mode).await
            }
            (Movement::Broadcast { root }, algorithm) if self.len > LONG && link.groups() > 1 => {
                self.two_level(link, algorithm, root, dst, src).await;
            }
            (movement, algorithm) => {
                let (dst, src) = self.buffers(link, dst, src);
                movement.by_messages(link, algorithm, self.len, dst, src).await;
            }
        }
    }
}
