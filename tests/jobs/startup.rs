//! One binary finds its place under every launcher, or says why it cannot.

use crate::harness::Launcher::{self, *};
use crate::harness::{Need, Program, Sandbox, Suite, example, pe, pgas_command, procfs};
use nix::unistd::getpid;
use pgas::prelude::*;
use pgas_runtime::support::VARIABLES;
use std::process::{Command, ExitCode};

pub const PROGRAMS: &[Program] = &[("parent", parent), ("inheritance", inheritance)];

pub fn tests(suite: &mut Suite) {
    let by_itself = [(1, 1), (2, 1), (3, 1), (5, 1), (16, 1), (4, 2), (4, 4)].map(|shape| (Itself, shape));
    let launched =
        [PgasRun, Oshrun, Mpirun, Hydra, SrunPmi2, SrunPmix].map(|by| [(by, (4, 1)), (by, (4, 2))]);
    for (launcher, (pes, nodes)) in [&[(Alone, (1, 1))][..], &by_itself, launched.as_flattened()].concat() {
        suite.add(
            format!("startup::gups_is_verified::{launcher:?}::{pes}_pes_{nodes}_nodes"),
            move |sandbox| {
                let outcome = sandbox.job(launcher, pes).nodes(nodes).args(&[&example("gups"), "16"]).run();
                outcome.verified().printed(&format!(" on {pes} PEs ")).printed(" 0 errors");
            },
        );
    }
    for launcher in Launcher::ALL {
        suite.add(format!("startup::a_child_of_a_pe_is_alone::{launcher:?}"), move |sandbox| {
            sandbox.job(launcher, 2).program("parent").args(&[&example("hello")]).run().verified();
        });
        suite.add(format!("startup::a_bad_setting_is_reported_once::{launcher:?}"), move |sandbox| {
            let outcome =
                sandbox.job(launcher, 3).env("PGAS_HEAP_SIZE=lots").args(&[&example("hello")]).run();
            outcome
                .failed()
                .reported(1, &["pgas: PGAS_HEAP_SIZE=\"lots\" is not valid: it takes a size such as"]);
        });
    }
    for launcher in Launcher::KINDS {
        suite.add(format!("startup::descriptors_are_close_on_exec::{launcher:?}"), move |sandbox| {
            sandbox.job(launcher, 3).nodes(2).program("inheritance").run().verified();
        });
        suite.add(format!("startup::pes_that_differ_are_refused::{launcher:?}"), move |sandbox| {
            pes_that_differ_are_refused(sandbox, launcher);
        });
    }
    suite.add("startup::tasks_without_pmi_are_refused::Hydra", |sandbox| {
        let outcome = sandbox.job(Hydra, 2).args(&["-pmi-port", &example("hello")]).run();
        outcome.failed().check(outcome.stderr.contains("without `-pmi-port`"), "the fix is not named");
        outcome.check(!outcome.stdout.contains("hello"), "a task ran alone");
    });
    suite.add("startup::tasks_without_pmi_are_refused::Srun", |sandbox| {
        let outcome = sandbox.job(SrunPmix, 2).args(&["--mpi=none", &example("hello")]).run();
        outcome
            .failed()
            .reported(2, &["2 tasks", "srun --mpi=pmix"])
            .check(outcome.stdout.is_empty(), "a task ran");
    });
    suite.add("startup::a_missing_pmix_library_is_named", |sandbox| {
        let outcome = sandbox.job(Oshrun, 1).env("PGAS_PMIX=/nowhere.so").args(&[&example("hello")]).run();
        outcome.failed().reported(1, &["/nowhere.so", "apt install libpmix2"]);
    });
    suite.add("startup::an_unknown_setting_gets_one_warning", |sandbox| {
        let outcome = sandbox.job(Itself, 3).env("PGAS_HEAPSIZE=1G").args(&[&example("hello")]).run();
        outcome.succeeded().printed("verified");
        outcome.reported(1, &["warning: PGAS_HEAPSIZE is not a setting", "PGAS_HEAP_SIZE"]);
    });
    suite.add("startup::settings_may_be_typed_loosely", |sandbox| {
        let job = sandbox.job(Alone, 1).env("PGAS_PES= 3\r").env("PGAS_NODES=").env("PGAS_HEAP_SIZE=0.5 gb");
        job.env("PGAS_STALL=90s").args(&[&example("hello")]).run().verified().printed("PE 2 of 3");
    });
    suite.add("startup::info_shows_the_launcher_the_choice_and_the_settings", info);
    suite.add("startup::the_manual_lists_every_setting", |_| {
        let is_listed = |name| include_str!("../../docs/running.md").contains(&format!("\n| `{name}` |"));
        assert_eq!(VARIABLES.iter().map(|variable| variable.name).find(|&name| !is_listed(name)), None);
    });
}

