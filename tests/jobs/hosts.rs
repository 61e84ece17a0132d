//! Jobs on several hosts, which are network namespaces, and what happens when the link between two is cut.

use crate::harness::Launcher::*;
use crate::harness::{Program, Running, Sandbox, Suite, example, pe, procfs};
use pgas::prelude::*;
use std::time::Duration;

pub const PROGRAMS: &[Program] = &[("traffic", traffic)];

pub fn tests(suite: &mut Suite) {
    for launcher in [Oshrun, Hydra] {
        for (pes, hosts) in [(4, 2), (5, 3)] {
            suite.add(
                format!("hosts::pes_share_memory_only_within_one::{launcher:?}::{hosts}_hosts"),
                move |sandbox| {
                    let job = || sandbox.job(launcher, pes).hosts(hosts);
                    job()
                        .args(&[&example("gups"), "16"])
                        .run()
                        .verified()
                        .printed(&format!(" on {pes} PEs "));
                    let job = job().program("traffic").start();
                    job.await_flag("flowing");
                    for (rank, pid) in (0..pes).map(|rank| (rank, job.pe(rank))) {
                        let neighbours = (0..pes).filter(|other| other / 2 == rank / 2).count();
                        assert_eq!(
                            procfs::read(format!("/proc/{pid}/maps")).matches("pgas-heap").count(),
                            neighbours
                        );
                        let address = format!("10.77.0.{}", rank / 2 + 1);
                        assert!(
                            procfs::listening(pid).iter().any(|socket| socket.ip().to_string() == address)
                        );
                    }
                    job.raise("stop");
                    job.finish().verified();
                },
            );
        }
        let cut_mid_run = move |sandbox: &Sandbox, setting: &str| -> Running {
            let job = sandbox.job(launcher, 4).hosts(2).env(setting).program("traffic").start();
            job.await_flag("flowing");
            set_cut(sandbox, "on");
            job
        };
        suite.add(format!("hosts::a_cut_link_is_reported_and_times_out::{launcher:?}"), move |sandbox| {
            let outcome = cut_mid_run(sandbox, "PGAS_TIMEOUT=3").finish();
            outcome
                .failed()
                .reported(1, &["  PE 2-3 unreachable", "tests/jobs/hosts.rs:", "PGAS_TIMEOUT has passed"]);
        });
        suite.add(format!("hosts::a_link_that_comes_back_loses_nothing::{launcher:?}"), move |sandbox| {
            let job = cut_mid_run(sandbox, "PGAS_STALL=3");
            // The two sides cannot agree on who reports.
            job.await_report("  PE 2-3 unreachable");
            job.await_report("  PE 0-1 unreachable");
            let while_cut = job.read("stderr");
            set_cut(sandbox, "off");
            job.raise("stop");
            let outcome = job.finish();
            outcome.check(
                while_cut.matches("pgas: ").count() == 2,
                "the cut did not give one report from each side",
            );
            // Each connection resumes at its own next retransmission, seconds apart. The wait for a later one is a stall too.
            let stalls = outcome.stderr.matches("pgas: stall: ").count();
            outcome.succeeded().printed("verified").reported(stalls, &[]);
        });
    }
}

/// While it is on, the first two hosts can reach the launcher, but not each other.
fn set_cut(sandbox: &Sandbox, state: &str) {
    sandbox.shell(&format!("for i in 1 2; do ip link set port$i type bridge_slave isolated {state}; done"));
}

/// Rounds of puts, gets and atomics from every PE to every other, each of which is checked, until the test says stop.
#[pgas::main]
fn traffic(world: &mut Team) -> pgas::Result<()> {
    const LEN: usize = 5000;
    let (me, pes) = (world.rank(), world.size());
    let (mut blocks, mut totals) = (world.alloc_each::<usize>(LEN * pes)?, world.alloc_each::<usize>(1)?);
    let (blocks, totals) = world.enter((blocks.as_window(), totals.as_atomics()));
    let mut found = vec![0; LEN];
    for round in 1.. {
        let block = |from: usize| -> Vec<usize> {
            (0..LEN).map(|index| (round * pes + from) * LEN + index).collect()
        };
        for pe in 0..pes {
            blocks.put_slice((pe, me * LEN), &block(me));
            totals.add(pe, round);
        }
        world.barrier();
        for pe in 0..pes {
            blocks.get_slice(((me + 1) % pes, pe * LEN), &mut found);
            assert!(found == block(pe), "round {round}");
            assert_eq!(totals.load(pe), pes * round * (round + 1) / 2);
        }
        if world.all_reduce(u8::from(pe::is_raised("stop")), u8::max) == 1 {
            break;
        }
        pe::raise("flowing");
        std::thread::sleep(Duration::from_millis(10));
    }
    pe::verified(world);
    Ok(())
}
