//! Which cells of an array are in a chunk of its file, and who owns them.
//!
//! The cells of a chunk are a few boxes, the *slabs*. Each is intersected with its owners' parts like any other region.

use super::array::Description;
use super::chunks::Chunks;
use super::header::Header;
use crate::axis::Rule;
use crate::moves::Moves;
use crate::region::{Region, row_major, volume};
use crate::storage::Storage;
use std::ops::Range;

/// A box spans at most so many blocks of a cyclic axis for each PE along it, since each takes memory in an intersection.
const MOST_BLOCKS: usize = 1 << 13;

/// Which way the cells go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Toward {
    File,
    Array,
}

/// Where an array's cells are in a file, which *numbers* them in its order.
pub(super) struct Placement {
    storage: Storage,
    /// The axes, from the file's slowest to its fastest.
    order: Vec<usize>,
    /// For each axis, how far apart the numbers of neighbours are.
    strides: Vec<usize>,
    /// The bytes before the first cell.
    offset: usize,
    /// The bytes of a cell.
    pub size: usize,
    chunks: Chunks,
}

/// Cells that lie side by side in the file.
struct Slab {
    ranges: Vec<Range<usize>>,
    /// The bytes from the first cell of the chunk to its own.
    offset: usize,
}

/// The cells that two members have in common in one slab, and the bytes that precede them in each buffer.
pub(super) struct Piece {
    pub moves: Moves,
    pub from: usize,
    pub to: usize,
}

impl Placement {
    pub fn new(array: &Description, header: &Header, chunks: Chunks) -> Self {
        let reversed = header.fortran_order && array.dtype.shape.len() > 1;
        let storage = if reversed { array.storage.clone() } else { array.folded() };
        let mut order: Vec<usize> = (0..storage.partition.0.len()).collect();
        if reversed {
            order.reverse();
        }
        let strides = row_major(&order.iter().map(|&axis| storage.partition.0[axis].len).collect::<Vec<_>>());
        let strides = order.iter().map(|&axis| strides[axis]).collect();
        Self { storage, order, strides, offset: header.bytes.len(), size: array.dtype.item.size(), chunks }
    }

    /// The numbers of the cells that have any of these bytes.
    fn cells(&self, bytes: &Range<usize>) -> Range<usize> {
        bytes.start.saturating_sub(self.offset) / self.size
            ..bytes.end.saturating_sub(self.offset).div_ceil(self.size)
    }

    /// Where those cells are in the file.
    pub fn whole_cells(&self, bytes: &Range<usize>) -> Range<usize> {
        let cells = self.cells(bytes);
        self.offset + cells.start * self.size..self.offset + cells.end * self.size
    }

    /// The cells of the chunk that `rank` serves in `round`.
    fn slabs(&self, rank: usize, round: usize) -> Vec<Slab> {
        let cells = self.chunks.served(rank, round).map_or(0..0, |bytes| self.cells(&bytes));
        let (axes, mut next, mut slabs) = (&self.storage.partition.0, cells.start, Vec::new());
        while next < cells.end {
            // The slab has one index of the slower axes, several of one axis, and all of the faster ones.
            let index = |axis: usize| next / self.strides[axis] % axes[axis].len;
            let mut ranges: Vec<_> = (0..axes.len()).map(|axis| index(axis)..index(axis) + 1).collect();
            for &axis in self.order.iter().rev() {
                let most = match axes[axis].rule {
                    Rule::Cyclic(block) => volume(&[block, axes[axis].pes, MOST_BLOCKS]),
                    _ => usize::MAX,
                };
                let count = ((cells.end - next) / self.strides[axis]).clamp(1, most);
                ranges[axis].end = axes[axis].len.min(index(axis) + count);
                if ranges[axis].len() < axes[axis].len {
                    break;
                }
            }
            let count: usize = ranges.iter().map(Range::len).product();
            slabs.push(Slab { ranges, offset: (next - cells.start) * self.size });
            next += count;
        }
        slabs
    }

    /// The ranks that own any cell of the chunk that `rank` serves in `round`.
    pub fn owners(&self, rank: usize, round: usize) -> Vec<usize> {
        let owners =
            |slab: &Slab| self.storage.partition.owners(&Region::of_box(&slab.ranges, &self.strides));
        let mut owners: Vec<usize> = self.slabs(rank, round).iter().flat_map(owners).collect();
        owners.sort_unstable();
        owners.dedup();
        owners
    }

    /// The ranks that serve the file from the first cell of `rank` to its last.
    pub fn servers(&self, rank: usize) -> Vec<usize> {
        let (mut first, mut last) = (0, 0);
        for ((axis, at), stride) in self.storage.partition.place(rank).zip(&self.strides) {
            let Some(local) = axis.count(at).checked_sub(1) else { return Vec::new() };
            (first, last) = (first + axis.start(at) * stride, last + axis.global(at, local) * stride);
        }
        let bytes =
            self.offset + first * self.size..self.chunks.len.min(self.offset + (last + 1) * self.size);
        if bytes.is_empty() { Vec::new() } else { self.chunks.servers(bytes).collect() }
    }

    /// What `sender` has for `receiver` in `round`.
    pub fn pieces(
        &self,
        toward: Toward,
        round: usize,
        sender: usize,
        receiver: usize,
    ) -> impl Iterator<Item = Piece> {
        let (owner, server) = if toward == Toward::File { (sender, receiver) } else { (receiver, sender) };
        self.slabs(server, round).into_iter().filter_map(move |Slab { ranges, offset }| {
            let moves =
                self.storage.part_near(owner, &ranges).moves_to(&Region::of_box(&ranges, &self.strides))?;
            Some(match toward {
                Toward::File => Piece { moves, from: 0, to: offset },
                Toward::Array => Piece { moves: moves.reversed(), from: offset, to: 0 },
            })
        })
    }
}
