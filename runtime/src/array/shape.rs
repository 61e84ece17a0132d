//! Checking that a slice is this member's part of an array with a given layout.
//!
//! A slice has only an address and a length. So for the part that starts at each offset, the heap keeps an *outline*:
//! its length, the array's length, and its first and last global index.

use super::Layout;
use crate::hash::fold;
use crate::memory::heap::Outline;
use crate::memory::racy::Source;
use crate::team::{Handle, Team};
use bytemuck::Pod;

/// What a member's part of a layout looks like.
pub struct Shape {
    team: Handle,
    outline: Outline,
    common: u64,
}

/// Layouts that were asked for in different words, but put the same elements on `pe`, have the same outline there.
pub(super) fn outline(layout: &Layout, pe: usize) -> Outline {
    let len = layout.part_len(pe);
    let ends = if len == 0 { [0; 2] } else { [0, len - 1].map(|offset| layout.global_index(pe, offset)) };
    Outline { len, whole: layout.len(), ends }
}

impl Shape {
    /// Panics unless `layout` has as many members as `team`, and has this PE at the same rank.
    #[track_caller]
    pub fn of(layout: &Layout, team: &Team) -> Self {
        let (ours, its) = ((team.rank(), team.size()), (layout.rank(), layout.pes()));
        assert!(
            ours == its,
            "the layout is of another team: this PE is member {} of {} there, and member {} of {} here",
            its.0,
            its.1,
            ours.0,
            ours.1
        );
        let all = (0..team.size()).map(|pe| outline(layout, pe));
        let common =
            all.flat_map(|part| [part.len, part.ends[0], part.ends[1]]).map(|word| word as u64).fold(0, fold);
        Self { team: team.handle(), outline: outline(layout, team.rank()), common }
    }

    /// A word that stands for the layout, for members to compare.
    pub fn common(&self) -> u64 {
        self.common
    }

    /// Panics if `part` has the wrong length, or is the part of an array with another layout.
    #[inline]
    #[track_caller]
    pub fn check<T: Pod>(&self, part: &[T]) {
        self.check_at(Source::new(part), part.len());
    }

    #[track_caller]
    fn check_at(&self, bytes: Source<'_>, found: usize) {
        let (pe, Outline { len, whole, .. }) = (&self.team.0.pe, self.outline);
        assert!(
            found == len,
            "the plan is for another array: this PE holds {len} of that one's {whole} elements, but was given {found}"
        );
        let offset = bytes.as_ptr().addr().wrapping_sub(pe.segments.base(pe.segments.own_index()).addr());
        let its =
            (len > 0 && offset < pe.segments.len()).then(|| pe.heap.lock().outlines.get(&offset).copied());
        if let Some(its) = its.flatten().filter(|its| its.len == len && *its != self.outline) {
            let show = |Outline { whole, ends: [first, last], .. }| {
                format!("from index {first} to {last} of {whole}")
            };
            panic!(
                "the plan is for an array with another layout: this PE's part of that one runs {}, but it was given a part \
                 that runs {}",
                show(self.outline),
                show(its)
            );
        }
    }
}
