//! Many threads on RMA.

use crate::panic_of;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

const THREADS: usize = 8;
const ROUNDS: u64 = 60;
const WORDS: usize = 700;

/// Each thread passes messages to its twin on the next PE: on its own context, on a private one, or on a shared one.
fn data_precedes_the_flag_while_threads_come_and_go(world: &mut Team) {
    let (me, pes) = (world.rank(), world.size());
    let mut data = world.alloc_each::<u64>(THREADS * WORDS).unwrap();
    let (mut flags, mut total) =
        (world.alloc_each::<u64>(2 * THREADS).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (data, flags, total) = world.enter((data.as_window(), flags.as_atomics(), total.as_atomics()));
    let (handle, shared, finished) = (&world.handle(), &world.context(), &AtomicUsize::new(0));
    let (next, previous) = ((me + 1) % pes, (me + pes - 1) % pes);

    let converse = move |twin: usize| {
        for round in 1..=ROUNDS {
            let mut words = vec![round; if round % 2 == 0 { WORDS } else { 2 }];
            data.put_slice((next, twin * WORDS), &words);
            total.add((next, 0), 1);
            data.quiet();
            flags.store((next, twin), round);

            flags.wait_until(twin, |flag| flag == round);
            data.get_slice((me, twin * WORDS), &mut words);
            assert!(words.iter().all(|&word| word == round), "the flag overtook the data");
            flags.store((previous, THREADS + twin), round);
            flags.wait_until(THREADS + twin, |seen| seen == round);
        }
        finished.fetch_add(1, Relaxed);
    };
    let passers_by = thread::scope(|scope| {
        for twin in 0..THREADS {
            scope.spawn(move || match twin % 4 {
                0 => converse(twin),
                1 => handle.context().run(|| converse(twin)),
                _ => shared.run(|| converse(twin)),
            });
        }
        // These end with their operations in flight.
        let pass_by = || scope.spawn(|| (0..pes).for_each(|pe| total.add((pe, 0), 1))).join();
        (0u64..).take_while(|_| pass_by().is_ok() && finished.load(Relaxed) < THREADS).count() as u64 + 1
    });
    let passers_by = world.all_reduce(passers_by, |a, b| a + b);
    world.barrier();
    assert_eq!(total.load((me, 0)), THREADS as u64 * ROUNDS + passers_by);
}

on_every_transport!(data_precedes_the_flag_while_threads_come_and_go, pes = [4]);

#[pgas::test(pes = [2], on = [all_network])]
fn more_contexts_than_endpoints_lose_nothing(world: &mut Team) -> pgas::Result<()> {
    let mut counts = world.alloc_each::<u64>(1)?;
    let (counts, other) = (world.enter(counts.as_atomics()), (1 - world.rank(), 0));
    let contexts: Vec<_> = (0..80).map(|_| world.context()).collect();
    thread::scope(|scope| {
        for some in contexts.chunks(20) {
            scope.spawn(move || some.iter().for_each(|context| context.run(|| counts.add(other, 1))));
        }
    });
    contexts.iter().for_each(|context| context.quiet());
    assert_eq!(counts.load(other), 80);
    Ok(())
}

#[pgas::test(pes = [2], on = [all_network])]
fn a_put_from_a_thread_local_destructor_arrives(world: &mut Team) -> pgas::Result<()> {
    struct Farewell(Window<'static, u64>, usize);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.put(self.1, 2);
            self.0.quiet();
        }
    }
    thread_local!(static FAREWELL: std::cell::Cell<Option<Farewell>> = const { std::cell::Cell::new(None) });
    let array = Box::leak(Box::new(world.alloc_each(1)?));
    let (window, other) = (world.enter(array.as_window()), 1 - world.rank());
    let body = move || {
        FAREWELL.set(Some(Farewell(window, other)));
        window.put(other, 1);
    };
    thread::spawn(body).join().unwrap();
    assert_eq!(window.get(other), 2);
    Ok(())
}

