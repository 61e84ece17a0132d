//! NAS MG: multigrid V-cycles for Poisson's equation on a periodic cube, checked against NASA's residual.
//!
//!     PGAS_PES=4 cargo run --release --example npb_mg [S|W|A]
//!
//! Every level is spread over all PEs, down to 2 x 2 x 2 cells. Most parts are then empty, but they still have ghosts.

use pgas::grid::ndarray::{ArrayView3, s};
use pgas::grid::{Edge, Ghosts, Layout, Split};
use pgas::prelude::*;
use std::error::Error;
use std::time::Instant;

type Grid = pgas::grid::Grid<f64, 3>;

/// A stencil's weights for the centre, the 6 faces, the 12 edges and the 8 corners.
type Weights = [f64; 4];

const MINUS_LAPLACIAN: Weights = [8.0 / 3.0, 0.0, -1.0 / 6.0, -1.0 / 12.0];
const SMOOTHER: Weights = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];
const RESTRICTION: Weights = [1.0 / 2.0, 1.0 / 4.0, 1.0 / 8.0, 1.0 / 16.0];
const ITERATIONS: usize = 4;

/// Each class, its side, and the norm of the residual that NASA publishes.
const CLASSES: [(&str, usize, f64); 3] = [
    ("S", 32, 0.530_770_700_573_4e-4),
    ("W", 128, 0.646_732_937_533_9e-5),
    ("A", 256, 0.243_336_530_906_9e-5),
];

/// NAS's generator multiplies by this, modulo 2^46.
const MULTIPLIER: u64 = 1_220_703_125;
const SEED: u64 = 314_159_265;

struct Level {
    residual: Grid,
    correction: Grid,
}

/// Halving the side halves each cut, rounded down. So what a part needs of the next level is in its part or ghosts there.
fn new_level(world: &mut Team, side: usize, pes: [usize; 3]) -> pgas::Result<Level> {
    let splits = pes.map(|pes| Split::Cuts((1..pes).map(|pe| pe * side / pes).collect()));
    let layout = Layout::new(world, [side; 3], splits);
    let residual = Grid::with_ghosts(world, &layout, Ghosts::new(1, Edge::Periodic))?;
    Ok(Level { correction: residual.like(world)?, residual })
}

/// The tenth largest of all PEs' values.
fn tenth_largest(world: &mut Team, values: impl Iterator<Item = f64>) -> f64 {
    let keep = |mut best: [f64; 10], value: f64| {
        if value > best[0] {
            best[0] = value;
            best.sort_by(f64::total_cmp);
        }
        best
    };
    world.all_reduce(values.fold([f64::MIN; 10], keep), |a, b| b.into_iter().fold(a, keep))[0]
}

/// Puts +1 where the ten largest random numbers fall, and -1 at the ten smallest.
fn place_charges(world: &mut Team, charges: &mut Grid) {
    let (side, first, mut state) = (charges.shape()[0], charges.origin()[2], 0);
    charges.fill_with(|[k, j, i]| {
        if i == first {
            state = SEED.wrapping_mul(MULTIPLIER.wrapping_pow((i + side * (j + side * k)) as u32));
        }
        state = state.wrapping_mul(MULTIPLIER) % (1 << 46);
        state as f64
    });
    let high = tenth_largest(world, charges.local().iter().copied());
    let low = -tenth_largest(world, charges.local().iter().map(|draw| -draw));
    charges.local_mut().mapv_inplace(|draw| f64::from(draw >= high) - f64::from(draw <= low));
}

fn row<'a>(cells: &ArrayView3<'a, f64>, k: usize, j: usize) -> &'a [f64] {
    let (_, rows, len) = cells.dim();
    &cells.to_slice().expect("a part with its ghosts is one slice")[(k * rows + j) * len..][..len]
}

/// A stencil along one row, as what each cross-section gives to the cell in it and to the two beside it.
#[derive(Default)]
struct Line {
    centre: Vec<f64>,
    side: Vec<f64>,
}

impl Line {
    /// Loads the row whose nine rows of neighbours begin at `[k, j]` of `cells`.
    fn load(&mut self, cells: &ArrayView3<'_, f64>, [k, j]: [usize; 2], weights: Weights) {
        let len = cells.dim().2;
        let [a, b, c, d, middle, f, g, h, i] = std::array::from_fn(|n| row(cells, k + n / 3, j + n % 3));
        self.centre.resize(len, 0.0);
        self.side.resize(len, 0.0);
        for (x, (centre, side)) in self.centre.iter_mut().zip(&mut self.side).enumerate() {
            let (faces, diagonals) = (b[x] + d[x] + f[x] + h[x], a[x] + c[x] + g[x] + i[x]);
            *centre = weights[0] * middle[x] + weights[1] * faces + weights[2] * diagonals;
            *side = weights[1] * middle[x] + weights[2] * faces + weights[3] * diagonals;
        }
    }

    /// The stencil at each index of the loaded row from `first + 1` on.
    fn values(&self, first: usize) -> impl Iterator<Item = f64> {
        let sides = self.side[first..].windows(3);
        sides.zip(&self.centre[first + 1..]).map(|(side, centre)| side[0] + centre + side[2])
    }
}

