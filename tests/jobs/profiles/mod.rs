//! `PGAS_PROFILE`, `PGAS_TRACE` and `pgas report`.

mod programs;
mod report;
mod timelines;
mod trace;

use crate::harness::Launcher::{Oshrun, PgasRun};
use crate::harness::{Program, Sandbox, Suite};
use pgas_runtime::support::profile::{Layer, sites};
use programs::{LATE, LATE_PE, line};
use std::collections::BTreeMap;
use trace::Trace;

pub const PROGRAMS: &[Program] = &[
    ("pattern", programs::pattern),
    ("tardy", programs::tardy),
    ("everything", programs::everything),
    ("barriers", programs::barriers),
    ("small_gets", programs::small_gets),
    ("failing", programs::failing),
];

pub fn tests(suite: &mut Suite) {
    for nodes in [1, 2] {
        let name = |behaviour: &str| format!("profiles::{behaviour}::{nodes}_nodes");
        suite.add(name("the_matrix_equals_the_bytes_of_a_known_pattern"), move |sandbox| {
            pattern(sandbox, nodes)
        });
        suite.add(name("every_part_of_the_library_is_covered"), move |sandbox| everything(sandbox, nodes));
        // The late PE must stand out from those that only wait for a CPU.
        for call in ["barrier", "update_ghosts", "wait_until", "lock", "the end of main"] {
            let name = name(&format!("a_late_pe_is_blamed::{}", call.replace(' ', "_")));
            suite.add_heavy(name, move |sandbox| a_late_pe_is_blamed(sandbox, nodes, call));
        }
    }
    suite.add_heavy("profiles::small_blocking_gets_are_named_only_across_nodes", |sandbox| {
        let run =
            |nodes| sandbox.job(PgasRun, 2).nodes(nodes).env("PGAS_PROFILE=1").program("small_gets").run();
        let trap = format!("{} makes many small blocking gets across nodes: 2000 of 8 B", line("small gets"));
        run(2).succeeded().reported(1, &[&trap, "get_slice"]);
        let near = run(1);
        near.succeeded().check(!near.stderr.contains("many small"), "gets on a node are no trap");
    });
    suite.add("profiles::pgas_stats_counts_collectives_and_files", |sandbox| {
        let outcome = sandbox.job(PgasRun, 1).env("PGAS_STATS=1").program("barriers").args(&["7"]).run();
        outcome.succeeded().reported(2, &["PE 0: 7 collectives, with 0 transfers (0 B); 0 B off the node\n"]);
        // The aggregator's 40,000 bytes outweigh all the rest. The file has a header of 128 bytes, and 60 cells.
        let outcome = sandbox.job(PgasRun, 2).nodes(2).env("PGAS_STATS=1").program("everything").run();
        outcome.succeeded().reported(4, &[" KiB off the node; 608 B of files\n"]);
        for report in outcome.stderr.lines().filter(|line| line.contains("collectives")) {
            let kib: f64 = report.split(['(', ' ']).nth(9).unwrap().parse().unwrap();
            outcome.check((39.06..45.0).contains(&kib), "the aggregator's bytes are not counted");
        }
    });
    suite.add("profiles::a_path_that_cannot_be_written_is_refused_before_main", |sandbox| {
        for (launcher, path, cause) in
            [(PgasRun, "missing/a.pftrace", "No such file"), (Oshrun, ".", "directory")]
        {
            let job = sandbox.job(launcher, 3).env(&format!("PGAS_TRACE={path}")).program("failing");
            let outcome = job.args(&["panic"]).run();
            outcome.failed().reported(1, &["PGAS_TRACE: cannot write /", cause]);
            outcome.check(!outcome.stderr.contains("on purpose"), "main has run");
        }
    });
    timelines::tests(suite);
    report::tests(suite);
}

