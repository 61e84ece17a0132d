//! How the indices of one axis are dealt to the coordinates of the process grid along it.

use crate::region::Segment;
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub len: usize,
    /// The length of the process grid along this axis.
    pub pes: usize,
    pub rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    /// Each coordinate has `len / pes` indices, and the first `len % pes` have one more.
    Balanced,
    /// Where each coordinate but the first begins.
    Cuts(Vec<usize>),
    /// Blocks of this length are dealt in turn.
    Cyclic(usize),
}

impl Axis {
    /// The first index of coordinate `at`. An empty part begins where the next one does, or at `len`.
    pub fn start(&self, at: usize) -> usize {
        match &self.rule {
            Rule::Balanced => at * (self.len / self.pes) + at.min(self.len % self.pes),
            Rule::Cuts(_) if at == 0 => 0,
            Rule::Cuts(cuts) => cuts.get(at - 1).copied().unwrap_or(self.len),
            Rule::Cyclic(block) => at.saturating_mul(*block).min(self.len),
        }
    }

    /// The number of indices that coordinate `at` has.
    pub fn count(&self, at: usize) -> usize {
        let Rule::Cyclic(block) = self.rule else { return self.start(at + 1) - self.start(at) };
        let (whole, rest) = (self.len / block, self.len % block);
        let blocks = whole / self.pes + usize::from(at < whole % self.pes);
        blocks * block + if at == whole % self.pes { rest } else { 0 }
    }

    /// The global index of the `local`th of those.
    pub fn global(&self, at: usize, local: usize) -> usize {
        match self.rule {
            Rule::Cyclic(block) => (local / block * self.pes + at) * block + local % block,
            _ => self.start(at) + local,
        }
    }

    /// The coordinate that has `index`, and its local index there.
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let at = match self.rule {
            Rule::Cyclic(block) => {
                return (index / block % self.pes, index / block / self.pes * block + index % block);
            }
            Rule::Cuts(ref cuts) => cuts.partition_point(|&cut| cut <= index),
            Rule::Balanced => {
                let (short, longer) = (self.len / self.pes, self.len % self.pes);
                if index < self.start(longer) { index / (short + 1) } else { (index - longer) / short }
            }
        };
        (at, index - self.start(at))
    }

    /// The indices of coordinate `at` that lie `within` a range, in a buffer that has `margin` others before them all.
    pub fn segments(&self, at: usize, within: Range<usize>, margin: usize) -> Vec<Segment> {
        let count = self.count(at);
        let (block, first) = match self.rule {
            Rule::Cyclic(block) => (block, within.start / block / self.pes * block),
            _ => (count.max(1), 0),
        };
        let segment = |local: usize| Segment {
            global: self.global(at, local),
            local: margin + local,
            len: block.min(count - local),
        };
        (first..count).step_by(block).map(segment).take_while(|segment| segment.global < within.end).collect()
    }

    /// The coordinates that have any index of these segments, in ascending order.
    pub fn owners(&self, segments: &[Segment]) -> Vec<usize> {
        let mut owners = Vec::new();
        for segment in segments.iter().filter(|segment| segment.len > 0) {
            let (first, last) = (segment.global, segment.global + segment.len - 1);
            match self.rule {
                Rule::Cyclic(block) => {
                    owners
                        .extend((first / block..=last / block).take(self.pes).map(|block| block % self.pes));
                }
                _ => owners
                    .extend((self.locate(first).0..=self.locate(last).0).filter(|&at| self.count(at) > 0)),
            }
        }
        owners.sort_unstable();
        owners.dedup();
        owners
    }
}
