//! UPC's split-phase barrier.

use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    notify_returns_before_the_others_arrive,
    wait_shows_what_was_written_before_notify,
    an_id_that_is_left_out_matches_any,
}

/// Each PE notifies only once the one before it has returned from `notify`.
fn notify_returns_before_the_others_arrive(world: &mut Team) -> pgas::Result<()> {
    let me = world.rank();
    let mut turns = world.alloc_each::<u64>(1)?;
    let turns = world.enter(turns.as_atomics());
    turns.wait_until(0, |turn| me == 0 || turn == 1);
    let barrier = world.notify(Some(7));
    if me + 1 < world.size() {
        assert!(!barrier.is_complete());
        turns.store(me + 1, 1);
    }
    while !barrier.is_complete() {}
    barrier.wait(Some(7));
    Ok(())
}

fn wait_shows_what_was_written_before_notify(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut rounds = world.alloc_each::<u32>(2)?;
    let rounds = world.enter(rounds.as_window());
    for round in 1..=30 {
        let slot = round as usize % 2;
        rounds.put(((me + 1) % pes, slot), round);
        world.notify(Some(round)).wait(Some(round));
        assert_eq!(rounds.get(((me + 2) % pes, slot)), round);
    }
    Ok(())
}

fn an_id_that_is_left_out_matches_any(world: &mut Team) -> pgas::Result<()> {
    let me = world.rank() as u32;
    world.notify((me == 1).then_some(u32::MAX)).wait((me != 1).then_some(u32::MAX));
    // With no id given to `notify`, UPC checks nothing.
    world.notify(None).wait(Some(me));
    // The next collective waits for a barrier that nobody has waited for.
    let early = world.notify(Some(0));
    world.barrier();
    assert!(early.is_complete());
    Ok(())
}

#[pgas::test(pes = 3, on = [one_node, mixed], fails_with = [
    "barrier id mismatch",
    "tests/arrays/barriers.rs",
    "PE 1 gave notify the id 5\n  PE 2 gave notify the id 6",
])]
fn different_ids_end_the_job(world: &mut Team) {
    world.notify([None, Some(5), Some(6)][world.rank()]).wait(None);
}

#[pgas::test(pes = 2, on = one_node, fails_with = "PE 0 gave notify the id 5\n  PE 1 gave wait the id 6")]
fn a_different_id_in_wait_ends_the_job(world: &mut Team) {
    world.notify([Some(5), None][world.rank()]).wait([None, Some(6)][world.rank()]);
}
