//! Locating elements in a loop that is compiled for one distribution, which can halve the work.

use super::Layout;

/// Each method gives what [`Layout::locate`] does, or `None` for an index that is out of range and for the highest ones
/// of a huge array.
#[derive(Clone, Copy, Debug)]
pub struct QuickLayout(pub Layout);

impl QuickLayout {
    /// For [`Dist::Cyclic`](super::Dist::Cyclic) only.
    #[inline(always)]
    pub fn cyclic(&self, index: usize) -> Option<(usize, usize)> {
        let course = (index < self.0.small).then(|| self.0.by_course.divide_small(index))?;
        Some((index - course * self.0.pes, course))
    }

    /// For [`Dist::Blocked`](super::Dist::Blocked) only.
    #[inline(always)]
    pub fn blocked(&self, index: usize) -> Option<(usize, usize)> {
        let block = (index < self.0.small).then(|| self.0.by_block.divide_small(index))?;
        Some((block, index - block * self.0.block))
    }

    /// For [`Dist::Parts`](super::Dist::Parts) only.
    #[inline(always)]
    pub fn parts(&self, index: usize) -> Option<(usize, usize)> {
        (index < self.0.len).then(|| self.0.locate_valid(index))
    }

    /// For any other distribution.
    #[inline(always)]
    pub fn any(&self, index: usize) -> Option<(usize, usize)> {
        self.0.try_locate(index).filter(|_| index < self.0.small)
    }
}
