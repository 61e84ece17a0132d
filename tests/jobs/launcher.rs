//! Our own launcher: binding, output, input and what it refuses.

use crate::harness::Launcher::*;
use crate::harness::{Program, Sandbox, Suite, example, pe, pgas_command, procfs};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use pgas::prelude::*;
use std::io::Write;

pub const PROGRAMS: &[Program] = &[("cpus", cpus), ("chatter", chatter), ("echo", echo), ("crowd", crowd)];

pub fn tests(suite: &mut Suite) {
    suite.add("launcher::pes_are_bound_when_they_fit", pes_are_bound_when_they_fit);
    suite.add_heavy("launcher::sixteen_pes_share_two_cpus_and_sleep_while_they_wait", |sandbox| {
        let cpus = two_cpus().join(",");
        let job = sandbox.job(PgasRun, 16).prepare(&format!("taskset -pc {cpus} $$ >/dev/null"));
        let job = job.program("crowd").start();
        job.await_flag("paused");
        // A thread that spins or yields is never in this state.
        for pid in (1..16).map(|rank| job.pe(rank)) {
            job.until("it sleeps", || {
                procfs::read(format!("/proc/{pid}/stat")).contains(") S ").then_some(())
            });
        }
        job.raise("resume");
        job.finish().verified();
    });
    for launcher in [Itself, PgasRun] {
        suite.add(format!("launcher::output_lines_stay_whole::{launcher:?}"), move |sandbox| {
            let outcome = sandbox.job(launcher, 4).program("chatter").run();
            outcome.succeeded();
            for output in [&outcome.stdout, &outcome.stderr] {
                // The last line of each PE has no end, and gets none.
                let (whole, ends) = output.rsplit_once('\n').unwrap();
                let ends: Vec<&[u8]> = ends.as_bytes().chunk_by(u8::eq).collect();
                assert_eq!((whole.lines().count(), ends.len()), (4 * 99, 4));
                for rank in 0..4 {
                    let own = whole.lines().map(str::as_bytes).chain(ends.iter().copied());
                    let own = own.filter(|line| line.starts_with(&[letter(rank) as u8]));
                    assert!(
                        own.eq(lines(rank).iter().map(String::as_bytes)),
                        "PE {rank}'s lines are damaged"
                    );
                }
            }
        });
        suite.add(
            format!("launcher::all_get_the_arguments_and_pe_0_the_input::{launcher:?}"),
            move |sandbox| {
                let outcome =
                    sandbox.job(launcher, 2).input("typed").program("echo").args(&["-n 'a b' $é"]).run();
                outcome.was_clean().printed("0: -n 'a b' $é <typed>\n").printed("1: -n 'a b' $é <>\n");
            },
        );
    }
    suite.add("launcher::other_programs_run_too", |sandbox| {
        let outcome = sandbox.job(PgasRun, 3).args(&["echo", "plain"]).run();
        outcome.was_clean().check(outcome.count_lines("plain") == 3, "not all ran");
        let outcome = sandbox.job(PgasRun, 2).args(&["sh", "-c", "exit $((3 * PMI_RANK))"]).run();
        outcome.has_status(3).reported(1, &["PE 1 exited with status 3"]);
    });
    suite.add("launcher::bad_requests_are_refused", |sandbox| {
        let outcome = sandbox.job(PgasRun, 2).args(&["/no/such/program"]).run();
        outcome.failed().reported(1, &["cannot start \"/no/such/program\"", "No such file"]);
        for pes in [0, 4097] {
            sandbox.job(PgasRun, pes).args(&["true"]).run().failed().reported(0, &["1..=4096"]);
        }
    });
    suite.add("launcher::a_reader_that_leaves_ends_the_job", |sandbox| {
        let pipeline = ["sh", "-c", "\"$0\" run -n 2 yes | head -n 1", &pgas_command()];
        sandbox.job(Alone, 1).args(&pipeline).run().succeeded().printed("y\n");
    });
    suite.add_heavy("launcher::two_hundred_short_jobs_are_clean", |sandbox| {
        // Between them, these use every way to start and to end that needs no root.
        let shapes = [(Itself, 2, 1), (PgasRun, 3, 1), (Hydra, 2, 1), (Itself, 5, 1), (PgasRun, 1, 1)];
        let rarer = [(PgasRun, 3, 2), (Oshrun, 2, 1), (Hydra, 2, 2), (Oshrun, 3, 2)];
        let shape = |job: usize| if job % 6 == 5 { rarer[job / 6 % 4] } else { shapes[job % 6] };
        let mut running = std::collections::VecDeque::new();
        for (launcher, pes, nodes) in (0..200).map(shape) {
            running.push_back(sandbox.job(launcher, pes).nodes(nodes).args(&[&example("hello")]).start());
            if running.len() == 8 {
                running.pop_front().unwrap().finish().verified();
            }
        }
        running.into_iter().for_each(|job| _ = job.finish().verified());
    });
}

