//! Large copies on several cores.

use pgas::prelude::*;
use pgas_runtime::support::{CopyPolicy, set_copy_policy};

/// Where a copy is first offered, first threaded and first streamed.
const THRESHOLDS: [usize; 3] = [128 << 10, 512 << 10, 8 << 20];
const ROOM: usize = (8 << 20) + 200_000;

/// Puts and gets from private and from shared memory, and checks the bytes around them too.
fn check_copies(src: Frozen<'_, u8>, dst: Window<'_, u8>, target: usize, len: usize, [to, from]: [usize; 2]) {
    let (shared, mut found) = (&src.local()[from..][..len], vec![0; len + 128]);
    let expected = [&[0; 64][..to], shared, &[0; 128][to..]].concat();
    for source in [shared, &expected[to..][..len]] {
        dst.fill((target, 0), len + 128, 0);
        dst.put_slice((target, to), source);
        found.fill(0xff);
        dst.get_slice((target, 0), &mut found);
        assert!(found == expected, "{len} bytes from offset {from} to offset {to}");
    }
    dst.copy_from((target, 0), dst, (target, to), len);
    dst.get_slice((target, 0), &mut found[..len]);
    assert!(found[..len] == *shared, "{len} overlapping bytes");
}

#[pgas::test(pes = [1, 2, 5], on = [one_node], timeout = 300)]
fn every_policy_is_exact_at_odd_lengths_and_alignments(world: &mut Team) -> pgas::Result<()> {
    let (mut src, mut dst) = (world.alloc_each::<u8>(ROOM)?, world.alloc_each::<u8>(ROOM)?);
    let (me, pes) = (world.rank(), world.size());
    world
        .enter(src.as_local())
        .iter_mut()
        .zip((1..=251).cycle().skip(me))
        .for_each(|(byte, value)| *byte = value);
    let (src, dst) = world.enter((src.as_frozen(), dst.as_window()));
    let constants = [None, Some(3), Some(16)].map(CopyPolicy::Constant);
    for policy in [CopyPolicy::None, CopyPolicy::Static, CopyPolicy::Speculative].into_iter().chain(constants)
    {
        set_copy_policy(world, policy);
        for (round, len) in THRESHOLDS.into_iter().flat_map(|len| [len - 1, len, len + 100_003]).enumerate() {
            // In turn, one PE copies while the others wait and can help, and all copy at once.
            if round % 2 == 1 || me == round % pes {
                check_copies(src, dst, (me + 1) % pes, len, [round * 7 % 64, round * 13 % 64]);
            }
            world.barrier();
        }
    }
    Ok(())
}

#[pgas::test(pes = [2], on = [one_node], env = [("PGAS_COPY", "constant:2")])]
fn threads_of_one_pe_can_copy_at_once(world: &mut Team) -> pgas::Result<()> {
    let (mut src, mut dst) = (world.alloc_each::<u8>(1 << 20)?, world.alloc_each::<u8>(1 << 20)?);
    world.enter(src.as_local()).iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
    let (src, dst) = world.enter((src.as_frozen(), dst.as_window()));
    std::thread::scope(|scope| {
        for target in (0..2).filter(|_| world.rank() == 0) {
            scope.spawn(move || (0..100).for_each(|n| check_copies(src, dst, target, 900_001, [n % 64, n])));
        }
    });
    world.barrier();
    Ok(())
}
