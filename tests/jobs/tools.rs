//! Programs under debugging tools and wrappers, and programs that do something before start-up or after the end.

use crate::harness::Launcher::*;
use crate::harness::{Need, Program, Suite, example, pe, procfs};
use nix::unistd::Pid;
use pgas::prelude::*;
use std::process::ExitCode;

pub const PROGRAMS: &[Program] = &[("early_bird", early_bird), ("epilogue", epilogue)];

pub fn tests(suite: &mut Suite) {
    for nodes in [1, 2] {
        suite.add(format!("tools::valgrind_finds_nothing::{nodes}_nodes"), move |sandbox| {
            sandbox.require(Need::Command("valgrind"));
            let valgrind = [
                "valgrind",
                "-q",
                "--error-exitcode=9",
                "--leak-check=full",
                "--show-leak-kinds=definite",
                "--errors-for-leak-kinds=definite",
            ];
            sandbox.job(PgasRun, 2).nodes(nodes).args(&valgrind).args(&[&example("hello")]).run().verified();
        });
    }
    suite.add("tools::gdb_runs_each_pe", |sandbox| {
        sandbox.require(Need::Command("gdb"));
        let gdb = ["gdb", "-nx", "-batch", "-readnever", "-ex", "run", "--args", &example("hello")];
        let outcome = sandbox.job(PgasRun, 2).nodes(2).args(&gdb).run();
        outcome.succeeded().printed("verified\n").reported(0, &[]);
        outcome.check(outcome.stdout.matches("exited normally").count() == 2, "a PE did not exit normally");
    });
    for launcher in [PgasRun, Hydra] {
        suite.add(
            format!("tools::a_wrapper_that_closes_the_socket_is_told_so::{launcher:?}"),
            move |sandbox| {
                // In the second, the number has gone to a file, which must stay as it is.
                for redirection in [">&-", ">../results"] {
                    let script = format!(r#"eval "exec \"\$0\" $PMI_FD{redirection}""#);
                    let job =
                        sandbox.job(launcher, 1).args(&["bash", "-c", &script, &example("hello")]).start();
                    let results = job.path("results");
                    let outcome = job.finish();
                    outcome
                        .failed()
                        .check(outcome.stderr.contains("`close_fds=False`"), "the remedy is not named");
                    assert_eq!(procfs::read(results), "");
                }
            },
        );
    }
    suite.add("tools::pes_start_from_where_the_program_began", |sandbox| {
        let job = sandbox.job(Itself, 2).input("typed").prepare("mkdir ../a ../a/b; cd ../a");
        job.program("early_bird").run().was_clean().printed("PE 0 read <typed>\n").printed("PE 1 read <>\n");
    });
    suite.add("tools::input_that_is_gone_before_start_up_is_an_error", |sandbox| {
        let pipeline = ["sh", "-c", r#"mkdir ../b; cd ..; echo typed | "$0" "$@""#];
        let outcome = sandbox.job(Itself, 2).args(&pipeline).program("early_bird").run();
        outcome.failed().check(outcome.stderr.contains("has read standard input"), "the cause is not named");
    });
    suite.add("tools::a_pe_that_fails_after_the_end_lets_the_others_finish", |sandbox| {
        let outcome = sandbox.job(PgasRun, 2).program("epilogue").run();
        outcome.has_status(3).printed("results").reported(1, &["PE 1 exited with status 3"]);
    });
}

/// Changes directory and reads its input before start-up.
fn early_bird() -> ExitCode {
    std::env::set_current_dir("b").unwrap();
    let input = std::io::read_to_string(std::io::stdin()).unwrap();
    pgas::run(|world| println!("PE {} read <{input}>", world.rank())).map(|()| ExitCode::SUCCESS).unwrap()
}

/// PE 0 writes its results well after PE 1 has exited.
fn epilogue() -> ExitCode {
    let (mut rank, mut last) = (0, Pid::this());
    pgas::run(|world| (rank, last) = (world.rank(), Pid::from_raw(world.all_gather(last.as_raw())[1])))
        .unwrap();
    if rank == 1 {
        return ExitCode::from(3);
    }
    pe::await_exit(last);
    std::thread::sleep(std::time::Duration::from_millis(300));
    println!("results");
    ExitCode::SUCCESS
}
