//! Random race-free programs of puts, gets and atomics, against a serial model.
//!
//! Every PE draws the whole program and runs it on the model, but does only its own steps on the arrays. Between two
//! barriers each region has one user, who never waits for its writes: program order must hold for each element.

use crate::model::{Random, assert_holds, deal, for_seeds};
use pgas::prelude::*;
use std::fmt::Debug;

everywhere! {
    pes = [1, 2, 5];
    transfers_of_words_equal_the_model,
    transfers_of_odd_sizes_equal_the_model,
    atomics_equal_the_model,
}
under_restrictions!();

const EPOCHS: usize = 4;

/// Elements that are consecutive either in global order, or in the part of one PE.
#[derive(Clone, Copy)]
struct Region<'a> {
    pe: Option<usize>,
    start: usize,
    indices: &'a [usize],
}

impl Region<'_> {
    fn slice(self, from: usize, len: usize) -> Self {
        Self { pe: self.pe, start: self.start + from, indices: &self.indices[from..from + len] }
    }

    fn pick(self, random: &mut Random, len: usize) -> Self {
        self.slice(random.below(self.indices.len() - len + 1), len)
    }
}

/// Evaluates `$call` with `$at` naming the start of `$region`.
macro_rules! at {
    ($at:ident = $region:expr => $call:expr) => {
        match ($region.pe, $region.start) {
            (None, $at) => $call,
            (Some(pe), offset) => {
                let $at = (pe, offset);
                $call
            }
        }
    };
}

/// One random operation on the model, and on the window if this PE is the region's user.
fn transfer<T: Pod + PartialEq + Debug>(
    random: &mut Random,
    region: Region<'_>,
    model: &mut [T],
    window: Option<Window<'_, T>>,
) {
    let len = random.size(region.indices.len());
    let (run, other, kind) = (region.pick(random, len), region.pick(random, len), random.below(10));
    let mut values: Vec<T> = (0..len)
        .map(|_| bytemuck::pod_read_unaligned(&random.word().to_le_bytes()[..size_of::<T>()]))
        .collect();

    // Which element goes with which of the values.
    let block = 1 + random.size(len / 2) / [1, 100][random.below(2)];
    let (local_stride, remote_stride) = (block + random.size(5), block + random.size(5));
    let count = (len / local_stride.max(remote_stride)).min([20, 1500][random.below(2)]);
    let in_scope = random.below(2) == 0;
    let shape = Strided { count, block, local_stride, remote_stride };
    let list = Vec::from_iter((0..len.min(20)).map(|_| run.indices[random.below(len)]));
    let pairs: Vec<(usize, usize)> = match kind {
        0 | 1 => list.iter().copied().zip(0..).collect(),
        2 => (0..count)
            .flat_map(|n| (0..block).map(move |k| (run.indices[n * remote_stride + k], n * local_stride + k)))
            .collect(),
        _ => run.indices.iter().copied().zip(0..).collect(),
    };

    if kind < 8 && random.below(2) == 0 {
        let mut expected = values.clone();
        pairs.iter().for_each(|&(index, n)| expected[n] = model[index]);
        let Some(window) = window else { return };
        match kind {
            0 => pairs.iter().for_each(|&(index, n)| values[n] = window.get(window.ptr(index))),
            1 => window.gather(&list, &mut values[..list.len()]),
            2 if in_scope => pgas::nonblocking(
                |scope| at!(at = run => _ = scope.get_strided(window, at, &mut values, shape)),
            ),
            2 => at!(at = run => window.get_strided(at, &mut values, shape)),
            3 => pgas::nonblocking(|scope| at!(at = run => _ = scope.get_slice(window, at, &mut values))),
            _ => at!(at = run => window.get_slice(at, &mut values)),
        }
        return assert!(
            values == expected,
            "read {kind} of {len} from {:?} in {window:?}",
            (run.pe, run.start)
        );
    }
    match kind {
        8 => values = other.indices.iter().map(|&index| model[index]).collect(),
        9 if len > 0 => values = vec![values[0]; len],
        _ => {}
    }
    pairs.iter().for_each(|&(index, n)| model[index] = values[n]);
    let Some(window) = window else { return };
    match kind {
        0 => pairs.iter().for_each(|&(index, n)| window.put(window.layout().locate(index), values[n])),
        1 => window.scatter(&list, &values[..list.len()]),
        2 if in_scope => {
            pgas::nonblocking(|scope| at!(at = run => _ = scope.put_strided(window, at, &values, shape)))
        }
        2 => at!(at = run => window.put_strided(at, &values, shape)),
        3 => pgas::nonblocking(|scope| at!(at = run => _ = scope.put_slice(window, at, &values))),
        8 => at!(to = run => at!(from = other => window.copy_from(to, window, from, len))),
        9 if len > 0 => at!(at = run => window.fill(at, len, values[0])),
        _ => at!(at = run => window.put_slice(at, &values)),
    }
}

