//! The edges of arrays: nothing at all, less than one element for each PE, and positions outside.

use crate::model::{assert_holds, dists, numbered};
use crate::refusal::refused;
use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    zero_lengths_work_everywhere,
    arrays_shorter_than_the_team_work,
    an_index_out_of_range_names_itself_the_length_and_the_line,
    a_run_out_of_range_is_refused_before_anything_is_written,
    lengths_that_overflow_are_refused,
    a_foreign_pointer_is_refused,
    a_bad_distribution_is_refused,
}

fn zero_lengths_work_everywhere(world: &mut Team) -> pgas::Result<()> {
    let (me, last) = (world.rank(), world.size() - 1);
    let mut flags = world.alloc_each::<u64>(1)?;
    let flags = world.enter(flags.as_atomics());
    for (len, dist) in dists(world).into_iter().flat_map(|dist| [(0, dist), (5, dist)]) {
        let mut array = numbered(world, len, dist)?;
        let window = world.enter(array.as_window());
        let end = (last, window.layout().part_len(last));
        macro_rules! at_each {
            ($($at:expr),*) => {$(
                window.put_slice($at, &[]);
                window.get_slice($at, &mut []);
                window.fill($at, 0, 9);
                window.copy_from($at, window, $at, 0);
                window.put_signal($at, &[], flags, (me, 0), Signal::Add(1));
                for (count, block) in [(0, 4), (usize::MAX, 0)] {
                    let shape = Strided { count, block, local_stride: 7, remote_stride: 7 };
                    window.put_strided($at, &[], shape);
                    window.get_strided($at, &mut [], shape);
                }
                pgas::nonblocking(|scope| {
                    scope.put_slice(window, $at, &[]).wait();
                    assert!(scope.get_slice(window, $at, &mut []).is_complete());
                });
            )*};
        }
        at_each!(len, end, window.ptr(0));
        window.scatter(&[0; 0], &[]);
        window.gather(&[0; 0], &mut []);
        assert_eq!(world.enter(array.as_frozen()).iter().count(), len);
        assert_holds(world, &mut array, &[0, 1, 2, 3, 4][..len]);
    }
    assert_eq!(flags.load((me, 0)), 2 * 4 * 3, "a signal without data still arrives");

    let nothing = world.alloc_each::<u64>(0)?;
    assert!(nothing.is_empty() && world.new_arena(&nothing)?.alloc().is_none());
    forall!((index, _) in nothing => assert!(index < nothing.len()));
    Ok(())
}

fn arrays_shorter_than_the_team_work(world: &mut Team) -> pgas::Result<()> {
    let (pes, len) = (world.size(), world.size().div_ceil(2));
    for dist in dists(world) {
        let mut array = numbered(world, len, dist)?;
        let frozen = world.enter(array.as_frozen());
        assert!(frozen.iter().eq(0..len as u64));
        assert_eq!(world.all_reduce(frozen.local().len(), |a, b| a + b), len);

        let window = world.enter(array.as_window());
        if world.rank() == pes - 1 {
            window.put_slice(0, &vec![100; len]);
        }
        let atomics = world.enter(array.as_atomics());
        (0..len).for_each(|index| atomics.add(index, 1));
        assert_holds(world, &mut array, &vec![100 + pes as u64; len]);
    }
    Ok(())
}

fn an_index_out_of_range_names_itself_the_length_and_the_line(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let (mut array, mut words) = (numbered(world, 10, Dist::On(0))?, numbered(world, 10, Dist::On(0))?);
    let (window, atomics) = world.enter((array.as_window(), words.as_atomics()));
    let layout = window.layout();

    let message = "index 10 is out of range for an array of length 10";
    refused(message, || window.get(10));
    refused(message, || window.put(10, 1));
    refused(message, || window.gather(&[0, 10], &mut [0; 2]));
    refused(message, || window.scatter(&[10], &[1]));
    refused(message, || window.put_signal(0, &[1], atomics, 10, Signal::Set(1)));
    refused(message, || atomics.load(10));
    refused(message, || atomics.add(10, 1));
    refused(message, || atomics.fetch_max(10, 1));
    refused(message, || atomics.compare_exchange(10, 0, 1));
    refused(message, || layout.owner(10));
    refused(message, || layout.phase(10));
    let mut old = 0;
    refused(message, || pgas::nonblocking(|scope| _ = scope.fetch_add(atomics, 10, 1, &mut old)));
    refused("index 11 is out of range for an array of length 10", || window.ptr(11));

    let (len, last) = (if pes == 1 { 10 } else { 0 }, pes - 1);
    let message = &format!("offset {len} is out of range for PE {last}'s part, of length {len}");
    refused(message, || window.get((last, len)));
    refused(message, || atomics.store((last, len), 1));
    refused(message, || window.ptr((last, len)));
    refused(message, || layout.global_index(last, len));

    let len = layout.part_len(me);
    let message = &format!("offset {len} is out of range for PE {me}'s part, of length {len}");
    refused(message, || atomics.wait_until(len, |_| true));
    refused(message, || atomics.wait_until_any([len], |_, _| true));
    refused(message, || atomics.test_all([len], |_, _| true));

    let message = &format!("PE {pes} is out of range for a team of {pes} PEs");
    refused(message, || window.put((pes, 0), 1));
    refused(message, || window.put_slice((pes, 0), &[]));
    refused(message, || window.quiet_toward(pes));
    let frozen = world.enter(array.as_frozen());
    refused(message, || frozen.part(pes));
    assert!(frozen.iter().eq(0..10));
    Ok(())
}

