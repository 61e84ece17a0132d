//! Every way in which a job can be ended, under every launcher: its status, its message, its time and its leftovers.

use crate::harness::Launcher::{self, *};
use crate::harness::{Job, Program, Suite, pe, procfs};
use nix::sys::signal::{Signal, kill, killpg, raise};
use pgas::prelude::*;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

pub const PROGRAMS: &[Program] = &[("end", end)];

/// The PE that fails, of four. On two nodes it shares the second with PE 3.
const VICTIM: usize = 2;

/// How a PE's end shows.
#[derive(Clone, Copy)]
enum Shows {
    /// It prints this report and ends the job with this status.
    Report(&'static str, i32),
    /// It prints this signal's name under a foreign launcher. Our own does so for it.
    Crash(Signal),
    /// It cannot print.
    Killed,
}

const WAYS: &[(&str, Shows)] = &[
    ("panic", Shows::Report("pgas: PE 2 panicked at tests/jobs/endings.rs:", 101)),
    ("panic_in_a_thread", Shows::Report("pgas: PE 2 panicked at tests/jobs/endings.rs:", 101)),
    ("error", Shows::Report("pgas: PE 2 returned an error from main: \"no such input\"", 1)),
    ("abort_7", Shows::Report("pgas: PE 2 called abort(7) at tests/jobs/endings.rs:", 7)),
    ("exit_0", Shows::Report("pgas: PE 2 exited with status 0 before the job had ended", 1)),
    ("segfault", Shows::Crash(Signal::SIGSEGV)),
    ("sigkill", Shows::Killed),
    ("sigkill_in_start_up", Shows::Killed),
];

/// Ways for which the number of nodes makes no difference.
const EARLY_OR_RARE: &[(&str, Shows)] =
    &[("sigkill_before_start_up", Shows::Killed), ("stack_overflow", Shows::Crash(Signal::SIGSEGV))];

pub fn tests(suite: &mut Suite) {
    let one_host = Launcher::ALL.into_iter().flat_map(|launcher| [(launcher, 1, 1), (launcher, 2, 1)]);
    for (launcher, nodes, hosts) in one_host.chain([(Oshrun, 1, 2), (Hydra, 1, 2)]) {
        let mut add = |way: &'static str, test: Box<dyn FnOnce(Job<'_>) + Send>| {
            let place = if hosts > 1 { "2_hosts".to_owned() } else { format!("{nodes}_nodes") };
            suite.add(format!("endings::{way}::{launcher:?}::{place}"), move |sandbox| {
                test(sandbox.job(launcher, 4).nodes(nodes).hosts(hosts).program("end").args(&[way]));
            });
        };
        for &(way, shows) in WAYS.iter().chain(if nodes == 1 { EARLY_OR_RARE } else { &[] }) {
            add(way, Box::new(move |job| a_pe_ends(job, launcher, way, shows)));
        }
        add("all_panic", Box::new(all_panic));
        for (way, signal) in [
            ("ctrl_c", Signal::SIGINT),
            ("launcher_sigterm", Signal::SIGTERM),
            ("launcher_sigkill", Signal::SIGKILL),
        ] {
            add(way, Box::new(move |job| the_launcher_is_signalled(job, launcher, signal)));
        }
    }
}

fn a_pe_ends(job: Job<'_>, launcher: Launcher, way: &str, shows: Shows) {
    let job = job.start();
    let since = job.await_flag("ending");
    let outcome = job.finish_promptly(since);
    outcome.failed();
    match shows {
        Shows::Report(report, status) => {
            outcome
                .reported(1, &[report, if way.starts_with("panic") { "the matrix is singular" } else { "" }]);
            // Slurm answers a PMI-1 abort by killing every task.
            if launcher != SrunPmi2 {
                outcome.has_status(status);
            }
            if way != "panic_in_a_thread" {
                outcome.printed("a line with no end");
            }
        }
        Shows::Crash(_) if way == "stack_overflow" => {
            _ = outcome.reported(1, &["PE 2 ", "overflowed its stack"])
        }
        Shows::Crash(signal) => _ = outcome.reported(1, &["pgas: PE 2 ", signal.as_str()]),
        Shows::Killed => match launcher {
            // The launcher may overlook it, and then another PE speaks up.
            Hydra | SrunPmi2 | SrunPmix if way.ends_with("start_up") && outcome.stderr.contains("pgas: ") => {
                let name = if outcome.stderr.contains("host2") { "MPI_LOCALRANKID=0" } else { "pgas: PE 2 " };
                outcome.reported(1, &[name, "before it had joined the job"]);
            }
            Hydra => _ = outcome.reported(0, &[]).printed("BAD TERMINATION").printed("EXIT CODE: 9"),
            // Open MPI does not name a process that dies while it is still starting the others.
            Oshrun if way == "sigkill_before_start_up" => _ = outcome.has_status(137).reported(0, &[]),
            Oshrun => _ = outcome.has_status(137).reported(0, &["rank 2 ", "signal 9"]),
            SrunPmi2 | SrunPmix => {
                _ = outcome.check(outcome.stderr.contains("Killed"), "Slurm does not report it")
            }
            _ => _ = outcome.has_status(137).reported(1, &["pgas: PE 2 was killed by signal 9 (SIGKILL)"]),
        },
    }
}

