//! Random layouts and ghosts, and what they should hold, worked out cell by cell without the library's geometry.

use pgas::Team;
use pgas::grid::{Edge, Ghosts, Grid, Layout, Split};
use std::array;

/// SplitMix64. All PEs draw the same numbers.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    /// A few hundred cells at most, and now and then none.
    pub fn shape<const N: usize>(&mut self) -> [usize; N] {
        array::from_fn(|_| if self.below(30) == 0 { 0 } else { 1 + self.below([50, 20, 9, 5][N - 1]) })
    }
}

/// A layout and ghosts.
#[derive(Debug)]
pub struct Case<const N: usize> {
    pub shape: [usize; N],
    pub splits: [Split; N],
    pub pes: [usize; N],
    pub widths: [usize; N],
    pub edges: [Edge; N],
    pub corners: bool,
}

impl<const N: usize> Case<N> {
    pub fn random(rng: &mut Rng, size: usize, shape: [usize; N]) -> Self {
        let (mut pes, mut left) = ([1; N], size);
        while let Some(factor) = (2..=left).find(|&factor| left.is_multiple_of(factor)) {
            pes[rng.below(N)] *= factor;
            left /= factor;
        }
        let splits = array::from_fn(|axis| match rng.below(5) {
            0 => Split::Cyclic(1 + rng.below(4)),
            1 => {
                let mut cuts: Vec<usize> = (1..pes[axis]).map(|_| rng.below(shape[axis] + 1)).collect();
                cuts.sort_unstable();
                Split::Cuts(cuts)
            }
            2 if pes[axis] == 1 => Split::Whole,
            _ => Split::Blocks,
        });
        let widths = array::from_fn(|axis| match splits[axis] {
            Split::Cyclic(_) => 0,
            _ => rng.below([12, 6, 4, 3][N - 1]),
        });
        let edges =
            array::from_fn(|_| [Edge::Periodic, Edge::Mirror, Edge::Reflect, Edge::User][rng.below(4)]);
        Self { shape, splits, pes, widths, edges, corners: rng.below(2) == 0 }
    }

    pub fn layout(&self, team: &Team) -> Layout<N> {
        Layout::with_pes(team, self.shape, self.splits.clone(), self.pes)
    }

    pub fn ghosts(&self) -> Ghosts<N> {
        let ghosts = Ghosts::per_axis(self.widths, self.edges);
        if self.corners { ghosts } else { ghosts.without_corners() }
    }

    /// The coordinate of the process grid that owns each index of an axis.
    fn owners(&self, axis: usize) -> Vec<usize> {
        let (len, pes) = (self.shape[axis], self.pes[axis]);
        match &self.splits[axis] {
            Split::Cyclic(block) => (0..len).map(|index| index / block % pes).collect(),
            Split::Cuts(cuts) => {
                (0..len).map(|index| cuts.iter().filter(|&&cut| cut <= index).count()).collect()
            }
            _ => {
                let mut dealt: Vec<usize> = (0..len).map(|index| index % pes).collect();
                dealt.sort_unstable();
                dealt
            }
        }
    }

    /// The part of `rank` with its ghosts, in the order of its view: each global index, and along how many axes it lies
    /// outside the part.
    pub fn padded(&self, rank: usize) -> Vec<([isize; N], usize)> {
        let mut cells = vec![([0; N], 0)];
        for axis in 0..N {
            let at = rank / self.pes[axis + 1..].iter().product::<usize>() % self.pes[axis];
            let (owners, width) = (self.owners(axis), self.widths[axis] as isize);
            let start = owners.iter().filter(|&&owner| owner < at).count() as isize;
            let end = owners.iter().filter(|&&owner| owner <= at).count() as isize;
            let own = (0..owners.len()).filter(|&index| owners[index] == at).map(|index| (index as isize, 0));
            let ghost = |index| (index, 1);
            let line: Vec<_> =
                (start - width..start).map(ghost).chain(own).chain((end..end + width).map(ghost)).collect();
            let extend = |(mut index, outside): ([isize; N], usize)| {
                line.iter().map(move |&(along, ghost)| {
                    index[axis] = along;
                    (index, outside + ghost)
                })
            };
            cells = cells.into_iter().flat_map(extend).collect();
        }
        cells
    }

    /// The cells of `rank`, in the order of its view.
    pub fn part(&self, rank: usize) -> Vec<[usize; N]> {
        let own = self.padded(rank).into_iter().filter(|&(_, outside)| outside == 0);
        own.map(|(index, _)| index.map(|index| index as usize)).collect()
    }

    /// Whether updates cover a ghost that lies `outside` the part along so many axes.
    pub fn covers(&self, outside: usize) -> bool {
        self.corners || outside <= 1
    }

    /// The cell whose copy lies at `index`, found by crossing one edge at a time.
    pub fn source(&self, index: [isize; N]) -> Option<[usize; N]> {
        let mut source = [0; N];
        for axis in 0..N {
            let (mut at, last) = (index[axis], self.shape[axis] as isize - 1);
            while at < 0 || at > last {
                at = match self.edges[axis] {
                    _ if last < 0 => return None,
                    Edge::Periodic => at - at.signum() * (last + 1),
                    Edge::Mirror if last == 0 => 0,
                    Edge::Mirror => {
                        if at < 0 {
                            -at
                        } else {
                            2 * last - at
                        }
                    }
                    Edge::Reflect => {
                        if at < 0 {
                            -at - 1
                        } else {
                            2 * last + 1 - at
                        }
                    }
                    _ => return None,
                };
            }
            source[axis] = at as usize;
        }
        Some(source)
    }
}

/// A value that tells which index it was made for, and in which `round`.
pub fn label<const N: usize>(index: [isize; N], round: u64) -> u64 {
    index.into_iter().fold(round + 1, |label, index| label * 1000 + (index + 100) as u64)
}

pub fn cell_label<const N: usize>(index: [usize; N], round: u64) -> u64 {
    label(index.map(|index| index as isize), round)
}

/// An element whose size is no power of two.
pub fn odd(label: u64) -> [u8; 3] {
    [251, 241, 239].map(|prime| (label % prime) as u8)
}

pub fn random_grid<const N: usize>(team: &mut Team, rng: &mut Rng) -> (Case<N>, Grid<u64, N>) {
    let shape = rng.shape();
    let case = Case::random(rng, team.size(), shape);
    let grid = Grid::with_ghosts(team, &case.layout(team), case.ghosts()).unwrap();
    (case, grid)
}
