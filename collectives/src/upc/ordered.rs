//! Reduce and prefix-reduce, over a run of global indices.
//!
//! A *course* is one cycle of the layout: one block on each PE of the array. Indices rise course by course, and within
//! a course PE by PE. So each PE folds each of its blocks, the PEs combine those totals as vectors with one entry for
//! each course, and the entries are then folded in order. With `Dist::Parts` the whole array lies in one course.
//!
//! The run is processed in *stretches* of whole courses. Its first and last course may lack some PEs, so each is a
//! stretch by itself. Only the PEs that hold elements take part, and each accesses only its own.

use super::frame::Work;
use super::{Mode, Operator};
use crate::messages::{Peers, pieces, reductions, rooted};
use bytemuck::Pod;
use pgas_runtime::support::{self, Communicator, Sink, Source, Span};
use pgas_runtime::{Dist, Layout};
use std::marker::PhantomData;
use std::ops::Range;

/// Whole courses, or part of one.
struct Stretch {
    indices: Range<usize>,
    courses: usize,
    /// The ranks of the members that have a block in each, in index order.
    holders: Vec<usize>,
}

/// A run of global indices, as one member sees it.
pub(super) struct Run {
    layout: Layout,
    indices: Range<usize>,
    /// The PEs of the array that hold any of it, in their order, each with its rank in the calling team.
    holders: Vec<(usize, usize)>,
    /// Which PE of the array this member is, if it is a holder.
    owner: Option<usize>,
}

impl Run {
    /// `member` gives the calling team's rank for a PE of the array. Gives the PE for which there is none.
    pub fn new(
        layout: Layout,
        indices: Range<usize>,
        rank: usize,
        member: impl Fn(usize) -> Option<usize>,
    ) -> Result<Self, usize> {
        let owners = (0..support::blocking(&layout).1)
            .filter(|&pe| !support::share(&layout, pe, indices.clone()).is_empty());
        let holders =
            owners.map(|pe| member(pe).map(|rank| (pe, rank)).ok_or(pe)).collect::<Result<Vec<_>, _>>()?;
        let owner = holders.iter().find(|holder| holder.1 == rank).map(|holder| holder.0);
        Ok(Self { layout, indices, holders, owner })
    }

    /// The rank of the first member that holds any of it. It must not be empty.
    pub fn first_holder(&self) -> usize {
        self.holders[0].1
    }

    /// Whether a run from `start` in `other` has each element on the same PE as this one.
    pub fn lines_up_with(&self, other: &Layout, start: usize) -> bool {
        let (block, first, len) = (support::blocking(&self.layout).0, self.indices.start, self.indices.len());
        for (uneven, from, rest, to) in
            [(&self.layout, first, other, start), (other, start, &self.layout, first)]
        {
            if let Dist::Parts(_) = uneven.dist() {
                return (0..support::blocking(uneven).1).all(|pe| {
                    let part = uneven.part_range(pe);
                    let [begin, end] =
                        [part.start, part.end].map(|index| index.clamp(from, from + len) - from);
                    support::share(rest, pe, to + begin..to + end).len() == end - begin
                });
            }
        }
        // The owner changes only at the ends of blocks, and after two of those the pattern repeats.
        let next_block =
            |layout: &Layout, index: usize| support::blocking(layout).0 - index % support::blocking(layout).0;
        let ends = [next_block(&self.layout, first), next_block(other, start)];
        let probes = ends
            .into_iter()
            .flat_map(|end| [end, end + block, end + support::blocking(other).0])
            .flat_map(|end| [end - 1, end]);
        probes
            .chain([0])
            .filter(|&step| step < len)
            .all(|step| self.layout.owner(first + step) == other.owner(start + step))
    }

    /// The offsets of this member's elements among `indices`.
    fn share(&self, indices: Range<usize>) -> Range<usize> {
        self.owner.map_or(0..0, |owner| support::share(&self.layout, owner, indices))
    }

