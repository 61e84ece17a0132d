//! Lists of source and destination positions, stored in the form that is fastest to loop over.

use crate::sparse::scattered::{LOOK_AHEAD, ask};
use bytemuck::Pod;

/// Runs that are this long on average are walked as runs.
const LONG_RUN: usize = 8;
/// So many elements are expected to stay in the second cache.
pub(super) const CACHED: usize = 1 << 15;

/// Which elements of a *list* go with which of a *table*. A position in the table may repeat.
#[derive(Debug)]
pub(super) enum Moves {
    Runs(Vec<Run>),
    /// A position in the list, and those in the table that go with it and the ones after it.
    Consecutive(usize, Vec<u32>),
    /// Positions in the list and in the table.
    Pairs(Vec<[u32; 2]>),
}

/// Positions that are consecutive on both sides.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    list: usize,
    table: usize,
    len: usize,
}

impl Moves {
    /// Each pair is a position in the list, and one in the table. They are walked in this order.
    pub fn new(pairs: &[[usize; 2]]) -> Self {
        let runs = || pairs.chunk_by(|a, b| *b == [a[0] + 1, a[1] + 1]);
        let is_wide = pairs.as_flattened().iter().any(|&position| position > u32::MAX as usize);
        if is_wide || runs().count() * LONG_RUN <= pairs.len() {
            Self::Runs(runs().map(|run| Run { list: run[0][0], table: run[0][1], len: run.len() }).collect())
        } else if pairs.is_sorted_by(|a, b| a[0] + 1 == b[0]) {
            Self::Consecutive(pairs[0][0], pairs.iter().map(|pair| pair[1] as u32).collect())
        } else {
            Self::Pairs(pairs.iter().map(|pair| pair.map(|position| position as u32)).collect())
        }
    }

    /// Copies from the table to the list.
    pub fn read<T: Pod>(&self, table: &[T], list: &mut [T]) {
        self.walk(
            table,
            list,
            |table, list, run| {
                list[run.list..][..run.len].copy_from_slice(&table[run.table..][..run.len]);
            },
            |table, list, from, to| list[to] = table[from],
        );
    }

    /// Replaces each element of the table with `op` of it and that of the list.
    pub fn update<T: Pod>(&self, table: &mut [T], list: &[T], op: impl Fn(T, T) -> T) {
        self.walk(
            table,
            list,
            |table, list, run| {
                let pairs = table[run.table..][..run.len].iter_mut().zip(&list[run.list..]);
                pairs.for_each(|(to, &value)| *to = op(*to, value));
            },
            |table, list, to, from| table[to] = op(table[to], list[from]),
        );
    }

    /// Calls `many` for each run, or `one` for each position in the table and in the list.
    #[inline(always)]
    fn walk<T: Pod, A: AsRef<[T]>, B: AsRef<[T]>>(
        &self,
        mut table: A,
        mut list: B,
        many: impl Fn(&mut A, &mut B, Run),
        one: impl Fn(&mut A, &mut B, usize, usize),
    ) {
        match self {
            Self::Runs(runs) => runs.iter().for_each(|&run| many(&mut table, &mut list, run)),
            Self::Consecutive(start, positions) => {
                let (early, rest) = with_look_ahead(positions);
                for (n, (&position, &later)) in early.enumerate() {
                    ask(table.as_ref(), later as usize);
                    one(&mut table, &mut list, position as usize, start + n);
                }
                for (n, &position) in (start + positions.len() - rest.len()..).zip(rest) {
                    one(&mut table, &mut list, position as usize, n);
                }
            }
            Self::Pairs(pairs) => {
                let (early, rest) = with_look_ahead(pairs);
                for (pair, later) in early {
                    ask(list.as_ref(), later[0] as usize);
                    ask(table.as_ref(), later[1] as usize);
                    one(&mut table, &mut list, pair[1] as usize, pair[0] as usize);
                }
                rest.iter().for_each(|pair| one(&mut table, &mut list, pair[1] as usize, pair[0] as usize));
            }
        }
    }
}

/// Each entry with the later one whose cache lines are to be asked for, and then the rest. Asking only slows a short list.
fn with_look_ahead<E>(entries: &[E]) -> (impl Iterator<Item = (&E, &E)>, &[E]) {
    let later = if entries.len() > CACHED { &entries[LOOK_AHEAD..] } else { &[] };
    (entries.iter().zip(later), &entries[later.len()..])
}
