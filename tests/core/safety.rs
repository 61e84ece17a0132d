//! The rules that keep a program without `unsafe` from corrupting memory.

use crate::panic_of;
use pgas::prelude::*;
use pgas::upc::{self, IN_ALLSYNC, OUT_NOSYNC};
use pgas_collectives::tuning::{Algorithm, force};
use pgas_runtime::sim::Sim;
use std::mem::forget;

#[pgas::test(pes = [2], on = [one_node])]
fn enter_on_a_twin_team_panics_and_ids_are_not_reused(world: &mut Team) -> pgas::Result<()> {
    world.end_job_on_panic(false);
    let (mut twin, mut array) = (world.split(Some(0), 0)?.unwrap(), world.alloc_each::<u64>(4)?);
    assert!(panic_of(|| twin.enter(array.as_local()).len()).contains("another team"));

    let stale = array.ptr(0);
    drop(array);
    let mut heir = world.alloc_each::<u64>(4)?;
    let heir = world.enter(heir.as_window());
    assert!(panic_of(|| heir.put(stale, 1)).contains("another array"));
    Ok(())
}

#[pgas::test(pes = [3], fails_with = ["mismatch", "as_local", "as_window"])]
fn nobody_gets_a_slice_while_another_asks_for_a_window(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(4)?;
    match world.rank() {
        0 => _ = world.enter(array.as_local()),
        _ => _ = world.enter(array.as_window()),
    }
    // A PE that got here would end the job without the report.
    world.abort(9)
}

#[pgas::test(pes = [3], fails_with = ["mismatch"])]
fn nor_while_another_enters_a_different_array(world: &mut Team) -> pgas::Result<()> {
    let mut arrays = [world.alloc_each::<u64>(4)?, world.alloc_each(4)?];
    world.enter(arrays[world.rank() / 2].as_local());
    world.abort(9)
}

#[pgas::test(pes = [2], fails_with = ["panicked inside a collective"])]
fn unwinding_out_of_a_collective_ends_the_job_even_if_it_is_caught(world: &mut Team) {
    world.end_job_on_panic(false);
    panic_of(|| world.all_reduce(1, |_: u8, _| panic!("in the operator")));
}

#[pgas::test(pes = [3])]
fn handles_can_be_forgotten_or_swapped(world: &mut Team) -> pgas::Result<()> {
    let mut half = world.split(Some(world.rank() as u32 % 2), 0)?.unwrap();
    forget(world.alloc_each::<u64>(10)?);
    forget(world.start_all_reduce_vec(vec![1u64; 50_000], |a, b| a + b));
    forget(world.notify(None));
    assert_eq!(world.all_reduce(1, |a, b| a + b), 3);
    // The job ends well although the world is gone, and something else is in its place.
    std::mem::swap(world, &mut half);
    forget(half);
    world.barrier();
    Ok(())
}

#[test]
fn after_the_job_a_view_keeps_its_memory_and_remote_operations_panic() {
    for per_node in [1, 2] {
        let windows = Sim::new(2, per_node, 0).run(|world, _| {
            let array = Box::leak(Box::new(world.alloc_each(1).unwrap()));
            let window = world.enter(array.as_window());
            window.put(world.rank(), 7);
            window
        });
        let window: Window<'static, u64> = windows.unwrap()[0];
        assert_eq!(window.get(0), 7);
        assert!(panic_of(|| window.get(1)).contains("the job has ended"));
        assert!(panic_of(|| window.put_slice(1, &[1])).contains("the job has ended"));
    }
}