    fn ranks_holding(&self, indices: &Range<usize>) -> Vec<usize> {
        let holds =
            |holder: &&(usize, usize)| !support::share(&self.layout, holder.0, indices.clone()).is_empty();
        self.holders.iter().filter(holds).map(|holder| holder.1).collect()
    }

    /// The run in stretches of at most `courses` courses.
    fn stretches(&self, courses: usize) -> impl Iterator<Item = Stretch> {
        let (block, pes) = support::blocking(&self.layout);
        let (course, end, mut next) = (block.saturating_mul(pes), self.indices.end, self.indices.start);
        std::iter::from_fn(move || {
            let whole = if next % course == 0 { ((end - next) / course).min(courses) } else { 0 };
            let stop = if whole > 0 {
                next + whole * course
            } else {
                end.min((next / course + 1).saturating_mul(course))
            };
            let indices = std::mem::replace(&mut next, stop)..stop;
            (!indices.is_empty()).then(|| Stretch {
                holders: self.ranks_holding(&indices),
                indices,
                courses: whole.max(1),
            })
        })
    }
}

/// Calls `visit` with this member's elements at `offsets`, a piece at a time, each with its position among them.
fn read<T: Pod>(
    comm: &Communicator,
    window: Span<'_>,
    offsets: Range<usize>,
    mut visit: impl FnMut(usize, &mut [T]),
) {
    let mut buffer = vec![T::zeroed(); offsets.len().min((16 << 10) / size_of::<T>() + 1)];
    for piece in pieces(offsets.len(), buffer.len().max(1)) {
        let values = &mut buffer[..piece.len()];
        Sink::new(values).copy_from(comm.own(window.at(offsets.start + piece.start, piece.len())).source());
        visit(piece.start, values);
    }
}

/// Folds each of the `count` equal blocks that this member has at `offsets`.
fn block_totals<T: Pod>(
    comm: &Communicator,
    src: Span<'_>,
    offsets: Range<usize>,
    count: usize,
    op: &impl Fn(T, T) -> T,
) -> Vec<T> {
    let (block, mut totals) = (offsets.len() / count, Vec::<T>::with_capacity(count));
    read(comm, src, offsets, |position, values: &mut [T]| {
        let (unfinished, rest) =
            values.split_at((position.next_multiple_of(block) - position).min(values.len()));
        totals.last_mut().into_iter().for_each(|total| *total = unfinished.iter().copied().fold(*total, op));
        totals.extend(rest.chunks(block).flat_map(|block| block.iter().copied().reduce(op)));
    });
    totals
}

/// Reduces a run into the one element of `dst`, which is on the member `target`.
pub(super) struct Reduce<T, O> {
    pub run: Run,
    pub target: usize,
    pub op: O,
    pub element: PhantomData<fn() -> T>,
}

impl<T: Pod + Send + Sync, O: Operator<T>> Work for Reduce<T, O> {
    fn buffers<'a>(&self, rank: usize, dst: Span<'a>, src: Span<'a>) -> [Span<'a>; 2] {
        let share = self.run.share(self.run.indices.clone());
        [if rank == self.target { dst } else { dst.at(0, 0) }, src.at(share.start, share.len())]
    }

    async fn run(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, _: Mode) {
        let (run, op, mut result) = (&self.run, |a, b| self.op.apply(a, b), None);
        // If the order is free, a member's whole share is one block.
        let whole =
            Stretch { indices: run.indices.clone(), courses: 1, holders: run.ranks_holding(&run.indices) };
        let whole = Some(whole).filter(|whole| O::COMMUTES && !whole.indices.is_empty());
        let ordered =
            run.stretches(reductions::segment::<T>()).take(if O::COMMUTES { 0 } else { usize::MAX });

        for stretch in whole.into_iter().chain(ordered) {
            let root = stretch.holders.iter().position(|&rank| rank == self.target).unwrap_or(0);
            let mut total = None;
            if let Some(peers) = Peers::listed(comm, &stretch.holders) {
                let mut totals = block_totals(comm, src, run.share(stretch.indices), stretch.courses, &op);
                reductions::reduce(peers, root, &mut totals, &op).await;
                total = totals.into_iter().reduce(op).filter(|_| peers.me == root);
            }
            match total {
                Some(total) if comm.rank() != self.target => comm.send(self.target, Source::of(&total)).await,
                None if comm.rank() == self.target => {
                    total = Some(comm.receive_value(stretch.holders[root]).await)
                }
                _ => {}
            }
            result = result.into_iter().chain(total).reduce(op);
        }
        result
            .filter(|_| comm.rank() == self.target)
            .iter()
            .for_each(|result| comm.own(dst).copy_from(Source::of(result)));
    }
}