fn a_run_out_of_range_is_refused_before_anything_is_written(world: &mut Team) -> pgas::Result<()> {
    let mut array = numbered(world, 10, Dist::Cyclic)?;
    let window = world.enter(array.as_window());
    let every_other = Strided { count: 2, block: 1, local_stride: 1, remote_stride: 2 };

    let message = "3 elements from index 8 are out of range for an array of length 10";
    refused(message, || window.put_slice(8, &[99; 3]));
    refused(message, || window.get_slice(window.ptr(8), &mut [0; 3]));
    refused(message, || window.fill(8, 3, 99));
    refused(message, || window.copy_from(8, window, 0, 3));
    refused(message, || window.copy_from(0, window, 8, 3));
    refused(message, || window.put_strided(8, &[99; 2], every_other));
    refused(message, || pgas::nonblocking(|scope| _ = scope.put_slice(window, 8, &[99; 3])));
    refused(message, || pgas::nonblocking(|scope| _ = scope.put_strided(window, 8, &[99; 2], every_other)));
    refused(message, || window.accumulate(8, &[99; 3]));
    refused(message, || window.accumulate_scaled(8, 2, &[99; 3]));
    refused(message, || window.accumulate_strided(8, &[99; 2], every_other));
    let mut flags = world.alloc::<u64>(1, Dist::On(0))?;
    let (flags, set) = (world.enter(flags.as_atomics()), Signal::Set(1));
    refused(message, || window.put_strided_signal(8, &[99; 2], every_other, flags, 0, set));
    let message = "index 1 is out of range for an array of length 1";
    refused(message, || window.put_strided_signal(0, &[99; 2], every_other, flags, 1, set));

    let len = 10usize.div_ceil(world.size());
    let message = &format!("{len} elements from offset 1 are out of range for PE 0's part, of length {len}");
    refused(message, || window.put_slice((0, 1), &vec![99; len]));

    let message = &format!("{every_other:?} needs a slice of 2 elements, and this one has 1");
    refused(message, || window.get_strided(0, &mut [0], every_other));
    refused("2 positions, but 1 elements", || window.scatter(&[0, 1], &[99]));
    refused("2 positions, but room for 1 elements", || window.gather(&[0, 1], &mut [0]));
    assert_holds(world, &mut array, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    Ok(())
}

fn lengths_that_overflow_are_refused(world: &mut Team) -> pgas::Result<()> {
    const MAX: usize = usize::MAX;
    let mut array = numbered(world, 10, Dist::BlockCyclic(MAX))?;
    let window = world.enter(array.as_window());
    let outside = |what: String| format!("{what} out of range for an array of length 10");
    refused(&outside(format!("index {MAX} is")), || window.get(MAX));
    refused(&outside(format!("2 elements from index {MAX} are")), || window.put_slice(MAX, &[1; 2]));
    let message = &outside(format!("{MAX} elements from index 1 are"));
    refused(message, || window.fill(1, MAX, 0));
    // The strides wrap round to 0.
    let shape = Strided { count: 3, block: 1, local_stride: 1, remote_stride: 1 << 63 };
    refused(message, || window.put_strided(1, &[1; 3], shape));

    // With one block, the strides are never used.
    window.put_strided(9, &[9], Strided { count: 1, block: 1, local_stride: MAX, remote_stride: MAX });
    assert_holds(world, &mut array, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);

    // The sizes in bytes wrap round to 0.
    for dist in dists(world) {
        assert!(
            world.alloc::<u64>(world.size() << 61, dist).is_err() && world.alloc::<u8>(MAX, dist).is_err()
        );
    }
    assert!(world.alloc_each::<u8>(MAX / world.size() + (world.size() > 1) as usize).is_err());
    Ok(())
}

fn a_foreign_pointer_is_refused(world: &mut Team) -> pgas::Result<()> {
    let mut alone = world.split(Some(world.rank() as u32), 0)?.unwrap();
    let dropped = numbered(world, 10, Dist::Cyclic)?.ptr(0);
    // It takes the dropped array's memory.
    let mut array = numbered(world, 10, Dist::Cyclic)?;
    let (next, private) = (numbered(world, 10, Dist::Cyclic)?, numbered(&mut alone, 10, Dist::Cyclic)?);
    let window = world.enter(array.as_window());

    let message = "the GlobalPtr belongs to another array, or is out of range for this one, of length 10";
    for pointer in [dropped, next.ptr(0), private.ptr(0), window.ptr(0) - 1, window.ptr(0) + 11] {
        assert_eq!(window.index_of(pointer), None);
        refused(message, || window.put(pointer, 1));
        refused(message, || window.get_slice(pointer, &mut [0; 2]));
    }
    refused("index 10 is out of range for an array of length 10", || window.get(window.ptr(10)));
    refused("the GlobalPtr is null", || window.get(GlobalPtr::null()));
    Ok(())
}

fn a_bad_distribution_is_refused(world: &mut Team) -> pgas::Result<()> {
    let pes = world.size();
    let message = "the block size is 0: use Dist::On(pe) to put everything on one PE";
    refused(message, || world.alloc::<u8>(1, Dist::BlockCyclic(0)));
    let message = &format!("Dist::On({pes}) is out of range for a team of {pes} PEs");
    refused(message, || world.alloc::<u8>(1, Dist::On(pes)));
    Ok(())
}
