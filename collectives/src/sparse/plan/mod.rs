//! Reading and updating the same scattered elements repeatedly.
//!
//! Each member tells the owners once which offsets it wants. That sets up an [`Exchange`], which `combine` runs
//! forward, toward the owners, and `gather` runs in reverse. A member copies its own elements directly. If they are
//! many and scattered, it sends those through the exchange too, because the exchange's cache-friendly order saves more
//! than the second copy costs.

mod moves;
mod routes;
mod started;

pub use started::{Combining, Gathering};

use super::exchange::deliver;
use super::neighbours::{Direction, Exchange, Neighbour};
use bytemuck::Pod;
use moves::Moves;
use pgas_runtime::support::{self, Shape};
use pgas_runtime::{Layout, Team, call};
use routes::{OwnerRoute, by_owner, gains_from_blocks, in_part};
use std::fmt;

/// A list of global indices, prepared for reading or updating those elements many times: PETSc's `VecScatter`.
///
/// Its calls take this member's part of an array as a slice, so they need no phase change and have no barrier. Each distinct
/// index travels once, and a member talks only to its *neighbours*: the owners of its indices, and those with an index that
/// it owns. One plan serves every array of its layout, of any element type.
///
/// The first call in each direction waits for the neighbours and makes buffers, as does one with a larger element than
/// before. If there is no memory for them, the job ends with a report. Dropping a plan is not collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::Plan;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut x = world.alloc::<f64>(100, Dist::Blocked)?;
///     let plan = Plan::new(world, x.layout(), &[7, 99, 7]);
///
///     let mut values = [1.0, 5.0, 2.0];
///     plan.combine(world, x.local_mut(), &values, |a, b| a + b);
///     plan.gather(world, x.local(), &mut values);
///     assert_eq!(values, [3.0, 5.0, 3.0].map(|each| each * world.size() as f64));
///     Ok(())
/// }
/// ```
#[doc(alias = "VecScatter", alias = "PetscSF")]
pub struct Plan {
    exchange: Exchange,
    /// For each of its targets.
    routes: Vec<OwnerRoute>,
    /// For each of its sources: where the elements that it wants are in this member's part.
    wanted: Vec<Moves>,
    own: Own,
    len: usize,
    shape: Shape,
}

/// The indices that this member owns itself, if they stay out of the exchange.
struct Own {
    /// Between the caller's list and the part, for `gather`.
    direct: Moves,
    /// For `combine`, which merges them first as it does any other owner's, so that the rounding is the same.
    route: OwnerRoute,
    distinct: usize,
    wanted: Moves,
    /// How many sources have a lower rank.
    turn: usize,
}

impl Plan {
    /// Prepares for these global `indices` of arrays with this `layout`. Collective, and it costs a few barriers.
    ///
    /// The members' lists may differ, be empty, and repeat an index. Panics if an index is out of range, or if the layout
    /// is not that of an array on these members.
    #[track_caller]
    pub fn new(team: &mut Team, layout: impl AsRef<Layout>, indices: &[usize]) -> Self {
        let (layout, me) = (layout.as_ref(), team.rank());
        let (shape, len) = (Shape::of(layout, team), layout.len());
        let mut owners = by_owner(layout, indices);
        let (part, cache) = (layout.part_len(me), support::cache_share(team));
        let is_direct = owners.get(&me).is_some_and(|mine| !gains_from_blocks(mine, part, cache));
        let mine = is_direct.then(|| owners.remove(&me)).flatten().unwrap_or_default();
        let (routes, offsets): (Vec<_>, Vec<_>) =
            owners.values().map(|entries| OwnerRoute::new(entries)).unzip();

        let call = call!("sparse::Plan::new(a layout of {len} elements, ..)", len).and(shape.common());
        let requests = || owners.keys().copied().zip(offsets.iter().map(Vec::as_slice));
        let asked = support::collective(team, call, |comm| deliver(comm, requests()));
        let targets = requests().map(|(rank, offsets)| Neighbour { rank, count: offsets.len() });
        let exchange = Exchange::new(team, call, targets.collect());

        let ((route, distinct), turn) =
            (OwnerRoute::new(&mine), asked.sources().partition_point(|&rank| rank < me));
        let own = Own {
            direct: Moves::new(&mine),
            route,
            distinct: distinct.len(),
            wanted: in_part(&distinct),
            turn,
        };
        let wanted = asked.iter().map(|(_, offsets)| in_part(offsets)).collect();
        Self { exchange, routes, wanted, own, len: indices.len(), shape }
    }

