//! Every collective, mode and algorithm, with one late PE. The program takes every liberty that its mode gives it.

use crate::model::{BLOCK, Case, Collective, linger, noise};
use pgas::prelude::*;
use pgas::upc::{self, *};
use pgas_collectives::tuning::{Algorithm, force};
use pgas_runtime::sim::Sim;

fn halves() -> impl Iterator<Item = (InSync, OutSync)> {
    [IN_NOSYNC, IN_MYSYNC, IN_ALLSYNC]
        .into_iter()
        .flat_map(|entry| [OUT_NOSYNC, OUT_MYSYNC, OUT_ALLSYNC].map(|exit| (entry, exit)))
}

/// Sources get their data at the last moment that `entry` allows, and lose it at the first that `exit` does.
fn run_case(
    team: &mut Team,
    case: Case,
    (entry, exit): (InSync, OutSync),
    dst: Window<'_, u64>,
    src: Window<'_, u64>,
) {
    let (me, late) = (team.rank(), noise([case.seed, 9, 9]) as usize % case.pes);
    dst.put_slice((me, 0), &case.blank());
    src.put_slice((me, 0), &if entry == IN_NOSYNC { case.source(me) } else { case.blank() });
    team.barrier();

    // Under ALLSYNC the late PE looks after another PE's buffers too.
    let (other, is_late) = (if entry == IN_ALLSYNC { case.root() } else { late }, me == late);
    is_late.then(|| linger(team, 300));
    let ours = [(me != other).then_some(me), is_late.then_some(other)];
    for pe in ours.into_iter().flatten().filter(|_| entry != IN_NOSYNC) {
        assert!(case.read(dst, pe) == case.blank(), "PE {pe} was written too early in {case:?}");
        src.put_slice((pe, 0), &case.source(pe));
    }

    case.call(team, dst, src);
    (exit == OUT_NOSYNC).then(|| team.barrier());
    let whose = if exit == OUT_MYSYNC { me } else { (me + 1) % case.pes };
    assert!(case.read(dst, whose) == case.expected(whose), "PE {me} finds PE {whose} wrong after {case:?}");
    assert!(case.read(src, whose) == case.source(whose), "the source changed in {case:?}");
    src.put_slice((whose, 0), &case.blank());
    team.barrier();
}

/// Tries `each` of the `lens` in turn with every combination. The first length fits the board.
fn sweep(team: &mut Team, lens: &[usize], each: usize) {
    let [mut dst, mut src] = [(); 2].map(|()| Case::array(team, *lens.iter().max().unwrap()));
    let (dst, src) = team.enter((dst.as_window(), src.as_window()));
    let mut seed = 0;
    for collective in Collective::ALL {
        for algorithm in collective.algorithms() {
            force(team, algorithm);
            for (entry, exit) in halves().flat_map(|halves| std::iter::repeat_n(halves, each)) {
                let case = Case {
                    collective,
                    mode: entry | exit,
                    len: lens[seed % lens.len()],
                    pes: team.size(),
                    seed,
                };
                run_case(team, case, (entry, exit), dst, src);
                seed += 1;
            }
        }
    }
}

#[pgas::test(pes = [1, 2, 3, 5, 8], timeout = 400)]
fn every_collective_mode_and_algorithm_equals_the_model(world: &mut Team) {
    sweep(world, &[1, 150, 4500], 3);
    sweep(world, &[0, 5], 1);
}

#[test]
fn they_do_on_a_hostile_network() {
    for (pes, per_node, seed) in [(2, 1, 0), (3, 1, 1), (6, 2, 2), (7, 3, 3), (6, 6, 4)] {
        Sim::new(pes, per_node, seed).run(|world, _| sweep(world, &[1, 150, 2100, 0, 5], 2)).unwrap();
    }
}

#[test]
fn they_do_at_64_simulated_pes() {
    Sim::new(64, 5, 1).run(|world, _| sweep(world, &[1, 2, 1, 1, 3, 1, 1, 1, 1, 1, 130], 1)).unwrap();
}

