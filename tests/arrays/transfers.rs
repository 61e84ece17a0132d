//! Transfers whose edge cases a random program seldom meets.

use crate::model::{assert_holds, dists, numbered};
use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    a_long_copy_may_overlap_its_source,
    a_copy_joins_two_other_pes,
    a_long_fill_ends_where_it_should,
    a_tile_moves_between_matrices_of_different_widths,
    whoever_sees_a_signal_sees_its_data,
    quiet_toward_a_pe_completes_what_went_there,
}

/// More elements than the runtime moves through a buffer at a time.
const LONG: usize = 40_000;

fn a_long_copy_may_overlap_its_source(world: &mut Team) -> pgas::Result<()> {
    let (len, last) = (LONG + 10, world.size() - 1);
    for dist in dists(world) {
        let (mut array, mut expected) = (numbered(world, len, dist)?, Vec::from_iter(0..len as u64));
        let window = world.enter(array.as_window());
        for (to, from) in [(7, 2), (1, 9)] {
            expected.copy_within(from..from + LONG, to);
            if world.rank() == 0 {
                window.copy_from(to, window, from, LONG);
            }
        }
        if dist == Dist::On(last) {
            expected.copy_within(0..LONG, 3);
            expected.copy_within(0..LONG, 4);
            if world.rank() == 0 {
                window.copy_from((last, 3), window, 0, LONG);
                window.copy_from((last, 4), window, (last, 0), LONG);
            }
        }
        assert_holds(world, &mut array, &expected);
    }
    Ok(())
}

fn a_copy_joins_two_other_pes(world: &mut Team) -> pgas::Result<()> {
    let pes = world.size();
    let mut source = numbered(world, LONG * pes, Dist::Blocked)?;
    let mut target = world.alloc_each::<u64>(LONG)?;
    let (from, to) = world.enter((source.as_frozen(), target.as_window()));
    to.copy_from(((world.rank() + 1) % pes, 0), from, ((world.rank() + 2) % pes, 0), LONG);
    let expected = Vec::from_iter((0..LONG * pes).map(|index| ((index + LONG) % (LONG * pes)) as u64));
    assert_holds(world, &mut target, &expected);
    Ok(())
}

fn a_long_fill_ends_where_it_should(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let (mut array, mut expected) = (world.alloc::<u64>(LONG + 9, dist)?, vec![0; LONG + 9]);
        let window = world.enter(array.as_window());
        if world.rank() == 0 {
            window.fill(4, LONG, 0x0102_0304_0506_0708);
        }
        expected[4..][..LONG].fill(0x0102_0304_0506_0708);
        assert_holds(world, &mut array, &expected);
    }
    Ok(())
}

fn a_tile_moves_between_matrices_of_different_widths(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let mut matrix = numbered(world, 10 * 10, dist)?;
        let (frozen, mut tile) = (world.enter(matrix.as_frozen()), [0; 3 * 3]);
        frozen.get_strided(47, &mut tile, Strided { count: 3, block: 2, local_stride: 3, remote_stride: 10 });
        assert_eq!(tile, [47, 48, 0, 57, 58, 0, 67, 68, 0]);
    }
    Ok(())
}

fn whoever_sees_a_signal_sees_its_data(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let (left, right) = ((me + pes - 1) % pes, (me + 1) % pes);
    let mut flags = world.alloc_each::<u64>(2)?;
    let (flags, mut round) = (world.enter(flags.as_atomics()), 0);
    // Under the cyclic layout, most of the data goes to other PEs than the signal.
    for dist in [Dist::Blocked, Dist::Cyclic] {
        let mut inboxes = world.alloc::<u64>(3000 * pes, dist)?;
        let inboxes = world.enter(inboxes.as_window());
        let whole = [1, 3, 100, 3000, 2, 1500].map(|len| (len, 0));
        for (len, block) in whole.into_iter().chain([(3, 1), (3000, 1000), (1500, 2), (0, 1)]) {
            round += 1;
            let signal = if round % 2 == 0 { Signal::Set(round) } else { Signal::Add(1) };
            let (at, values, word) = (3000 * right, vec![round; len], (right, 0));
            // Every block comes from the start of `values`.
            let shape = Strided { count: len / block.max(1), block, local_stride: 0, remote_stride: block };
            match block {
                0 => inboxes.put_signal(at, &values, flags, word, signal),
                _ => inboxes.put_strided_signal(at, &values, shape, flags, word, signal),
            }
            assert_eq!(flags.wait_until(0, |flag| flag >= round), round);
            let mut arrived = vec![0; len];
            inboxes.get_slice(3000 * me, &mut arrived);
            assert_eq!(arrived, vec![round; len]);

            flags.store((left, 1), round);
            flags.wait_until(1, |read| read == round);
        }
    }
    Ok(())
}

/// PE 0 writes to the last PE and tells PE 1, which has another path to the data.
fn quiet_toward_a_pe_completes_what_went_there(world: &mut Team) -> pgas::Result<()> {
    let (last, reader) = (world.size() - 1, 1 % world.size());
    let (mut data, mut flags) = (world.alloc::<u64>(1, Dist::On(last))?, world.alloc_each::<u64>(1)?);
    let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
    for round in 1..=40 {
        if world.rank() == 0 {
            data.put(0, round);
            data.quiet_toward(last);
            flags.store((reader, 0), round);
        }
        if world.rank() == reader {
            flags.wait_until(0, |flag| flag == round);
            assert_eq!(data.get(0), round);
        }
        world.barrier();
    }
    Ok(())
}
