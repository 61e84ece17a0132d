//! Operations that are started together, and completed one at a time or all at once.

use crate::model::{dists, numbered};
use crate::refusal::refused;
use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    gets_complete_one_at_a_time_or_together,
    a_completed_put_has_arrived,
    a_panic_in_the_scope_still_completes_its_gets,
    many_fetching_atomics_overlap,
}

fn gets_complete_one_at_a_time_or_together(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let mut array = numbered(world, 6000, dist)?;
        let (frozen, mut all) = (world.enter(array.as_frozen()), vec![0; 6000]);
        pgas::nonblocking(|scope| {
            let pieces = all.chunks_mut(1000).zip((0..).step_by(1000));
            let mut requests = Vec::from_iter(pieces.map(|(piece, at)| scope.get_slice(frozen, at, piece)));
            assert_eq!(requests.remove(5).wait(), Vec::from_iter(5000..6000));
            while !requests[3].is_complete() {}
            assert_eq!(requests.remove(3).wait(), Vec::from_iter(3000..4000));
            std::mem::forget(requests);
        });
        assert!(all.into_iter().eq(0..6000));
    }
    Ok(())
}

/// Another PE reads the data, and by another path, so nothing but completion puts it before the flag.
fn a_completed_put_has_arrived(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut flags = world.alloc_each::<u64>(1)?;
    let (flags, mut round) = (world.enter(flags.as_atomics()), 0);
    for dist in [Dist::Blocked, Dist::Cyclic] {
        let mut data = world.alloc::<u64>(2000 * pes, dist)?;
        let data = world.enter(data.as_window());
        for len in [1, 2 * pes, 2000].into_iter().flat_map(|len| [len; 6]) {
            round += 1;
            let (mut values, tell) = (vec![round; len], || flags.store(((me + 1) % pes, 0), round));
            pgas::nonblocking(|scope| {
                let request = scope.put_slice(data, (me + 2) % pes * 2000, &values);
                match round % 3 {
                    0 => return,
                    1 => _ = request.wait(),
                    _ => while !request.is_complete() {},
                }
                tell();
            });
            tell();
            flags.wait_until(0, |flag| flag == round);
            data.get_slice((me + 1) % pes * 2000, &mut values);
            assert_eq!(values, vec![round; len]);
            world.barrier();
        }
    }
    Ok(())
}

fn a_panic_in_the_scope_still_completes_its_gets(world: &mut Team) -> pgas::Result<()> {
    for dist in [Dist::Blocked, Dist::Cyclic] {
        let mut array = numbered(world, 20_000, dist)?;
        let (frozen, mut all) = (world.enter(array.as_frozen()), vec![0; 20_000]);
        refused("stop", || {
            pgas::nonblocking(|scope| {
                scope.get_slice(frozen, 0, &mut all);
                panic!("stop");
            })
        });
        assert!(all.into_iter().eq(0..20_000));
    }
    Ok(())
}

fn many_fetching_atomics_overlap(world: &mut Team) -> pgas::Result<()> {
    let mut counters = world.alloc::<u32>(100, Dist::Cyclic)?;
    let (counters, mut tickets) = (world.enter(counters.as_atomics()), [0; 100]);
    pgas::nonblocking(|scope| {
        for (index, ticket) in tickets.iter_mut().enumerate() {
            scope.fetch_add(counters, index, 1, ticket);
        }
    });
    let mut taken = tickets.map(|ticket| 1u32 << ticket);
    world.all_reduce_slice(&mut taken, |a, b| a | b);
    assert_eq!(taken, [(1 << world.size()) - 1; 100]);
    Ok(())
}
