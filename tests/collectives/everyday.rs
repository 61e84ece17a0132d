//! The collectives on values and slices.

use crate::model::{compose, noise};
use pgas::prelude::*;
use pgas_collectives::tuning::{Algorithm, force};
use pgas_runtime::sim::Sim;

fn data(pe: usize, block: usize, len: usize) -> Vec<u64> {
    (0..len).map(|n| noise([pe, block, n])).collect()
}

/// The element-wise combination of one block of these PEs.
fn combined(pes: std::ops::Range<usize>, block: usize, len: usize) -> Option<Vec<u64>> {
    pes.map(|pe| data(pe, block, len))
        .reduce(|left, right| left.into_iter().zip(right).map(|(a, b)| compose(a, b)).collect())
}

/// Those with several algorithms.
fn check_movements(team: &mut Team, len: usize, root: usize) {
    let (me, pes) = (team.rank(), team.size());
    let blocks = |each: &dyn Fn(usize) -> Vec<u64>| (0..pes).flat_map(each).collect::<Vec<_>>();
    let (mine, outgoing, gathered) =
        (data(me, 0, len), blocks(&|to| data(me, to, len)), blocks(&|pe| data(pe, 0, len)));

    let mut values = mine.clone();
    team.broadcast_slice(&mut values, root);
    assert!(values == data(root, 0, len));
    assert!(team.start_broadcast_vec(mine.clone(), root).wait() == values);
    team.scatter_slice(&mut values, if me == root { &outgoing } else { &[] }, root);
    assert!(values == data(root, me, len));

    let mut all = vec![0; pes * len];
    team.gather_slice(&mut all, &mine, root);
    assert!(if me == root { all == gathered } else { all.iter().all(|&value| value == 0) });
    all.fill(0);
    team.all_gather_slice(&mut all, &mine);
    assert!(all == gathered);
    assert!(team.all_to_all(&outgoing) == blocks(&|from| data(from, me, len)));

    let pending = team.start_all_reduce_vec(mine.clone(), compose);
    values.copy_from_slice(&mine);
    team.all_reduce_slice(&mut values, compose);
    assert!(
        Some(&values) == combined(0..pes, 0, len).as_ref()
            && pending.is_complete()
            && pending.wait() == values
    );
}

fn check_the_rest(team: &mut Team, len: usize, root: usize) {
    let (me, pes) = (team.rank(), team.size());
    let after = |team: &mut Team, call: &dyn Fn(&mut Team, &mut [u64])| {
        let mut values = data(me, 0, len);
        call(team, &mut values);
        Some(values)
    };
    let reduced = after(team, &|team, values| team.reduce_slice(values, root, compose));
    assert!(reduced == combined(if me == root { 0..pes } else { me..me + 1 }, 0, len));
    assert!(
        after(team, &|team, values| team.inclusive_scan_slice(values, compose))
            == combined(0..me + 1, 0, len)
    );
    assert!(
        after(team, &|team, values| team.exclusive_scan_slice(values, compose))
            == combined(0..me.max(1), 0, len)
    );
    let all: Vec<u64> = (0..pes).flat_map(|to| data(me, to, len)).collect();
    assert!(
        after(team, &|team, values| team.reduce_scatter(values, &all, compose)) == combined(0..pes, me, len)
    );

    // A third of the parts are empty.
    let part = |from: usize, to: usize| data(from, to, (from + 2 * to) % 3 * (len + from));
    let (outgoing, incoming): (Vec<_>, Vec<_>) = (0..pes).map(|pe| (part(me, pe), part(pe, me))).unzip();
    let firsts: Vec<_> = (0..pes).map(|pe| part(pe, 0)).collect();
    assert!(team.all_to_all_varying(&outgoing) == incoming);
    assert!(team.scatter_varying(&outgoing, root) == part(root, me));
    assert!(team.all_gather_varying(&outgoing[0]) == firsts);
    assert!(team.gather_varying(&outgoing[0], root) == (me == root).then_some(firsts));
}

