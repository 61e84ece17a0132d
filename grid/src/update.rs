//! Filling ghosts from their cells.
//!
//! An update is one round of the neighbour exchange: corners go straight to the PE that needs them, so no message waits
//! for another. Grids that are laid out alike share each message, one after the other.

use crate::block::Buffers;
use crate::grid::{Geometry, GhostState, Grid};
use crate::plan::Plan;
use bytemuck::Pod;
use pgas_collectives::neighbours::Round;
use pgas_runtime::{Team, call};
use std::panic::Location;
use std::sync::Arc;

/// The grids of one [`update_ghosts`]: a [`Grid`], a `&mut` to one, or an array, a slice, a `Vec` or a tuple of up to eight
/// of those. Their element types, layouts and ghosts may differ.
pub trait Grids: sealed::Sealed {}

mod sealed {
    use super::{Arc, Geometry, GhostState};

    pub trait Sealed {
        #[track_caller]
        fn list<'a>(&'a mut self, fields: &mut Vec<Field<'a>>);
    }

    /// A grid without its type.
    pub struct Field<'a> {
        pub(super) geometry: &'a Arc<Geometry>,
        pub(super) state: &'a mut GhostState,
        pub(super) bytes: &'a mut [u8],
        /// That of an element.
        pub(super) size: usize,
        /// The same on every member, and another for every grid.
        pub(super) id: u64,
    }
}
use sealed::{Field, Sealed};

impl<G: Sealed + ?Sized> Grids for G {}

impl<T: Pod, const N: usize> Sealed for Grid<T, N> {
    fn list<'a>(&'a mut self, fields: &mut Vec<Field<'a>>) {
        let (id, size) = (self.id(), size_of::<T>());
        let bytes = bytemuck::cast_slice_mut(self.cells.local_mut());
        fields.push(Field { geometry: &self.geometry, state: &mut self.state, bytes, size, id });
    }
}

impl<G: Sealed + ?Sized> Sealed for &mut G {
    fn list<'a>(&'a mut self, fields: &mut Vec<Field<'a>>) {
        G::list(self, fields);
    }
}

macro_rules! lists {
    ($([$($parameters:tt)*] $list:ty),*) => {$(
        impl<G: Sealed, $($parameters)*> Sealed for $list {
            fn list<'a>(&'a mut self, fields: &mut Vec<Field<'a>>) {
                for grids in self {
                    grids.list(fields);
                }
            }
        }
    )*};
}

lists!([][G], [] Vec<G>, [const K: usize] [G; K]);

macro_rules! tuples {
    ($(($($grids:ident $index:tt),*))*) => {$(
        impl<$($grids: Sealed),*> Sealed for ($($grids,)*) {
            fn list<'a>(&'a mut self, fields: &mut Vec<Field<'a>>) {
                $(self.$index.list(fields);)*
            }
        }
    )*};
}

