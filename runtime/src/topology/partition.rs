//! The ranks of a team, divided into parts such as nodes.

use super::Ranks;
use std::ops::Range;
use std::sync::Arc;

/// The ranks from 0 up, divided into parts that are numbered in the order of their first ranks. A rank's *position* is its
/// place when the parts are listed one after another.
///
/// It takes no memory if the ranks are dealt in equal blocks or round-robin, and four bytes for each part if they are dealt
/// in unequal blocks.
#[derive(Clone)]
pub struct Partition {
    len: usize,
    count: usize,
    form: Form,
}

#[derive(Clone)]
enum Form {
    /// The parts take `block` ranks each, in turns.
    Dealt { block: usize },
    /// The ranks by position, and where each part starts and the last ends.
    Listed { order: Ranks, starts: Arc<[u32]> },
}

impl Partition {
    /// `len` ranks in consecutive parts of `block`.
    pub(crate) fn blocks(len: usize, block: usize) -> Self {
        Self { len, count: len.div_ceil(block), form: Form::Dealt { block } }
    }

    /// Each part's ranks rise, and together they are all from 0 up.
    pub(crate) fn new(mut parts: Vec<Ranks>) -> Self {
        parts.sort_by_key(|part| part.get(0));
        let (len, count) = (parts.iter().map(Ranks::len).sum(), parts.len());
        let block = parts.get(1).map_or(len, |second| second.get(0));
        let dealt = Self { len, count, form: Form::Dealt { block } };
        if parts.iter().enumerate().all(|(part, ranks)| *ranks == dealt.ranks_of(part)) {
            return dealt;
        }
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.len() as u32;
            Some(*end)
        });
        let (order, starts) = (parts.iter().flat_map(Ranks::iter).collect(), [0].into_iter().chain(ends));
        Self { len, count, form: Form::Listed { order, starts: starts.collect() } }
    }

    /// The longest runs of consecutive ranks that are in one part.
    pub(crate) fn runs(&self) -> Self {
        match &self.form {
            _ if self.is_consecutive() => self.clone(),
            Form::Dealt { block } => Self::blocks(self.len, *block),
            Form::Listed { .. } => {
                let starts = |&rank: &usize| rank == 0 || self.part_of(rank) != self.part_of(rank - 1);
                let starts: Arc<[u32]> =
                    (0..self.len).filter(starts).chain([self.len]).map(|at| at as u32).collect();
                Self {
                    len: self.len,
                    count: starts.len() - 1,
                    form: Form::Listed { order: Ranks::run(0..self.len), starts },
                }
            }
        }
    }

    /// The number of ranks.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The number of parts.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether every rank is its own position.
    #[inline]
    pub fn is_consecutive(&self) -> bool {
        match &self.form {
            Form::Dealt { block } => block * self.count >= self.len,
            Form::Listed { order, .. } => order.is_run(),
        }
    }

    /// The most ranks in a part.
    pub fn largest(&self) -> usize {
        let candidates = if matches!(self.form, Form::Dealt { .. }) { 1 } else { self.count };
        (0..candidates).map(|part| self.positions(part).len()).max().unwrap_or(0)
    }

    /// The positions of a part's ranks.
    #[inline]
    pub fn positions(&self, part: usize) -> Range<usize> {
        self.start(part)..self.start(part + 1)
    }

    fn start(&self, part: usize) -> usize {
        match &self.form {
            Form::Dealt { block } => {
                let round = block * self.count;
                self.len / round * block * part + (self.len % round).min(block * part)
            }
            Form::Listed { starts, .. } => starts[part] as usize,
        }
    }

    /// A part's rank number `index`.
    pub fn member(&self, part: usize, index: usize) -> usize {
        match &self.form {
            Form::Dealt { block } => (index / block * self.count + part) * block + index % block,
            Form::Listed { order, starts } => order.get(starts[part] as usize + index),
        }
    }

    pub(crate) fn ranks_of(&self, part: usize) -> Ranks {
        let len = self.positions(part).len();
        match self.form {
            Form::Dealt { block } => Ranks::strided(part * block, block, (block * self.count) as isize, len),
            Form::Listed { .. } => (0..len).map(|index| self.member(part, index)).collect(),
        }
    }

    /// The part that has `rank`.
    pub fn part_of(&self, rank: usize) -> usize {
        match self.form {
            Form::Dealt { block } => rank / block % self.count,
            Form::Listed { .. } => self.part_at(self.position_of(rank)),
        }
    }

    /// The part that has `position`.
    pub fn part_at(&self, position: usize) -> usize {
        match &self.form {
            Form::Dealt { block } => {
                // The first parts have a block more than the last ones, and one between them has some of a block.
                let (least, full) = (self.len / (block * self.count) * block, self.len / block % self.count);
                match position.checked_sub(self.start(full + 1)) {
                    Some(beyond) => full + 1 + beyond / least,
                    None => position / (least + block),
                }
            }
            Form::Listed { starts, .. } => starts.partition_point(|&start| start as usize <= position) - 1,
        }
    }

    /// The position of `rank`.
    pub fn position_of(&self, rank: usize) -> usize {
        match &self.form {
            Form::Dealt { block } => {
                self.start(self.part_of(rank)) + rank / (block * self.count) * block + rank % block
            }
            Form::Listed { order, .. } => order.index_of(rank).expect("it is one of the ranks"),
        }
    }

    /// The inverse of `position_of`.
    #[inline]
    pub fn rank_at(&self, position: usize) -> usize {
        if self.is_consecutive() {
            return position;
        }
        let part = self.part_at(position);
        self.member(part, position - self.start(part))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks every answer against plain lists, and says whether the form is a formula.
    fn check(len: usize, label: impl Fn(usize) -> usize) -> bool {
        let mut lists: Vec<Vec<usize>> =
            (0..len.max(3)).map(|part| (0..len).filter(|&rank| label(rank) == part).collect()).collect();
        lists.retain(|list| !list.is_empty());
        let partition = Partition::new(lists.iter().map(|list| list.iter().copied().collect()).collect());
        lists.sort();
        let listed =
            lists.iter().enumerate().flat_map(|(part, list)| list.iter().map(move |&rank| (part, rank)));
        for (position, (part, rank)) in listed.enumerate() {
            assert_eq!([partition.part_of(rank), partition.part_at(position)], [part; 2], "{lists:?}");
            assert_eq!([partition.position_of(rank), partition.rank_at(position)], [position, rank]);
            assert!(partition.ranks_of(part).iter().eq(lists[part].iter().copied()), "{lists:?}");
            let run = (1..=rank).filter(|&rank| label(rank) != label(rank - 1)).count();
            assert_eq!(partition.runs().part_of(rank), run, "{lists:?}");
        }
        assert_eq!(Some(partition.largest()), lists.iter().map(Vec::len).max());
        assert_eq!(partition.is_consecutive(), lists.concat().is_sorted());
        matches!(partition.form, Form::Dealt { .. })
    }

    #[test]
    fn every_placement_of_seven_ranks_on_three_nodes_reads_back() {
        (0..3usize.pow(7)).for_each(|code| _ = check(7, |rank| code / 3usize.pow(rank as u32) % 3));
    }

    #[test]
    fn ranks_dealt_in_blocks_or_in_turns_take_no_memory() {
        for (len, block, nodes) in (1..30).flat_map(|len| (0..25).map(move |n| (len, 1 + n / 5, 1 + n % 5))) {
            assert!(
                check(len, |rank| rank / block % nodes),
                "{len} ranks, {block} at a time to {nodes} nodes"
            );
        }
    }
}
