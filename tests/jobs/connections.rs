//! The descriptors that connections take: how many, who inherits them, and what is said when there are none left.

use crate::harness::Launcher::*;
use crate::harness::{Program, Suite, pe, procfs};
use nix::unistd::Pid;
use pgas::prelude::*;
use std::process::{Command, Stdio};
use std::sync::Barrier;

pub const PROGRAMS: &[Program] =
    &[("get_on_64_threads", get_on_64_threads), ("start_a_child", start_a_child), ("hoard", hoard)];

pub fn tests(suite: &mut Suite) {
    suite.add("connections::sixty_four_threads_on_four_nodes_fit_in_1024_descriptors", |sandbox| {
        sandbox
            .job(PgasRun, 4)
            .nodes(4)
            .prepare("ulimit -n 1024")
            .program("get_on_64_threads")
            .run()
            .verified();
    });
    for provider in ["", "tcp"] {
        suite.add(format!("connections::a_child_inherits_none::provider_{provider}"), move |sandbox| {
            let job = sandbox.job(PgasRun, 4).nodes(4).env(&format!("PGAS_PROVIDER={provider}"));
            job.program("start_a_child").run().verified();
        });
    }
    for (role, text) in [("target", "cannot accept a peer"), ("origin", "Too many open files")] {
        suite.add(format!("connections::a_lack_of_descriptors_names_the_limit::{role}"), move |sandbox| {
            let outcome = sandbox
                .job(PgasRun, 4)
                .nodes(4)
                .prepare("ulimit -n 200")
                .program("hoard")
                .args(&[role])
                .run();
            outcome.failed().reported(1, &[text, "The limit on open files is 200: raise `ulimit -n`."]);
        });
    }
}

#[pgas::main]
fn get_on_64_threads(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<usize>(1)?;
    world.enter(array.as_local())[0] = world.rank();
    let (ranks, all_alive) = (world.enter(array.as_frozen()), Barrier::new(64));
    let get_all = || {
        (0..ranks.len()).for_each(|pe| assert_eq!(ranks.get(pe), pe));
        all_alive.wait();
    };
    std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(get_all)));
    pe::verified(world);
    Ok(())
}

/// Every PE has made and accepted connections, on two endpoints, when it starts a child.
#[pgas::main]
fn start_a_child(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1)?;
    let counters = world.enter(array.as_atomics());
    let add = || (0..counters.len()).for_each(|pe| _ = counters.fetch_add(pe, 1));
    std::thread::scope(|scope| scope.spawn(add).join().unwrap());
    add();
    world.barrier();
    let mut child = Command::new("cat")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let held = procfs::descriptors(Pid::from_raw(child.id() as i32));
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
    assert!(held.len() >= 3 && held.iter().all(|(_, target)| !target.starts_with("socket:")), "{held:?}");
    pe::verified(world);
    Ok(())
}

/// PEs 1 and 2 have not met in any collective. PE 1 gets a word of PE 2's, when one of them has no descriptor left.
#[pgas::main]
fn hoard(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1)?;
    let words = world.enter(array.as_frozen());
    let hoards = world.rank() == if pe::argument() == "origin" { 1 } else { 2 };
    let _files: Vec<_> =
        std::iter::from_fn(|| std::fs::File::open("/dev/null").ok().filter(|_| hoards)).collect();
    world.barrier();
    if world.rank() == 1 {
        words.get(2);
    }
    world.barrier();
    Ok(())
}
