//! Parts of any lengths, one after the other in rank order.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// The lengths that the members gave to [`Team::alloc_parts`](crate::Team::alloc_parts), as [`Dist::Parts`](super::Dist)
/// holds them.
///
/// A layout may outlive its array, so each distinct list is kept for the life of the process, at 8 bytes for each member.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let keys = world.alloc_parts::<u64>(10 * world.rank())?;
///     let values = world.alloc::<f32>(keys.len(), keys.layout().dist())?;
///     assert_eq!(values.layout(), keys.layout());
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Parts {
    /// The global index at which each part starts, and then the array's length.
    starts: &'static [usize],
}

impl Parts {
    /// The parts are cut off where their total reaches `most`.
    pub(crate) fn new(lens: &[usize], most: usize) -> Self {
        static KEPT: Mutex<BTreeSet<&'static [usize]>> = Mutex::new(BTreeSet::new());
        let mut starts = Vec::with_capacity(lens.len() + 1);
        starts.push(0);
        lens.iter().for_each(|&len| starts.push(len.saturating_add(starts[starts.len() - 1]).min(most)));
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let starts = kept.get(&starts[..]).copied().unwrap_or_else(|| starts.leak());
        kept.insert(starts);
        Self { starts }
    }

    pub(super) fn pes(self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn total(self) -> usize {
        self.starts[self.pes()]
    }

    pub(super) fn lens(self) -> impl Iterator<Item = usize> {
        self.starts.windows(2).map(|ends| ends[1] - ends[0])
    }

    /// The global indices of a PE. One that is not in the team has none.
    #[inline(always)]
    pub(super) fn range(self, pe: usize) -> Range<usize> {
        match self.starts.get(pe..) {
            Some(&[start, end, ..]) => start..end,
            _ => 0..0,
        }
    }

    /// The owner and the offset of an index below the total. It is a binary search with no call and no panic, which
    /// would take registers from the loops that it is inlined into.
    #[inline(always)]
    pub(super) fn locate(self, index: usize) -> (usize, usize) {
        let (mut pe, mut start, mut candidates) = (0, 0, self.starts.len().saturating_sub(1));
        while candidates > 1 {
            let middle = pe + candidates / 2;
            let found = self.starts.get(middle).copied().unwrap_or(usize::MAX);
            (pe, start) = std::hint::select_unpredictable(found <= index, (middle, found), (pe, start));
            candidates -= candidates / 2;
        }
        (pe, index - start)
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lens()).finish()
    }
}
