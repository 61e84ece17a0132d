//! The members through which an item travels to its destination.

/// Up to this many members, [`Route::Auto`] sends directly.
const DIRECT: usize = 64;

/// How an aggregator's items travel. It changes the memory and the speed, and never what is delivered.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse::{self, Batch, Route};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let (rank, mut sources) = (world.rank(), Vec::new());
///     let note_source = |batch: Batch<u8>| sources.push(batch.source());
///     sparse::aggregate(world, Route::TwoHops, note_source, |items| items.push(rank, 7));
///     assert_eq!(sources, [rank]);
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Directly on a small team, and in two hops on a large one.
    #[default]
    Auto,
    /// Straight to the destination, with buffers for every member.
    Direct,
    /// The members form a square, and an item goes along its sender's row and then along its destination's column. So
    /// the buffers grow only with the square root of the team's size.
    TwoHops,
}

impl Route {
    /// The inverse of `as u64`.
    pub(crate) fn show(code: u64) -> String {
        format!("{:?}", [Self::Auto, Self::Direct, Self::TwoHops][code as usize % 3])
    }
}

/// One member's view of the team as rows of `columns` members. The last row may be short.
#[derive(Clone, Copy)]
pub struct Grid {
    /// This member.
    pub rank: usize,
    /// The number of members.
    pub size: usize,
    /// 1 or 2. With one hop there is one row.
    pub hops: usize,
    columns: usize,
}

impl Grid {
    /// The view of member `rank` among `size`.
    pub fn new(route: Route, rank: usize, size: usize) -> Self {
        match route {
            Route::Auto if size <= DIRECT => Self::new(Route::Direct, rank, size),
            Route::Direct => Self { rank, size, hops: 1, columns: size },
            Route::Auto | Route::TwoHops => Self { rank, size, hops: 2, columns: (size - 1).isqrt() + 1 },
        }
    }

    /// How many buffers a member fills for each hop. There are no more rows than columns.
    pub fn lanes(self) -> usize {
        self.columns
    }

    /// Which of them takes an item for `target`.
    #[inline]
    pub fn lane(self, hop: usize, target: usize) -> usize {
        if self.hops == 1 {
            return target;
        }
        let (target, columns) = (target as u32, self.columns as u32);
        (if hop == 0 { target % columns } else { target / columns }) as usize
    }

    /// The member to which that buffer goes.
    #[inline]
    pub fn peer(self, hop: usize, lane: usize) -> usize {
        if self.hops == 1 {
            return lane;
        }
        let (row, column) = (self.rank / self.columns, self.rank % self.columns);
        match row * self.columns + lane {
            _ if hop == 1 => lane * self.columns + column,
            beside if beside < self.size => beside,
            // Each member of a short row borrows what it lacks from a full one.
            _ => column % row * self.columns + lane,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_hops_join_any_two_members() {
        for size in 1..=150 {
            let step = |rank: usize, hop: usize, target: usize| {
                let grid = Grid::new(Route::TwoHops, rank, size);
                assert!(grid.lane(hop, target) < grid.lanes() && (grid.lanes() - 1).pow(2) < size);
                grid.peer(hop, grid.lane(hop, target))
            };
            for (source, target) in (0..size * size).map(|pair| (pair / size, pair % size)) {
                let relay = step(source, 0, target);
                assert!(relay < size && step(relay, 1, target) == target, "{source} to {target} of {size}");
            }
        }
    }
}
