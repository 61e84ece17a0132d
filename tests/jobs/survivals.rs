//! What a program may take into its own hands: its panics, and the launcher's signals.

use crate::harness::Launcher::*;
use crate::harness::{Program, Suite, pe};
use nix::sys::signal::{SigSet, Signal, kill};
use pgas::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::SystemTime;

pub const PROGRAMS: &[Program] = &[("catch", catch), ("hook", hook), ("checkpoint", checkpoint)];

pub fn tests(suite: &mut Suite) {
    suite.add("survivals::a_program_may_catch_its_panics", |sandbox| {
        let run = |then| sandbox.job(Itself, 3).program("catch").args(&[then]).run();
        run("go_on").succeeded().printed("verified").reported(0, &["caught here", "caught by join"]);
        run("out_of_main").has_status(101).reported(1, &["pgas: PE 1 panicked", "not caught"]);
        run("in_a_collective").has_status(101).reported(1, &["panicked inside a collective at tests/jobs/"]);
    });
    for (way, status) in [("replace", 101), ("take_and_replace", 101), ("chain", 101), ("exit", 7)] {
        suite.add(
            format!("survivals::a_panic_hook_of_the_programs_runs_and_the_job_ends::{way}"),
            move |sandbox| {
                let job = sandbox.job(Itself, 3).program("hook").args(&[way]).start();
                let since = job.await_flag("panicking");
                job.finish_promptly(since)
                    .has_status(status)
                    .reported(1, &["the program's hook", "pgas: PE 1 "]);
            },
        );
    }
    suite.add("survivals::pes_get_sigterm_and_a_little_time", |sandbox| {
        let job = sandbox.job(PgasRun, 2).program("checkpoint").start();
        job.await_flag("ready");
        kill(job.launcher(), Signal::SIGTERM).unwrap();
        job.finish_promptly(SystemTime::now()).failed().printed("PE 0 saved").printed("PE 1 saved");
    });
    suite.add("survivals::an_ignored_ctrl_c_stays_ignored", |sandbox| {
        let job = sandbox.job(PgasRun, 2).prepare("trap '' INT CHLD").program("pause").start();
        job.await_flag("paused");
        kill(job.launcher(), Signal::SIGINT).unwrap();
        job.raise("resume");
        job.finish().verified();
    });
}

#[pgas::main]
fn catch(world: &mut Team) {
    world.end_job_on_panic(false);
    assert!(catch_unwind(|| panic!("caught here")).is_err());
    assert!(std::thread::spawn(|| panic!("caught by join")).join().is_err());
    match pe::argument().as_str() {
        "out_of_main" if world.rank() == 1 => panic!("not caught"),
        "in_a_collective" => _ = catch_unwind(AssertUnwindSafe(|| world.all_reduce(1u8, |_, _| panic!()))),
        _ => {}
    }
    pe::verified(world);
}

#[pgas::main]
fn hook(world: &mut Team) {
    let way = pe::argument();
    let previous =
        (way == "chain" || way == "take_and_replace").then(std::panic::take_hook).filter(|_| way == "chain");
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("the program's hook");
        previous.iter().for_each(|previous| previous(panic));
        if way == "exit" {
            std::process::exit(7);
        }
    }));
    if world.rank() == 1 {
        pe::raise("panicking");
        std::thread::spawn(|| panic!("in a thread"));
    }
    pe::linger()
}

/// Answers SIGTERM with a barrier and a line, and then does not end.
fn checkpoint() -> ExitCode {
    let signals = SigSet::from(Signal::SIGTERM);
    signals.thread_block().unwrap();
    let save = |world: &mut Team| {
        world.barrier();
        pe::raise("ready");
        signals.wait().unwrap();
        world.barrier();
        println!("PE {} saved", world.rank());
    };
    pgas::run::<()>(|world| {
        save(world);
        pe::linger()
    })
    .unwrap();
    ExitCode::SUCCESS
}
