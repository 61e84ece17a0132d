//! The inner loops of every copy. They work on bytes, so they are compiled once and not for each element type.

/// The side of the squares in which a block is transposed.
const TILE: usize = 32;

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
        let mut copy = |from: usize, to: usize, step: Step, len: usize| {
            let step = Step { from: step.from * size, to: step.to * size, ..step };
            buffers.copy(from * size, to * size, step, len * size);
        };
        if self.has_dense_rows() {
            return copy(from, to, rows, columns.count);
        }
        // The cache lines that one row of a tile touches are still there for the next.
        for row in (0..rows.count).step_by(TILE) {
            for column in (0..columns.count).step_by(TILE) {
                let from = from + row * rows.from + column * columns.from;
                let to = to + row * rows.to + column * columns.to;
                for (from, to) in (Step { count: TILE.min(rows.count - row), ..rows }).offsets(from, to) {
                    copy(from, to, Step { count: TILE.min(columns.count - column), ..columns }, 1);
                }
            }
        }
    }
}

impl Buffers<'_> {
    /// Copies `len` bytes at each step. The usual short lengths get loops of their own, with no call in them.
    fn copy(&mut self, from: usize, to: usize, step: Step, len: usize) {
        match len {
            4 => self.copy_each(from, to, step, 4),
            8 => self.copy_each(from, to, step, 8),
            16 => self.copy_each(from, to, step, 16),
            24 => self.copy_each(from, to, step, 24),
            32 => self.copy_each(from, to, step, 32),
            _ => self.copy_each(from, to, step, len),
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
