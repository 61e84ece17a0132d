//! The element-wise all-reduce on windows.

use super::frame::{Work, signal};
use super::moves::copy_from_leader;
use super::operator::sequence;
use super::{InSync, Mode, Operator, OutSync};
use crate::messages::{Peers, Scratch, blocks, leaders, part, pieces, reductions};
use crate::tuning::{Algorithm, Operation, choose};
use bytemuck::Pod;
use pgas_runtime::support::{Communicator, Sequence, Sink, Source, Span, combine, spread};
use std::iter::empty;
use std::marker::PhantomData;
use std::ops::Range;

/// The bytes of a partial result that stay in the first-level cache.
const CACHED: usize = 16 << 10;

pub(super) struct AllReduce<T, O>(pub O, pub PhantomData<fn() -> T>);

impl<T: Pod + Send + Sync, O: Operator<T>> AllReduce<T, O> {
    /// Combines this member's slice of the `src` of all `members`, and writes it to the `dst` of all `targets`.
    fn reduce_slice(
        &self,
        comm: &Communicator,
        members: Range<usize>,
        targets: Range<usize>,
        dst: Span<'_>,
        src: Span<'_>,
    ) {
        let size = size_of::<T>();
        // Slices end on cache lines, so that no two cores write to one.
        let grain = size * (64 / size).max(1);
        let grains =
            blocks(part(src.len().div_ceil(grain), members.len(), comm.rank() - members.start), grain);
        let slice = grains.start.min(src.len())..grains.end.min(src.len());
        let on_node = members.clone().all(|member| comm.nearby(src, member).is_some());
        let step = if !on_node {
            Scratch::MOST
        } else if members.len() > 2 {
            CACHED
        } else {
            usize::MAX
        } / size;
        let step = (step.max(1) * size).min(slice.len()).max(size);
        let each = if on_node && members.len() <= 2 { 0 } else { step };
        let mut scratch = Scratch::take();
        let [partial, fetched] = scratch.buffers(each);

        for piece in pieces(slice.len(), step) {
            let range = slice.start + piece.start..slice.start + piece.end;
            let (dst, src) = (dst.slice(range.clone()), src.slice(range));
            let read = |member: usize, buffer| read_or_fetch(comm, src, member, buffer);
            let outputs: Vec<Sink<'_>> =
                targets.clone().flat_map(|member| comm.nearby_sink(dst, member)).collect();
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
                let elsewhere = targets.clone().filter(|&member| comm.nearby(dst, member).is_none());
                comm.transfer(|transfers| {
                    elsewhere.for_each(|member| transfers.put(dst, member, comm.own(dst).source()))
                });
            }
        }
    }

    /// Each member reduces one slice for everybody.
    async fn direct(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        if mode.entry == InSync::My {
            comm.synchronise().await;
        }
        self.reduce_slice(comm, 0..comm.size(), 0..comm.size(), dst, src);
        if mode.exit == OutSync::My {
            comm.synchronise().await;
        }
    }

    /// Each group reduces directly into its leader's window, and the leaders go on by messages.
    async fn two_level(&self, comm: &Communicator, algorithm: Algorithm, dst: Span<'_>, src: Span<'_>) {
        let group = comm.group();
        signal(comm, empty(), group.clone()).await;
        self.reduce_slice(comm, group.clone(), group.start..group.start + 1, dst, src);
        signal(comm, empty(), if comm.rank() == group.start { group.clone() } else { 0..0 }).await;
        if let Some(leaders) = Peers::leaders(comm, comm.groups(), 0) {
            self.by_messages(leaders, algorithm, comm.own(dst), comm.own(dst).source()).await;
        }
        copy_from_leader(comm, group.start, dst).await;
    }

    /// For ranks that are dealt round-robin: each node reduces by messages, and its leader goes on.
    async fn by_node(&self, comm: &Communicator, algorithm: Algorithm, dst: Sink<'_>, src: Source<'_>) {
        let (size, op) = (size_of::<T>(), |a, b| self.0.apply(a, b));
        for piece in pieces(src.len() / size, reductions::share::<T>()) {
            let mut values = vec![T::zeroed(); piece.len()];
            Sink::new(&mut values).copy_from(src.slice(blocks(piece.clone(), size)));
            leaders::reduce_for_all(comm, Sequence::ByNode, algorithm, &mut values, &op).await;
            dst.slice(blocks(piece, size)).copy_from(Source::new(&values));
        }
    }

    async fn by_messages(&self, peers: Peers<'_>, algorithm: Algorithm, dst: Sink<'_>, src: Source<'_>) {
        let (size, op) = (size_of::<T>(), |a, b| self.0.apply(a, b));
        if algorithm == Algorithm::ReduceScatter {
            return reductions::all_reduce_scattering(peers, dst, src, &op).await;
        }
        for piece in pieces(src.len() / size, reductions::segment::<T>()) {
            let mut values = vec![T::zeroed(); piece.len()];
            Sink::new(&mut values).copy_from(src.slice(blocks(piece.clone(), size)));
            reductions::all_reduce(peers, algorithm, &mut values, &op).await;
            dst.slice(blocks(piece, size)).copy_from(Source::new(&values));
        }
    }
}

/// A member's bytes: where they are, or fetched into the start of `buffer`.
fn read_or_fetch<'a>(comm: &'a Communicator, span: Span<'a>, member: usize, buffer: Sink<'a>) -> Source<'a> {
    comm.nearby_source(span, member).unwrap_or_else(|| {
        comm.transfer(|transfers| transfers.get(buffer.slice(0..span.len()), span, member));
        buffer.slice(0..span.len()).source()
    })
}

impl<T: Pod + Send + Sync, O: Operator<T>> Work for AllReduce<T, O> {
    async fn run(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, mode: Mode) {
        match choose(comm, Operation::AllReduce, src.len(), Some(mode)) {
            Algorithm::Board => {
                let op = |a, b| self.0.apply(a, b);
                reductions::all_reduce_board(
                    comm,
                    sequence(&self.0),
                    comm.own(dst),
                    comm.own(src).source(),
                    &op,
                )
                .await;
            }
            Algorithm::Direct => self.direct(comm, dst, src, mode).await,
            algorithm if O::COMMUTES && !comm.nodes().is_consecutive() => {
                self.by_node(comm, algorithm, comm.own(dst), comm.own(src).source()).await
            }
            algorithm if (2..comm.size()).contains(&comm.groups().count()) => {
                self.two_level(comm, algorithm, dst, src).await
            }
            algorithm => {
                self.by_messages(Peers::all(comm), algorithm, comm.own(dst), comm.own(src).source()).await
            }
        }
    }
}
