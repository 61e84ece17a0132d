//! Finding the splitters: where to cut the members' sorted runs, so that exactly a given number of elements come before
//! each cut.
//!
//! All members do a binary search together, for all cuts at once. For each cut a member keeps a *window*, the range of
//! its run in which the cut may still be. In a round, one member proposes the middle of its window as the pivot, all
//! count their elements before it, and the sum says which side to keep. That member is drawn with a probability in
//! proportion to its window. So however the elements are spread, a round is expected to discard a fixed fraction. A
//! round takes two all-reduces.

use crate::everyday::slices::all_reduce;
use bytemuck::Pod;
use pgas_runtime::support::Communicator;
use std::cmp::Ordering;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

/// A member's lot in a draw, with its rank in the low half. The least wins.
type Ticket = u64;
/// The ticket of an empty window.
const BLANK: Ticket = u64::MAX;

/// The position in `run` of the cut before each of `starts`, which rise from 0 to the number of all elements.
pub(super) fn find<T: Pod>(
    comm: &Communicator,
    run: &[T],
    starts: &[usize],
    compare: &dyn Fn(&T, &T) -> Ordering,
) -> Vec<usize> {
    let (mut search, size) = (Search::new(comm, run.len(), starts), size_of::<T>());
    let mut pivots = vec![T::zeroed(); starts.len()];
    while search.winners.iter().any(|&winner| winner != BLANK) {
        pivots.fill(T::zeroed());
        for (cut, pivot) in
            pivots.iter_mut().enumerate().filter(|&(cut, _)| search.owner(cut) == Some(comm.rank()))
        {
            *pivot = run[middle(&search.windows[cut])];
        }
        if size > 0 {
            share_pivots(comm, bytemuck::cast_slice_mut(&mut pivots));
        }
        search.narrow(&|cut, window, takes_equals| {
            let bound = if takes_equals { Ordering::Equal } else { Ordering::Less };
            run[window].partition_point(|element| compare(element, &pivots[cut]) <= bound)
        });
    }
    let cuts: Vec<usize> = search.windows.iter().map(|window| window.start).collect();
    assert!(cuts.is_sorted(), "the members of a sort must all give the same total order");
    cuts
}

/// Only one member has each pivot, and the others have zeros.
fn share_pivots(comm: &Communicator, bytes: &mut [u8]) {
    comm.block_on(all_reduce(comm, bytes, &|a, b| a | b));
}

fn middle(window: &Range<usize>) -> usize {
    window.start.midpoint(window.end)
}

/// The part of the search that does not depend on the type of the elements. It has an entry for each cut.
struct Search<'a> {
    comm: &'a Communicator,
    starts: &'a [usize],
    windows: Vec<Range<usize>>,
    /// `BLANK` once the cut has been found.
    winners: Vec<Ticket>,
    round: usize,
}

impl<'a> Search<'a> {
    fn new(comm: &'a Communicator, len: usize, starts: &'a [usize]) -> Self {
        let window = |&start: &usize| match start {
            0 => 0..0,
            _ if Some(&start) == starts.last() => len..len,
            _ => 0..len,
        };
        let mut search = Self {
            comm,
            starts,
            windows: starts.iter().map(window).collect(),
            winners: Vec::new(),
            round: 0,
        };
        let tallies =
            search.tally((0..starts.len()).map(|cut| [0, search.ticket(cut, &search.windows[cut]), BLANK]));
        search.winners = tallies.iter().map(|tally| tally[1]).collect();
        search
    }

    fn owner(&self, cut: usize) -> Option<usize> {
        (self.winners[cut] != BLANK).then_some(self.winners[cut] as u32 as usize)
    }

    /// An exponential variate whose rate is the window's length. The bits of a positive float rise with it.
    fn ticket(&self, cut: usize, window: &Range<usize>) -> Ticket {
        let bits = BuildHasherDefault::<DefaultHasher>::new().hash_one([self.comm.rank(), cut, self.round]);
        let uniform = ((bits >> 11) + 1) as f64 / (1u64 << 53) as f64;
        let lot = (uniform.ln().abs() / window.len() as f64) as f32;
        if window.is_empty() { BLANK } else { u64::from(lot.to_bits()) << 32 | self.comm.rank() as u64 }
    }

    /// Adds up the counts, and draws among the tickets of each side.
    fn tally(&self, mine: impl Iterator<Item = [u64; 3]>) -> Vec<[u64; 3]> {
        let mut tallies: Vec<_> = mine.collect();
        let combine = |a: [u64; 3], b: [u64; 3]| [a[0] + b[0], a[1].min(b[1]), a[2].min(b[2])];
        self.comm.block_on(all_reduce(self.comm, &mut tallies, &combine));
        tallies
    }

    /// `count(cut, window, takes_equals)` gives how many elements of the window come before the cut's pivot.
    ///
    /// The pivot is on neither side, so the search ends whatever `count` gives.
    fn narrow(&mut self, count: &dyn Fn(usize, Range<usize>, bool) -> usize) {
        self.round += 1;
        let me = self.comm.rank();
        let split = |(cut, window): (usize, &Range<usize>)| {
            let (at, pivots) = match self.owner(cut) {
                None => (window.start, 0),
                Some(owner) if owner == me => (middle(window), 1),
                Some(owner) => (window.start + count(cut, window.clone(), me < owner), 0),
            };
            [window.start..at, at + pivots..window.end]
        };
        let sides: Vec<_> = self.windows.iter().enumerate().map(split).collect();
        let tallies = self.tally(
            (sides.iter().enumerate())
                .map(|(cut, [low, high])| [low.end as u64, self.ticket(cut, low), self.ticket(cut, high)]),
        );
        for (cut, ([low, high], [before, low_winner, high_winner])) in
            sides.into_iter().zip(tallies).enumerate()
        {
            (self.windows[cut], self.winners[cut]) = match before.cmp(&(self.starts[cut] as u64)) {
                Ordering::Greater => (low, low_winner),
                Ordering::Equal => (low.end..low.end, BLANK),
                Ordering::Less => (high, high_winner),
            };
        }
    }
}