fn allowed_cpus() -> Vec<usize> {
    let set = sched_getaffinity(Pid::from_raw(0)).unwrap();
    (0..CpuSet::count()).filter(|&cpu| set.is_set(cpu).unwrap()).collect()
}

/// Or one, if the machine has no more.
fn two_cpus() -> Vec<String> {
    allowed_cpus().iter().take(2).map(usize::to_string).collect()
}

fn pes_are_bound_when_they_fit(sandbox: &Sandbox) {
    let ours = two_cpus();
    let all = ours.join(",");
    let shares = |launcher, pes, options: &[&str]| {
        let job = sandbox.job(launcher, pes).prepare(&format!("taskset -pc {all} $$ >/dev/null"));
        let outcome = job.args(options).program("cpus").run();
        let mut shares: Vec<String> = outcome.was_clean().stdout.lines().map(Into::into).collect();
        shares.sort_by_key(|share| share.parse::<usize>().ok());
        shares
    };
    assert_eq!(shares(Itself, ours.len(), &[]), ours);
    assert_eq!(shares(PgasRun, ours.len(), &[]), ours);
    assert_eq!(shares(PgasRun, 1, &[]), [&*all]);
    assert_eq!(shares(PgasRun, 2, &["--bind", "none"]), [&*all; 2]);
    assert_eq!(shares(PgasRun, 3, &[]), [&*all; 3]);
}

#[pgas::main]
fn cpus(_: &mut Team) {
    println!("{}", allowed_cpus().iter().map(usize::to_string).collect::<Vec<_>>().join(","));
}

fn letter(rank: usize) -> char {
    (b'a' + rank as u8) as char
}

/// Short lines, and some that are longer than a pipe.
fn lines(rank: usize) -> Vec<String> {
    (1..=100).map(|n| letter(rank).to_string().repeat(if n % 25 == 1 { 100_000 } else { n })).collect()
}

/// Writes each line in two halves, with every other PE writing in between. The last has no end.
#[pgas::main]
fn chatter(world: &mut Team) {
    let text = lines(world.rank()).join("\n");
    for line in text.split_inclusive('\n') {
        for half in [&line[..line.len() / 2], &line[line.len() / 2..]] {
            print!("{half}");
            std::io::stdout().flush().unwrap();
            eprint!("{half}");
            world.barrier();
        }
    }
}

#[pgas::main]
fn echo(world: &mut Team) {
    let input = std::io::read_to_string(std::io::stdin()).unwrap();
    println!("{}: {} <{input}>", world.rank(), pe::argument());
}

/// A thousand barriers, and then one for which PE 0 is late.
#[pgas::main]
fn crowd(world: &mut Team) {
    (0..1000).for_each(|_| world.barrier());
    if world.rank() == 0 {
        pe::raise("paused");
        pe::await_flag("resume");
    }
    pe::verified(world);
}
