//! The distributed lock.

use crate::model::assert_holds;
use crate::refusal::refused;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use pgas_runtime::support::{now, wait_for_time};
use std::time::Duration;

everywhere! {
    pes = [1, 3];
    holders_exclude_each_other_and_see_earlier_writes,
    try_lock_fails_exactly_while_the_lock_is_held,
    relocking_and_unlocking_without_the_lock_panic,
}
under_restrictions!(with_the_adapters_atomics, "nic_atomics");

fn holders_exclude_each_other_and_see_earlier_writes(world: &mut Team) -> pgas::Result<()> {
    let pes = world.size();
    let (lock, mut counts) = (world.new_lock()?, world.alloc_each::<usize>(1)?);
    let window = world.enter(counts.as_window());
    for round in 0..20 {
        if round % 3 != 0 || !lock.try_lock() {
            lock.lock();
        }
        (0..pes).for_each(|pe| window.put(pe, window.get(pe) + 1));
        lock.unlock();
    }
    assert_holds(world, &mut counts, &vec![20 * pes; pes]);
    Ok(())
}

fn try_lock_fails_exactly_while_the_lock_is_held(world: &mut Team) -> pgas::Result<()> {
    let (lock, other) = (world.new_lock()?, world.new_lock()?);
    for holder in 0..world.size() {
        let holds = world.rank() == holder;
        assert!(!holds || lock.try_lock());
        world.barrier();
        assert!(!lock.try_lock());
        if world.rank() == (holder + 1) % world.size() {
            assert!(other.try_lock(), "locks are independent");
            other.unlock();
        }
        world.barrier();
        holds.then(|| lock.unlock());
        world.barrier();
    }
    Ok(())
}

fn relocking_and_unlocking_without_the_lock_panic(world: &mut Team) -> pgas::Result<()> {
    let lock = world.new_lock()?;
    refused("this thread does not hold the lock", || lock.unlock());
    lock.lock();
    refused("this thread holds the lock already", || lock.lock());
    lock.unlock();
    Ok(())
}

/// In simulated time, the PEs ask far apart while PE 0 holds the lock. It asks again as soon as it has unlocked.
#[test]
fn the_lock_is_granted_in_the_order_of_asking() {
    const TURNS: [u32; 6] = [6, 3, 1, 5, 2, 4];
    for seed in 0..4 {
        let turns = Sim::new(6, 2, seed).run(|world, _| {
            let (lock, mut served) = (world.new_lock().unwrap(), world.alloc::<u32>(1, Dist::On(0)).unwrap());
            let (served, is_first) = (world.enter(served.as_atomics()), world.rank() == 0);
            is_first.then(|| lock.lock());
            world.barrier();
            wait_for_time(world, now(world) + Duration::from_secs(1) * TURNS[world.rank()]);
            is_first.then(|| lock.unlock());
            lock.lock();
            let turn = served.fetch_add(0, 1) + 1;
            lock.unlock();
            turn
        });
        assert_eq!(turns.unwrap(), TURNS);
    }
}
