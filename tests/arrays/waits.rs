//! Waits and tests on one, all, any or some words.

use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    tests_tell_which_words_meet_the_condition,
    no_words_are_no_reason_to_wait,
    waits_return_as_the_words_arrive,
    a_test_in_a_loop_makes_progress,
    a_wait_follows_the_threads_own_writes,
}
under_restrictions!(with_the_adapters_atomics, "nic_atomics");

fn tests_tell_which_words_meet_the_condition(world: &mut Team) -> pgas::Result<()> {
    let mut words = world.alloc_each::<i32>(5)?;
    world.enter(words.as_local()).copy_from_slice(&[-1, 4, 0, 3, -7]);
    let (words, positive) = (world.enter(words.as_atomics()), |_, value| value > 0);
    assert_eq!([1, 4].map(|offset| words.test(offset, |value| value < 0)), [None, Some(-7)]);
    assert_eq!([words.test_all([1, 3], positive), words.test_all(1..4, positive)], [true, false]);
    assert_eq!([words.test_any(2..5, positive), words.test_any([0, 2], positive)], [Some(3), None]);
    assert_eq!(words.test_some((0..5).rev(), positive), [3, 1]);
    assert_eq!(words.test_some(0..5, |offset, value| offset as i32 == value), [3]);
    assert_eq!(words.wait_until_some(0..5, positive), [1, 3]);
    Ok(())
}

fn no_words_are_no_reason_to_wait(world: &mut Team) -> pgas::Result<()> {
    let mut words = world.alloc_each::<i32>(0)?;
    let (words, never) = (world.enter(words.as_atomics()), |_, _| false);
    words.wait_until_all([], never);
    assert_eq!((words.wait_until_any([], never), words.test_any([], never)), (None, None));
    assert_eq!((words.wait_until_some([], never), words.test_some([], never)), (vec![], vec![]));
    assert!(words.test_all([], never));
    Ok(())
}

/// Each PE has three sets of words, with one in each for every sender.
fn waits_return_as_the_words_arrive(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut words = world.alloc_each::<i32>(3 * pes)?;
    let words = world.enter(words.as_atomics());
    let send = |set: usize| (0..pes).for_each(|pe| words.store((pe, set * pes + me), 1 + me as i32));
    let arrived = |offset: usize, value| value == 1 + (offset % pes) as i32;

    send(0);
    words.wait_until_all(0..pes, arrived);
    assert!(words.test_all(0..pes, arrived));
    for set in [1, 2] {
        send(set);
        let mut missing = Vec::from_iter(set * pes..(set + 1) * pes);
        while !missing.is_empty() {
            let found = match set {
                1 => vec![words.wait_until_any(missing.clone(), arrived).unwrap()],
                _ => words.wait_until_some(missing.clone(), arrived),
            };
            assert!(!found.is_empty() && found.iter().all(|offset| missing.contains(offset)));
            assert!(words.test_all(found.clone(), arrived));
            missing.retain(|offset| !found.contains(offset));
        }
    }
    Ok(())
}

fn a_test_in_a_loop_makes_progress(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut token = world.alloc_each::<i32>(1)?;
    let token = world.enter(token.as_atomics());
    if me == 0 {
        token.store(1 % pes, 1);
    }
    let hops = std::iter::repeat_with(|| token.test(0, |hops| hops > 0)).flatten().next().unwrap();
    assert_eq!(hops as usize, if me == 0 { pes } else { me });
    if me != 0 {
        token.store((me + 1) % pes, hops + 1);
    }
    Ok(())
}

/// Resetting a flag and waiting for it again must not find the old value, also where the reset takes the network.
fn a_wait_follows_the_threads_own_writes(world: &mut Team) -> pgas::Result<()> {
    let mut words = world.alloc_each::<i32>(1)?;
    let (words, mine) = (world.enter(words.as_atomics()), (world.rank(), 0));
    for round in 1..=20 {
        words.store(mine, round);
        assert_eq!(words.wait_until(0, |_| true), round);
        words.store(mine, -round);

        assert!(words.test_all([0], |_, value| value == -round));
        words.store(mine, 0);
        assert_eq!(words.test(0, |_| true), Some(0));
    }
    Ok(())
}
