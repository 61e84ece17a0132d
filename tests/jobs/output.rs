//! Our launcher is a faithful pipe: bytes pass unchanged and soon, and trouble with the reader is never silent.

use crate::harness::Launcher::*;
use crate::harness::{Job, Program, Running, Sandbox, Suite, example, pe, procfs};
use nix::sys::signal::{Signal, kill};
use pgas::prelude::*;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::time::{Duration, SystemTime};

pub const PROGRAMS: &[Program] =
    &[("flood", flood), ("prompt", prompt), ("hesitant", hesitant), ("nonblocking", nonblocking)];

/// How many lines each PE of `flood` writes.
const LINES: usize = 20_000;

pub fn tests(suite: &mut Suite) {
    for launcher in [Itself, PgasRun] {
        suite.add(format!("output::a_failed_write_fails_the_job::{launcher:?}"), move |sandbox| {
            let run = |commands| sandbox.job(launcher, 4).prepare(commands).args(&[&example("hello")]).run();
            run("exec >/dev/full").has_status(1).reported(1, &["standard output: No space left on device"]);
            run("exec 1</dev/null").has_status(1).reported(1, &["standard output: Bad file descriptor"]);
        });
    }
    suite.add("output::a_failed_write_ends_a_job_that_would_go_on", |sandbox| {
        let run =
            |commands, script| sandbox.job(PgasRun, 2).prepare(commands).args(&["sh", "-c", script]).run();
        run("exec 2>/dev/full", "echo x >&2; exec sleep 100").has_status(1);
        run("ulimit -f 8", "exec yes").has_status(1).reported(1, &["File too large", "`ulimit -f`"]);
    });
    suite.add("output::bytes_pass_unchanged", |sandbox| {
        let script = r#"{ head -c 3000000 /dev/urandom; printf 'no end\r'; } | tee ../written"#;
        let job = sandbox.job(PgasRun, 1).args(&["sh", "-c", script]).start();
        let paths = ["written", "stdout"].map(|name| job.path(name));
        job.finish().was_clean();
        let [written, passed] = paths.map(|path| std::fs::read(path).unwrap());
        assert!(written.len() == 3_000_007 && written == passed);
    });
    suite.add("output::a_prompt_shows_and_holds_up_nobody", |sandbox| {
        let job = sandbox.job(PgasRun, 2).program("prompt").start();
        job.until("the prompt shows", || (job.read("stdout") == "Name? ").then_some(()));
        job.raise("seen");
        job.until("PE 1's line shows", || (job.read("stdout") == "Name? PE 1 goes on\n").then_some(()));
        job.raise("answered");
        assert_eq!(job.finish().was_clean().stdout, "Name? PE 1 goes on\nThanks");
    });
    suite.add("output::a_line_that_has_begun_to_show_stays_whole_in_a_file_for_both_streams", |sandbox| {
        let job = sandbox.job(PgasRun, 2).prepare("exec 2>&1").program("hesitant").start();
        job.until("the line begins", || job.read("stdout").starts_with("begun").then_some(()));
        job.raise("seen");
        assert_eq!(job.finish().was_clean().stdout, "begun and ended\nanother\n");
    });
    suite.add("output::a_slow_reader_of_a_nonblocking_pipe_gets_every_line", |sandbox| {
        let this = std::env::current_exe().unwrap().display().to_string();
        let (job, mut pipe) = unread(piped(sandbox).through(&[&this, "--program", "nonblocking"]));
        let mut text = String::new();
        pipe.read_to_string(&mut text).unwrap();
        job.finish().was_clean();
        for rank in 0..2 {
            let own = text.lines().filter(|line| line.starts_with(&format!("{rank} ")));
            assert!(own.eq((0..LINES).map(|number| line(rank, number))), "PE {rank}'s lines are damaged");
        }
    });
    suite.add("output::a_death_is_reported_while_the_reader_pauses", |sandbox| {
        let (job, mut pipe) = unread(piped(sandbox));
        let (survivor, since) = (job.pe(0), SystemTime::now());
        kill(job.pe(1), Signal::SIGKILL).unwrap();
        job.await_report("PE 1 was killed by signal 9");
        assert!(!job.processes().contains(&survivor));
        std::io::copy(&mut pipe, &mut std::io::sink()).unwrap();
        job.finish_promptly(since).has_status(137).reported(1, &[]);
    });
    suite.add("output::sigterm_ends_the_job_while_the_reader_pauses", |sandbox| {
        let (job, _pipe) = unread(piped(sandbox));
        kill(job.launcher(), Signal::SIGTERM).unwrap();
        let outcome = job.finish_promptly(SystemTime::now());
        outcome
            .reported(1, &["the launcher got SIGTERM"])
            .check(outcome.status.signal() == Some(15), "it did not die of it");
    });
}

/// A job whose standard output is the named pipe `pipe`.
fn piped(sandbox: &Sandbox) -> Job<'_> {
    sandbox.job(PgasRun, 2).prepare("mkfifo ../pipe; exec >../pipe").program("flood")
}

/// Starts the job, and waits until its pipe is so full that a PE cannot write.
fn unread(job: Job<'_>) -> (Running, File) {
    let job = job.start();
    let pipe = job.until("the pipe is made", || File::open(job.path("pipe")).ok());
    job.await_flag("stuck");
    (job, pipe)
}

fn line(rank: usize, number: usize) -> String {
    format!("{rank} {number:0200}")
}

/// Writes more than all the pipes hold, and raises a flag when it gets no further.
#[pgas::main]
fn flood(world: &mut Team) {
    world.barrier();
    std::thread::spawn(|| {
        let written =
            || procfs::read("/proc/self/io").lines().find(|line| line.starts_with("wchar")).map(String::from);
        let mut before = None;
        while std::mem::replace(&mut before, written()) != before {
            std::thread::sleep(Duration::from_millis(200));
        }
        pe::raise("stuck");
    });
    (0..LINES).for_each(|number| println!("{}", line(world.rank(), number)));
}

/// Runs the command in its arguments with a non-blocking standard output.
fn nonblocking() -> ExitCode {
    let pipe =
        File::options().write(true).custom_flags(nix::libc::O_NONBLOCK).open("/proc/self/fd/1").unwrap();
    panic!("{}", Command::new("env").args(std::env::args().skip(3)).stdout(pipe).exec())
}

fn show(text: &str) {
    print!("{text}");
    std::io::stdout().flush().unwrap();
}

#[pgas::main]
fn prompt(world: &mut Team) {
    if world.rank() == 0 {
        show("Name? ");
        pe::await_flag("answered");
        show("Thanks");
    } else {
        pe::await_flag("seen");
        println!("PE 1 goes on");
    }
}

/// PE 1 writes a line on the other stream while PE 0 is in the middle of one.
#[pgas::main]
fn hesitant(world: &mut Team) {
    if world.rank() == 0 {
        show("begun");
    } else {
        pe::await_flag("seen");
        eprintln!("another");
    }
    world.barrier();
    if world.rank() == 0 {
        std::thread::sleep(Duration::from_millis(100));
        println!(" and ended");
    }
}
