//! A map from disjoint ranges of bytes to values.

use std::collections::BTreeMap;
use std::ops::Range;

/// By its start, the end of each range and its value.
pub(super) struct Ranges<V>(BTreeMap<usize, (usize, V)>);

impl<V> Default for Ranges<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V: Clone> Ranges<V> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The parts of `within` that have values, the last first.
    pub fn overlapping(&self, within: Range<usize>) -> impl Iterator<Item = (Range<usize>, &V)> {
        let reaching = self.0.range(..within.end).rev().take_while(move |(_, (end, _))| *end > within.start);
        reaching.map(move |(&start, (end, value))| (start.max(within.start)..within.end.min(*end), value))
    }

    /// Makes `at` the start of a range, if it is inside one.
    fn split(&mut self, at: usize) {
        if let Some((_, (end, value))) = self.0.range_mut(..at).next_back().filter(|(_, (end, _))| *end > at)
        {
            let rest = (std::mem::replace(end, at), value.clone());
            self.0.insert(at, rest);
        }
    }

    /// Lets `keep` change the values `within` a range, and removes those for which it gives `false`.
    pub fn amend(&mut self, within: Range<usize>, mut keep: impl FnMut(&mut V) -> bool) {
        self.split(within.start);
        self.split(within.end);
        let doomed =
            self.0.range_mut(within).filter_map(|(&start, (_, value))| (!keep(value)).then_some(start));
        for start in doomed.collect::<Vec<_>>() {
            self.0.remove(&start);
        }
    }

    /// Replaces whatever is in `range`. It joins the range before it if that has a value that `is_same`.
    pub fn insert(&mut self, range: Range<usize>, value: V, is_same: impl Fn(&V, &V) -> bool) {
        match self.0.range_mut(..range.end).next_back() {
            Some((&start, (end, old))) if (start..*end) == range => return *old = value,
            Some((_, (end, old))) if *end == range.start && is_same(old, &value) => return *end = range.end,
            Some((_, (end, _))) if *end > range.start => self.amend(range.clone(), |_| false),
            _ => {}
        }
        self.0.insert(range.start, (range.end, value));
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&V) -> bool) {
        self.0.retain(|_, (_, value)| keep(value));
    }
}
