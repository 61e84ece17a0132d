//! A layout without its number of axes in the type, so that all that is built on it is compiled once.

use crate::axis::Axis;
use crate::region::Region;
use std::sync::Arc;

/// The axes of a layout. Ranks run through the process grid with its last axis the fastest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partition(pub Arc<[Axis]>);

impl Partition {
    /// The number of PEs.
    pub fn size(&self) -> usize {
        self.0.iter().map(|axis| axis.pes).product()
    }

    /// Each axis, and the coordinate of `rank` along it.
    #[track_caller]
    pub fn place(&self, rank: usize) -> impl Iterator<Item = (&Axis, usize)> {
        let mut later = self.size();
        assert!(rank < later, "rank {rank} is out of range for a layout on {later} PEs");
        self.0.iter().map(move |axis| {
            later /= axis.pes;
            (axis, rank / later % axis.pes)
        })
    }

    /// The ranks that own any cell of `region`, in ascending order.
    pub fn owners(&self, region: &Region) -> Vec<usize> {
        self.0.iter().zip(&region.0).fold(vec![0], |ranks, (axis, extent)| {
            let owners = axis.owners(&extent.segments);
            ranks.iter().flat_map(|rank| owners.iter().map(move |at| rank * axis.pes + at)).collect()
        })
    }
}
