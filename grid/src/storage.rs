//! Where each member keeps its cells: its part with the ghosts round it, dense, with the last axis the fastest.

use crate::axis::Rule;
use crate::ghosts::Margin;
use crate::partition::Partition;
use crate::region::{Extent, Region, row_major, volume};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// All that members must agree on about a grid, but for its element type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Storage {
    pub partition: Partition,
    pub margins: Vec<Margin>,
    pub corners: bool,
}

impl Storage {
    #[track_caller]
    pub fn new(partition: Partition, margins: &[Margin], corners: bool) -> Self {
        for (number, (axis, margin)) in partition.0.iter().zip(margins).enumerate() {
            let cyclic = matches!(axis.rule, Rule::Cyclic(_));
            assert!(
                !cyclic || margin.width == 0,
                "axis {number} is cyclic, so its ghosts must have a width of 0"
            );
        }
        Self { partition, margins: margins.to_vec(), corners }
    }

    /// A hash by which members compare it.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    /// The shape of the buffer of `rank`.
    pub fn shape(&self, rank: usize) -> Vec<usize> {
        let axes = self.partition.place(rank).zip(&self.margins);
        axes.map(|((axis, at), margin)| axis.count(at).saturating_add(margin.width.saturating_mul(2)))
            .collect()
    }

    /// The elements that `rank` must allocate. A shape whose strides would overflow asks for more than there is, even if
    /// an empty axis leaves it with no cells.
    pub fn len(&self, rank: usize) -> usize {
        let shape = self.shape(rank);
        let reach = volume(&shape.iter().map(|&len| len.max(1)).collect::<Vec<_>>());
        if reach >= 1 << 60 { reach } else { volume(&shape) }
    }

    /// The cells that `rank` owns, in its buffer.
    pub fn part(&self, rank: usize) -> Region {
        self.part_near(rank, &self.partition.0.iter().map(|axis| 0..axis.len).collect::<Vec<_>>())
    }

    /// As `part`, but it may leave out cells that are not in the box `ranges`.
    pub fn part_near(&self, rank: usize, ranges: &[Range<usize>]) -> Region {
        let strides = row_major(&self.shape(rank));
        let extents = self.partition.place(rank).enumerate().map(|(number, (axis, at))| Extent {
            segments: axis.segments(at, ranges[number].clone(), self.margins[number].width),
            stride: strides[number],
        });
        Region(extents.collect())
    }

    /// The ghosts of `rank` that an update fills, as one region for each axis. A corner goes with the first axis along
    /// which it lies outside the part.
    pub fn ghosts(&self, rank: usize) -> Vec<Region> {
        let (mut region, mut regions) = (self.part(rank), Vec::new());
        let axes: Vec<_> = self.partition.place(rank).zip(&self.margins).collect();
        for (number, ((axis, at), margin)) in axes.into_iter().enumerate().rev() {
            let [before, after] = margin.segments(axis, at);
            let mut faces = region.clone();
            faces.0[number].segments = [&before[..], &after].concat();
            regions.push(faces);
            if self.corners {
                let own = &mut region.0[number].segments;
                *own = [&before[..], own, &after].concat();
            }
        }
        regions
    }
}