fn all_panic(job: Job<'_>) {
    let job = job.start();
    let since = job.await_flag("ending");
    let outcome = job.finish_promptly(since);
    outcome.failed().reported(1, &[" panicked at tests/jobs/endings.rs:"]);
    outcome.check(outcome.stderr.matches("the matrix is singular").count() == 1, "there is not one message");
}

fn the_launcher_is_signalled(job: Job<'_>, launcher: Launcher, signal: Signal) {
    let job = job.start();
    job.await_flag("ending");
    let since = SystemTime::now();
    // A terminal signals the whole process group.
    let send = if signal == Signal::SIGINT { killpg } else { kill };
    send(job.launcher(), signal).unwrap();
    if signal == Signal::SIGINT && launcher.is_srun() {
        // The first only asks for the job's state.
        job.until("srun takes the signal", || procfs::has_taken_signals(job.launcher()).then_some(()));
        send(job.launcher(), signal).unwrap();
    }
    let mut outcome = job.finish_promptly(since);
    if (launcher, signal) == (Oshrun, Signal::SIGKILL) {
        // Nobody is left to remove the launcher's own directory.
        outcome.files.retain(|name| !name.starts_with("ompi."));
    }
    outcome.failed();
    if launcher == Hydra && signal != Signal::SIGKILL {
        outcome.has_status(128 + signal as i32);
    }
    if launcher.is_ours() && signal != Signal::SIGKILL {
        outcome.reported(1, &[&format!("pgas: the launcher got {signal}")]);
    }
}

fn die() -> ! {
    pe::raise("ending");
    raise(Signal::SIGKILL).unwrap();
    unreachable!()
}

/// Hydra kills a dead PE's neighbours, and crashes without its report if it then has to answer one. So the victim dies
/// only when these have nothing left to ask.
fn die_once_waiting(others: &[usize]) -> ! {
    others.iter().for_each(|rank| pe::await_flag(&format!("starting {rank}")));
    std::thread::sleep(Duration::from_millis(300));
    die()
}

fn end() -> ExitCode {
    match (pe::argument().as_str(), pe::early_rank()) {
        ("sigkill_before_start_up", Some(VICTIM)) => die_once_waiting(&[0, 1, 3]),
        ("sigkill_in_start_up", Some(0)) => pe::linger(),
        ("sigkill_before_start_up" | "sigkill_in_start_up", Some(rank)) => {
            std::thread::spawn(move || {
                pe::await_start_up();
                if rank == VICTIM {
                    die_once_waiting(&[1, 3])
                } else {
                    pe::raise(&format!("starting {rank}"))
                }
            });
        }
        _ => {}
    }
    end_while_running()
}

/// Meanwhile PE 0 waits in a barrier, PE 1 works on the victim's memory, and PE 3 makes no calls.
#[pgas::main]
fn end_while_running(world: &mut Team) -> Result<(), String> {
    let mut array = world.alloc_each::<u64>(1).unwrap();
    let counters = world.enter(array.as_atomics());
    let way = pe::argument();
    counters.fetch_add(VICTIM, 1);
    world.barrier();
    match world.rank() {
        _ if way == "all_panic" => {}
        VICTIM => _ = counters.wait_until(0, |count| count > 4),
        0 => world.barrier(),
        1 => loop {
            counters.fetch_add(VICTIM, 1);
            std::thread::sleep(Duration::from_millis(5));
        },
        _ => pe::linger(),
    }
    print!("a line with no end");
    pe::raise("ending");
    let fail = || panic!("the matrix is singular");
    match way.as_str() {
        "panic" | "all_panic" => fail(),
        "panic_in_a_thread" => {
            let _held = std::io::stdout().lock();
            std::thread::spawn(fail);
            pe::linger()
        }
        "error" => Err("no such input".into()),
        "abort_7" => world.abort(7),
        "exit_0" => std::process::exit(0),
        "segfault" => segfault(),
        "stack_overflow" => Err(recurse(0).to_string()),
        "sigkill" => die(),
        _ => pe::linger(),
    }
}

#[allow(unsafe_code)]
fn segfault() -> ! {
    // SAFETY: the first page is never mapped, so this changes nothing and faults.
    unsafe { std::ptr::without_provenance_mut::<u64>(8).write_volatile(1) };
    unreachable!()
}

fn recurse(depth: u64) -> u64 {
    let frame = black_box([depth; 512]);
    if black_box(true) { recurse(depth + 1) + black_box(&frame)[0] } else { 0 }
}
