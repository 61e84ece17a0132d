//! When the memory of arrays and teams is used again, and when it must not be.

use crate::model::numbered;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;

everywhere! {
    pes = 3;
    memory_stays_while_one_member_has_the_array,
}

fn memory_stays_while_one_member_has_the_array(world: &mut Team) -> pgas::Result<()> {
    let mut array = Some(numbered(world, 1000, Dist::Cyclic)?);
    let frozen = array.as_mut().map(|array| world.enter(array.as_frozen()));
    let allocate_over_it = |world: &mut Team| -> pgas::Result<()> {
        // Alone, a PE needs nobody's consent to an offset.
        let mut alone = world.split(Some(world.rank() as u32), 0)?.unwrap();
        let mut other = alone.alloc::<u64>(100, Dist::Blocked)?;
        alone.enter(other.as_local()).fill(u64::MAX);
        world.barrier();
        Ok(())
    };
    if world.rank() == 0 {
        allocate_over_it(world)?;
        assert!(frozen.unwrap().iter().eq(0..1000));
    } else {
        drop(array);
        allocate_over_it(world)?;
    }
    Ok(())
}

/// The nodes form a tree of three levels. Each round, another member is the last to drop the array.
#[test]
fn an_array_that_all_have_dropped_is_reused_by_the_next_allocation_on_many_nodes() {
    for seed in 0..2 {
        let sim = Sim { nodes: (0..29).map(|pe| pe % 19).collect(), ..Sim::new(29, 1, seed) };
        let reuse = |world: &mut Team, _: &_| {
            let mut addresses = std::collections::BTreeSet::new();
            for late in [0, 7, 18, 28] {
                let mut array = numbered(world, 29, Dist::Cyclic).unwrap();
                let frozen = world.enter(array.as_frozen());
                addresses.insert(frozen.part(world.rank()).unwrap().as_ptr());
                let kept = (world.rank() == late).then_some(array);
                let mut other = world.alloc::<u64>(29, Dist::Cyclic).unwrap();
                world.enter(other.as_local()).fill(u64::MAX);
                kept.iter().for_each(|array| assert!(array.frozen().iter().eq(0..29)));
            }
            assert_eq!(addresses.len(), 1);
        };
        sim.run(reuse).unwrap();
    }
}

/// The KiB of this process's heap and of shared memory that are resident.
fn resident() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let lines = status.lines().filter(|line| line.starts_with("RssAnon") || line.starts_with("RssShmem"));
    lines.map(|line| line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()).sum()
}

/// Without reuse, the arrays would pass the cap within 250 rounds, and a leak of 8 bytes a round would show.
///
/// A ring's pages become resident as it is first filled. So the inboxes are given time to wrap round, and libfabric's
/// completion queues, which are sized for 256 peers, are made small enough to.
#[pgas::test(
    pes = 3,
    on = [one_node, mixed],
    env = [("PGAS_HEAP_SIZE", "1M"), ("FI_UNIVERSE_SIZE", "8")],
    timeout = 600
)]
fn ten_thousand_teams_and_arrays_leave_memory_flat(world: &mut Team) -> pgas::Result<()> {
    let mut addresses = std::collections::BTreeSet::new();
    let mut resident_after = |rounds: usize| -> pgas::Result<usize> {
        for round in 0..rounds {
            let mut team = world.split(Some((world.rank() + round) as u32 / 2 % 2), 0)?.unwrap();
            let mut array = team.alloc_each::<usize>(512)?;
            let mine = team.enter(array.as_local());
            assert_eq!(std::mem::replace(&mut mine[511], round + 1), 0);
            addresses.insert(mine.as_ptr().addr());
        }
        Ok(resident())
    };
    let (before, after) = (resident_after(4200)?, resident_after(10_000)?);
    println!("{before} KiB before, {after} KiB after, {} addresses", addresses.len());
    assert!(after < before + 78 && addresses.len() < 10);
    Ok(())
}

/// Each array leaves a gap that no other fits. Passing all of those for every array would take many minutes.
#[pgas::test(pes = 1, on = one_node, timeout = 120)]
fn an_allocation_does_not_slow_down_with_the_number_of_live_arrays(world: &mut Team) -> pgas::Result<()> {
    (0..300_000).map(|_| world.alloc_each::<u8>(100)).collect::<pgas::Result<Vec<_>>>().map(drop)
}