/// Writes the inclusive scan of a run to the run from `dst_start`, which lines up with it.
pub(super) struct PrefixReduce<T, O> {
    pub run: Run,
    pub dst_start: usize,
    pub op: O,
    pub element: PhantomData<fn() -> T>,
}

impl<T: Pod + Send + Sync, O: Operator<T>> Work for PrefixReduce<T, O> {
    fn buffers<'a>(&self, _: usize, dst: Span<'a>, src: Span<'a>) -> [Span<'a>; 2] {
        let (share, results) = (
            self.run.share(self.run.indices.clone()),
            self.dst_start..self.dst_start + self.run.indices.len(),
        );
        let results = self.run.owner.map_or(0..0, |owner| support::share(dst.layout(), owner, results));
        [dst.at(results.start, results.len()), src.at(share.start, share.len())]
    }

    async fn run(&self, comm: &Communicator, dst: Span<'_>, src: Span<'_>, _: Mode) {
        let (run, op) = (&self.run, |a, b| self.op.apply(a, b));
        let everyone = run.ranks_holding(&run.indices);
        let (Some(all), Some(owner)) = (Peers::listed(comm, &everyone), run.owner) else { return };
        let join = |left: Option<T>, right: Option<T>| left.into_iter().chain(right).reduce(op);
        // The combination of all earlier courses, and where this member's next result goes.
        let mut carry = None;
        let mut written = support::share(dst.layout(), owner, 0..self.dst_start).end;

        for stretch in run.stretches(reductions::segment::<T>()) {
            let (offsets, mut totals, mut before) =
                (run.share(stretch.indices.clone()), vec![T::zeroed(); stretch.courses], None);
            if let Some(peers) = Peers::listed(comm, &stretch.holders) {
                totals = block_totals(comm, src, offsets.clone(), stretch.courses, &op);
                before = reductions::scan(peers, &mut totals, &op).await;
            }
            // The last holder now has each course's total. Nobody needs that of the very last course.
            if stretch.courses > 1 || stretch.indices.end < run.indices.end {
                let last = everyone
                    .iter()
                    .position(|rank| Some(rank) == stretch.holders.last())
                    .expect("it holds elements");
                let bytes = Sink::new(&mut totals);
                rooted::broadcast_tree(all, last, bytes, bytes.source()).await;
            }
            let starts: Vec<Option<T>> = (totals.iter().enumerate())
                .map(|(course, &total)| {
                    let start = join(carry, before.as_ref().map(|before| before[course]));
                    if stretch.indices.end < run.indices.end || course + 1 < stretch.courses {
                        carry = join(carry, Some(total));
                    }
                    start
                })
                .collect();

            let (block, mut starts, mut left, mut running) =
                (offsets.len() / stretch.courses, starts.into_iter(), 0, None);
            read(comm, src, offsets, |_, values: &mut [T]| {
                for value in values.iter_mut() {
                    if left == 0 {
                        (running, left) = (starts.next().flatten(), block);
                    }
                    *value = running.map_or(*value, |running| op(running, *value));
                    (running, left) = (Some(*value), left - 1);
                }
                comm.own(dst.at(written, values.len())).copy_from(Source::new(values));
                written += values.len();
            });
        }
    }
}
