//! Mixed collectives back to back on overlapping teams, with random delays and nothing in between to keep PEs in step.

use crate::model::{Case, Collective, compose, linger, noise};
use pgas::prelude::*;
use pgas::upc::*;
use pgas_runtime::sim::Sim;

fn storm(world: &mut Team, rounds: usize) {
    let (me, pes) = (world.rank(), world.size());
    // Everybody in reverse, two in three, and the neighbours in threes.
    let splits = [(Some(0), -(me as i64)), ((me % 3 != 1).then_some(0), 0), (Some(me as u32 / 3), 0)];
    let mut teams = splits.map(|(color, key)| world.split(color, key).unwrap());
    let mut arrays =
        teams.each_mut().map(|team| team.as_mut().map(|team| [(); 2].map(|()| Case::array(team, 600))));
    let windows: Vec<_> = (teams.iter_mut().zip(&mut arrays))
        .map(|(team, arrays)| {
            team.as_mut()
                .zip(arrays.as_mut())
                .map(|(team, [dst, src])| team.enter((dst.as_window(), src.as_window())))
        })
        .collect();

    let mut started = None;
    for round in 0..rounds {
        let pick = |what: usize, bound: usize| noise([round, what, pes]) as usize % bound;
        noise([round, me, 7]).is_multiple_of(8).then(|| linger(world, noise([round, me, 8]) % 200));
        if round % 10 == 0 {
            let next = (round, world.start_all_reduce(noise([round, me, 0]), compose));
            if let Some((round, pending)) = started.replace(next) {
                assert_eq!(Some(pending.wait()), (0..pes).map(|pe| noise([round, pe, 0])).reduce(compose));
            }
        }
        let which = pick(0, 3);
        let (Some(team), Some((dst, src))) = (&mut teams[which], windows[which]) else { continue };
        let (rank, root) = (team.rank(), pick(1, team.size()));
        if pick(2, 3) == 0 {
            assert_eq!(team.broadcast([round, rank], root), [round, root]);
            continue;
        }
        let (entry, exit) = (
            [IN_NOSYNC, IN_MYSYNC, IN_ALLSYNC][pick(3, 3)],
            [OUT_NOSYNC, OUT_MYSYNC, OUT_ALLSYNC][pick(4, 3)],
        );
        let (collective, len) = (Collective::ALL[pick(5, 9)], [1, 1, 9, 600][pick(6, 4)]);
        let case = Case { collective, mode: entry | exit, len, pes: team.size(), seed: round };
        src.put_slice((rank, 0), &case.source(rank));
        dst.put_slice((rank, 0), &case.blank());
        (entry == IN_NOSYNC).then(|| team.barrier());
        case.call(team, dst, src);
        (exit == OUT_NOSYNC).then(|| team.barrier());
        assert!(case.read(dst, rank) == case.expected(rank), "{case:?}");
    }
}

#[pgas::test(pes = [2, 5], timeout = 400)]
fn thousands_of_them_give_exact_results(world: &mut Team) {
    storm(world, 4000);
}

#[test]
fn they_do_on_a_hostile_network() {
    (0..2).for_each(|seed| _ = Sim::new(7, 2, seed).run(|world, _| storm(world, 1500)).unwrap());
}

#[pgas::test(pes = [3])]
fn a_root_can_run_far_ahead_of_a_slow_pe(world: &mut Team) {
    (world.rank() == 2).then(|| linger(world, 50_000));
    (0..3000).for_each(|round| assert_eq!(world.broadcast(round + world.rank(), 0), round));
}
