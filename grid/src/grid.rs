//! The grid itself: making one, and whether its ghosts may be read.

use crate::ghosts::Ghosts;
use crate::layout::Layout;
use crate::plan::Plan;
use crate::storage::Storage;
use bytemuck::Pod;
use pgas_runtime::support::{collective, same_team};
use pgas_runtime::{Call, Handle, Result, Shared, Team};
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// An array with `N` axes, from 1 to 6, whose cells are spread over the members of a team as a [`Layout`] says.
///
/// Each member works on its own part as an [`ndarray`] view. It reads the cells round the part through [`Ghosts`], and
/// any others by [getting a box](Self::get). Dropping a grid is not collective.
///
/// ```
/// use pgas::grid::ndarray::Zip;
/// use pgas::grid::{Edge, Ghosts, Grid, Layout};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let layout = Layout::blocks(world, [60, 40]);
///     let mut old = Grid::<f64, 2>::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic))?;
///     let mut new = old.like(world)?;
///     old.fill_with(|index| if index == [0, 0] { 1.0 } else { 0.0 });
///     for _ in 0..10 {
///         old.update_ghosts(world);
///         Zip::from(new.local_mut()).and(old.ghosted().windows((3, 3))).for_each(|cell, near| {
///             *cell = (near[[0, 1]] + near[[2, 1]] + near[[1, 0]] + near[[1, 2]]) / 4.0;
///         });
///         std::mem::swap(&mut old, &mut new);
///     }
///     assert_eq!(world.all_reduce(old.local().sum(), |a, b| a + b), 1.0);
///     Ok(())
/// }
/// ```
pub struct Grid<T, const N: usize> {
    /// Each member's part of it is the buffer that `Storage` describes.
    pub(crate) cells: Shared<T>,
    pub(crate) geometry: Arc<Geometry>,
    pub(crate) layout: Layout<N>,
    pub(crate) ghosts: Ghosts<N>,
    /// The shape of this member's part.
    pub(crate) extent: [usize; N],
    pub(crate) state: GhostState,
}

/// What grids that are made [like](Grid::like) each other share.
pub(crate) struct Geometry {
    pub storage: Storage,
    pub team: Handle,
    pub rank: usize,
    /// What fills the ghosts, if there are any.
    pub halo: Option<Plan>,
}

/// What this member's ghosts hold.
#[derive(Clone, Copy)]
pub(crate) enum GhostState {
    /// Copies of their cells.
    Current,
    /// Nothing of use, since the call at this place.
    Stale(&'static Location<'static>),
    /// Nothing of use, until the update at this place is complete.
    Arriving(&'static Location<'static>),
    /// Contributions to their cells, since the call at this place.
    Contributions(&'static Location<'static>),
}

impl<T: Pod, const N: usize> Grid<T, N> {
    /// Makes a zeroed grid with no ghosts. Otherwise as [`with_ghosts`](Self::with_ghosts). Collective.
    #[track_caller]
    pub fn new(team: &mut Team, layout: &Layout<N>) -> Result<Self> {
        Self::with_ghosts(team, layout, Ghosts::NONE)
    }

    /// Makes a zeroed grid in the local phase. Collective. If any member lacks the memory, all get the same error.
    ///
    /// Panics if the layout is for a team of another size, or if a cyclic axis has ghosts.
    #[track_caller]
    pub fn with_ghosts(team: &mut Team, layout: &Layout<N>, ghosts: Ghosts<N>) -> Result<Self> {
        let storage = Storage::new(layout.0.clone(), &ghosts.margins, ghosts.corners);
        let (cells, rank) = (allocate(team, &storage)?, team.rank());
        let geometry = Arc::new(Geometry::new(team, storage));
        let (layout, extent) = (layout.clone(), layout.part_shape(rank));
        Ok(Self { cells, geometry, layout, ghosts, extent, state: GhostState::Current })
    }

    /// Makes a zeroed grid with the same layout and ghosts, and any element type. The two share the plan and the buffers of
    /// their ghost updates. Collective, on the team that made this one.
    #[track_caller]
    pub fn like<U: Pod>(&self, team: &mut Team) -> Result<Grid<U, N>> {
        self.geometry.check_team(team);
        let (cells, geometry) = (allocate(team, &self.geometry.storage)?, self.geometry.clone());
        let (layout, ghosts, extent) = (self.layout.clone(), self.ghosts, self.extent);
        Ok(Grid { cells, geometry, layout, ghosts, extent, state: GhostState::Current })
    }

