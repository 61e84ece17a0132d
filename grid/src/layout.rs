//! Which PE owns which cells.

use crate::axis::{Axis, Rule};
use crate::partition::Partition;
use crate::process_grid::{self, Demand};
use pgas_runtime::Handle;
use std::{array, fmt};

/// How one axis is divided among the PEs along it. See [`Layout`] for an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// One block for each PE. Their lengths differ by at most 1, and the longer ones come first.
    Blocks,
    /// Not divided: every part spans the axis.
    Whole,
    /// One block for each PE, with a new one beginning at each of these indices. `Cuts(vec![3, 3])` of an axis of 10
    /// makes `0..3`, an empty block and `3..10`.
    Cuts(Vec<usize>),
    /// Blocks of this length, dealt in turn from the first PE on, as in ScaLAPACK.
    Cyclic(usize),
}

/// The shape of a grid with `N` axes, and which member of a team owns which cells. Nothing here is collective.
///
/// The members form a *process grid*, through which ranks run with the last axis the fastest. A member's *part* is the
/// product of its shares of the axes, and may be empty. A *local* index counts within a part, from 0.
///
/// ```
/// use pgas::grid::{Layout, Split};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let slabs = Layout::new(world, [64, 32, 16], [Split::Blocks, Split::Whole, Split::Whole]);
///     assert_eq!(slabs.pes(), [world.size(), 1, 1]);
///
///     let matrix = Layout::new(world, [100, 100], [Split::Cyclic(8), Split::Cyclic(8)]);
///     let (owner, local) = matrix.locate([42, 99]);
///     assert_eq!(matrix.global(owner, local), [42, 99]);
/// }
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Layout<const N: usize>(pub(crate) Partition);

impl<const N: usize> Layout<N> {
    /// Balanced blocks, on the process grid that gives them the least surface.
    pub fn blocks(team: &impl AsRef<Handle>, shape: [usize; N]) -> Self {
        Self::new(team, shape, [const { Split::Blocks }; N])
    }

    /// Divides each axis as `splits` says. Of the process grids that fit those and leave the fewest parts empty, it takes
    /// the one with the least surface.
    ///
    /// Panics if none fits the team, if cuts descend or lie beyond their axis, or if a cyclic block has length 0.
    #[track_caller]
    pub fn new(team: &impl AsRef<Handle>, shape: [usize; N], splits: [Split; N]) -> Self {
        Self::checked(partition(team.as_ref().size(), &shape, &splits, None))
    }

    /// As [`new`](Self::new), with `pes[axis]` PEs along each axis. Their product must be the team's size.
    #[track_caller]
    pub fn with_pes(
        team: &impl AsRef<Handle>,
        shape: [usize; N],
        splits: [Split; N],
        pes: [usize; N],
    ) -> Self {
        Self::checked(partition(team.as_ref().size(), &shape, &splits, Some(&pes)))
    }

    fn checked(partition: Partition) -> Self {
        const { assert!(N >= 1 && N <= 6, "a grid has 1 to 6 axes") };
        Self(partition)
    }

    /// The number of cells along each axis of the whole grid.
    pub fn shape(&self) -> [usize; N] {
        array::from_fn(|axis| self.0.0[axis].len)
    }

    /// The number of PEs along each axis.
    pub fn pes(&self) -> [usize; N] {
        array::from_fn(|axis| self.0.0[axis].pes)
    }

    /// Where `rank` is in the process grid.
    #[track_caller]
    pub fn coordinates(&self, rank: usize) -> [usize; N] {
        self.along_axes(rank, |_, at| at)
    }

    /// The shape of the part of `rank`.
    #[track_caller]
    pub fn part_shape(&self, rank: usize) -> [usize; N] {
        self.along_axes(rank, Axis::count)
    }

    /// The global index of the first cell of the part of `rank`. An empty block lies where the next one begins.
    #[track_caller]
    pub fn origin(&self, rank: usize) -> [usize; N] {
        self.along_axes(rank, Axis::start)
    }

    /// The global index of a cell of the part of `rank`. Panics if the part has no such cell.
    #[track_caller]
    pub fn global(&self, rank: usize, local: [usize; N]) -> [usize; N] {
        check_index(&local, &self.part_shape(rank), "part");
        let at = self.coordinates(rank);
        array::from_fn(|axis| self.0.0[axis].global(at[axis], local[axis]))
    }

    /// The rank that owns a cell, and the cell's local index there. Panics if the grid has no such cell.
    #[track_caller]
    pub fn locate(&self, index: [usize; N]) -> (usize, [usize; N]) {
        check_index(&index, &self.shape(), "grid");
        let mut rank = 0;
        let local = array::from_fn(|axis| {
            let (at, local) = self.0.0[axis].locate(index[axis]);
            rank = rank * self.0.0[axis].pes + at;
            local
        });
        (rank, local)
    }

    #[track_caller]
    fn along_axes(&self, rank: usize, of: fn(&Axis, usize) -> usize) -> [usize; N] {
        let mut values = [0; N];
        values.iter_mut().zip(self.0.place(rank)).for_each(|(value, (axis, at))| *value = of(axis, at));
        values
    }
}

#[track_caller]
fn check_index(index: &[usize], shape: &[usize], what: &str) {
    let inside = index.iter().zip(shape).all(|(index, len)| index < len);
    assert!(inside, "index {index:?} is out of range for a {what} of shape {shape:?}");
}

#[track_caller]
fn partition(size: usize, shape: &[usize], splits: &[Split], given: Option<&[usize]>) -> Partition {
    let (mut demands, mut rules) = (Vec::new(), Vec::new());
    for (axis, (&len, split)) in shape.iter().zip(splits).enumerate() {
        let (rule, pieces, implied) = match *split {
            Split::Blocks => (Rule::Balanced, len, None),
            Split::Whole => (Rule::Balanced, len, Some(1)),
            Split::Cuts(ref cuts) => {
                let valid = cuts.iter().chain([&len]).is_sorted();
                assert!(
                    valid,
                    "the cuts {cuts:?} of axis {axis} must ascend, and be at most its length, {len}"
                );
                (Rule::Cuts(cuts.clone()), len, Some(cuts.len() + 1))
            }
            Split::Cyclic(block) => {
                assert!(block > 0, "the cyclic blocks of axis {axis} must have a length of at least 1");
                (Rule::Cyclic(block), len.div_ceil(block), None)
            }
        };
        let given = given.map(|pes| pes[axis]);
        if let Some((implied, given)) = implied.zip(given) {
            assert!(implied == given, "axis {axis} has {given} PEs, but Split::{split:?} is for {implied}");
        }
        demands.push(Demand { len, pieces, pes: given.or(implied) });
        rules.push(rule);
    }
    let Some(pes) = process_grid::choose(size, &demands) else {
        let shown: Vec<String> =
            demands.iter().map(|demand| demand.pes.map_or("any".to_owned(), |pes| pes.to_string())).collect();
        panic!("a team of {size} PEs cannot form a process grid of {}", shown.join(" x "));
    };
    Partition(shape.iter().zip(pes).zip(rules).map(|((&len, pes), rule)| Axis { len, pes, rule }).collect())
}

impl<const N: usize> fmt::Debug for Layout<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Layout").field(&self.0.0).finish()
    }
}
