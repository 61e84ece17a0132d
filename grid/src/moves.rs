//! Moving the cells of an intersection from one buffer to another, as a few loops over two-dimensional blocks.

use crate::block::{Block, Buffers, Step};
use std::cmp::Reverse;

/// Consecutive indices along one axis, in both buffers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub from: usize,
    pub to: usize,
    pub len: usize,
}

/// The runs along one axis, of which there is at least one, and that axis's stride in each buffer.
#[derive(Clone, Debug)]
pub(crate) struct Dimension {
    pub runs: Vec<Run>,
    pub from: usize,
    pub to: usize,
}

/// The product of the runs of all axes. It has no element type.
#[derive(Clone, Debug)]
pub(crate) struct Moves {
    /// In the order of the grid's axes, on which the two ends of a message agree.
    axes: Vec<Dimension>,
    /// The same cells, in the order in which they are visited, and with at least two dimensions.
    loops: Vec<Dimension>,
}

impl Dimension {
    fn len(&self) -> usize {
        self.runs.iter().map(|run| run.len).sum()
    }

    fn step(&self, run: Run) -> Step {
        Step { count: run.len, from: self.from, to: self.to }
    }

    /// Joins the runs that follow each other in both buffers.
    fn joined(mut self) -> Self {
        self.runs.dedup_by(|next, run| {
            let follows = (run.from + run.len, run.to + run.len) == (next.from, next.to);
            run.len += if follows { next.len } else { 0 };
            follows
        });
        self
    }

    /// Takes in the next faster dimension, if that leaves no gap in either buffer.
    fn absorb(&mut self, inner: &Self) -> bool {
        let [Run { from: 0, to: 0, len }] = inner.runs[..] else { return false };
        if (inner.from * len, inner.to * len) != (self.from, self.to) {
            return false;
        }
        for run in &mut self.runs {
            *run = Run { from: run.from * len, to: run.to * len, len: run.len * len };
        }
        (self.from, self.to) = (inner.from, inner.to);
        true
    }
}

impl Moves {
    pub fn new(axes: Vec<Dimension>) -> Self {
        let mut loops: Vec<Dimension> = axes.iter().cloned().map(Dimension::joined).collect();
        // The destination's fastest axis is innermost, and an axis with one index is no loop at all.
        loops.sort_by_key(|dimension| (dimension.len() > 1, Reverse(dimension.to)));
        loops.dedup_by(|inner, outer| outer.absorb(inner));
        if loops.len() == 1 {
            loops.insert(0, Dimension { runs: vec![Run { from: 0, to: 0, len: 1 }], from: 0, to: 0 });
        }
        // The source's fastest axis comes next, so that a block reads and writes whole cache lines.
        let last = loops.len() - 1;
        if let Some(fastest) = (0..last).filter(|&at| loops[at].len() > 1).min_by_key(|&at| loops[at].from) {
            loops[fastest..last].rotate_left(1);
        }
        Self { axes, loops }
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.axes.iter().map(Dimension::len).product()
    }

    /// The first half of these moves: from the source to a dense buffer, with the grid's last axis the fastest.
    pub fn packing(&self) -> Self {
        let (mut axes, mut stride) = (self.axes.clone(), 1);
        for axis in axes.iter_mut().rev() {
            let mut packed = 0;
            for run in &mut axis.runs {
                (run.to, packed) = (packed, packed + run.len);
            }
            (axis.to, stride) = (stride, stride * packed);
        }
        Self::new(axes)
    }

    /// The second half: from that dense buffer to the destination.
    pub fn unpacking(&self) -> Self {
        self.reversed().packing().reversed()
    }

    /// The same cells, from the destination to the source.
    pub fn reversed(&self) -> Self {
        let reverse = |axis: &Dimension| Dimension {
            runs: axis.runs.iter().map(|run| Run { from: run.to, to: run.from, len: run.len }).collect(),
            from: axis.to,
            to: axis.from,
        };
        Self::new(self.axes.iter().map(reverse).collect())
    }

    /// Blocks that together hold each move once.
    pub fn blocks(&self) -> impl Iterator<Item = Block> {
        // Each loop's run, and its index in that. A block takes a whole run of each of the last two.
        let (loops, mut places, mut is_over) = (&self.loops, vec![(0, 0); self.loops.len()], false);
        let rows = loops.len() - 2;
        std::iter::from_fn(move || {
            if is_over {
                return None;
            }
            let step = |at: usize| loops[at].step(loops[at].runs[places[at].0]);
            let mut block = Block { from: 0, to: 0, rows: step(rows), columns: step(rows + 1) };
            for (dimension, &(run, index)) in loops.iter().zip(&places) {
                block.from += (dimension.runs[run].from + index) * dimension.from;
                block.to += (dimension.runs[run].to + index) * dimension.to;
            }
            is_over = (0..loops.len()).rev().all(|at| {
                places[at] = match places[at] {
                    (run, index) if at < rows && index + 1 < loops[at].runs[run].len => (run, index + 1),
                    (run, _) if run + 1 < loops[at].runs.len() => (run + 1, 0),
                    _ => (0, 0),
                };
                places[at] == (0, 0)
            });
            Some(block)
        })
    }

    /// Copies elements of `size` bytes.
    pub fn copy(&self, size: usize, mut buffers: Buffers<'_>) {
        self.blocks().for_each(|block| block.copy(size, &mut buffers));
    }
}