fn pes_that_differ_are_refused(sandbox: &Sandbox, launcher: Launcher) {
    let on_pe_2 = |commands: &str| {
        let script = format!("[ \"$PMI_RANK$PMIX_RANK\" != 2 ] || {commands}; exec \"$0\"");
        sandbox.job(launcher, 3).args(&["sh", "-c", &script, &example("hello"), &example("gups")]).run()
    };
    on_pe_2("exec \"$1\"").failed().reported(1, &["build mismatch: PE 0 and PE 2"]);
    on_pe_2("export PGAS_NODES=2").failed().reported(1, &["settings mismatch: PGAS_NODES", "PE 0 and PE 2"]);
    on_pe_2("export PGAS_STALL=soon").failed().reported(1, &["PE 2: PGAS_STALL=\"soon\" is not valid"]);
}

fn info(sandbox: &Sandbox) {
    sandbox.require(Need::Libfabric);
    let info =
        |launcher, setting| sandbox.job(launcher, 1).env(setting).args(&[&pgas_command(), "info"]).run();
    let outcome = info(Alone, "PGAS_STALL=5");
    let bare = if outcome.stdout.contains("provider: net (") { "net" } else { "tcp" };
    outcome.was_clean().printed(concat!("pgas ", env!("CARGO_PKG_VERSION"))).printed("launcher: none");
    outcome
        .printed(&format!("on one host: {bare} on lo, because a job on one host stays on loopback"))
        .printed("PGAS_STALL=5");
    VARIABLES.iter().for_each(|variable| _ = outcome.printed(variable.name));
    let outcome = info(PgasRun, "PGAS_LIBFABRIC=/nowhere.so");
    outcome.was_clean().printed("launcher: PMI-1").printed("libfabric: none").printed("/nowhere.so");
    info(Alone, "PGAS_PES=0").failed().reported(1, &["PGAS_PES=\"0\" is not valid"]);
}

/// Each PE runs `hello`, which must find itself alone.
#[pgas::main]
fn parent(world: &mut Team) {
    let child = Command::new(pe::argument()).output().unwrap();
    assert!(child.status.success() && child.stderr.is_empty(), "{child:?}");
    assert_eq!(String::from_utf8_lossy(&child.stdout), "hello from PE 0 of 1\nverified\n");
    pe::verified(world);
}

/// A child gets none of the descriptors that start-up opened, nor the launcher's socket.
fn inheritance() -> ExitCode {
    let (before, socket) = (procfs::descriptors(getpid()), std::env::var("PMI_FD").ok());
    let opened = |fd: &(String, String)| !before.contains(fd) || Some(&fd.0) == socket.as_ref();
    let check = |world: &mut Team| {
        // No PE has used the network yet, so the provider has made no connection of its own accord.
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let ours: Vec<_> = procfs::descriptors(getpid()).into_iter().filter(opened).collect();
        let theirs = procfs::descriptors(nix::unistd::Pid::from_raw(child.id() as i32));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(ours.iter().any(|fd| fd.1.contains("pgas-heap")) && theirs.len() >= 3, "{ours:?} {theirs:?}");
        assert_eq!(ours.iter().find(|fd| theirs.contains(fd)), None);
        pe::raise(&format!("checked-{}", world.rank()));
        (0..world.size()).for_each(|rank| pe::await_flag(&format!("checked-{rank}")));
        pe::verified(world);
    };
    pgas::run(check).map(|()| ExitCode::SUCCESS).unwrap()
}
