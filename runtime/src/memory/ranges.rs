//! A set of offsets, kept as maximal ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Ranges {
    /// The end of each range, by its start. No two touch.
    ends: BTreeMap<usize, usize>,
    /// The logarithm of each range's length, and its start. A search thus skips the slivers that alignment leaves.
    by_size: BTreeSet<(u32, usize)>,
}

impl Ranges {
    /// The ranges that end after `offset`, in order.
    fn after(&self, offset: usize) -> impl Iterator<Item = Range<usize>> {
        let first = self.ends.range(..=offset).next_back().map_or(offset, |(&start, _)| start);
        self.ends.range(first..).map(|(&start, &end)| start..end).filter(move |range| range.end > offset)
    }

    /// The parts of `within` that are in the set.
    pub fn present(&self, within: Range<usize>) -> Vec<Range<usize>> {
        let overlapping = self.after(within.start).take_while(|range| range.start < within.end);
        let clipped = overlapping.map(|range| range.start.max(within.start)..range.end.min(within.end));
        clipped.filter(|range| !range.is_empty()).collect()
    }

    /// The parts of `within` that are not.
    pub fn absent(&self, within: Range<usize>) -> Vec<Range<usize>> {
        let mut next = within.start;
        let stops = self.present(within.clone()).into_iter().chain(std::iter::once(within.end..within.end));
        stops
            .map(|stop| std::mem::replace(&mut next, stop.end)..stop.start)
            .filter(|gap| !gap.is_empty())
            .collect()
    }

    /// The whole range that holds `offset`.
    pub fn around(&self, offset: usize) -> Option<Range<usize>> {
        self.after(offset).next().filter(|range| range.start <= offset)
    }

    /// The lowest aligned offset, from `from` on, at which `len` offsets in a row are in the set.
    pub fn first_fit(&self, from: usize, len: usize, align: usize) -> Option<usize> {
        let fit = |range: Range<usize>| {
            let start = range.start.max(from).checked_next_multiple_of(align)?;
            (start.checked_add(len)? <= range.end).then_some(start)
        };
        let first_of = |size: u32| {
            let mut starts = self.by_size.range((size, from)..(size + 1, 0));
            starts.find_map(|&(_, start)| fit(start..self.ends[&start]))
        };
        self.around(from)
            .and_then(fit)
            .or_else(|| (len.max(1).ilog2()..usize::BITS).filter_map(first_of).min())
    }

    pub fn longest(&self) -> usize {
        self.after(0).map(|range| range.len()).max().unwrap_or(0)
    }

    pub fn insert(&mut self, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        self.remove(range.clone());
        let start = range
            .start
            .checked_sub(1)
            .and_then(|before| self.around(before))
            .map_or(range.start, |r| r.start);
        let end = self.take(range.end).unwrap_or(range.end);
        self.take(start);
        self.put(start..end);
    }

    pub fn remove(&mut self, range: Range<usize>) {
        for part in self.present(range) {
            let whole = self.around(part.start).unwrap();
            self.take(whole.start);
            self.put(whole.start..part.start);
            self.put(part.end..whole.end);
        }
    }

    /// Adds a range that touches no other.
    fn put(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_size.insert((range.len().ilog2(), range.start));
        }
    }

    /// Removes the range that begins at `start`, if one does, and gives its end.
    fn take(&mut self, start: usize) -> Option<usize> {
        self.ends.remove(&start).inspect(|end| _ = self.by_size.remove(&((end - start).ilog2(), start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn ranges_equal_a_table_of_flags(
            steps in prop::collection::vec((any::<bool>(), 0..40usize, 0..24usize, 1..5usize), 0..40),
        ) {
            let (mut ranges, mut flags) = (Ranges::default(), [false; 64]);
            for (insert, start, len, align) in steps {
                let span = start..start + len;
                for (parts, wanted) in [(ranges.present(span.clone()), true), (ranges.absent(span.clone()), false)] {
                    prop_assert!(parts.into_iter().flatten().eq(span.clone().filter(|&at| flags[at] == wanted)));
                }
                let fits = |at: &usize| at.is_multiple_of(align) && flags[*at..=at + len].iter().all(|&flag| flag);
                prop_assert_eq!(ranges.first_fit(start, len + 1, align), (start..64 - len).find(fits));

                if insert { ranges.insert(span.clone()) } else { ranges.remove(span.clone()) }
                flags[span].fill(insert);
            }
        }
    }
}