fn transfers<T: Pod + PartialEq + Debug>(world: &mut Team, random: &mut Random) -> pgas::Result<()> {
    let (pes, longest) = (world.size(), [50, 1000, 40_000][random.below(3)]);
    let (len, dist) = (longest - random.below(longest), random.dist(pes));
    let (mut array, mut model) = (world.alloc::<T>(len, dist)?, vec![T::zeroed(); len]);
    let (all, parts) = (Vec::from_iter(0..len), deal(len, dist, pes));
    let window = world.enter(array.as_window());
    for _ in 0..EPOCHS {
        let mut regions = match random.below(3) {
            0 => Vec::from_iter((0..pes).map(|pe| Region { pe: Some(pe), start: 0, indices: &parts[pe] })),
            _ => vec![Region { pe: None, start: 0, indices: &all }],
        };
        for _ in 0..2 {
            let whole = regions.swap_remove(random.below(regions.len()));
            let cut = random.below(whole.indices.len() + 1);
            regions.extend([whole.slice(0, cut), whole.slice(cut, whole.indices.len() - cut)]);
        }
        for region in regions {
            let is_mine = random.below(pes) == world.rank();
            (0..12).for_each(|_| transfer(random, region, &mut model, is_mine.then_some(window)));
        }
        if random.below(2) == 0 { world.barrier() } else { world.notify(None).wait(None) }
    }
    assert_holds(world, &mut array, &model);
    Ok(())
}

fn transfers_of_words_equal_the_model(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 12, transfers::<u64>)
}

fn transfers_of_odd_sizes_equal_the_model(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 6, transfers::<[u8; 3]>)
}

/// What an operation leaves in a word, and how it is done without and with fetching.
type Update =
    (fn(i32, i32) -> i32, fn(&Atomics<'_, i32>, usize, i32), fn(&Atomics<'_, i32>, usize, i32) -> i32);

/// All but the last commute with themselves.
const UPDATES: [Update; 8] = [
    (i32::wrapping_add, |view, at, value| view.add(at, value), |view, at, value| view.fetch_add(at, value)),
    (i32::wrapping_sub, |view, at, value| view.sub(at, value), |view, at, value| view.fetch_sub(at, value)),
    (i32::min, |view, at, value| view.min(at, value), |view, at, value| view.fetch_min(at, value)),
    (i32::max, |view, at, value| view.max(at, value), |view, at, value| view.fetch_max(at, value)),
    (|a, b| a & b, |view, at, value| view.and(at, value), |view, at, value| view.fetch_and(at, value)),
    (|a, b| a | b, |view, at, value| view.or(at, value), |view, at, value| view.fetch_or(at, value)),
    (|a, b| a ^ b, |view, at, value| view.xor(at, value), |view, at, value| view.fetch_xor(at, value)),
    (|_, b| b, |view, at, value| view.store(at, value), |view, at, value| view.swap(at, value)),
];

/// In an epoch, a word either has one user, who does anything, or one operation, which anybody does.
fn atomics_equal_the_model(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 6, |world, random| {
        let (pes, len) = (world.size(), 1 + random.size(40));
        let (mut array, mut model) = (world.alloc::<i32>(len, random.dist(pes))?, vec![0; len]);
        let view = world.enter(array.as_atomics());
        for _ in 0..EPOCHS {
            let mut rule =
                |_| if random.below(2) == 0 { Ok(random.below(pes)) } else { Err(random.below(7)) };
            let rules = Vec::from_iter((0..len).map(&mut rule));
            for _ in 0..100 {
                let (at, value, form) = (random.below(len), random.word() as i32, random.below(4));
                let user = rules[at].unwrap_or(random.below(pes));
                let (result, plain, fetching) = UPDATES[rules[at].err().unwrap_or(random.below(8))];
                let (old, exclusive) = (model[at], rules[at].is_ok());
                model[at] = result(old, value);
                match form {
                    _ if user != world.rank() => {}
                    0 if exclusive => assert_eq!(view.compare_exchange(at, old, model[at]), Ok(old)),
                    1 => assert!(fetching(&view, at, value) == old || !exclusive),
                    _ => plain(&view, at, value),
                }
            }
            world.barrier();
        }
        assert_holds(world, &mut array, &model);
        Ok(())
    })
}
