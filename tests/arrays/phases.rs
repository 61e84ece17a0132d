//! The phase that an array remembers, and lists of phases.

use crate::refusal::refused;
use pgas::prelude::*;
use pgas::upc::{self, IN_ALLSYNC, OUT_NOSYNC};

everywhere!(pes = [1, 3]; each_phase_gives_its_view_again, a_list_enters_any_number_of_arrays);

fn each_phase_gives_its_view_again(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let (mut array, right) = (world.alloc_each::<usize>(2)?, (me + 1) % pes);
    assert_eq!(array.local(), [0, 0]);
    array.local_mut().fill(me);

    world.enter(array.as_frozen());
    assert_eq!((array.local(), array.frozen().get((right, 1))), (&[me, me][..], right));
    world.enter(array.as_window());
    array.window().put((right, 0), 100 + right);
    world.enter(array.as_atomics());
    array.atomics().add((right, 1), 10);
    world.enter(array.as_local());
    assert_eq!(array.local_mut(), [100 + me, 10 + me]);
    Ok(())
}

fn a_list_enters_any_number_of_arrays(world: &mut Team) -> pgas::Result<()> {
    let mut arrays = (0..11).map(|_| world.alloc_each::<usize>(1)).collect::<pgas::Result<Vec<_>>>()?;
    let mut sum = world.alloc_each::<u32>(1)?;
    arrays.iter_mut().zip(1..).for_each(|(array, n)| array.local_mut()[0] = n);
    for len in [0, 1, 8, 9, 11] {
        let requests: Vec<_> = arrays[..len].iter_mut().map(Shared::as_frozen).collect();
        let (terms, [sum]) = world.enter((requests, [sum.as_local()]));
        sum[0] = terms.iter().map(|term| term.get(0) as u32).sum();
        assert_eq!(sum[0] as usize, len * (len + 1) / 2);
    }
    world.enter(vec![arrays[3].as_atomics().without_view(), sum.as_frozen().without_view()]);
    assert_eq!((arrays[3].atomics().load(0), sum.frozen().get(0), arrays[10].frozen().get(0)), (4, 66, 11));
    Ok(())
}

#[pgas::test(pes = 2, on = one_node)]
fn the_wrong_phase_is_refused_with_the_line_of_the_last_enter(world: &mut Team) -> pgas::Result<()> {
    world.end_job_on_panic(false);
    let message = |call: &str, needed: &str, found: &str, (line, column): (u32, u32)| {
        let first = needed.split(' ').next().unwrap();
        format!(
            "`{call}()` needs the {needed} phase, but the array has been in the {found} at {}:{line}:{column}: every \
             member must first call `enter(array.as_{first}())`",
            file!()
        )
    };
    let (mut array, made) = (world.alloc_each::<u64>(1)?, (line!(), 36));
    // Asking changes nothing, and nor does an `enter` that is refused.
    let _ = array.as_window();
    let mut other = world.split(Some(0), 0)?.unwrap();
    let wrong_team = "`enter` was called on another team than the one that allocated the array";
    refused(wrong_team, || _ = other.enter(array.as_window()));
    let new = "local phase since its allocation";
    refused(&message("frozen", "frozen", new, made), || _ = array.frozen());
    refused(&message("window", "window", new, made), || _ = array.window());
    refused(&message("atomics", "atomics", new, made), || _ = array.atomics());

    let (_, entered) = (world.enter(array.as_frozen()), (line!(), 31));
    let frozen = "frozen phase since the `enter`";
    refused(&message("local_mut", "local", frozen, entered), || _ = array.local_mut());
    refused(&message("window", "window", frozen, entered), || _ = array.window());

    let (_, entered) = (world.enter(array.as_window()), (line!(), 31));
    let window = "window phase since the `enter`";
    refused(&message("local", "local or the frozen", window, entered), || _ = array.local());
    refused(&message("atomics", "atomics", window, entered), || _ = array.atomics());
    Ok(())
}

#[test]
fn a_pending_collective_of_another_team_is_over_before_the_local_phase() {
    crate::jobs::simulate(|world| {
        let (mut array, mut other) = (world.alloc_each::<usize>(2)?, world.split(Some(0), 0)?.unwrap());
        array.local_mut()[0] = 7 + world.rank();
        world.enter(array.as_window());
        let (to, from) = ((array.window(), 1), (array.window(), 0));
        upc::broadcast(&mut other, to, from, 1, 0, IN_ALLSYNC | OUT_NOSYNC);
        world.enter(vec![array.as_local()]);
        assert_eq!(array.local()[1], 7);
        Ok(())
    });
}

#[test]
fn lists_that_differ_only_far_down_are_a_mismatch() {
    let failure = pgas_runtime::sim::Sim::new(2, 1, 0).run(|world, _| {
        let mut arrays: Vec<_> = (0..12).map(|_| world.alloc_each::<u8>(1).unwrap()).collect();
        arrays.swap(10, 10 + world.rank());
        world.enter(arrays[..11].iter_mut().map(Shared::as_local).collect::<Vec<_>>());
    });
    let cause = failure.unwrap_err().cause;
    assert!(cause.contains("mismatch") && cause.contains("array #7.as_local(), and 4 more)"), "{cause}");
}
