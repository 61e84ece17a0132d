//! C and C++ programs get profiles and traces, with their own lines.

use crate::prefix::{PREFIX, build, fail, job, source};
use pgas_runtime::support::profile::{read_trace, regions, sites};

/// The end of the place of the line with this comment.
fn line(comment: &str) -> String {
    let text = std::fs::read_to_string(source("late.c")).unwrap();
    format!(
        "late.c:{}",
        text.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() + 1
    )
}

#[test]
fn a_late_pe_is_blamed_at_its_line_while_profiling_is_on() {
    let builds = [
        ("oshcc", "late-c", &["-g", "-O2"][..], 2),
        ("oshc++", "late-c++", &["-g"], 1),
        ("oshc++", "late-static", &["-g", "-O2", "-static-libshmem"], 1),
    ];
    for (compiler, name, flags, nodes) in builds {
        let (program, trace) =
            (build(compiler, name, &["late.c"], flags), PREFIX.join(format!("{name}.pftrace")));
        let blame = ["barrier", "wait"].map(|comment| format!("{}, mostly for PE 1 (shmem_", line(comment)));
        fail(
            job(&program, 3, nodes).env("PGAS_PROFILE", "1").env("PGAS_TRACE", &trace),
            0,
            &[&blame[0], &blame[1]],
        );
        let profile = read_trace(&trace).unwrap();
        let sites = sites(&profile);
        let at = |comment| sites.iter().find(|site| site.place.ends_with(&line(comment)));
        let counts = |comment| at(comment).map(|site| (site.name, site.calls(), site.counts.bytes));
        assert_eq!(counts("put"), Some(("shmem_long_put", 21, 21 * 800)));
        assert_eq!(counts("barrier"), Some(("shmem_barrier_all", 3, 0)));
        assert_eq!(counts("unseen"), None);
        assert_eq!(
            regions(&profile).iter().map(|region| (region.name, region.calls())).collect::<Vec<_>>(),
            [("exchange", 3)]
        );
    }
}

#[test]
fn a_program_without_debug_information_that_ends_the_job_leaves_a_trace_with_addresses() {
    let (program, trace) = (build("oshcc", "late-bare", &["late.c"], &[]), PREFIX.join("bare.pftrace"));
    fail(job(&program, 3, 2).arg("7").env("PGAS_TRACE", &trace), 7, &["PE 2 has written the trace so far"]);
    let profile = read_trace(&trace).unwrap();
    assert_eq!((&*profile.failure, profile.pes.len()), ("PE 2 called shmem_global_exit(7)", 3));
    assert!(
        sites(&profile)
            .iter()
            .any(|site| site.name == "shmem_long_put" && site.place.starts_with("late-bare+0x"))
    );
}
