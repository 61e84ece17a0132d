//! Moving a box between a dense buffer and its owners' parts.
//!
//! On this node, cells move directly between an owner's part and the caller's buffer. For another node they are packed.
//! What a box has of a part is a box of that part, even of a block-cyclic one, so few strided transfers cover it, and the
//! runtime sends those for one PE together.

use crate::block::{Buffers, Step};
use crate::moves::Moves;
use crate::region::{Region, row_major};
use crate::storage::Storage;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pgas_runtime::support::is_on_this_node;
use pgas_runtime::{Frozen, Handle, Strided, Window, nonblocking};
use std::ops::Range;

/// A strided put or accumulation, to a rank and an offset.
pub(crate) type Write<'a, T> = dyn Fn((usize, usize), &[T], Strided) + 'a;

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
            for_each_transfer(&share.direct, &mut |remote, _, shape| {
                let piece = rest.split_off_mut(..shape.count * shape.block).expect("it holds the share");
                match source {
                    Source::Frozen(view) => scope.get_strided(view, (share.owner, remote), piece, shape),
                    Source::Window(view) => scope.get_strided(view, (share.owner, remote), piece, shape),
                };
            });
        }
        for share in shares.iter().filter(|share| share.staging.is_none()) {
            for_each_transfer(&share.direct, &mut |remote, local, shape| match source {
                Source::Frozen(view) => view.get_strided((share.owner, remote), &mut into[local..], shape),
                Source::Window(view) => view.get_strided((share.owner, remote), &mut into[local..], shape),
            });
        }
    });
    for ((_, staging), packed) in far().zip(&packed) {
        staging.copy(size_of::<T>(), Buffers::Apart { from: cast_slice(packed), to: cast_slice_mut(into) });
    }
}

pub(crate) fn write<T: Pod>(shares: &[Share], values: &[T], transfer: &Write<'_, T>) {
    let mut packed = Vec::new();
    for Share { owner, direct, staging } in shares {
        let mut source = values;
        if let Some(staging) = staging {
            packed.resize(staging.len(), T::zeroed());
            let buffers = Buffers::Apart { from: cast_slice(values), to: cast_slice_mut(&mut packed) };
            staging.reversed().copy(size_of::<T>(), buffers);
            source = &packed;
        }
        for_each_transfer(direct, &mut |remote, local, shape| {
            transfer((*owner, remote), &source[local..], shape)
        });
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

/// Visits the strided transfers that do `moves` from a part, each with its offsets there and in the buffer.
fn for_each_transfer(moves: &Moves, visit: &mut dyn FnMut(usize, usize, Strided)) {
    let shape =
        |Step { count, from, to }, block| Strided { count, block, local_stride: to, remote_stride: from };
    moves.for_each_block(&mut |block| {
        if block.has_dense_rows() {
            return visit(block.from, block.to, shape(block.rows, block.columns.count));
        }
        block
            .rows
            .offsets(block.from, block.to)
            .for_each(|(from, to)| visit(from, to, shape(block.columns, 1)));
    });
}