/// Calls `each` with each row of a part, and its first two local indices.
fn for_each_row(grid: &mut Grid, mut each: impl FnMut([usize; 2], &mut [f64])) {
    let mut cells = grid.local_mut();
    let (planes, rows, len) = cells.dim();
    for (k, j) in (0..planes).flat_map(|k| (0..rows).map(move |j| (k, j))).filter(|_| len > 0) {
        each([k, j], cells.slice_mut(s![k, j, ..]).into_slice().expect("a row is a slice"));
    }
}

fn add_stencil(world: &mut Team, weights: Weights, from: &mut Grid, to: &mut Grid) {
    from.update_ghosts(world);
    let (from, mut line) = (from.ghosted(), Line::default());
    for_each_row(to, |at, row| {
        line.load(&from, at, weights);
        row.iter_mut().zip(line.values(0)).for_each(|(cell, value)| *cell += value);
    });
}

/// Coarse cell `c` lies at fine cell `2c + 1`.
fn restrict(world: &mut Team, fine: &mut Grid, coarse: &mut Grid) {
    fine.update_ghosts(world);
    let first = fine.origin().map(|origin| 1 - origin % 2);
    let (fine, mut line) = (fine.ghosted(), Line::default());
    for_each_row(coarse, |[k, j], row| {
        line.load(&fine, [2 * k + first[0], 2 * j + first[1]], RESTRICTION);
        row.iter_mut().zip(line.values(first[2]).step_by(2)).for_each(|(cell, value)| *cell = value);
    });
}

fn interpolate(world: &mut Team, coarse: &mut Grid, fine: &mut Grid) {
    coarse.update_ghosts(world);
    let odd = fine.origin().map(|origin| origin % 2);
    // The two coarse cells round a fine one, counting ghosts. They are the same if it lies on one.
    let around = |axis: usize, index: usize| [(index + odd[axis]).div_ceil(2), (index + odd[axis]) / 2 + 1];
    let (coarse, mut line) = (coarse.ghosted(), Vec::new());
    for_each_row(fine, |[k, j], cells| {
        let [[a, b], [c, d]] = around(0, k).map(|k| around(1, j).map(|j| row(&coarse, k, j)));
        line.clear();
        line.extend((0..a.len()).map(|x| (a[x] + b[x] + c[x] + d[x]) / 8.0));
        for (i, cell) in cells.iter_mut().enumerate() {
            let [before, after] = around(2, i);
            *cell = line[before] + line[after];
        }
    });
}

/// Finds the first level's correction from its residual.
fn v_cycle(world: &mut Team, levels: &mut [Level]) {
    let (Level { residual, correction }, coarser) = levels.split_first_mut().expect("there is a level");
    if coarser.is_empty() {
        correction.local_mut().fill(0.0);
    } else {
        restrict(world, residual, &mut coarser[0].residual);
        v_cycle(world, coarser);
        interpolate(world, &mut coarser[0].correction, correction);
        add_stencil(world, MINUS_LAPLACIAN, correction, residual);
    }
    add_stencil(world, SMOOTHER, residual, correction);
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).unwrap_or("S".into());
    let (class, side, published) = CLASSES
        .into_iter()
        .find(|class| class.0.eq_ignore_ascii_case(name.trim()))
        .ok_or("usage: npb_mg [S|W|A]")?;

    let pes = Layout::blocks(world, [side; 3]).pes();
    let levels = (0..side.ilog2()).map(|level| new_level(world, side >> level, pes));
    let mut levels = levels.collect::<pgas::Result<Vec<_>>>()?;
    let (mut charges, mut potential) = (levels[0].residual.like(world)?, levels[0].residual.like(world)?);
    place_charges(world, &mut charges);
    let residual_of = |world: &mut Team, potential: &mut Grid, residual: &mut Grid| {
        residual.local_mut().assign(&charges.local());
        add_stencil(world, MINUS_LAPLACIAN, potential, residual);
    };

    world.barrier();
    let start = Instant::now();
    residual_of(world, &mut potential, &mut levels[0].residual);
    for _ in 0..ITERATIONS {
        v_cycle(world, &mut levels);
        potential.local_mut().scaled_add(1.0, &levels[0].correction.local());
        residual_of(world, &mut potential, &mut levels[0].residual);
    }
    let squares = levels[0].residual.local().fold(0.0, |sum, cell| sum + cell * cell);
    let norm = (world.all_reduce(squares, |a, b| a + b) / side.pow(3) as f64).sqrt();
    let seconds = start.elapsed().as_secs_f64();

    if world.rank() == 0 {
        let rate = 58e-6 * (side.pow(3) * ITERATIONS) as f64 / seconds;
        println!("class {class}: {ITERATIONS} iterations on {side}^3 cells and {pes:?} PEs");
        println!("{seconds:.3} s, {rate:.0} Mop/s");
        println!("L2 norm {norm:.13e}, and NASA's is {published:.12e}");
        assert!((norm / published - 1.0).abs() <= 1e-8);
        println!("verified");
    }
    Ok(())
}
