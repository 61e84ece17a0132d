//! A loop that only polls is a wait, and one that gets work done between its tests is not.

use crate::harness::Launcher::*;
use crate::harness::{Program, Suite, pe};
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route};
use pgas_runtime::support::is_observed;
use std::hint::black_box;
use std::time::{Duration, Instant};

pub const PROGRAMS: &[Program] = &[
    ("poll_in_vain", poll_in_vain),
    ("poll_and_work", poll_and_work),
    ("aggregate_slowly", aggregate_slowly),
    ("poll_late", poll_late),
    ("poll_and_stop", poll_and_stop),
];

pub fn tests(suite: &mut Suite) {
    for nodes in [1, 2] {
        suite.add(
            format!("polling::every_loop_that_only_polls_is_reported::{nodes}_nodes"),
            move |sandbox| {
                let outcome =
                    sandbox.job(Itself, 6).nodes(nodes).env("PGAS_TIMEOUT=3").program("poll_in_vain").run();
                outcome.failed().reported(1, &["pgas: stall: PE ", "PGAS_TIMEOUT has passed"]);
                outcome.names_lines(
                    include_str!("polling.rs"),
                    &[
                        ("  PE 0 waiting: called test at", "flags.test(0"),
                        ("  PE 1 waiting: called test_any at", "flags.test_any("),
                        ("  PE 2 waiting: called poll at", "items.poll()"),
                        ("  PE 3 waiting: called is_complete at", "barrier.is_complete()"),
                        ("  PE 4 waiting: called barrier() at", "team.barrier()"),
                        ("  PE 5 waiting: called try_lock at", "while !lock.try_lock()"),
                    ],
                );
                outcome.reported(1, &[", on a team of PEs 0, 4, made on line ", " of tests/jobs/polling.rs"]);
            },
        );
        suite.add(format!("polling::a_loop_that_works_is_left_alone::{nodes}_nodes"), move |sandbox| {
            let job = sandbox.job(Itself, 3).nodes(nodes).env("PGAS_STALL=2").env("PGAS_TIMEOUT=2");
            job.program("poll_and_work").run().verified();
        });
    }
    for program in ["aggregate_slowly", "poll_late", "poll_and_stop"] {
        suite.add(format!("polling::work_is_no_stall::{program}"), move |sandbox| {
            sandbox
                .job(Itself, 2)
                .env("PGAS_STALL=2")
                .env("PGAS_TIMEOUT=2")
                .program(program)
                .run()
                .verified();
        });
    }
}

#[pgas::main]
fn poll_in_vain(world: &mut Team) -> pgas::Result<()> {
    let (me, mut array) = (world.rank(), world.alloc_each::<u64>(1)?);
    let (mut team, lock) =
        (world.split(Some(if me == 4 { 0 } else { me as u32 }), 0)?.unwrap(), world.new_lock()?);
    if me == 0 {
        lock.lock();
    }
    let flags = world.enter(array.as_atomics());
    match me {
        0 => while flags.test(0, |flag| flag == 1).is_none() {},
        1 => {
            while flags.test_any(0..1, |_, flag| flag == 1).is_none() {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        2 => sparse::aggregate(
            &mut team,
            Route::Auto,
            |_: Batch<u8>| (),
            |items| {
                loop {
                    items.poll();
                }
            },
        ),
        3 => {
            let barrier = world.notify(None);
            while !barrier.is_complete() {
                std::thread::yield_now();
            }
        }
        4 => team.barrier(),
        _ => while !lock.try_lock() {},
    }
    Ok(())
}

/// Between tests that fail, PE 0 computes, PE 1 only stores, and PE 2 has tests that succeed.
#[pgas::main]
fn poll_and_work(world: &mut Team) -> pgas::Result<()> {
    let (me, mut array) = (world.rank(), world.alloc_each::<u64>(2)?);
    let (flags, start) = (world.enter(array.as_atomics()), Instant::now());
    while flags.test(0, |flag| flag == 1).is_none() && start.elapsed() < Duration::from_secs(5) {
        match me {
            0 => _ = (0..20_000u64).fold(1u64, |state, n| black_box(state.wrapping_mul(n | 1))),
            1 => flags.add((me, 1), 1),
            _ => assert!(flags.test(1, |flag| flag == 0).is_some()),
        }
    }
    pe::verified(world);
    Ok(())
}

/// PE 0 waits, and is then kept busy by its handler. Later PE 1 pushes and polls in turn, and nothing comes to it.
#[pgas::main]
fn aggregate_slowly(world: &mut Team) {
    let (me, start) = (world.rank(), Instant::now());
    let handler = |_: Batch<u64>| {
        std::thread::sleep(Duration::from_millis(10 * u64::from(start.elapsed().as_secs() < 4)))
    };
    sparse::aggregate(world, Route::Auto, handler, |items| {
        std::thread::sleep(Duration::from_millis(800) * me as u32);
        while me == 1 && start.elapsed() < Duration::from_secs(8) {
            items.push(0, 1);
            items.poll();
        }
    });
    pe::verified(world);
}

/// Tests once, does other things for long, and only then polls.
#[pgas::main]
fn poll_late(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1)?;
    let (flags, start) = (world.enter(array.as_atomics()), Instant::now());
    assert!(flags.test(0, |flag| flag == 1).is_none());
    std::thread::sleep(Duration::from_secs(3));
    while flags.test(0, |flag| flag == 1).is_none() && start.elapsed() < Duration::from_secs(4) {}
    pe::verified(world);
    Ok(())
}

/// Polls for long enough to be watched, and then stops. The watch closes the inlined path, and must not outlast it.
#[pgas::main]
fn poll_and_stop(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1)?;
    let flags = world.enter(array.as_atomics());
    while !is_observed(world) {
        assert!(flags.test(0, |flag| flag == 1).is_none());
    }
    while is_observed(world) {
        std::thread::sleep(Duration::from_millis(10));
    }
    pe::verified(world);
    Ok(())
}
