//! NAS FT: the heat equation solved by 3-D Fourier transforms, checked against NASA's checksums.
//!
//!     PGAS_PES=4 cargo run --release --example npb_ft [S|W|A]
//!
//! The data is in pencils, whose last axis is whole, so each row is transformed where it is. A transpose then makes another
//! axis the last one, among the PEs of one row or one column of the process grid.

use pgas::Complex;
use pgas::grid::Split::{Blocks, Whole};
use pgas::grid::{Layout, Redistribution};
use pgas::prelude::*;
use rustfft::{FftDirection, FftPlanner};
use std::error::Error;
use std::f64::consts::PI;
use std::time::{Duration, Instant};

type Grid = pgas::grid::Grid<Complex<f64>, 3>;

struct Class {
    name: &'static str,
    /// Along z, y and x.
    shape: [usize; 3],
    /// NASA's, after each step.
    checksums: [(f64, f64); 6],
}

const CLASSES: [Class; 3] = [
    Class {
        name: "S",
        shape: [64, 64, 64],
        checksums: [
            (554.6087004964, 484.5363331978),
            (554.6385409189, 486.5304269511),
            (554.6148406171, 488.3910722336),
            (554.5423607415, 490.1273169046),
            (554.4255039624, 491.7475857993),
            (554.2683411902, 493.2597244941),
        ],
    },
    Class {
        name: "W",
        shape: [32, 128, 128],
        checksums: [
            (567.3612178944, 529.3246849175),
            (563.1436885271, 528.2149986629),
            (559.4024089970, 527.0996558037),
            (556.0698047020, 526.0027904925),
            (553.0898991250, 524.9400845633),
            (550.4159734538, 523.9212247086),
        ],
    },
    Class {
        name: "A",
        shape: [128, 256, 256],
        checksums: [
            (504.6735008193, 511.4047905510),
            (505.9412319734, 509.8809666433),
            (506.9376896287, 509.8144042213),
            (507.7892868474, 510.1336130759),
            (508.5233095391, 510.4914655194),
            (509.1487099959, 510.7917842803),
        ],
    },
];

/// NAS's generator multiplies by this, modulo 2^46.
const MULTIPLIER: u64 = 1_220_703_125;
const SEED: u64 = 314_159_265;
const DIFFUSIVITY: f64 = 1e-6;

/// A transform between `pencils[0]`, whose axes are z, y and x, and `pencils[2]`, whose axes are y, x and z.
struct Transform {
    pencils: [Grid; 3],
    /// From each kind of pencil to the next.
    transposes: [Redistribution<3>; 2],
    planner: FftPlanner<f64>,
    transposing: Duration,
}

impl Transform {
    fn new(world: &mut Team, [z, y, x]: [usize; 3]) -> pgas::Result<Self> {
        let pes = Layout::new(world, [z, y, x], [Blocks, Blocks, Whole]).pes();
        let mut new = |shape| Grid::new(world, &Layout::with_pes(world, shape, [Blocks, Blocks, Whole], pes));
        let pencils = [new([z, y, x])?, new([z, x, y])?, new([y, x, z])?];
        let transposes = [
            Redistribution::transposing(world, &pencils[0], &pencils[1], [0, 2, 1]),
            Redistribution::transposing(world, &pencils[1], &pencils[2], [2, 1, 0]),
        ];
        Ok(Self { pencils, transposes, planner: FftPlanner::new(), transposing: Duration::ZERO })
    }

    fn transform_rows(&mut self, stage: usize, direction: FftDirection) {
        let fft = self.planner.plan_fft(self.pencils[stage].shape()[2], direction);
        let rows = self.pencils[stage].local_mut().into_slice().expect("a part without ghosts is one slice");
        if !rows.is_empty() {
            fft.process(rows);
        }
    }

