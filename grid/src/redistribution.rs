//! Copying a whole grid into one with another layout.

use crate::block::Buffers;
use crate::grid::{Geometry, Grid};
use crate::plan::{Plan, Route};
use crate::region::Region;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pgas_runtime::{Call, Team, call};
use std::sync::Arc;
use std::{array, fmt};

/// A plan for copying all cells from grids of one layout to grids of another, and back: from slabs to pencils, say, or from
/// blocks to a block-cyclic matrix. It serves any grids with the layouts and ghosts that it was made for, of any element
/// type. Dropping it is not collective.
///
/// ```
/// use pgas::grid::Split::{Blocks, Whole};
/// use pgas::grid::{Grid, Layout, Redistribution};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut matrix = Grid::new(world, &Layout::new(world, [30, 20], [Blocks, Whole]))?;
///     let mut transpose = Grid::new(world, &Layout::new(world, [20, 30], [Blocks, Whole]))?;
///     matrix.fill_with(|[i, j]| 100 * i + j);
///
///     let plan = Redistribution::transposing(world, &matrix, &transpose, [1, 0]);
///     plan.forward(world, &matrix, &mut transpose);
///     assert!(transpose.indices().zip(transpose.local()).all(|([j, i], &cell)| cell == 100 * i + j));
///     Ok(())
/// }
/// ```
pub struct Redistribution<const N: usize>(Untyped);

struct Untyped {
    plan: Plan,
    /// The geometries of the source and of the destination.
    ends: [Arc<Geometry>; 2],
}

impl<const N: usize> Redistribution<N> {
    /// Plans copying each cell of `from` to the cell of `to` that has the same global index. Collective.
    ///
    /// Panics if the shapes differ, or if the grids are of another team.
    #[track_caller]
    pub fn new<T: Pod>(team: &mut Team, from: &Grid<T, N>, to: &Grid<T, N>) -> Self {
        Self::transposing(team, from, to, array::from_fn(|axis| axis))
    }

    /// As [`new`](Self::new), but axis `k` of `to` is axis `axes[k]` of `from`, as in NumPy's `transpose`. Collective.
    #[track_caller]
    pub fn transposing<T: Pod>(
        team: &mut Team,
        from: &Grid<T, N>,
        to: &Grid<T, N>,
        axes: [usize; N],
    ) -> Self {
        Self(Untyped::new(team, [from.geometry.clone(), to.geometry.clone()], &axes))
    }

    /// Copies the cells of `from` to `to`, with one message for each pair of PEs whose parts meet. Collective, but it waits
    /// only for those. Complete on return.
    ///
    /// Panics if a grid's layout or ghosts are not those of the plan, if `to` is not in the local phase, or if `from` is in
    /// neither that nor the frozen one.
    #[track_caller]
    pub fn forward<T: Pod>(&self, team: &mut Team, from: &Grid<T, N>, to: &mut Grid<T, N>) {
        self.0.check([&from.geometry, &to.geometry], ["source", "destination"]);
        run(team, call!(<T> "forward::<{T}>()"), &self.0.plan, &self.0.plan.forth, from, to);
    }

    /// The inverse of [`forward`](Self::forward): here `from` is laid out as the plan's destination. Collective.
    #[track_caller]
    pub fn backward<T: Pod>(&self, team: &mut Team, from: &Grid<T, N>, to: &mut Grid<T, N>) {
        self.0.check([&to.geometry, &from.geometry], ["destination", "source"]);
        run(team, call!(<T> "backward::<{T}>()"), &self.0.plan, &self.0.plan.back, from, to);
    }
}

#[track_caller]
fn run<T: Pod, const N: usize>(
    team: &mut Team,
    call: Call<0>,
    plan: &Plan,
    route: &Route,
    from: &Grid<T, N>,
    to: &mut Grid<T, N>,
) {
    let call = call.and(from.id()).and(to.id());
    let (from, to) = (cast_slice(from.cells.local()), cast_slice_mut(to.buffer_mut()));
    copy(team, call, plan, route, size_of::<T>(), from, to);
}

#[track_caller]
fn copy(team: &mut Team, call: Call<0>, plan: &Plan, route: &Route, size: usize, from: &[u8], to: &mut [u8]) {
    let round = plan.exchange.start(team, call, route.direction, size, |neighbour, mut message| {
        route.pack(neighbour, size, from, &mut message);
    });
    route.own.iter().for_each(|moves| moves.copy(size, Buffers::Apart { from, to }));
    round.finish(|neighbour, mut message| route.unpack(neighbour, size, &mut message, to));
}

impl Untyped {
    #[track_caller]
    fn new(team: &mut Team, ends: [Arc<Geometry>; 2], axes: &[usize]) -> Self {
        let [from, to] = ends.each_ref().map(|end| &end.storage);
        let inverse: Option<Vec<usize>> =
            (0..axes.len()).map(|axis| axes.iter().position(|&a| a == axis)).collect();
        let Some(inverse) = inverse else {
            panic!("{axes:?} does not name each of the {} axes once", axes.len())
        };
        let needed: Vec<usize> = axes.iter().map(|&axis| from.partition.0[axis].len).collect();
        let found: Vec<usize> = to.partition.0.iter().map(|axis| axis.len).collect();
        assert!(needed == found, "the destination must have the shape {needed:?}, and it has {found:?}");
        for end in &ends {
            end.check_team(team);
        }

        let (source, destination) = (from.fingerprint() as u16, to.fingerprint() as u16);
        let call = call!(
            "Redistribution::new(layout #{source:04x}, layout #{destination:04x})",
            source,
            destination
        );
        let call = call.and(from.fingerprint()).and(to.fingerprint());
        let call = axes.iter().fold(call, |call, &axis| call.and(axis as u64));
        let wanted = |rank| {
            let part = to.part(rank);
            vec![Region(inverse.iter().map(|&axis| part.0[axis].clone()).collect())]
        };
        Self { plan: Plan::new(team, call, from, &wanted), ends }
    }

    #[track_caller]
    fn check(&self, given: [&Geometry; 2], roles: [&str; 2]) {
        for ((given, planned), role) in given.into_iter().zip(&self.ends).zip(roles) {
            let (fits, given, planned) = (planned.matches(given), &given.storage, &planned.storage);
            assert!(
                fits,
                "the {role} is not of the plan's team or not laid out as planned: it has {given:?}, and the plan is for {planned:?}"
            );
        }
    }
}

impl<const N: usize> fmt::Debug for Redistribution<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = self.0.ends.each_ref().map(|end| &end.storage);
        f.debug_struct("Redistribution").field("from", from).field("to", to).finish()
    }
}