    /// Which member owns which cells. Not collective.
    pub fn layout(&self) -> &Layout<N> {
        &self.layout
    }

    /// Which ghosts it has. Not collective.
    pub fn ghosts(&self) -> Ghosts<N> {
        self.ghosts
    }

    /// The number of cells along each axis of the whole grid. Not collective.
    pub fn shape(&self) -> [usize; N] {
        self.layout.shape()
    }

    /// The global index of the first cell of this PE's part. Not collective.
    pub fn origin(&self) -> [usize; N] {
        self.layout.origin(self.geometry.rank)
    }

    /// The shape of this member's buffer.
    pub(crate) fn padded_shape(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.extent[axis] + 2 * self.ghosts.margins[axis].width)
    }

    /// A number by which members can tell that they mean the same grid.
    pub(crate) fn id(&self) -> u64 {
        bytemuck::cast(self.cells.ptr(0))
    }

    /// Notes that the caller may write cells.
    #[track_caller]
    pub(crate) fn outdate_ghosts(&mut self) {
        if !matches!(self.state, GhostState::Contributions(_)) {
            self.state = GhostState::Stale(Location::caller());
        }
    }

    /// This member's buffer, for a caller that writes cells in it.
    #[track_caller]
    pub(crate) fn buffer_mut(&mut self) -> &mut [T] {
        self.outdate_ghosts();
        self.cells.local_mut()
    }

    /// Panics unless the ghosts are copies of their cells.
    #[track_caller]
    pub(crate) fn check_ghosts(&self) {
        match self.state {
            _ if self.geometry.halo.is_none() => {}
            GhostState::Current => {}
            GhostState::Stale(at) => {
                panic!(
                    "the ghosts are older than the write at {at}: call `update_ghosts` before reading them"
                )
            }
            GhostState::Arriving(at) => {
                panic!("the ghosts cannot be read before the update at {at} is complete")
            }
            GhostState::Contributions(at) => {
                panic!(
                    "the ghosts have held contributions since {at}: call `update_ghosts` before reading them"
                )
            }
        }
    }
}

#[track_caller]
fn allocate<T: Pod>(team: &mut Team, storage: &Storage) -> Result<Shared<T>> {
    let (pes, size) = (storage.partition.size(), team.size());
    assert!(pes == size, "the layout is for {pes} PEs, and the team has {size}");
    // The allocation compares this call too, so members with different layouts get no further.
    collective(team, creation(storage), |_| ());
    team.alloc_parts(storage.len(team.rank()))
}

/// Its arguments are the number of axes, the fingerprint and the shape.
#[track_caller]
fn creation(storage: &Storage) -> Call<8> {
    let mut arguments = [storage.partition.0.len() as u64, storage.fingerprint(), 0, 0, 0, 0, 0, 0];
    arguments[2..].iter_mut().zip(&*storage.partition.0).for_each(|(len, axis)| *len = axis.len as u64);
    Call::new(const { Call::hash_text("Grid::new") }, arguments, |[axes, fingerprint, shape @ ..]| {
        let shape: Vec<_> = shape.iter().take(*axes as usize).collect();
        format!("Grid::new(shape {shape:?}, layout and ghosts #{:04x})", *fingerprint as u16)
    })
}

impl Geometry {
    #[track_caller]
    fn new(team: &mut Team, storage: Storage) -> Self {
        let (call, has_ghosts) = (creation(&storage), storage.margins.iter().any(|margin| margin.width > 0));
        let halo = has_ghosts.then(|| Plan::new(team, call, &storage, &|rank| storage.ghosts(rank)));
        Self { storage, team: team.handle(), rank: team.rank(), halo }
    }

    /// Panics unless `team` made the grid.
    #[track_caller]
    pub fn check_team(&self, team: &Team) {
        assert!(same_team(&self.team, team.as_ref()), "this is another team than the one that made the grid");
    }

    /// Whether the two are of one team, and their buffers are laid out alike.
    pub fn matches(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (same_team(&self.team, &other.team) && self.storage == other.storage)
    }
}

impl<T, const N: usize> fmt::Debug for Grid<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grid")
            .field("layout", &self.layout)
            .field("ghosts", &self.ghosts)
            .finish_non_exhaustive()
    }
}