#[test]
fn they_do_when_ranks_are_dealt_round_robin() {
    let sim = Sim { nodes: (0..7).map(|pe| pe % 3).collect(), ..Sim::new(7, 1, 6) };
    sim.run(|world, _| sweep(world, &[1, 150], 2)).unwrap();
}

/// The last PE enters only once the `early` ones have returned, so a mode that waits too long never ends.
fn overtake(world: &mut Team, returned: Atomics<'_, usize>, early: &[usize], call: impl FnOnce(&mut Team)) {
    let (me, last) = (world.rank(), world.size() - 1);
    world.barrier();
    if me == last {
        returned.wait_until(0, |count| count == early.len());
        returned.store((last, 0), 0);
    }
    call(world);
    early.contains(&me).then(|| returned.add((last, 0), 1));
    world.barrier();
}

fn weak_modes_wait_less(world: &mut Team) {
    let ([mut dst, mut src], mut returned) =
        ([(); 2].map(|()| Case::array(world, 5000)), world.alloc_each(1).unwrap());
    let (dst, src, returned) = world.enter((dst.as_window(), src.as_window(), returned.as_atomics()));
    let (me, pes) = (world.rank(), world.size());
    let broadcasts_by_tree = pes > 4 && world.split_by_node().unwrap().size() < pes;
    let others: Vec<usize> = (0..pes - 1).collect();
    for len in [1, 5000] {
        for (collective, entry) in Collective::ALL
            .into_iter()
            .flat_map(|c| [IN_NOSYNC, IN_MYSYNC, IN_ALLSYNC].map(|entry| (c, entry)))
        {
            let case = Case { collective, mode: entry | OUT_NOSYNC, len, pes, seed: len };
            src.put_slice((me, 0), &case.source(me));
            dst.put_slice((me, 0), &case.blank());
            overtake(world, returned, &others, |world| case.call(world, dst, src));
            assert!(case.read(dst, me) == case.expected(me), "{case:?}");
            world.barrier();
        }

        let (to, from) = ((dst, 0), (src, 0));
        let has = |value: usize| assert_eq!(dst.get((me, len - 1)), value as u64);
        src.fill((me, 0), len + BLOCK, me as u64);
        // With IN_NOSYNC, the data of a root that has not entered can be fetched. More than 4 PEs on several nodes
        // do that only if they are told to, since it would put all of the traffic on the root's link.
        if broadcasts_by_tree {
            force(world, Some(Algorithm::Direct));
        }
        overtake(world, returned, &others, |world| {
            upc::broadcast(world, to, from, len, pes - 1, IN_NOSYNC | OUT_MYSYNC);
            has(pes - 1);
        });
        force(world, None);
        // With MYSYNC, those who have no business with the late PE need not wait for it.
        let perm: Vec<usize> = (0..pes - 1).rev().chain([pes - 1]).collect();
        overtake(world, returned, &others, |world| {
            upc::permute(world, to, from, len, &perm, IN_MYSYNC | OUT_MYSYNC);
            has(perm[me]);
        });
        for (root, entry) in [(0, IN_MYSYNC), (1, IN_NOSYNC)] {
            overtake(world, returned, &[1 - root], |world| {
                upc::broadcast(world, to, from, len, root, entry | OUT_MYSYNC);
                has(root);
            });
        }
    }
}

#[pgas::test(pes = [3, 4, 5, 8])]
fn a_weak_mode_lets_pes_return_before_a_late_one_enters(world: &mut Team) {
    weak_modes_wait_less(world);
}

#[test]
fn it_does_on_a_hostile_network() {
    (0..4).for_each(|seed| {
        _ = Sim::new(4, 1 + seed as usize / 2, seed).run(|world, _| weak_modes_wait_less(world)).unwrap()
    });
}

#[test]
fn it_does_in_teams_that_are_large_enough_for_trees() {
    for (seed, (pes, per_node)) in (0..).zip([(5, 1), (5, 5), (6, 2), (8, 1), (9, 3), (16, 5)]) {
        Sim::new(pes, per_node, seed).run(|world, _| weak_modes_wait_less(world)).unwrap();
    }
}
