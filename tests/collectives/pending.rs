//! Several non-blocking collectives in flight on one team.

use crate::model::{compose, linger, noise};
use pgas::prelude::*;
use pgas_collectives::neighbours::{Direction, Exchange, Neighbour};
use pgas_runtime::call;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

/// Starts `count` of all kinds, with a blocking call now and then, and waits in an order of this member's own.
fn check(team: &mut Team, count: usize, longest: usize) {
    let (me, pes) = (team.rank(), team.size());
    let mut waits: Vec<(u64, Box<dyn FnOnce()>)> = Vec::new();
    for call in 0..count {
        let pick = |what: usize, bound: usize| noise([call, what, pes]) as usize % bound;
        let (root, len) = (pick(0, pes), if pick(1, 16) == 0 { longest } else { [1, 3, 100][pick(2, 3)] });
        let data = move |pe: usize| (0..len).map(|n| noise([pe, call, n])).collect::<Vec<_>>();
        let combine = |a: Vec<u64>, b| a.into_iter().zip(b).map(|(a, b)| compose(a, b)).collect();
        noise([call, me, 3]).is_multiple_of(16).then(|| linger(team, 100));
        let wait: Box<dyn FnOnce()> = match pick(4, 8) {
            0 if call > count / 2 => {
                assert_eq!(team.broadcast(me + call, root), root + call);
                continue;
            }
            1 => {
                let barrier = team.notify(Some(call as u32));
                Box::new(move || barrier.wait(Some(call as u32)))
            }
            2..5 => {
                let pending = team.start_broadcast_vec(data(me), root);
                Box::new(move || assert!(pending.wait() == data(root)))
            }
            _ => {
                let pending = team.start_all_reduce_vec(data(me), compose);
                Box::new(move || assert!(Some(pending.wait()) == (0..pes).map(data).reduce(combine)))
            }
        };
        waits.push((noise([call, me, 5]), wait));
        noise([call, me, 6]).is_multiple_of(50).then(|| waits.pop().unwrap().1());
    }
    waits.sort_by_key(|wait| wait.0);
    waits.into_iter().for_each(|(_, wait)| wait());
}

fn check_teams(world: &mut Team, count: usize) {
    let mut reversed = world.split(Some(0), -(world.rank() as i64)).unwrap().unwrap();
    let others: Vec<_> = (0..20).map(|n| world.start_all_reduce(n, |a, b| a + b)).collect();
    check(&mut reversed, count, 10_000);
    // They outlive their team.
    let last: Vec<_> = (0..20).map(|n| reversed.start_all_reduce(n, |a, b| a + b)).collect();
    drop(reversed);
    check(world, count, 40_000);
    for (n, (first, second)) in others.into_iter().zip(last).enumerate() {
        assert_eq!([first.wait(), second.wait()], [n * world.size(); 2]);
    }
}

#[pgas::test(pes = [3])]
fn hundreds_give_exact_results_in_any_order_of_waiting(world: &mut Team) {
    check_teams(world, 300);
}

#[test]
fn they_do_on_a_hostile_network() {
    for (seed, (pes, per_node)) in [(1, 1), (2, 1), (5, 2), (4, 4)].into_iter().enumerate() {
        let sim = Sim { sleeps: seed >= 2, ..Sim::new(pes, per_node, seed as u64) };
        sim.run(|world, _| check_teams(world, 150)).unwrap();
    }
}

#[test]
fn eight_take_the_rounds_of_one() {
    let sim = Sim { network: Network::ROUNDS, ..Sim::new(16, 1, 0) };
    let rounds = sim.run(|world, _| {
        [1, 8].map(|count| {
            let start = Duration::from_secs(count);
            wait_for_time(world, start);
            let sums: Vec<_> = (0..count).map(|n| (n, world.start_all_reduce(n, |a, b| a + b))).collect();
            sums.into_iter().for_each(|(n, sum)| assert_eq!(sum.wait(), 16 * n));
            (now(world) - start).as_micros()
        })
    });
    assert_eq!(rounds.unwrap(), [[4, 4]; 16]);
}

/// PE 2 starts nothing until PE 1 has had a broadcast and a neighbour's value, which were started after a sum that needs PE 2.
#[pgas::test(pes = 3, on = [one_node, all_network])]
fn neither_a_start_nor_a_later_result_waits_for_an_earlier_collective(world: &mut Team) -> pgas::Result<()> {
    let (me, mut go) = (world.rank(), world.alloc_each::<u64>(1)?);
    let partner = [1, 0, 2][me];
    let pair = Exchange::new(world, call!("pair()"), vec![Neighbour { rank: partner, count: 1 }]);
    let go = world.enter(go.as_atomics());
    (me == 2).then(|| go.wait_until(0, |word| word == 1));

    let sum = world.start_all_reduce(me, |a, b| a + b);
    let news = world.start_broadcast(me + 7, 1);
    let round = pair.start(world, call!("swap()"), Direction::Forward, 1, |_, buffer| buffer.fill(me));
    let barrier = world.notify(None);
    let queued: Vec<_> = (0..61).map(|_| world.start_all_reduce(me, usize::max)).collect();
    round.finish(|_, data| assert_eq!(data, [partner]));
    if me == 1 {
        assert!(news.wait() == 8 && !sum.is_complete() && !barrier.is_complete());
        go.store((2, 0), 1);
    }
    barrier.wait(None);
    assert!(sum.is_complete() && sum.wait() == 3 && queued.into_iter().all(|max| max.wait() == 2));
    Ok(())
}

#[pgas::test(pes = 2, on = [one_node, all_network], fails_with = ["mismatch, in call 4 ", "start_broadcast::<u32>", "start_broadcast::<i32>"])]
fn a_mismatch_is_explained_however_far_ahead_the_root_has_tried_to_run(world: &mut Team) {
    (world.rank() == 1).then(|| linger(world, 50_000));
    for call in 1..1000 {
        match (call, world.rank()) {
            (4, 1) => drop(world.start_broadcast(0i32, 0)),
            _ => drop(world.start_broadcast(0u32, 0)),
        }
    }
}

#[pgas::test(pes = 2, on = one_node, fails_with = ["mismatch", "start_all_reduce", "enter("])]
fn a_member_that_starts_one_more_does_not_let_the_other_through_enter(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u8>(1)?;
    (0..2 + world.rank()).for_each(|_| drop(world.start_all_reduce((), |(), ()| ())));
    panic!("it gave {:?}", world.enter(array.as_local()));
}
