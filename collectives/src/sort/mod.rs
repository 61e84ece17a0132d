//! Sorting what the members of a team hold between them.
//!
//! Each member sorts its own elements. Together they find exactly where to `cut` those runs so that each member gets its
//! share. Every element then travels once, and each member `merge`s the pieces that it has got. Equal elements are ordered by
//! rank and position throughout, so they are cut like any others, and only the first step can be unstable.
//!
//! The parts of a cyclic array are not runs of indices, so it is `deal`t out afterwards.

mod cut;
mod deal;
mod exchange;
mod merge;

use crate::messages::part;
use bytemuck::Pod;
use deal::Deal;
use pgas_runtime::support::{self, Communicator};
use pgas_runtime::{Shared, Team, call};
use std::cmp::Ordering;

mod sealed {
    use super::*;

    pub trait Sorter {
        fn team(&mut self) -> &mut Team;
    }

    pub trait Sorted<T> {
        #[track_caller]
        fn sort_on(&mut self, team: &mut Team, order: Order<impl Fn(&T, &T) -> Ordering, impl Fn(&mut [T])>);
    }

    /// How elements compare, and the sort that a member uses for its own.
    pub struct Order<C, S> {
        pub compare: C,
        pub sort: S,
        pub is_stable: bool,
    }
}

use sealed::Order;

/// What [`Sort`] sorts: a `Vec` on each member, or a [`Shared`] array of any layout.
pub trait Sortable<T>: sealed::Sorted<T> {}

impl<T: Pod> Sortable<T> for Vec<T> {}
impl<T: Pod> Sortable<T> for Shared<T> {}

/// Sorts the elements that the members of a [`Team`] hold between them.
///
/// | `data` | Afterwards |
/// |---|---|
/// | a `Vec` on each member, of any length | Joined in rank order they are sorted, and their lengths differ by at most one, the longer first. |
/// | a [`Shared`] array of this team, in any phase | It is sorted by global index, has its layout still, and is in the local phase. |
///
/// Every method is collective, and is complete for this PE's elements when it returns. All members must give the same total
/// order. If they do not, the call panics or leaves the elements in an unspecified order. The balance does not depend on the
/// keys, even if all are equal. A member needs room for one more copy of its share, and for two if an array is cyclic.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut keys: Vec<u64> = if world.rank() == 0 { (0..10 * world.size() as u64).rev().collect() } else { vec![] };
///     world.sort_unstable_by_key(&mut keys, |&key| key);
///     assert_eq!((keys.len(), keys[0]), (10, 10 * world.rank() as u64));
///
///     let mut heights = world.alloc::<f64>(100, Dist::Cyclic)?;
///     let layout = heights.layout();
///     forall!((i, k) in layout => { heights.local_mut()[k] = -(i as f64) });
///     world.sort_by(&mut heights, f64::total_cmp);
///     assert_eq!(world.enter(heights.as_frozen()).get(0), -99.0);
///     Ok(())
/// }
/// ```
pub trait Sort: sealed::Sorter {
    /// Sorts by `compare`. Equal elements keep their order: that of ranks and positions, or an array's global indices.
    #[track_caller]
    fn sort_by<T>(&mut self, data: &mut impl Sortable<T>, compare: impl Fn(&T, &T) -> Ordering) {
        let sort = |run: &mut [T]| run.sort_by(&compare);
        data.sort_on(self.team(), Order { compare: &compare, sort, is_stable: true });
    }

    /// As [`sort_by`](Self::sort_by), by a `key`, which may be of any type since it does not travel.
    #[track_caller]
    fn sort_by_key<T, K: Ord>(&mut self, data: &mut impl Sortable<T>, key: impl Fn(&T) -> K) {
        let sort = |run: &mut [T]| run.sort_by_key(&key);
        data.sort_on(
            self.team(),
            Order { compare: |a: &T, b: &T| key(a).cmp(&key(b)), sort, is_stable: true },
        );
    }

    /// As [`sort_by`](Self::sort_by), but faster, and equal elements may change places.
    #[track_caller]
    fn sort_unstable_by<T>(&mut self, data: &mut impl Sortable<T>, compare: impl Fn(&T, &T) -> Ordering) {
        let sort = |run: &mut [T]| run.sort_unstable_by(&compare);
        data.sort_on(self.team(), Order { compare: &compare, sort, is_stable: false });
    }

    /// As [`sort_by_key`](Self::sort_by_key), but faster, and equal elements may change places.
    #[track_caller]
    fn sort_unstable_by_key<T, K: Ord>(&mut self, data: &mut impl Sortable<T>, key: impl Fn(&T) -> K) {
        let sort = |run: &mut [T]| run.sort_unstable_by_key(&key);
        data.sort_on(
            self.team(),
            Order { compare: |a: &T, b: &T| key(a).cmp(&key(b)), sort, is_stable: false },
        );
    }
}

impl Sort for Team {}

impl sealed::Sorter for Team {
    fn team(&mut self) -> &mut Self {
        self
    }
}

impl<T: Pod> sealed::Sorted<T> for Vec<T> {
    fn sort_on(&mut self, team: &mut Team, order: Order<impl Fn(&T, &T) -> Ordering, impl Fn(&mut [T])>) {
        (order.sort)(self);
        support::collective(team, call!(<T> "sort::<{T}>(a Vec)"), |comm| {
            let total = comm.agree_now(self.len(), |a, b| a + b);
            let starts: Vec<usize> =
                (0..=comm.size()).map(|rank| part(total, comm.size(), rank).start).collect();
            let (mut pieces, lens) = redistribute(comm, self, &starts, &order.compare);
            self.resize(pieces.len(), T::zeroed());
            if !merge::merge_all(&mut pieces, lens, self, &order.compare) {
                *self = pieces;
            }
        });
    }
}

impl<T: Pod> sealed::Sorted<T> for Shared<T> {
    fn sort_on(&mut self, team: &mut Team, order: Order<impl Fn(&T, &T) -> Ordering, impl Fn(&mut [T])>) {
        let layout = self.layout();
        let (deal, is_stable) = (Deal::new(&layout, team.size()), order.is_stable);
        let call = call!(<T> "sort::<{T}>(an array)").and(is_stable.into());
        let mine = team.enter(self.as_local());
        support::collective(team, call, |comm| {
            if is_stable {
                deal.collect(comm, mine);
            }
            (order.sort)(mine);
            let (mut pieces, lens) = redistribute(comm, mine, &deal.starts, &order.compare);
            if !merge::merge_all(&mut pieces, lens, mine, &order.compare) {
                mine.copy_from_slice(&pieces);
            }
            drop(pieces);
            deal.deal(comm, mine);
        });
    }
}

/// Gives each member the elements of all sorted `run`s whose places in the whole are from its entry of `starts` to the
/// next: a sorted piece from each member, side by side, and their lengths.
fn redistribute<T: Pod>(
    comm: &Communicator,
    run: &[T],
    starts: &[usize],
    compare: &impl Fn(&T, &T) -> Ordering,
) -> (Vec<T>, Vec<usize>) {
    let cuts = cut::find(comm, run, starts, compare);
    exchange::all_to_all(comm, |rank| &run[cuts[rank]..cuts[rank + 1]])
}
