//! `oshcc --check-races`.

#[path = "../../../tests/jobs/races/model.rs"]
mod model;
#[path = "../../../tests/jobs/races/reports.rs"]
mod reports;

use crate::prefix::{build, fail, installed, job, run, succeed};
use reports::check_cases;

fn each_race_is_reported_and_no_twin_is(level: &str, node_counts: &[usize]) {
    let sources =
        ["main", "pairs", "order", "atomics", "collectives", "threads"].map(|name| format!("races/{name}.c"));
    let flags = ["--check-races", "-fopenmp", "-Wno-unused-parameter", "-Wno-deprecated-declarations", level];
    let program = build("oshcc", &format!("races{level}"), &sources.each_ref().map(String::as_str), &flags);
    for &nodes in node_counts {
        let job = || {
            let mut job = job(&program, 3, nodes);
            job.env("OMP_WAIT_POLICY", "passive");
            job
        };
        let racy = run(&mut job());
        assert!(check_cases(&racy.stdout, &racy.stderr) > 150 && racy.status == Some(66), "{racy:#?}");
        assert_eq!(succeed(job().arg("fixed")), "finished\n");
    }
}

#[test]
fn each_race_is_reported_and_no_twin_is_without_optimisation() {
    each_race_is_reported_and_no_twin_is("-O0", &[1, 3]);
}

#[test]
fn each_race_is_reported_and_no_twin_is_with_optimisation() {
    each_race_is_reported_and_no_twin_is("-O2", &[1, 2]);
}

#[test]
fn a_race_in_a_header_is_reported_with_the_name_of_the_header() {
    let program = build("oshcc", "races-header", &["races/header.c"], &["--check-races"]);
    fail(&mut job(&program, 2, 1), 66, &["header.h:5"]);
}

#[test]
fn the_threads_of_the_cxx_library_are_followed() {
    let program = build("oshc++", "races-c++", &["races/threads.cpp"], &["--check-races", "-O1"]);
    let racy = run(&mut job(&program, 2, 1));
    assert_eq!((check_cases(&racy.stdout, &racy.stderr), racy.status), (1, Some(66)));
    succeed(job(&program, 2, 1).arg("fixed"));
}

#[test]
fn random_programs_agree_with_the_model() {
    let program = build("oshcc", "races-random", &["races/random.c"], &["--check-races"]);
    model::compare(100, true, 1000, |random, _| {
        run(job(&program, model::PES, 1).args(random.steps.iter().map(ToString::to_string))).stderr
    });
}

#[test]
fn a_build_that_cannot_be_checked_is_refused() {
    let words = ["--check-races cannot be combined with -fsanitize=thread"];
    fail(installed("oshcc").args(["--check-races", "-fsanitize=thread", "a.c"]), 1, &words);
}
