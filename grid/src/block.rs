//! The inner loops of every copy. They work on bytes, so they are compiled once and not for each element type.

use std::array;

/// A block is transposed in tiles of this many rows and columns. A row of a tile of doubles fills a cache line, and its
/// columns fit in one set of the cache, where a stride that is a power of two puts them all.
const TILE_ROWS: usize = 128;
const TILE_COLUMNS: usize = 8;

/// A loop: its length, and how far it advances in the source and in the destination.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub count: usize,
    pub from: usize,
    pub to: usize,
}

/// Two nested loops, and the offsets at which they start. All are in elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub from: usize,
    pub to: usize,
    pub rows: Step,
    pub columns: Step,
}

/// The source and the destination of a copy.
pub(crate) enum Buffers<'a> {
    Apart {
        from: &'a [u8],
        to: &'a mut [u8],
    },
    /// Both are in one buffer, as when a PE is its own neighbour.
    Within(&'a mut [u8]),
}

impl Step {
    /// The offsets in the source and the destination, from these on.
    #[inline(always)]
    pub fn offsets(self, from: usize, to: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |index| (from + index * self.from, to + index * self.to))
    }

    /// The loop in pieces of at most `len` steps, each with the offsets at which it starts.
    fn chunks(self, from: usize, to: usize, len: usize) -> impl Iterator<Item = (usize, usize, Self)> {
        (0..self.count).step_by(len).map(move |first| {
            (
                from + first * self.from,
                to + first * self.to,
                Self { count: len.min(self.count - first), ..self },
            )
        })
    }
}

impl Block {
    /// Each element's offsets in the source and the destination.
    #[inline]
    pub fn offsets(self) -> impl Iterator<Item = (usize, usize)> {
        self.rows.offsets(self.from, self.to).flat_map(move |(from, to)| self.columns.offsets(from, to))
    }

    /// Whether the elements of a row are side by side in both buffers.
    pub fn has_dense_rows(self) -> bool {
        self.columns.count == 1 || (self.columns.from, self.columns.to) == (1, 1)
    }

    /// Copies elements of `size` bytes.
    pub fn copy(self, size: usize, buffers: &mut Buffers<'_>) {
        let Self { from, to, rows, columns } = self;
        if self.has_dense_rows() {
            return buffers.copy(size, from, to, rows, columns.count);
        }
        if rows.count == 1 || rows.from >= columns.from {
            return rows.offsets(from, to).for_each(|(from, to)| buffers.copy(size, from, to, columns, 1));
        }
        for (from, to, rows) in rows.chunks(from, to, TILE_ROWS) {
            for (from, to, columns) in columns.chunks(from, to, TILE_COLUMNS) {
                Self { from, to, rows, columns }.copy_tile(size, buffers);
            }
        }
    }

    fn copy_tile(self, size: usize, buffers: &mut Buffers<'_>) {
        let is_regular = (self.rows.from, self.columns.to, self.columns.count) == (1, 1, TILE_COLUMNS);
        match (buffers, size) {
            (Buffers::Apart { from, to }, 4) if is_regular => self.transpose::<4>(from, to),
            (Buffers::Apart { from, to }, 8) if is_regular => self.transpose::<8>(from, to),
            (Buffers::Apart { from, to }, 16) if is_regular => self.transpose::<16>(from, to),
            (buffers, _) => {
                let columns = self.columns.offsets(self.from, self.to);
                columns.for_each(|(from, to)| buffers.copy(size, from, to, self.rows, 1));
            }
        }
    }

    /// Copies a whole tile whose columns are dense in the source, and whose rows are in the destination.
    fn transpose<const SIZE: usize>(self, source: &[u8], destination: &mut [u8]) {
        let (source, destination) = (source.as_chunks::<SIZE>().0, destination.as_chunks_mut::<SIZE>().0);
        let columns: [_; TILE_COLUMNS] =
            array::from_fn(|column| &source[self.from + column * self.columns.from..][..self.rows.count]);
        for row in 0..self.rows.count {
            let cells = &mut destination[self.to + row * self.rows.to..][..TILE_COLUMNS];
            for column in 0..TILE_COLUMNS {
                cells[column] = columns[column][row];
            }
        }
    }
}

impl Buffers<'_> {
    /// Copies `len` elements at each step. The usual short lengths get loops of their own, with no call in them.
    fn copy(&mut self, size: usize, from: usize, to: usize, step: Step, len: usize) {
        let (from, to, step) =
            (from * size, to * size, Step { from: step.from * size, to: step.to * size, ..step });
        match len * size {
            4 => self.copy_each(from, to, step, 4),
            8 => self.copy_each(from, to, step, 8),
            16 => self.copy_each(from, to, step, 16),
            24 => self.copy_each(from, to, step, 24),
            32 => self.copy_each(from, to, step, 32),
            len => self.copy_each(from, to, step, len),
        }
    }

    #[inline(always)]
    fn copy_each(&mut self, from: usize, to: usize, step: Step, len: usize) {
        let offsets = step.offsets(from, to);
        match self {
            Self::Apart { from: source, to: destination } => {
                let (source, destination) = (&**source, &mut **destination);
                for (from, to) in offsets {
                    destination[to..][..len].copy_from_slice(&source[from..][..len]);
                }
            }
            Self::Within(buffer) => {
                let buffer = &mut **buffer;
                for (from, to) in offsets {
                    buffer.copy_within(from..from + len, to);
                }
            }
        }
    }
}
