//! Splitting teams, and arrays on them.

use crate::model::{assert_holds, numbered};
use crate::refusal::refused;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;

everywhere! {
    pes = [1, 5];
    split_ranks_by_key_and_then_by_rank,
    strided_splits_go_either_way,
    a_grid_has_rows_and_columns,
    bad_splits_are_refused,
    an_array_belongs_to_its_team_and_outlives_it,
}

/// Checks a team against its members' ranks in `parent`: by translation, by a collective, and by an array.
#[track_caller]
pub fn assert_members(team: &mut Team, parent: &pgas::Handle, members: &[usize]) -> pgas::Result<()> {
    assert_eq!((team.size(), members[team.rank()]), (members.len(), parent.rank()));
    assert!((0..team.size()).all(|rank| team.translate(rank, parent) == Some(members[rank])));
    for rank in 0..parent.size() {
        assert_eq!(parent.translate(rank, team), members.iter().position(|&member| member == rank));
    }
    assert_eq!(team.all_gather(parent.rank()), members);
    let mut array = team.alloc::<usize>(team.size(), Dist::Cyclic)?;
    let last = team.size() - 1;
    team.enter(array.as_window()).put((last - team.rank(), 0), parent.rank());
    assert_holds(team, &mut array, &Vec::from_iter(members.iter().rev().copied()));
    Ok(())
}

fn split_ranks_by_key_and_then_by_rank(world: &mut Team) -> pgas::Result<()> {
    let (me, parent) = (world.rank(), world.handle());
    let colors = [Some(u32::MAX), Some(0), Some(u32::MAX), None, Some(u32::MAX), Some(0), Some(u32::MAX)];
    let keys = [i64::MAX, 3, -1, 0, -1, 3, i64::MIN];
    let mut members = if me % 2 == 0 { vec![6, 2, 4, 0] } else { vec![1, 5] };
    members.retain(|&pe| pe < world.size());
    match world.split(colors[me], keys[me])? {
        Some(mut team) => assert_members(&mut team, &parent, &members)?,
        None => assert_eq!(me, 3),
    }
    assert!(world.split(None, 0)?.is_none());
    Ok(())
}

fn strided_splits_go_either_way(world: &mut Team) -> pgas::Result<()> {
    let (last, parent) = (world.size() - 1, world.handle());
    let cases = [
        (0, 2, Vec::from_iter((0..=last).step_by(2))),
        (last, -3, Vec::from_iter((0..=last).rev().step_by(3))),
        (last, 0, vec![last]),
        (0, 1, vec![]),
    ];
    for (start, stride, members) in cases {
        let team = world.split_strided(start, stride, members.len())?;
        assert_eq!(team.is_some(), members.contains(&world.rank()));
        team.map_or(Ok(()), |mut team| assert_members(&mut team, &parent, &members))?;
    }
    Ok(())
}

fn a_grid_has_rows_and_columns(world: &mut Team) -> pgas::Result<()> {
    let (me, parent) = (world.rank(), world.handle());
    for columns in [1, 3, usize::MAX] {
        let (mut row, mut column) = world.split_2d(columns)?;
        let all = 0..parent.size();
        assert_members(
            &mut row,
            &parent,
            &Vec::from_iter(all.clone().filter(|pe| pe / columns == me / columns)),
        )?;
        assert_members(&mut column, &parent, &Vec::from_iter(all.filter(|pe| pe % columns == me % columns)))?;
    }
    Ok(())
}

fn bad_splits_are_refused(world: &mut Team) -> pgas::Result<()> {
    let (pes, handle) = (world.size(), world.handle());
    for (start, stride, size) in [(pes, 1, 1), (0, 1, usize::MAX), (0, 0, 2), (0, -1, 2), (0, isize::MAX, 3)]
    {
        let message = format!(
            "{size} ranks from {start} with stride {stride} are not different ranks of a team of {pes}"
        );
        refused(&message, || world.split_strided(start, stride, size));
    }
    refused("a grid needs at least one column", || world.split_2d(0));
    refused(&format!("rank {pes} is out of range for a team of {pes} PEs"), || world.translate(pes, &handle));
    Ok(())
}

fn an_array_belongs_to_its_team_and_outlives_it(world: &mut Team) -> pgas::Result<()> {
    let mut twin = world.split(Some(0), 0)?.unwrap();
    let mut array = numbered(&mut twin, 100, Dist::Cyclic)?;
    let message = "`enter` was called on another team than the one that allocated the array";
    refused(message, || _ = world.enter(array.as_local()));
    let frozen = twin.enter(array.as_frozen());
    drop(twin);
    let mut next = world.alloc_each::<u64>(1000)?;
    world.enter(next.as_local()).fill(u64::MAX);
    world.barrier();
    assert!(frozen.iter().eq(0..100));
    Ok(())
}

#[test]
fn a_node_team_has_the_nodes_pes_however_they_were_dealt() {
    let nodes = vec![0, 1, 0, 2, 1, 0];
    let job = Sim { nodes: nodes.clone(), ..Sim::new(6, 1, 0) }.run(|world, _| {
        let members = Vec::from_iter((0..6).filter(|&pe| nodes[pe] == nodes[world.rank()]));
        assert_members(&mut world.split_by_node().unwrap(), &world.handle(), &members).unwrap();
    });
    job.unwrap();
}

#[pgas::test(pes = 3, on = mixed)]
fn real_nodes_are_dealt_in_blocks(world: &mut Team) -> pgas::Result<()> {
    let members: &[usize] = if world.rank() < 2 { &[0, 1] } else { &[2] };
    assert_members(&mut world.split_by_node()?, &world.handle(), members)
}

#[pgas::test(pes = 3, on = one_node)]
fn thousands_of_teams_live_at_once(world: &mut Team) -> pgas::Result<()> {
    let me = world.rank();
    let mut teams = Vec::new();
    for number in 0..3000 {
        teams.push(world.split(Some((me == number % 3).into()), 0)?.unwrap());
    }
    for (number, team) in teams.iter_mut().enumerate() {
        let expected = if me == number % 3 { me } else { 3 - number % 3 };
        assert_eq!(team.all_reduce(me, |a, b| a + b), expected);
    }
    Ok(())
}
