//! Ghosts that the program writes: those beyond an edge of its own, and contributions to other PEs' cells.

use crate::block::Block;
use crate::ghosts::Edge;
use crate::grid::{GhostState, Grid};
use crate::moves::Moves;
use crate::ranges::{box_indices, complement};
use bytemuck::Pod;
use pgas_runtime::{Team, call};
use std::array;
use std::ops::{Add, Range};
use std::panic::Location;

/// These panic unless the grid is in the local phase.
impl<T: Pod, const N: usize> Grid<T, N> {
    /// Sets each of this PE's ghosts that lies beyond an [`Edge::User`] to what `value` gives for its global index, which
    /// is negative before the start of an axis. Updates keep those values. Not collective.
    #[track_caller]
    pub fn fill_edges(&mut self, mut value: impl FnMut([isize; N]) -> T) {
        self.set_edges(&mut |index, _| value(index));
    }

    /// As [`fill_edges`](Self::fill_edges), for a condition that depends on the solution: `value` also gets the value at the
    /// nearest index that is beyond no such edge. That may be a ghost, so it panics as [`ghosted`](Self::ghosted) does.
    /// Not collective.
    #[track_caller]
    pub fn fill_edges_from(&mut self, mut value: impl FnMut([isize; N], T) -> T) {
        self.check_ghosts();
        self.set_edges(&mut value);
    }

    /// Sets all of this PE's ghosts to `value`, and from then on lets them take contributions to their cells through
    /// [`ghosted_mut`](Self::ghosted_mut). See [`add_ghosts`](Self::add_ghosts) for an example. Not collective.
    #[track_caller]
    pub fn fill_ghosts(&mut self, value: T) {
        let widths = self.ghosts.widths();
        let part = array::from_fn(|axis| widths[axis]..widths[axis] + self.extent[axis]);
        let (shape, buffer) = (self.padded_shape(), self.cells.local_mut());
        outside(part, shape).for_each(|index| buffer[offset(index, shape)] = value);
        self.state = GhostState::Contributions(Location::caller());
    }

    /// Adds each ghost to the cell that an update would copy into it. Otherwise as
    /// [`combine_ghosts`](Self::combine_ghosts). Collective.
    ///
    /// ```
    /// use pgas::grid::{Edge, Ghosts, Grid, Layout};
    /// use pgas::prelude::*;
    ///
    /// #[pgas::main]
    /// fn main(world: &mut Team) -> pgas::Result<()> {
    ///     let layout = Layout::blocks(world, [12, 12]);
    ///     let mut charge = Grid::<u32, 2>::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic))?;
    ///     let (rows, columns) = charge.local().dim();
    ///     charge.fill_ghosts(0);
    ///     let mut cells = charge.ghosted_mut();
    ///     for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
    ///         cells[[i, j]] += 1; // each cell gives to the one before it on both axes
    ///     }
    ///     charge.add_ghosts(world);
    ///     assert!(charge.local().iter().all(|&cell| cell == 1));
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn add_ghosts(&mut self, team: &mut Team)
    where
        T: Add<Output = T>,
    {
        self.combine_ghosts(team, T::add);
    }

    /// Sets each cell to `op(cell, ghost)` for each ghost that copies it. The owner's own ghosts come first, and then the
    /// others in rank order, so floating-point results are reproducible. Ghosts that an update does not fill are ignored.
    /// Collective, but it waits only for neighbours. Complete on return.
    ///
    /// Panics unless [`fill_ghosts`](Self::fill_ghosts) has been called since the last update or combination.
    #[track_caller]
    pub fn combine_ghosts(&mut self, team: &mut Team, op: impl Fn(T, T) -> T) {
        let ready = matches!(self.state, GhostState::Contributions(_));
        assert!(ready, "the ghosts hold no contributions: call `fill_ghosts` before making them");
        let (call, cells) = (call!(<T> "combine_ghosts::<{T}>()").and(self.id()), self.cells.local_mut());
        self.state = GhostState::Stale(Location::caller());
        let Some(halo) = &self.geometry.halo else { return };

        let round =
            halo.exchange.start(team, call, halo.back.direction, 1, |neighbour, message: &mut [T]| {
                let (cells, mut message) = (bytemuck::cast_slice(cells), bytemuck::cast_slice_mut(message));
                halo.back.pack(neighbour, size_of::<T>(), cells, &mut message);
            });
        let own = halo.back.own.iter().flat_map(Moves::blocks).flat_map(Block::offsets);
        own.for_each(|(from, to)| cells[to] = op(cells[to], cells[from]));
        round.finish(|neighbour, mut message| {
            for moves in &halo.back.unpacking[neighbour] {
                let offsets = moves.blocks().flat_map(Block::offsets);
                offsets.for_each(|(from, to)| cells[to] = op(cells[to], message[from]));
                message = &message[moves.len()..];
            }
        });
    }

    #[track_caller]
    fn set_edges(&mut self, value: &mut dyn FnMut([isize; N], T) -> T) {
        let (shape, lens, origin, margins) =
            (self.padded_shape(), self.shape(), self.origin(), self.ghosts.margins);
        let (axes, at) = (&self.layout.0.0, self.layout.coordinates(self.geometry.rank));
        let global = |axis: usize, index: usize| match margins[axis].width {
            0 => axes[axis].global(at[axis], index) as isize,
            width => (origin[axis] + index) as isize - width as isize,
        };
        // The indices of the buffer that are beyond no such edge.
        let inside: [_; N] = array::from_fn(|axis| match margins[axis] {
            margin if margin.edge == Edge::User && margin.width > 0 => {
                margin.width.saturating_sub(origin[axis])
                    ..shape[axis].min(lens[axis] + margin.width - origin[axis])
            }
            _ => 0..shape[axis],
        });
        let buffer = self.cells.local_mut();
        for index in outside(inside.clone(), shape) {
            let nearest =
                array::from_fn(|axis| index[axis].max(inside[axis].start).min(inside[axis].end - 1));
            let nearest = buffer[offset(nearest, shape)];
            buffer[offset(index, shape)] = value(array::from_fn(|axis| global(axis, index[axis])), nearest);
        }
    }
}

/// The indices of a buffer of this shape that are not in a box.
fn outside<const N: usize>(inner: [Range<usize>; N], shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    complement(inner, shape).into_iter().flat_map(box_indices)
}

fn offset<const N: usize>(index: [usize; N], shape: [usize; N]) -> usize {
    index.into_iter().zip(shape).fold(0, |offset, (index, len)| offset * len + index)
}