    /// The number of this member's indices. Not collective.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether this member has no indices. Not collective.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Sets `values[k]` to the array's element `indices[k]`. Collective, but it waits only for neighbours.
    ///
    /// `part` is this member's part of the array, or any other slice that is laid out like it. The call is complete on this
    /// member when it returns. Panics if `part` is not of the plan's layout, if `values` has not one element for each index,
    /// or if another team made the plan.
    #[track_caller]
    pub fn gather<T: Pod>(&self, team: &mut Team, part: &[T], values: &mut [T]) {
        self.start_gather(team, part, values).wait();
    }

    /// Starts a [`gather`](Self::gather), which is complete after [`Gathering::wait`]. Collective.
    ///
    /// It has read `part` when it returns, so the program may change the array meanwhile.
    #[track_caller]
    pub fn start_gather<'a, T: Pod>(
        &'a self,
        team: &mut Team,
        part: &[T],
        values: &'a mut [T],
    ) -> Gathering<'a, T> {
        self.shape.check(part);
        self.check_len(values.len());
        let pack = |position: usize, buffer: &mut [T]| self.wanted[position].read(part, buffer);
        let round =
            self.exchange.start(team, call!(<T> "Plan::gather::<{T}>(..)"), Direction::Reverse, 1, pack);
        self.own.direct.read(part, values);
        Gathering { plan: self, round, values }
    }

    /// Replaces the array's element `indices[k]` with `op` of it and `values[k]`. Collective, but it waits only for
    /// neighbours.
    ///
    /// All members give the same `op`, which must be associative but need not be commutative. A member's values for one
    /// element are combined in the order of its list, and those results are then applied to the element in rank order. So
    /// floats round the same way in every run, whatever the layout and the nodes. With `|_, new| new` the last value wins.
    ///
    /// When it returns, `part` has every member's values. Panics as [`gather`](Self::gather) does.
    #[doc(alias = "scatter", alias = "reduce")]
    #[track_caller]
    pub fn combine<T: Pod>(&self, team: &mut Team, part: &mut [T], values: &[T], op: impl Fn(T, T) -> T) {
        self.shape.check(part);
        self.start_combine(team, values, op).apply(part);
    }

    /// Starts a [`combine`](Self::combine), which [`Combining::wait`] applies to the array. Collective.
    ///
    /// It has read `values` when it returns, and the program may use the array meanwhile.
    #[track_caller]
    pub fn start_combine<T: Pod, F: Fn(T, T) -> T>(
        &self,
        team: &mut Team,
        values: &[T],
        op: F,
    ) -> Combining<'_, T, F> {
        self.check_len(values.len());
        let pack = |position: usize, buffer: &mut [T]| self.routes[position].merge(buffer, values, &op);
        let round =
            self.exchange.start(team, call!(<T> "Plan::combine::<{T}>(..)"), Direction::Forward, 1, pack);
        let mut own = vec![T::zeroed(); self.own.distinct];
        self.own.route.merge(&mut own, values, &op);
        Combining { plan: self, round, own, op }
    }

    #[inline]
    #[track_caller]
    fn check_len(&self, found: usize) {
        assert!(
            found == self.len,
            "the plan has {} indices, but the slice of values has {found} elements",
            self.len
        );
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (owners, readers) = (self.exchange.targets().len(), self.exchange.sources().len());
        f.debug_struct("Plan")
            .field("len", &self.len)
            .field("owners", &owners)
            .field("readers", &readers)
            .finish()
    }
}