fn check_values(team: &mut Team) {
    let (me, pes, root) = (team.rank(), team.size(), team.size() / 2);
    let value = |pe: usize| noise([pe, 0, 0]);
    let fold = |end: usize| (0..end).map(value).reduce(compose);
    let all: Vec<u64> = (0..pes).map(value).collect();
    assert_eq!(team.broadcast(value(me), root), value(root));
    assert_eq!(team.start_broadcast(value(me), root).wait(), value(root));
    assert_eq!(team.scatter(&all, root), value(me));
    assert_eq!(team.all_gather(value(me)), all);
    assert_eq!(team.gather(value(me), root), (me == root).then_some(all));
    assert_eq!(team.reduce(value(me), root, compose), fold(pes).filter(|_| me == root));
    assert_eq!(Some(team.all_reduce(value(me), compose)), fold(pes));
    assert_eq!(Some(team.start_all_reduce(value(me), compose).wait()), fold(pes));
    assert_eq!(Some(team.inclusive_scan(value(me), compose)), fold(me + 1));
    assert_eq!(team.exclusive_scan(value(me), compose), fold(me));
    // Too long for the board, and not a whole number of words.
    assert_eq!(team.all_reduce([me as u8; 101], |_, right| right), [pes as u8 - 1; 101]);
}

fn check(team: &mut Team, lens: &[usize]) {
    check_values(team);
    for (round, algorithm) in Algorithm::ALL.map(Some).into_iter().chain([None]).enumerate() {
        force(team, algorithm);
        lens.iter().for_each(|&len| check_movements(team, len, (round + len) % team.size()));
    }
    lens.iter().for_each(|&len| check_the_rest(team, len, len % team.size()));
}

#[pgas::test(pes = [1, 2, 3, 5, 8], timeout = 400)]
fn every_form_equals_the_model(world: &mut Team) {
    check(world, &[0, 1, 7, 2100]);
    // Longer than a segment, and than a channel's credit.
    check_movements(world, 40_001, 0);
    check_the_rest(world, 40_001, world.size() - 1);
}

#[test]
fn they_do_on_a_hostile_network() {
    for (pes, per_node, seed, lens) in
        [(3, 1, 0, &[0, 1, 40_001][..]), (11, 3, 1, &[0, 1, 700]), (64, 3, 2, &[1])]
    {
        Sim::new(pes, per_node, seed).run(|world, _| check(world, lens)).unwrap();
    }
}

/// Round-robin, two at a time in turns, in unequal blocks, and in no order.
const PLACEMENTS: [&[usize]; 4] = [
    &[0, 1, 2, 0, 1, 2, 0, 1, 2, 0],
    &[0, 0, 1, 1, 0, 0, 1, 1, 0],
    &[0, 1, 1, 1, 1, 1, 2, 2, 3, 3, 3],
    &[0, 1, 1, 2, 0, 0, 3, 1, 2, 0],
];

#[test]
fn they_do_however_the_ranks_are_dealt() {
    for (nodes, seed) in PLACEMENTS.into_iter().zip(0..) {
        let sim = Sim { nodes: nodes.to_vec(), ..Sim::new(nodes.len(), 1, seed) };
        let on_teams = |world: &mut Team, _: &_| {
            check(world, &[0, 1, 70]);
            // The ranks are reversed, and one PE is left out.
            let key = -(world.rank() as i64);
            world.split((key != -3).then_some(0), key).unwrap().iter_mut().for_each(|team| check(team, &[3]));
        };
        sim.run(on_teams).unwrap();
    }
}

/// More members on one node than read each other's flags.
#[test]
fn they_do_on_a_large_node() {
    let sim = Sim { sleeps: true, ..Sim::new(67, 67, 0) };
    sim.run(|world, _| (0..3).for_each(|_| check_values(world))).unwrap();
}

#[pgas::test(pes = [3])]
fn a_started_collective_goes_on_while_its_pe_makes_no_call(world: &mut Team) -> pgas::Result<()> {
    let mut done = world.alloc::<u64>(1, Dist::On(0))?;
    let done = world.enter(done.as_window());
    let pending = world.start_all_reduce_vec(vec![1u64; 50_000], |a, b| a + b);
    if world.rank() == 0 {
        // Reading its own memory is all that PE 0 does.
        while done.get(0) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    assert!(pending.wait() == vec![3; 50_000]);
    (world.rank() == 2).then(|| done.put(0, 1));
    Ok(())
}
