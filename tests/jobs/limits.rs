//! Process limits: a soft one is raised, and a hard one is worked within or named, once.

use crate::harness::Launcher::{self, *};
use crate::harness::{Job, Need, Program, Suite, example, pe};
use pgas::prelude::*;
use std::process::ExitCode;

pub const PROGRAMS: &[Program] = &[("many_threads", many_threads), ("as_nobody", as_nobody)];

/// Sets a limit for the PEs alone, by way of a shell that stays as their parent.
fn under<'a>(limit: &str, job: Job<'a>) -> Job<'a> {
    job.args(&["bash", "-c", &format!("ulimit {limit}; \"$0\" \"$@\"; exit $?")])
}

pub fn tests(suite: &mut Suite) {
    suite.add("limits::soft_ones_are_raised", |sandbox| {
        let job = under("-S -n 12 -f 1 -v 100000 -d 20000", sandbox.job(PgasRun, 2).nodes(2));
        job.program("many_threads").run().verified();
    });
    suite.add("limits::each_heap_may_be_as_long_as_a_file", |sandbox| {
        let job = under("-f 102400", sandbox.job(PgasRun, 3)).program("overreach");
        job.args(&[&(97 << 20).to_string()])
            .run()
            .verified()
            .printed("94.0 MiB left of the file size limit of 100.0 MiB (see `ulimit -f`)");
    });
    for launcher in Launcher::KINDS {
        suite.add(format!("limits::a_hard_one_is_named_once::{launcher:?}"), move |sandbox| {
            let outcome = under("-f 20000", sandbox.job(launcher, 4)).args(&[&example("hello")]).run();
            outcome.failed().reported(1, &["The limit on file size is 19.5 MiB: raise `ulimit -f`."]);
        });
    }
    for (limit, pes, nodes) in
        [("-v 200000", 8, 1), ("-n 12", 8, 1), ("-n 12", 2, 2), ("-d 8000", 2, 2), ("-v 110000", 2, 2)]
    {
        suite.add(
            format!("limits::a_hard_one_is_named_once::{}::{nodes}_nodes", &limit[1..2]),
            move |sandbox| {
                let job = under(limit, sandbox.job(PgasRun, pes).nodes(nodes));
                let outcome = job.args(&[&example("hello")]).run();
                outcome.has_status(1).reported(1, &[&format!("raise `ulimit {}`", &limit[..2])]);
                outcome.check(outcome.stderr.matches("ulimit").count() == 1, "another limit is blamed too");
            },
        );
    }
    suite.add("limits::the_limit_on_threads_is_named_once", |sandbox| {
        sandbox.require(Need::Root);
        let outcome =
            sandbox.job(PgasRun, 3).prepare("prlimit --pid $$ --nproc=1").program("as_nobody").run();
        outcome.has_status(1).reported(1, &["raise `ulimit -u`"]);
    });
    suite.add("limits::the_launcher_names_its_own", |sandbox| {
        let outcome = sandbox.job(PgasRun, 20).prepare("ulimit -n 30").args(&["true"]).run();
        outcome.has_status(1).reported(1, &["The limit on open files is 30: raise `ulimit -n`."]);
    });
}

/// Several threads at once get a word from every PE, each on an endpoint of its own.
#[pgas::main]
fn many_threads(world: &mut Team) {
    let mut array = world.alloc_each::<u64>(1).unwrap();
    let (window, pes, together) = (world.enter(array.as_window()), world.size(), std::sync::Barrier::new(4));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..pes).for_each(|pe| assert_eq!(window.get(pe), 0));
                together.wait();
            });
        }
    });
    pe::verified(world);
}

/// The limit on threads does not hold for root.
fn as_nobody() -> ExitCode {
    #[pgas::main]
    fn join(_: &mut Team) {}
    nix::unistd::setuid(65534.into()).unwrap();
    join()
}
