//! A set of offsets, kept as maximal ranges.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub(super) struct Ranges {
    /// The end of each range, by its start. No two touch.
    ends: BTreeMap<usize, usize>,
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
        self.after(from).find_map(|range| {
            let start = range.start.max(from).checked_next_multiple_of(align)?;
            (start.checked_add(len)? <= range.end).then_some(start)
        })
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
        let end = self.ends.remove(&range.end).unwrap_or(range.end);
        self.ends.insert(start, end);
    }

    pub fn remove(&mut self, range: Range<usize>) {
        for part in self.present(range) {
            let whole = self.around(part.start).unwrap();
            self.ends.remove(&whole.start);
            let rest = [whole.start..part.start, part.end..whole.end];
            self.ends
                .extend(rest.into_iter().filter(|rest| !rest.is_empty()).map(|rest| (rest.start, rest.end)));
        }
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
