//! Mismatches in a team's last call, where nobody waits and no later call can show them.

use pgas::prelude::*;

/// A row on which each member has been the root of the same broadcast.
fn row_of_roots(world: &mut Team) -> pgas::Result<Team> {
    let (mut row, _) = world.split_2d(2)?;
    row.broadcast(world.rank(), row.rank());
    Ok(row)
}

#[pgas::test(pes = 4, fails_with = ["mismatch, in call 1 on a team", "root = 0", "root = 1"])]
fn the_end_of_the_job_reports_them(world: &mut Team) -> pgas::Result<()> {
    row_of_roots(world).map(drop)
}

#[pgas::test(pes = 4, fails_with = ["mismatch, in call 1 on a team", "root = 0", "root = 1"])]
fn the_barrier_after_the_drop_reports_them(world: &mut Team) -> pgas::Result<()> {
    drop(row_of_roots(world)?);
    world.barrier();
    panic!("the barrier returned");
}

#[pgas::test(pes = 4, fails_with = ["mismatch, in call 1 on a team", "root = 0", "root = 1"])]
fn a_leaked_team_is_checked_too(world: &mut Team) -> pgas::Result<()> {
    row_of_roots(world).map(std::mem::forget)
}

#[pgas::test(pes = 2, fails_with = ["collective mismatch", "root = 0", "dropped the team"])]
fn a_call_that_only_its_root_makes_is_one(world: &mut Team) -> pgas::Result<()> {
    let mut team = world.split(Some(0), 0)?.unwrap();
    if team.rank() == 0 {
        team.broadcast(1u8, 0);
    }
    Ok(())
}

#[pgas::test(pes = 3)]
fn members_may_drop_a_team_early_or_late_or_never(world: &mut Team) -> pgas::Result<()> {
    let mut team = world.split(Some(0), 0)?;
    assert_eq!(team.as_mut().unwrap().broadcast(world.rank(), 1), 1);
    match world.rank() {
        0 => drop(team.take()),
        1 => std::mem::forget(team.take()),
        _ => {}
    }
    world.barrier();
    Ok(())
}