/// Has PEs 0 and 2 start a broadcast that is certain to be pending when the call returns on PE 0, since the root enters
/// only after that. Says whether this PE then finds the right data: in a slice from `enter`, or after a bare barrier.
fn finds_a_pending_broadcast_done(world: &mut Team, by_enter: bool) -> bool {
    const LEN: usize = 250_000;
    let (mut array, mut flags) =
        (world.alloc_each::<u64>(2 * LEN).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (me, mut pair) = (world.rank(), world.split_strided(0, 2, 2).unwrap());
    world.enter(array.as_local())[..LEN].fill(me as u64 + 1);
    let (window, has_returned) = world.enter((array.as_window(), flags.as_atomics()));
    if let Some(pair) = &mut pair {
        // A direct transfer is over in one step. A long pipeline takes many, so it can outlast a barrier.
        force(pair, Some(Algorithm::Pipeline));
        if me == 2 {
            has_returned.wait_until(0, |flag| flag == 1);
        }
        upc::broadcast(pair, (window, LEN), (window, 0), LEN, 1, IN_ALLSYNC | OUT_NOSYNC);
        if me == 0 {
            has_returned.store((2, 0), 1);
        }
    }
    let mut found = vec![0; LEN];
    if by_enter {
        found.copy_from_slice(&world.enter(array.as_local())[LEN..]);
    } else {
        world.barrier();
        window.get_slice((me, LEN), &mut found);
    }
    pair.iter_mut().for_each(Team::barrier);
    found == vec![if pair.is_some() { 3 } else { 0 }; LEN]
}

#[pgas::test(pes = [3])]
fn enter_waits_for_another_teams_pending_collective(world: &mut Team) {
    assert!(finds_a_pending_broadcast_done(world, true));
}

#[test]
fn it_does_where_a_bare_barrier_would_overtake_that_collective() {
    let is_done = |seed, by_enter| {
        let verdicts = Sim::new(3, 1, seed).run(|world, _| finds_a_pending_broadcast_done(world, by_enter));
        verdicts.unwrap() == [true; 3]
    };
    assert!((0..8).all(|seed| is_done(seed, true)));
    assert!(!(0..8).all(|seed| is_done(seed, false)), "no seed makes the race");
}

#[pgas::test(pes = [2], on = [all_network])]
fn a_scope_completes_its_buffers_when_it_unwinds(world: &mut Team) -> pgas::Result<()> {
    world.end_job_on_panic(false);
    let mut array = world.alloc_each::<u8>(8 << 20)?;
    world.enter(array.as_local()).fill(1);
    let (frozen, mut buffer, other) = (world.enter(array.as_frozen()), vec![0; 8 << 20], 1 - world.rank());
    panic_of(|| {
        pgas::nonblocking(|scope| {
            let _request = std::mem::ManuallyDrop::new(scope.get_slice(frozen, (other, 0), &mut buffer));
            panic!("with a get in flight")
        })
    });
    assert!(buffer.iter().rev().all(|&byte| byte == 1));
    Ok(())
}

#[pgas::test(pes = [3])]
fn a_race_harms_only_the_raced_elements(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc::<[u8; 3]>(2002, Dist::On(0))?;
    let (window, me) = (world.enter(array.as_window()), world.rank() as u8);
    for _ in 0..200 {
        window.put_slice(1, &[[me + 1; 3]; 2000]);
        window.put(2000, [me + 1; 3]);
    }
    world.barrier();
    assert_eq!([window.get(0), window.get(2001)], [[0; 3]; 2]);
    assert!(window.get(2000).iter().all(|byte| (1..=3).contains(byte)));
    Ok(())
}

#[pgas::test(pes = [3])]
fn members_with_different_free_lists_agree_on_a_place(world: &mut Team) -> pgas::Result<()> {
    let mut alone = world.split(Some(world.rank() as u32), 0)?.unwrap();
    // Each PE leaves holes of other sizes in other places.
    let mut own: Vec<_> = (0..8)
        .map(|n| alone.alloc::<u8>(1000 << ((n + world.rank()) % 4), Dist::Blocked))
        .collect::<Result<_, _>>()?;
    own.retain(|array| array.len() != 2000 << world.rank());
    own.iter_mut().for_each(|array| alone.enter(array.as_local()).fill(1));

    let mut common = world.alloc_each::<u8>(1500)?;
    world.enter(common.as_window()).fill(((world.rank() + 1) % 3, 0), 1500, 2);
    assert_eq!(world.enter(common.as_local()), [2; 1500]);
    assert!(own.iter_mut().all(|array| alone.enter(array.as_local()).iter().all(|&byte| byte == 1)));
    Ok(())
}