/// PE 1 is stopped, so nothing sent to it can complete. A quiet on another thread or context returns all the same.
#[pgas::test(pes = [3], on = [all_network])]
fn a_quiet_does_not_wait_for_other_traffic(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(2)?;
    let (window, stopped) =
        (world.enter(array.as_window()), world.broadcast(std::process::id(), 1).to_string());
    let signal = |name| {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", "kill -$0 $1", name, &stopped])
                .status()
                .unwrap()
                .success()
        )
    };
    if world.rank() == 0 {
        let context = world.context();
        context.run(|| window.get((1, 0)));
        window.get((1, 0));
        signal("STOP");
        context.run(|| window.put((1, 0), 1));
        window.put((2, 0), 1);
        window.quiet();
        window.put((1, 1), 1);
        thread::scope(|scope| {
            scope.spawn(|| {
                window.put((2, 1), 1);
                window.quiet();
            });
        });
        signal("CONT");
    }
    assert_eq!(world.enter(array.as_local()), [u64::from(world.rank() > 0); 2]);
    Ok(())
}

/// Writers keep two words on different PEs equal, and readers check that they are.
fn take_turns(pair: Window<'_, u64>, lock: &pgas::RwLock) {
    for round in 0..30 {
        if round % 3 == 0 {
            lock.lock();
            let count = pair.get(0) + 1;
            pair.put(0, count);
            pair.quiet();
            pair.put(1, count);
            lock.unlock();
        } else {
            lock.lock_shared();
            assert_eq!(pair.get(0), pair.get(1));
            lock.unlock_shared();
        }
    }
}

fn check_rw_lock(world: &mut Team, threads: usize) {
    let (lock, mut pair) = (world.new_rw_lock().unwrap(), world.alloc::<u64>(2, Dist::Cyclic).unwrap());
    let pair = world.enter(pair.as_window());
    // All hold it at once.
    lock.lock_shared();
    world.barrier();
    lock.unlock_shared();
    thread::scope(|scope| {
        (1..threads).for_each(|_| _ = scope.spawn(|| take_turns(pair, &lock)));
        take_turns(pair, &lock);
    });
    world.barrier();
    assert_eq!(pair.get(1), 10 * (threads * world.size()) as u64);
}

#[pgas::test(pes = [1, 3])]
fn readers_share_a_lock_and_writers_have_it_alone(world: &mut Team) {
    check_rw_lock(world, 3);
    world.end_job_on_panic(false);
    let lock = world.new_rw_lock().unwrap();
    assert!(panic_of(|| lock.unlock_shared()).contains("no share"));
    assert!(panic_of(|| lock.unlock()).contains("does not hold"));
}

#[test]
fn they_do_on_a_hostile_network() {
    (0..10).for_each(|seed| _ = Sim::new(5, 1, seed).run(|world, _| check_rw_lock(world, 1)).unwrap());
}

/// The threads outlive their puts, as a pool's do. The reader is another PE than the target, and has its own path to it.
#[pgas::test(pes = 3, on = all_network)]
fn one_call_completes_the_puts_of_all_threads(world: &mut Team) {
    let (me, pes) = (world.rank(), world.size());
    let (mut data, mut flags) =
        (world.alloc_each::<u64>(THREADS).unwrap(), world.alloc_each::<u64>(1).unwrap());
    let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
    let pool = &std::sync::Barrier::new(THREADS + 1);
    thread::scope(|scope| {
        for slot in 0..THREADS {
            scope.spawn(move || {
                for round in 1..=10 {
                    data.put(((me + 2) % pes, slot), round);
                    pool.wait();
                    pool.wait();
                }
            });
        }
        for round in 1..=10 {
            pool.wait();
            data.quiet_all_threads();
            flags.store(((me + 1) % pes, 0), round);
            flags.wait_until(0, |flag| flag == round);
            let mut arrived = [0; THREADS];
            data.get_slice(((me + 1) % pes, 0), &mut arrived);
            assert_eq!(arrived, [round; THREADS]);
            world.barrier();
            pool.wait();
        }
    });
}
