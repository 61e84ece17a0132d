//! Reductions over global indices: operators, layouts and floating point.

use crate::model::{compose, linger, noise};
use pgas::prelude::*;
use pgas::upc::{self, Mode, NonCommFunc, Operator};
use pgas_collectives::tuning::{Algorithm, force};
use pgas_runtime::sim::Sim;
use std::fmt::Debug;

/// Reduces and scans `values`, placed from `start` on in arrays dealt by `dist`.
fn check<T: Pod + Send + Sync + PartialEq + Debug>(
    team: &mut Team,
    (dist, start): (Dist, usize),
    values: &[T],
    op: impl Operator<T> + Copy,
    model: impl Fn(T, T) -> T,
) {
    let len = start + values.len() + 1;
    let [mut dst, mut src] = [(); 2].map(|()| team.alloc::<T>(len, dist).unwrap());
    let (dst, src) = team.enter((dst.as_window(), src.as_window()));
    (team.rank() == 0).then(|| src.put_slice(start, values));
    upc::prefix_reduce(team, (dst, start), (src, start), values.len(), op, Mode::default());
    upc::reduce(team, (dst, len - 1), (src, start), values.len(), op, Mode::default());

    let mut expected = [vec![T::zeroed(); start], values.to_vec(), vec![T::zeroed()]].concat();
    (start + 1..len - 1).for_each(|n| expected[n] = model(expected[n - 1], expected[n]));
    expected[len - 1] = if values.is_empty() { T::zeroed() } else { expected[len - 2] };
    let mut found = vec![T::zeroed(); len];
    dst.get_slice(0, &mut found);
    assert!(found == expected, "{} elements from {start}, {dist:?}", values.len());
    team.barrier();
}

fn check_layouts(team: &mut Team, rounds: usize) {
    for round in 0..rounds {
        let pick = |what: usize, bound: usize| noise([round, what, team.size()]) as usize % bound;
        let dists =
            [Dist::Blocked, Dist::Cyclic, Dist::BlockCyclic(1 + pick(0, 9)), Dist::On(pick(1, team.size()))];
        let values: Vec<u64> = (0..pick(2, [3, 20, 300][round % 3])).map(|n| noise([round, 9, n])).collect();
        check(team, (dists[round % 4], pick(3, 40)), &values, NonCommFunc(compose), compose);
    }
}

#[pgas::test(pes = [1, 2, 3, 5])]
fn index_order_is_kept_for_any_block_size_start_and_length(world: &mut Team) {
    check_layouts(world, 48);
    // More courses than one segment holds, and blocks longer than a buffer.
    let values: Vec<u64> = (0..100_000).map(|n| noise([n, 0, 0])).collect();
    for dist in [Dist::Cyclic, Dist::BlockCyclic(5001)] {
        check(world, (dist, 7), &values, NonCommFunc(compose), compose);
    }
}

#[test]
fn it_is_on_a_hostile_network() {
    Sim::new(13, 3, 0).run(|world, _| check_layouts(world, 24)).unwrap();
}

#[test]
fn a_commutative_all_reduce_goes_by_node_when_ranks_are_dealt_round_robin() {
    let sim = Sim { nodes: (0..11).map(|pe| pe % 3).collect(), ..Sim::new(11, 1, 1) };
    let messages = sim.run(|world, probe| {
        let mut array = world.alloc_each::<usize>(600).unwrap();
        let (window, me) = (world.enter(array.as_window()), world.rank());
        let before = probe.traffic().messages;
        for (len, algorithm) in [
            (1, Algorithm::Board),
            (5, Algorithm::Board),
            (300, Algorithm::Doubling),
            (299, Algorithm::ReduceScatter),
        ] {
            force(world, Some(algorithm));
            (0..len).for_each(|index| window.put((me, index), index * me));
            upc::all_reduce(
                world,
                (window, 300),
                (window, 0),
                len,
                upc::Add,
                upc::IN_MYSYNC | upc::OUT_MYSYNC,
            );
            assert!((0..len).all(|index| window.get((me, 300 + index)) == index * 55));
        }
        probe.traffic().messages - before
    });
    assert_eq!(messages.unwrap()[3..], [0; 8]);
}

