//! Scalar gets and puts by global index, against the same ones by PE and offset.
//!
//! The array fits in the cache, so that no miss hides the arithmetic.

use crate::comparison::Comparisons;
use pgas::At;
use pgas::prelude::*;
use std::hint::black_box;

pub const LEN: usize = 2048;
const ACCESSES: usize = 512;
const TARGET: f64 = 2.0;

#[inline(never)]
fn get_all(window: Window<'_, u64>, positions: &[impl At<u64>]) {
    let mut sum = 0u64;
    for &at in positions {
        sum = sum.wrapping_add(window.get(at));
    }
    black_box(sum);
}

#[inline(never)]
fn put_all(window: Window<'_, u64>, positions: &[impl At<u64>]) {
    for &at in positions {
        window.put(at, 1);
    }
}

pub fn measure(world: &mut Team, comparisons: &mut Comparisons, name: &str, dist: Dist) -> pgas::Result<()> {
    let mut array = world.alloc::<u64>(LEN, dist)?;
    let window = world.enter(array.as_window());
    let scramble = |n: usize| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % LEN;
    let indices: Vec<usize> = (0..ACCESSES).map(scramble).collect();
    let pairs: Vec<(usize, usize)> = indices.iter().map(|&index| window.layout().locate(index)).collect();
    comparisons.run(
        &format!("get/{name}"),
        ACCESSES,
        TARGET,
        [("index", &|| get_all(window, &indices)), ("pair", &|| get_all(window, &pairs))],
    );
    comparisons.run(
        &format!("put/{name}"),
        ACCESSES,
        TARGET,
        [("index", &|| put_all(window, &indices)), ("pair", &|| put_all(window, &pairs))],
    );
    Ok(())
}
