//! Reading the detector's reports. The C library's tests use this file too.

use std::collections::{BTreeMap, BTreeSet};

/// The places of a race's two accesses, as a file's name and a line. They are one if a line races with itself.
pub type Places = BTreeSet<String>;

/// Each report in `stderr`, by its places.
pub fn reports(stderr: &str) -> BTreeMap<Places, String> {
    let mut found = BTreeMap::new();
    for report in stderr.split("pgas: ").filter(|text| text.starts_with("race on ")) {
        let place = |side: &str| side.rsplit('/').next().unwrap().split(',').next().unwrap().to_owned();
        let places = report.lines().skip(1).take(2).map(place).collect();
        assert!(found.insert(places, report.to_owned()).is_none(), "this is reported twice: {report}");
    }
    found
}

/// Checks that the races are those that the program has printed, as `CASE|at|PLACE` and `CASE|says|WORDS`, and counts them.
pub fn check_cases(stdout: &str, stderr: &str) -> usize {
    let mut cases = BTreeMap::<&str, (Places, &str)>::new();
    for line in stdout.lines() {
        match line.split('|').collect::<Vec<_>>()[..] {
            [case, "at", place] => _ = cases.entry(case).or_default().0.insert(place.into()),
            [case, "says", words] => cases.entry(case).or_default().1 = words,
            _ => {}
        }
    }
    let (mut found, mut faults) = (reports(stderr), String::new());
    for (case, (places, words)) in &cases {
        match found.remove(places) {
            None => faults += &format!("{case} is missed, at {places:?}\n"),
            Some(report) if !report.contains(words) => faults += &format!("{case} lacks {words:?}: {report}"),
            Some(_) => {}
        }
    }
    found.values().for_each(|report| faults += &format!("false alarm: {report}"));
    assert!(faults.is_empty(), "{faults}");
    assert!(stdout.lines().any(|line| line == "finished"), "the job has not gone on:\n{stderr}");
    cases.len()
}
