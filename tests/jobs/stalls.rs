//! A wait that lasts is reported once, with what every PE is doing, and only `PGAS_TIMEOUT` ends the job.

use crate::harness::Launcher::{self, *};
use crate::harness::{Outcome, Program, Sandbox, Suite, pe};
use nix::sys::signal::{Signal, kill};
use pgas::prelude::*;
use std::process::ExitCode;
use std::time::Duration;

pub const PROGRAMS: &[Program] = &[("stall", stall), ("late", late), ("slow", slow)];

pub fn tests(suite: &mut Suite) {
    for (launcher, nodes) in [(Itself, 1), (PgasRun, 3), (Oshrun, 2), (Hydra, 2)] {
        let name = |behaviour| format!("stalls::{behaviour}::{launcher:?}::{nodes}_nodes");
        suite.add(name("one_report_says_what_each_pe_does_and_the_job_goes_on"), move |sandbox| {
            let job = sandbox.job(launcher, 8).nodes(nodes).env("PGAS_STALL=3").program("stall").start();
            job.await_report("The job goes on");
            // Time for a second report, if there were to be one.
            std::thread::sleep(Duration::from_secs(4));
            job.raise("resume");
            check(job.finish().succeeded().printed("verified"));
        });
        suite.add(name("the_timeout_ends_the_job"), move |sandbox| {
            let outcome = sandbox.job(launcher, 8).nodes(nodes).env("PGAS_TIMEOUT=3").program("stall").run();
            check(outcome.failed().reported(1, &["PGAS_TIMEOUT has passed, so the job ends"]));
        });
    }
    for nodes in [1, 2] {
        suite.add(format!("stalls::a_stopped_pe_is_named::{nodes}_nodes"), move |sandbox| {
            let job = sandbox.job(PgasRun, 3).nodes(nodes).env("PGAS_STALL=3").program("pause").start();
            job.await_flag("paused");
            kill(job.pe(2), Signal::SIGSTOP).unwrap();
            job.raise("resume");
            job.await_report("The job goes on");
            kill(job.pe(2), Signal::SIGCONT).unwrap();
            job.finish()
                .succeeded()
                .printed("verified")
                .reported(1, &["  PE 2 unreachable", " waiting: called "]);
        });
    }
    for launcher in Launcher::KINDS {
        suite.add(format!("stalls::start_up_is_watched_too::{launcher:?}"), move |sandbox| {
            start_up_is_watched_too(sandbox, launcher);
        });
    }
    suite.add("stalls::short_waits_do_not_add_up", |sandbox| {
        sandbox.job(Itself, 2).env("PGAS_STALL=3").env("PGAS_TIMEOUT=3").program("slow").run().verified();
    });
}

fn check(outcome: &Outcome) {
    outcome.reported(1, &["pgas: stall: PE "]);
    outcome.names_lines(
        include_str!("stalls.rs"),
        &[
            ("  PE 0 not arrived, still running: last called all_gather::<u8>", "world.all_gather(0u8)"),
            ("  PE 1-3, 7 waiting: called barrier() at", "_ => world.barrier()"),
            ("  PE 4 waiting: called wait_until at", "flags.wait_until"),
            ("  PE 5 waiting: called lock at", "5 => lock.lock()"),
            ("  PE 6 not arrived, still running: last called barrier()", "alone.barrier()"),
        ],
    );
}

fn start_up_is_watched_too(sandbox: &Sandbox, launcher: Launcher) {
    let start = |setting| sandbox.job(launcher, 5).env(setting).program("late").start();
    let (reported, ended) = (start("PGAS_STALL=1"), start("PGAS_TIMEOUT=1"));
    let texts =
        ["pgas: stall: PE ", "in start-up", if launcher.is_ours() { "  PE 0, 3-4 not arrived" } else { "" }];
    reported.await_report("The job goes on");
    reported.await_report(texts[2]);
    reported.raise("resume");
    reported.finish().succeeded().printed("verified").reported(1, &texts);
    ended.finish().failed().reported(1, &texts).reported(1, &["PGAS_TIMEOUT has passed"]);
}

/// PEs 0 and 6 hold everybody up, until the test lets them go on.
#[pgas::main]
fn stall(world: &mut Team) -> pgas::Result<()> {
    let (me, lock) = (world.rank(), world.new_lock()?);
    let mut alone = world.split(Some(me as u32), 0)?.unwrap();
    let mut array = world.alloc_each::<u64>(1)?;
    let flags = world.enter(array.as_atomics());
    if me == 0 {
        lock.lock();
    }
    world.all_gather(0u8);
    match me {
        0 => pe::await_flag("resume"),
        4 => _ = flags.wait_until(0, |flag| flag == 1),
        5 => lock.lock(),
        6 => {
            alone.barrier();
            pe::await_flag("resume");
            flags.store(4, 1);
        }
        _ => world.barrier(),
    }
    if matches!(me, 0 | 5) {
        lock.unlock();
    }
    if matches!(me, 0 | 4..=6) {
        world.barrier();
    }
    pe::verified(world);
    Ok(())
}

fn late() -> ExitCode {
    #[pgas::main]
    fn join(world: &mut Team) {
        pe::verified(world);
    }
    pe::come_late(&[0, 3, 4]);
    join()
}

#[pgas::main]
fn slow(world: &mut Team) {
    for _ in 0..7 {
        std::thread::sleep(Duration::from_millis(700) * world.rank() as u32);
        world.barrier();
    }
    pe::verified(world);
}
