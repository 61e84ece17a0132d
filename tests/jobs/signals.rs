//! Our launcher passes signals on, and the runtime leaves them to the program.

use crate::harness::Launcher::{self, *};
use crate::harness::{Need, Program, Suite, example, pe, procfs};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, kill};
use nix::unistd::{Pid, getpid};
use pgas::prelude::*;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

pub const PROGRAMS: &[Program] = &[("listen", listen), ("masks", masks), ("one_saves", one_saves)];

const PASSED_ON: [Signal; 8] = [SIGUSR1, SIGUSR2, SIGHUP, SIGQUIT, SIGALRM, SIGURG, SIGXCPU, SIGCONT];

/// Stands in for a library that takes over SIGTERM as it loads, and gets that signal just then.
const GRABBER: &str = "#include <signal.h>\n#include <unistd.h>\nstatic void leave(int s) { _exit(1); }\n\
    __attribute__((constructor)) static void load(void) { signal(SIGTERM, leave); kill(getpid(), SIGTERM); usleep(100000); }";

pub fn tests(suite: &mut Suite) {
    for launcher in [Itself, PgasRun] {
        suite.add(format!("signals::every_pe_gets_what_the_launcher_gets::{launcher:?}"), move |sandbox| {
            let job =
                sandbox.job(launcher, 2).through(&["env", "--default-signal"]).program("listen").start();
            job.await_flag("ready");
            for signal in PASSED_ON {
                kill(job.launcher(), signal).unwrap();
                job.await_flag(signal.as_str());
            }
            job.finish().verified();
        });
    }
    suite.add("signals::a_signal_that_the_pes_do_not_handle_is_reported", |sandbox| {
        for (signal, number) in [("USR1", SIGUSR1 as i32), ("40", 40)] {
            let script = format!("[ $PMI_RANK = 0 ] || kill -{signal} $PPID; exec sleep 100");
            let outcome = sandbox.job(PgasRun, 2).args(&["sh", "-c", &script]).run();
            outcome.has_status(128 + number).reported(1, &[&format!("was killed by signal {number}")]);
        }
    });
    suite.add("signals::a_job_can_be_stopped_and_continued", |sandbox| {
        let job = sandbox.job(PgasRun, 2).through(&["env", "--default-signal"]).program("pause").start();
        job.await_flag("paused");
        let is_stopped = |pid: &Pid| procfs::read(format!("/proc/{pid}/stat")).contains(") T ");
        kill(job.launcher(), SIGTSTP).unwrap();
        job.until("all are stopped", || job.processes().iter().all(is_stopped).then_some(()));
        kill(job.launcher(), SIGCONT).unwrap();
        job.raise("resume");
        job.finish().verified();
    });
    suite.add("signals::a_pe_has_its_time_after_sigterm_has_killed_another", |sandbox| {
        let job = sandbox.job(PgasRun, 2).program("one_saves").start();
        job.await_flag("ready");
        kill(job.launcher(), SIGTERM).unwrap();
        job.finish_promptly(SystemTime::now()).reported(1, &["the launcher got SIGTERM"]).printed("saved");
    });
    for launcher in Launcher::KINDS {
        suite.add(format!("signals::our_threads_block_the_programs_signals::{launcher:?}"), move |sandbox| {
            sandbox.job(launcher, 2).nodes(2).env("PGAS_COPY=constant:2").program("masks").run().verified();
        });
    }
    suite.add("signals::the_threads_of_a_provider_block_them_too", |sandbox| {
        sandbox.require(Need::Provider("sockets"));
        sandbox.job(PgasRun, 2).nodes(2).env("PGAS_PROVIDER=sockets").program("masks").run().verified();
    });
    suite.add("signals::sigterm_while_a_library_loads_ends_the_job_as_ever", |sandbox| {
        sandbox.require(Need::Command("cc"));
        let build = format!("echo '{GRABBER}' | cc -shared -fPIC -o ../grabber.so -x c -");
        let job = sandbox.job(PgasRun, 2).nodes(2).prepare(&build).env("PGAS_LIBFABRIC=../grabber.so");
        let outcome = job.args(&[&example("hello")]).run();
        outcome.has_status(143).reported(1, &["was killed by signal 15"]);
    });
}

/// Takes each signal in turn on every PE. They are blocked before start-up, and so in a launcher that `PGAS_PES` makes.
fn listen() -> ExitCode {
    let signals = SigSet::from_iter(PASSED_ON);
    signals.thread_block().unwrap();
    let take = |world: &mut Team| {
        world.barrier();
        pe::raise("ready");
        for signal in PASSED_ON {
            assert_eq!(signals.wait(), Ok(signal));
            world.barrier();
            pe::raise(signal.as_str());
        }
        pe::verified(world);
    };
    pgas::run(take).map(|()| ExitCode::SUCCESS).unwrap()
}

/// SIGTERM kills PE 1, and PE 0 takes a while to answer it.
#[pgas::main]
fn one_saves(world: &mut Team) {
    let signals = SigSet::from(SIGTERM);
    if world.rank() == 0 {
        signals.thread_block().unwrap();
        pe::raise("ready");
        signals.wait().unwrap();
        std::thread::sleep(Duration::from_millis(300));
        println!("saved");
    }
    world.barrier();
}

/// Has the runtime start its threads, and looks at what each of them blocks.
#[pgas::main]
fn masks(world: &mut Team) {
    let mut array = world.alloc_each::<u8>(8 << 20).unwrap();
    world.enter(array.as_window()).put_slice(world.rank() * (8 << 20), &vec![1; 8 << 20]);
    world.barrier();
    let threads = procfs::list("/proc/self/task");
    assert!(threads.len() > 1);
    for thread in threads {
        let status = procfs::read(format!("/proc/self/task/{thread}/status"));
        let Some(mask) = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")) else { continue };
        let blocks = |signal: Signal| u64::from_str_radix(mask, 16).unwrap() >> (signal as i32 - 1) & 1 == 1;
        let is_ours = thread != getpid().to_string();
        assert!([SIGUSR1, SIGALRM, SIGINT, SIGTERM, SIGCHLD].map(blocks) == [is_ours; 5], "{status}");
    }
    pe::verified(world);
}