fn pattern(sandbox: &Sandbox, nodes: usize) {
    let trace = Trace::of(sandbox, sandbox.job(PgasRun, 5).nodes(nodes).program("pattern"));
    trace.outcome.was_clean();
    let (profile, mut matrix) = (trace.profile(), BTreeMap::new());
    for traffic in profile.pes.iter().flat_map(|pe| &pe.traffic) {
        *matrix.entry((traffic.layer, traffic.from, traffic.to)).or_insert(0) += traffic.bytes;
    }
    let (mut slices, mut far_slices) = (0, 0);
    for (from, to) in (0..5).flat_map(|from| (0..5).map(move |to| (from, to))) {
        let bytes = |layer| matrix.get(&(layer, from, to)).copied().unwrap_or(0);
        let (slice, is_next) =
            (if from == to { 0 } else { 8 * (10 * from + to + 1) as u64 }, to == (from + 1) % 5);
        assert_eq!(bytes(Layer::OneSided), slice + if is_next { 8 * 1300 } else { 0 }, "from {from} to {to}");
        // Allocating and agreeing take a few words too.
        let own = bytes(Layer::Collective) - if is_next { 160_000 } else { 0 };
        assert!(own < 1000, "{own} more bytes from {from} to {to}");
        slices += slice;
        far_slices += if nodes == 2 && (from < 3) != (to < 3) { slice } else { 0 };
    }
    let sites = sites(&profile);
    let counts = |comment| {
        let site = sites.iter().find(|site| site.place == line(comment)).unwrap();
        (site.name, site.calls(), site.counts.bytes, site.counts.far_bytes)
    };
    let crossings = 2 * (nodes as u64 - 1);
    assert_eq!(counts("slices"), ("put_slice", 20, slices, far_slices));
    assert_eq!(counts("words"), ("put", 5000, 40_000, crossings * 8000));
    assert_eq!(counts("get"), ("get_slice", 5, 12_000, crossings * 2400));
    let sizes = profile.pes.iter().flat_map(|pe| &pe.sizes).filter(|sizes| sizes.layer == Layer::OneSided);
    assert_eq!(sizes.filter(|sizes| sizes.class == 12).map(|sizes| sizes.transfers).sum::<u64>(), 5);
}

fn everything(sandbox: &Sandbox, nodes: usize) {
    let trace =
        Trace::of(sandbox, sandbox.job(PgasRun, 3).nodes(nodes).env("PGAS_PROFILE=1").program("everything"));
    trace.outcome.succeeded().reported(1, &["pgas: profile of jobs-", "3 PEs on ", "files", "\n  outer "]);
    let profile = trace.profile();
    let sites = sites(&profile);
    // The least bytes are the program's own, without those that the protocols add.
    for (comment, title, calls, least_bytes) in [
        ("put_signal", "put_signal", 15, 15 * 8008),
        ("wait", "wait_until", 15, 0),
        ("ring", "barrier", 15, 0),
        ("start", "start_all_reduce", 3, 0),
        ("pending", "wait", 3, 0),
        ("aggregate", "sparse::aggregate", 3, 120_000),
        ("aggregate", "sparse::aggregate handler", 30_000, 120_000),
        ("call", "Adder::add handler", 300, 300),
        ("ghosts", "update_ghosts", 3, 3 * 32),
        ("save", "Npy::save", 3, 128 + 720),
    ] {
        let site = sites.iter().find(|site| site.place == line(comment) && site.title() == title);
        let site = site.unwrap_or_else(|| panic!("there is no {title} in {:#?}", profile.pes[0].sites));
        assert_eq!(site.calls(), calls, "{title}");
        assert!((least_bytes..least_bytes + 4000).contains(&site.counts.bytes), "{title}: {:?}", site.counts);
        assert!(
            calls != 30_000 || site.times.computing >= 6_000_000,
            "a handler's sleep is the program's time"
        );
    }
    timelines::check_everything(&trace.timeline(sandbox));
}

fn a_late_pe_is_blamed(sandbox: &Sandbox, nodes: usize, call: &str) {
    let job = sandbox.job(PgasRun, 5).nodes(nodes).env("PGAS_PROFILE=1").program("tardy").args(&[call]);
    let trace = Trace::of(sandbox, job);
    let place = if call.contains(' ') { call.into() } else { line(call) };
    let first = trace.outcome.succeeded().stderr.lines().find(|line| line.starts_with("  PEs waited "));
    let blame = format!(" at {place}, mostly for PE {LATE_PE} (");
    trace
        .outcome
        .check(first.is_some_and(|line| line.contains(&blame)), &format!("the first wait is not{blame}"));
    for pe in trace.profile().pes {
        let time = if pe.rank == LATE_PE { pe.times.computing } else { pe.times.waiting };
        assert!(
            time >= LATE.as_nanos() as u64 / 2 && 2 * time > pe.times.total(),
            "PE {}: {:?}",
            pe.rank,
            pe.times
        );
    }
}
