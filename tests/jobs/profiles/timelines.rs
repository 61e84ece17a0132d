//! The timeline, as Perfetto's package reads it. Reading checks that slices nest, and that arrows point forward.

use super::programs::{LATE, line};
use super::trace::{Item, Trace, slices};
use crate::harness::Launcher::PgasRun;
use crate::harness::{Sandbox, Suite};
use pgas_runtime::support::profile::sites;

pub fn tests(suite: &mut Suite) {
    suite.add("profiles::nobody_leaves_a_barrier_early_when_clocks_differ_and_drift", skewed_clocks);
    suite.add("profiles::a_full_trace_keeps_its_ends_and_says_what_it_has_dropped", |sandbox| {
        let job = sandbox.job(PgasRun, 2).env("PGAS_TRACE_SIZE=8K").program("barriers").args(&["500"]);
        let trace = Trace::of(sandbox, job);
        let (profile, timeline) = (trace.profile(), trace.timeline(sandbox));
        let dropped = format!("{} events were dropped", profile.pes[0].dropped + profile.pes[1].dropped);
        trace.outcome.succeeded().reported(1, &[&dropped, "PGAS_TRACE_SIZE"]);
        assert_eq!(sites(&profile).iter().find(|site| site.name == "barrier").unwrap().calls(), 1000);
        assert!(timeline.len() <= 2 * (8192 / 32));
        for name in [&format!("{} events dropped", profile.pes[1].dropped), "the end of main"] {
            assert!(timeline.iter().any(|item| item.pe == 1 && item.name == name), "there is no {name:?}");
        }
    });
    for (failure, report) in [("panic", "PE 2 panicked"), ("mismatch", "mismatch"), ("timeout", "stall: PE ")]
    {
        for nodes in [1, 2] {
            let name = format!("profiles::a_job_that_fails_leaves_its_trace::{failure}::{nodes}_nodes");
            suite.add(name, move |sandbox| a_failure_leaves_a_trace(sandbox, nodes, failure, report));
        }
    }
}

/// For the program `everything`, on 3 PEs.
pub fn check_everything(timeline: &[Item]) {
    for pe in 0..3 {
        let arrows = |from: &str, to: &str| {
            let ours = timeline.iter().filter(|item| item.kind == "arrow" && item.pe == pe);
            ours.filter(|arrow| {
                arrow.other == ((pe + 1) % 3).to_string() && arrow.name == from && arrow.place == to
            })
            .count()
        };
        assert_eq!(arrows("put_signal", "wait_until"), 5);
        assert_eq!(arrows("update_ghosts", "update_ghosts"), 1);
        assert!(arrows("wait", "wait") + arrows("wait", "remote::serve") > 0, "calls have no arrow");
        let barriers = slices(timeline, pe, &line("ring"));
        assert!(barriers.len() == 5 && barriers.iter().all(|barrier| barrier.other == "inner"));
        let named = |name: &str| {
            timeline.iter().filter(|item| item.pe == pe && item.name == name).collect::<Vec<_>>()
        };
        // It has outlived the region that it began in.
        assert!(named("inner").iter().map(|region| &*region.other).eq(["outer", ""]));
        assert!(named("get_slice").iter().any(|get| get.thread == "worker"));
        assert!(!named("Adder::add handler").is_empty());
    }
}

fn skewed_clocks(sandbox: &Sandbox) {
    let library = sandbox.new_directory().join("skew.so").display().to_string();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jobs/profiles/skew.c");
    sandbox.shell(&format!("cc -Wall -Werror -shared -fPIC -o '{library}' '{source}' -lm"));
    let job = sandbox.job(PgasRun, 6).nodes(3).env(&format!("LD_PRELOAD={library}"));
    let trace = Trace::of(sandbox, job.program("barriers").args(&["300"]));
    trace.outcome.was_clean();
    let timeline = trace.timeline(sandbox);
    let pes: Vec<_> = (0..6).map(|pe| slices(&timeline, pe, &line("barriers"))).collect();
    assert!(pes.iter().all(|barriers| barriers.len() == 300));
    for round in 0..300 {
        let last_entry = pes.iter().map(|barriers| barriers[round].start).max().unwrap();
        let first_exit = pes.iter().map(|barriers| barriers[round].end).min().unwrap();
        assert!(last_entry <= first_exit, "barrier {round} is left {} ns early", last_entry - first_exit);
    }
    // The clocks are 200 s apart, and the job has a deadline of 60.
    assert!(timeline.iter().all(|item| item.end < 100_000_000_000), "the offsets are still there");
}

fn a_failure_leaves_a_trace(sandbox: &Sandbox, nodes: usize, failure: &str, report: &str) {
    let job = sandbox.job(PgasRun, 3).nodes(nodes).env("PGAS_PROFILE=1");
    let job = if failure == "timeout" { job.env("PGAS_TIMEOUT=2") } else { job };
    let trace = Trace::of(sandbox, job.program("failing").args(&[failure]));
    trace.outcome.failed().reported(3, &[report, "until it was ended", "has written the trace so far to /"]);
    let (profile, timeline) = (trace.profile(), trace.timeline(sandbox));
    assert!(profile.failure.contains(report) && profile.pes.len() == 3, "{profile:#?}");
    for pe in 0..3 {
        assert_eq!(slices(&timeline, pe, &line("before"))[0].other, "doomed");
        assert_eq!(slices(&timeline, pe, &line("last")).len(), usize::from(pe < 2), "open calls are shown");
    }
    assert!(profile.pes[2].times.computing >= LATE.as_nanos() as u64 * 99 / 100);
}
