//! Moving a box between a dense buffer and its owners' parts.
//!
//! On this node, cells move directly between an owner's part and the caller's buffer. For another node they are packed.
//! The intersection of a box with a part is a box in that part's local indices, even in a block-cyclic layout. So a few
//! strided transfers cover it, and the runtime batches those for one PE.
//!
//! No blocking transfer is made in a closure, since `#[track_caller]` would then lose the program's line.

use crate::block::{Buffers, Step};
use crate::moves::Moves;
use crate::region::{Region, row_major};
use crate::storage::Storage;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pgas_runtime::support::is_on_this_node;
use pgas_runtime::{Frozen, Handle, Strided, Window, nonblocking};
use std::borrow::Cow;
use std::ops::Range;

/// The two views that can get.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T> {
    Frozen(Frozen<'a, T>),
    Window(Window<'a, T>),
}

#[track_caller]
pub(crate) fn read<T: Pod>(source: Source<'_, T>, shares: &[Share], into: &mut [T]) {
    let far = || shares.iter().filter_map(|share| Some((share, share.staging.as_ref()?)));
    let mut packed: Vec<Vec<T>> = far().map(|(_, staging)| vec![T::zeroed(); staging.len()]).collect();
    nonblocking(|scope| {
        for ((share, _), packed) in far().zip(&mut packed) {
            // The transfers fill a packed buffer from its front.
            let mut rest = &mut packed[..];
            for (at, _, shape) in share.transfers() {
                let piece = rest.split_off_mut(..shape.count * shape.block).expect("it holds the share");
                match source {
                    Source::Frozen(view) => scope.get_strided(view, at, piece, shape),
                    Source::Window(view) => scope.get_strided(view, at, piece, shape),
                };
            }
        }
    });
    for (at, local, shape) in shares.iter().filter(|share| share.staging.is_none()).flat_map(Share::transfers)
    {
        match source {
            Source::Frozen(view) => view.get_strided(at, &mut into[local..], shape),
            Source::Window(view) => view.get_strided(at, &mut into[local..], shape),
        }
    }
    for ((_, staging), packed) in far().zip(&packed) {
        staging.copy(size_of::<T>(), Buffers::Apart { from: cast_slice(packed), to: cast_slice_mut(into) });
    }
}

/// One owner's cells of a box.
pub(crate) struct Share {
    owner: usize,
    /// From its part to the caller's buffer, or to a packed one.
    direct: Moves,
    /// From the packed buffer to the caller's, if there is one.
    staging: Option<Moves>,
}

/// Splits a box by its owners.
pub(crate) fn shares(storage: &Storage, team: &Handle, cells: &[Range<usize>]) -> Vec<Share> {
    let shape: Vec<usize> = cells.iter().map(Range::len).collect();
    let wanted = Region::of_box(cells, &row_major(&shape));
    let share = |owner| {
        let moves = storage.part_near(owner, cells).moves_to(&wanted).expect("an owner has cells");
        if is_on_this_node(team, owner) {
            Share { owner, direct: moves, staging: None }
        } else {
            Share { owner, direct: moves.packing(), staging: Some(moves.unpacking()) }
        }
    };
    storage.partition.owners(&wanted).into_iter().map(share).collect()
}

impl Share {
    /// The buffer that its transfers write from, given the whole box's `values`.
    pub fn outgoing<'a, T: Pod>(&self, values: &'a [T]) -> Cow<'a, [T]> {
        let Some(staging) = &self.staging else { return values.into() };
        let mut packed = vec![T::zeroed(); staging.len()];
        let buffers = Buffers::Apart { from: cast_slice(values), to: cast_slice_mut(&mut packed) };
        staging.reversed().copy(size_of::<T>(), buffers);
        packed.into()
    }

    /// The strided transfers that move it, each with its rank and offset, and its offset in the buffer.
    pub fn transfers(&self) -> impl Iterator<Item = ((usize, usize), usize, Strided)> {
        self.direct.blocks().flat_map(|block| {
            let (starts, Step { count, from, to }, len) = match block.has_dense_rows() {
                true => (Step { count: 1, ..block.rows }, block.rows, block.columns.count),
                false => (block.rows, block.columns, 1),
            };
            let shape = Strided { count, block: len, local_stride: to, remote_stride: from };
            let owner = self.owner;
            starts.offsets(block.from, block.to).map(move |(remote, local)| ((owner, remote), local, shape))
        })
    }
}