tuples! {
    (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6) (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: Pod, const N: usize> Grid<T, N> {
    /// Fills this PE's ghosts with the values that their cells have when their owners make this call. Collective, but it
    /// waits only for neighbours. Complete on return.
    ///
    /// Panics unless the grid is in the local phase, and `team` made it.
    #[track_caller]
    pub fn update_ghosts(&mut self, team: &mut Team) {
        update_ghosts(team, self);
    }

    /// As [`update_ghosts`](Self::update_ghosts), and runs `work` while the ghosts travel. That can read the grid's cells
    /// but not its ghosts. See [`update_ghosts_while`] for an example.
    #[track_caller]
    pub fn update_ghosts_while<R>(&mut self, team: &mut Team, work: impl FnOnce(&mut Team, &Self) -> R) -> R {
        update_ghosts_while(team, self, |team, grid| work(team, grid))
    }
}

/// As [`Grid::update_ghosts`], for several grids. Those with the same layout and ghosts share one message to each neighbour.
/// Collective.
///
/// ```
/// use pgas::grid::{self, Edge, Ghosts, Grid, Layout};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let layout = Layout::blocks(world, [32, 32]);
///     let mut depth = Grid::<f64, 2>::with_ghosts(world, &layout, Ghosts::new(1, Edge::Reflect))?;
///     let mut land = depth.like::<u8>(world)?;
///     depth.local_mut().fill(2.5);
///     land.local_mut().fill(1);
///     grid::update_ghosts(world, (&mut depth, &mut land));
///     assert_eq!((depth.ghosted()[[0, 0]], land.ghosted()[[0, 0]]), (2.5, 1));
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn update_ghosts(team: &mut Team, grids: impl Grids) {
    update_ghosts_while(team, grids, |_, _| ());
}

/// As [`update_ghosts`], and runs `work` while the ghosts travel. That can read the grids' cells but not their ghosts, and
/// may call other collectives. Collective, and complete on return.
///
/// ```
/// use pgas::grid::ndarray::{ArrayView1, ArrayViewMut1, Zip};
/// use pgas::grid::{self, Edge, Ghosts, Grid, Layout};
/// use pgas::prelude::*;
///
/// fn differences(from: ArrayView1<'_, i64>, to: ArrayViewMut1<'_, i64>) {
///     Zip::from(to).and(from.windows(3)).for_each(|cell, near| *cell = near[2] - near[0]);
/// }
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let layout = Layout::blocks(world, [100]);
///     let mut u = Grid::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic))?;
///     let mut slope = Grid::new(world, &layout)?;
///     u.fill_with(|[i]| (i * i) as i64);
///     grid::update_ghosts_while(world, &mut u, |_, u| {
///         differences(u.ghosted_box(u.interior()), slope.local_box_mut(u.interior()));
///     });
///     for cells in u.border() {
///         differences(u.ghosted_box(cells.clone()), slope.local_box_mut(cells));
///     }
///     assert_eq!(world.all_reduce(slope.local().sum(), |a, b| a + b), 0);
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn update_ghosts_while<G: Grids, R>(
    team: &mut Team,
    mut grids: G,
    work: impl FnOnce(&mut Team, &G) -> R,
) -> R {
    let geometries = distinct(&fields(&mut grids));
    let rounds = start(team, &geometries, &mut fields(&mut grids));
    let result = work(team, &grids);
    finish(rounds, &mut fields(&mut grids));
    result
}

#[track_caller]
fn fields(grids: &mut dyn Sealed) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    grids.list(&mut fields);
    fields
}

/// One of each geometry among the fields.
fn distinct(fields: &[Field<'_>]) -> Vec<Arc<Geometry>> {
    let mut geometries: Vec<Arc<Geometry>> = Vec::new();
    for field in fields {
        if !geometries.iter().any(|geometry| geometry.matches(field.geometry)) {
            geometries.push(field.geometry.clone());
        }
    }
    geometries
}

/// The round that fills the ghosts of all fields with one geometry.
struct Started<'a> {
    geometry: &'a Geometry,
    halo: &'a Plan,
    round: Round<'a, u8>,
}

#[track_caller]
fn start<'a>(team: &mut Team, geometries: &'a [Arc<Geometry>], fields: &mut [Field<'_>]) -> Vec<Started<'a>> {
    let mut rounds = Vec::new();
    for geometry in geometries {
        let Some(halo) = &geometry.halo else { continue };
        let alike = || fields.iter().filter(|field| geometry.matches(field.geometry));
        let (grids, bytes) = (alike().count(), alike().map(|field| field.size).sum::<usize>());
        let call = call!("update_ghosts({grids} grids, {bytes} bytes a cell)", grids, bytes);
        let call = alike().fold(call, |call, field| call.and(field.id));
        let round = halo.exchange.start(team, call, halo.forth.direction, bytes, |neighbour, mut message| {
            alike().for_each(|field| halo.forth.pack(neighbour, field.size, field.bytes, &mut message));
        });
        rounds.push(Started { geometry, halo, round });
    }
    for field in fields {
        *field.state = GhostState::Arriving(Location::caller());
        for moves in field.geometry.halo.iter().flat_map(|halo| &halo.forth.own) {
            moves.copy(field.size, Buffers::Within(field.bytes));
        }
    }
    rounds
}

fn finish(rounds: Vec<Started<'_>>, fields: &mut [Field<'_>]) {
    for Started { geometry, halo, round } in rounds {
        round.finish(|neighbour, mut message| {
            for field in fields.iter_mut().filter(|field| geometry.matches(field.geometry)) {
                halo.forth.unpack(neighbour, field.size, &mut message, field.bytes);
            }
        });
    }
    fields.iter_mut().for_each(|field| *field.state = GhostState::Current);
}
