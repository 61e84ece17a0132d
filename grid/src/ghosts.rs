//! Which ghost cells a grid has, and which cells they copy.

use crate::axis::Axis;
use crate::region::Segment;

/// What the ghosts beyond the two ends of an axis hold. See [`Ghosts`] for an example.
///
/// Each variant shows how a width of 2 extends the axis `a b c d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Edge {
    /// `c d | a b c d | a b`
    Periodic,
    /// `c b | a b c d | c b`: the mirror is in the middle of the last cell, as in PETSc.
    Mirror,
    /// `b a | a b c d | d c`: the mirror is on the outer face of the last cell, so nothing flows through it.
    Reflect,
    /// Updates leave them alone. They are zero until [`Grid::fill_edges`](crate::Grid::fill_edges) sets them.
    User,
}

/// The *ghost cells* of a grid: a margin round each part, which an update fills with copies of the cells that lie there.
///
/// ```
/// use pgas::grid::{Edge, Ghosts};
///
/// // For a 27-point stencil on a torus.
/// let cube = Ghosts::<3>::new(1, Edge::Periodic);
/// // For a cross that reaches two cells along a channel, and one towards its walls.
/// let cross = Ghosts::per_axis([2, 1], [Edge::Periodic, Edge::User]).without_corners();
/// assert_eq!((cube.widths(), cross.widths()), ([1, 1, 1], [2, 1]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ghosts<const N: usize> {
    pub(crate) margins: [Margin; N],
    pub(crate) corners: bool,
}

/// The ghosts at both ends of one axis of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Margin {
    pub width: usize,
    pub edge: Edge,
}

impl<const N: usize> Ghosts<N> {
    /// No ghosts.
    pub const NONE: Self = Self::new(0, Edge::User);

    /// The same width and edge on every axis, with corners.
    pub const fn new(width: usize, edge: Edge) -> Self {
        Self { margins: [Margin { width, edge }; N], corners: true }
    }

    /// A width and an edge for each axis, with corners.
    pub fn per_axis(widths: [usize; N], edges: [Edge; N]) -> Self {
        let margins = std::array::from_fn(|axis| Margin { width: widths[axis], edge: edges[axis] });
        Self { margins, corners: true }
    }

    /// Leaves out of updates the *corners*: the ghosts that lie outside the part along more than one axis. Then a PE has
    /// 2N neighbours in place of 3^N - 1. Views still include the corners, whose values mean nothing.
    pub const fn without_corners(self) -> Self {
        Self { corners: false, ..self }
    }

    /// The width along each axis.
    pub fn widths(&self) -> [usize; N] {
        self.margins.map(|margin| margin.width)
    }
}

impl Edge {
    /// The index whose copy lies at `index`, on an axis of length `len`.
    fn source(self, index: isize, len: isize) -> Option<usize> {
        let folded = |period: isize, sum: isize| {
            let index = index.rem_euclid(period.max(1));
            if index < len { index } else { sum - index }
        };
        let source = match self {
            _ if len == 0 => return None,
            Self::Periodic => index.rem_euclid(len),
            Self::Mirror => folded(2 * len - 2, 2 * len - 2),
            Self::Reflect => folded(2 * len, 2 * len - 1),
            Self::User => index,
        };
        (0..len).contains(&source).then_some(source as usize)
    }
}

impl Margin {
    /// The cells that the ghosts before the block of coordinate `at` copy, and those that the ghosts after it do.
    pub fn segments(self, axis: &Axis, at: usize) -> [Vec<Segment>; 2] {
        let first = axis.start(at) as isize - self.width as isize;
        [0, self.width + axis.count(at)].map(|start| {
            let segment = |local: usize| {
                let global = self.edge.source(first + local as isize, axis.len as isize)?;
                Some(Segment { global, local, len: 1 })
            };
            (start..start + self.width).filter_map(segment).collect()
        })
    }
}