#[pgas::test(pes = [3], on = [mixed])]
fn each_of_the_eleven_operators_does_what_upc_says(world: &mut Team) {
    let (place, v) = ((Dist::BlockCyclic(2), 1), &[7i32, -3, 127, 15, 0, i32::MAX, -9, 5, 0, 0][..]);
    check(world, place, v, upc::Add, i32::wrapping_add);
    check(world, place, &v[..4], upc::Mult, i32::wrapping_mul);
    check(world, place, &v[..4], upc::And, |a, b| a & b);
    check(world, place, &v[..4], upc::Or, |a, b| a | b);
    check(world, place, v, upc::Xor, |a, b| a ^ b);
    check(world, place, v, upc::LogAnd, |a, b| i32::from(a != 0 && b != 0));
    check(world, place, &[0, 0, 0, -9, 0], upc::LogOr, |a, b| i32::from(a != 0 || b != 0));
    check(world, place, v, upc::Min, i32::min);
    check(world, place, &[0.5, f64::NAN, -1.0, 2.5], upc::Max, f64::max);
    let sum = |a: [u8; 3], b: [u8; 3]| [a[0].wrapping_add(b[0]), a[1].max(b[1]), a[2] ^ b[2]];
    check(world, place, &[[1, 2, 3], [200, 1, 9], [100, 7, 4], [5, 5, 5]], upc::Func(sum), sum);
    check(world, place, &[3 << 32 | 1, 5 << 32 | 2, 7 << 32 | 3, 9], NonCommFunc(compose), compose);
}

/// The bits of sums whose rounding depends on their order, with the PEs arriving in an order that `run` decides.
fn float_sums(team: &mut Team, run: usize) -> Vec<u64> {
    let (me, len) = (team.rank(), 5000);
    let mut values: Vec<f64> = (0..len).map(|n| (noise([me, n, 0]) as f64).powi(n as i32 % 5 - 2)).collect();
    let [mut dst, mut src] = [(); 2].map(|()| team.alloc_each::<f64>(len + 1).unwrap());
    let (dst, src) = team.enter((dst.as_window(), src.as_window()));
    src.put_slice((me, 0), &values);
    linger(team, noise([run, me, 0]) % 500);
    let one = team.all_reduce(values[3], |a, b| a + b);
    team.all_reduce_slice(&mut values, |a, b| a + b);
    upc::all_reduce(team, (dst, 0), (src, 0), len, upc::Add, upc::IN_MYSYNC);
    upc::reduce(team, (dst, len), (src, 0), src.len(), upc::Add, upc::IN_MYSYNC);
    let mut sums = vec![dst.get(len); len + 1];
    dst.get_slice((me, 0), &mut sums[..len]);
    team.barrier();
    values.into_iter().chain(sums).chain([one]).map(f64::to_bits).collect()
}

#[pgas::test(pes = [5])]
fn floating_point_results_are_the_same_on_every_pe_and_in_every_run(world: &mut Team) {
    let first = float_sums(world, 0);
    assert!(world.all_gather_varying(&first).iter().all(|theirs| *theirs == first));
    assert!((1..4).all(|run| float_sums(world, run) == first));
}

#[test]
fn they_are_whatever_the_network_does() {
    let runs: Vec<_> = (0..4)
        .flat_map(|seed| Sim::new(7, 2, seed).run(|world, _| float_sums(world, seed as usize)).unwrap())
        .collect();
    assert!(runs.iter().all(|bits| *bits == runs[0]));
}

#[pgas::test(pes = [2, 5])]
fn all_reduce_works_in_place_and_on_a_larger_teams_window(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut array = world.alloc_each::<u64>(70_000)?;
    let mut evens = world.split((me % 2 == 0).then_some(0), -(me as i64))?;
    let window = world.enter(array.as_window());
    for len in [1, 300, 70_000] {
        window.put_slice((me, 0), &(0..len).map(|n| noise([me, n, 0])).collect::<Vec<_>>());
        let Some(evens) = &mut evens else { continue };
        upc::all_reduce(evens, (window, 0), (window, 0), len, NonCommFunc(compose), Mode::default());
        let expected = |n| (0..pes).step_by(2).rev().map(|pe| noise([pe, n, 0])).reduce(compose);
        assert!((0..len).all(|n| Some(window.get((me, n))) == expected(n)));
    }
    Ok(())
}
