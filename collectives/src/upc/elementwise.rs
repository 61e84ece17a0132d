//! The element-wise all-reduce on windows.

use super::frame::{Work, signal};
use super::moves::copy_from_leader;
use super::{InSync, Mode, Operator, OutSync};
use crate::messages::{Peers, block, blocks, part, pieces, reductions};
use crate::tuning::{Algorithm, Operation, choose};
use bytemuck::Pod;
use pgas_runtime::support::{Link, Sink, Source, Span, combine, spread};
use std::cell::Cell;
use std::iter::empty;
use std::marker::PhantomData;
use std::ops::Range;

/// The bytes of a partial result that stay in the first-level cache, and the bytes to fetch from another node at once.
const CACHED: usize = 16 << 10;
const FETCHED: usize = 512 << 10;

thread_local! {
    /// Two buffers of up to `FETCHED` bytes. They are kept, because faulting in new pages costs as much as a fetch.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(super) struct AllReduce<T, O>(pub O, pub PhantomData<fn() -> T>);

impl<T: Pod + Send + Sync, O: Operator<T>> AllReduce<T, O> {
    /// Combines this member's slice of the `src` of all `members`, and writes it to the `dst` of all `targets`.
    fn reduce_slice(
        &self,
        link: &Link,
        members: Range<usize>,
        targets: Range<usize>,
        dst: Span<'_>,
        src: Span<'_>,
    ) {
        let size = size_of::<T>();
        // Slices end on cache lines, so that no two cores write to one.
        let grain = size * (64 / size).max(1);
        let grains =
            blocks(part(src.len().div_ceil(grain), members.len(), link.rank() - members.start), grain);
        let slice = grains.start.min(src.len())..grains.end.min(src.len());
        let on_node = members.clone().all(|member| link.nearby(src, member).is_some());
        let step = if !on_node {
            FETCHED
        } else if members.len() > 2 {
            CACHED
        } else {
            usize::MAX
        } / size;
        let step = (step.max(1) * size).min(slice.len()).max(size);
        let each = if on_node && members.len() <= 2 { 0 } else { step };
        let mut scratch = SCRATCH.take();
        scratch.resize(scratch.len().max(2 * each), 0);
        let [partial, fetched] = [0, 1].map({
            let both = Sink::new(&mut scratch);
            move |index| both.slice(block(index, each))
        });

        for piece in pieces(slice.len(), step) {
            let range = slice.start + piece.start..slice.start + piece.end;
            let (dst, src) = (dst.slice(range.clone()), src.slice(range));
            let read = |member: usize, buffer| read_or_fetch(link, src, member, buffer);
            let outputs: Vec<Sink<'_>> =
                targets.clone().flat_map(|member| link.nearby(dst, member)).collect();
            let mut left = read(members.start, partial);
            for member in members.start + 1..members.end - 1 {
                let partial = partial.slice(0..piece.len());
                combine(&[partial], left, read(member, fetched), |a, b| self.0.apply(a, b));
                left = partial.source();
            }
            match members.len() {
                1 => spread(&outputs, left),
                _ => combine(&outputs, left, read(members.end - 1, fetched), |a, b| self.0.apply(a, b)),
            }
            if outputs.len() < targets.len() {
                let elsewhere = targets.clone().filter(|&member| link.nearby(dst, member).is_none());
                link.transfer(|transfers| {
                    elsewhere.for_each(|member| transfers.put(dst, member, link.own(dst).source()))
                });
            }
        }
        SCRATCH.set(scratch);
    }

    /// Each member reduces one slice for everybody.
    async fn direct(&self, link: &Link, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        if mode.entry == InSync::My {
            link.synchronise().await;
        }
        self.reduce_slice(link, 0..link.size(), 0..link.size(), dst, src);
        if mode.exit == OutSync::My {
            link.synchronise().await;
        }
    }

    /// Each group reduces directly into its leader's window, and the leaders go on by messages.
    async fn two_level(&self, link: &Link, algorithm: Algorithm, dst: Span<'_>, src: Span<'_>) {
        let group = link.group();
        signal(link, empty(), group.clone()).await;
        self.reduce_slice(link, group.clone(), group.start..group.start + 1, dst, src);
        signal(link, empty(), if link.rank() == group.start { group.clone() } else { 0..0 }).await;
        if let Some(leaders) = Peers::leaders(link, 0) {
            self.by_messages(leaders, algorithm, link.own(dst), link.own(dst).source()).await;
        }
        copy_from_leader(link, group.start, dst).await;
    }

    async fn by_messages(&self, peers: Peers<'_>, algorithm: Algorithm, dst: Sink<'_>, src: Source<'_>) {
        let size = size_of::<T>();
        for piece in pieces(src.len() / size, reductions::segment::<T>() * peers.count.min(32)) {
            let mut values = vec![T::zeroed(); piece.len()];
            Sink::new(&mut values).copy_from(src.slice(blocks(piece.clone(), size)));
            reductions::all_reduce(peers, algorithm, &mut values, &|a, b| self.0.apply(a, b)).await;
            dst.slice(blocks(piece, size)).copy_from(Source::new(&values));
        }
    }
}

/// A member's bytes: where they are, or fetched into the start of `buffer`.
fn read_or_fetch<'a>(link: &'a Link, span: Span<'a>, member: usize, buffer: Sink<'a>) -> Source<'a> {
    let bytes = link.nearby(span, member).unwrap_or_else(|| {
        link.transfer(|transfers| transfers.get(buffer.slice(0..span.len()), span, member));
        buffer.slice(0..span.len())
    });
    bytes.source()
}

impl<T: Pod + Send + Sync, O: Operator<T>> Work for AllReduce<T, O> {
    async fn run(&self, link: &Link, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        match choose(link, Operation::AllReduce, src.len(), Some(mode)) {
            Algorithm::Board => {
                let op = |a, b| self.0.apply(a, b);
                reductions::all_reduce_board(link, link.own(dst), link.own(src).source(), &op).await;
            }
            Algorithm::Direct => self.direct(link, dst, src, mode).await,
            algorithm if (2..link.size()).contains(&link.groups()) => {
                self.two_level(link, algorithm, dst, src).await
            }
            algorithm => {
                self.by_messages(Peers::all(link), algorithm, link.own(dst), link.own(src).source()).await
            }
        }
    }
}