    /// NAS's forward transform has a positive exponent, which `rustfft` calls inverse.
    fn forward(&mut self, world: &mut Team) {
        self.transform_rows(0, FftDirection::Inverse);
        for stage in [0, 1] {
            let ([from, to], start) =
                (self.pencils.get_disjoint_mut([stage, stage + 1]).unwrap(), Instant::now());
            self.transposes[stage].forward(world, from, to);
            self.transposing += start.elapsed();
            self.transform_rows(stage + 1, FftDirection::Inverse);
        }
    }

    fn backward(&mut self, world: &mut Team) {
        self.transform_rows(2, FftDirection::Forward);
        for stage in [1, 0] {
            let ([from, to], start) =
                (self.pencils.get_disjoint_mut([stage + 1, stage]).unwrap(), Instant::now());
            self.transposes[stage].backward(world, from, to);
            self.transposing += start.elapsed();
            self.transform_rows(stage, FftDirection::Forward);
        }
    }
}

fn fill_at_random(grid: &mut Grid) {
    let ([_, ny, nx], mut state) = (grid.shape(), 0);
    grid.fill_with(|[z, y, x]| {
        if x == 0 {
            state = SEED.wrapping_mul(MULTIPLIER.wrapping_pow((2 * nx * (y + ny * z)) as u32));
        }
        let mut draw = || {
            state = state.wrapping_mul(MULTIPLIER) % (1 << 46);
            state as f64 / (1u64 << 46) as f64
        };
        Complex::new(draw(), draw())
    });
}

/// Lets each wave decay for one step.
fn evolve(waves: &mut Grid) {
    let [first, second, third] = waves.shape().map(|len| {
        let decay = |index: usize| (-4.0 * DIFFUSIVITY * (PI * index.min(len - index) as f64).powi(2)).exp();
        (0..len).map(decay).collect::<Vec<_>>()
    });
    let [i, j, _] = waves.origin();
    for (mut plane, first) in waves.local_mut().outer_iter_mut().zip(&first[i..]) {
        for (mut row, second) in plane.outer_iter_mut().zip(&second[j..]) {
            row.iter_mut().zip(&third).for_each(|(wave, third)| *wave *= first * second * third);
        }
    }
}

fn checksum(world: &mut Team, grid: &Grid) -> Complex<f64> {
    let ([nz, ny, nx], cells) = (grid.shape(), grid.local());
    let places = (1..=1024).map(|q| grid.layout().locate([5 * q % nz, 3 * q % ny, q % nx]));
    let mine: Complex<f64> =
        places.filter(|&(owner, _)| owner == world.rank()).map(|(_, at)| cells[at]).sum();
    world.all_reduce(mine, |a, b| a + b) / (nx * ny * nz) as f64
}

#[pgas::main]
fn main(world: &mut Team) -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).unwrap_or("S".into());
    let class = CLASSES.iter().find(|class| class.name.eq_ignore_ascii_case(name.trim()));
    let Class { name, shape, checksums: published } = class.ok_or("usage: npb_ft [S|W|A]")?;
    let mut transform = Transform::new(world, *shape)?;
    let mut waves = transform.pencils[2].like(world)?;

    world.barrier();
    let start = Instant::now();
    fill_at_random(&mut transform.pencils[0]);
    transform.forward(world);
    std::mem::swap(&mut waves, &mut transform.pencils[2]);
    let checksums = published.map(|_| {
        evolve(&mut waves);
        transform.pencils[2].local_mut().assign(&waves.local());
        transform.backward(world);
        checksum(world, &transform.pencils[0])
    });

    if world.rank() == 0 {
        let ([z, y, x], [rows, columns, _]) = (shape, waves.layout().pes());
        println!("class {name}: {x} x {y} x {z} cells on {rows} x {columns} PEs");
        println!("{:.3?}, of which {:.3?} in transposes", start.elapsed(), transform.transposing);
        for (step, (ours, &(re, im))) in (1..).zip(checksums.iter().zip(published)) {
            println!("step {step}: checksum {ours:.12}, and NASA's is {:.10}", Complex::new(re, im));
            assert!((ours / Complex::new(re, im) - 1.0).norm() <= 1e-12);
        }
        println!("verified");
    }
    Ok(())
}
