//! Running a job with a trace, and reading that.

use crate::harness::{Job, Need, Outcome, PYTHON_PACKAGES, Sandbox};
use pgas_runtime::support::profile::{Profile, read_trace};
use std::path::PathBuf;
use std::process::Command;

pub struct Trace {
    pub path: PathBuf,
    pub outcome: Outcome,
}

/// A line from `timeline.py`. An arrow has the slices at its ends as its name and its place.
#[derive(Debug)]
pub struct Item {
    pub kind: String,
    pub pe: usize,
    pub thread: String,
    pub name: String,
    pub place: String,
    pub start: u64,
    pub end: u64,
    /// The enclosing slice, or an arrow's target.
    pub other: String,
}

impl Trace {
    pub fn of(sandbox: &Sandbox, job: Job<'_>) -> Self {
        let path = sandbox.new_directory().join("a job.pftrace");
        Self { outcome: job.env(&format!("PGAS_TRACE={}", path.display())).run(), path }
    }

    pub fn profile(&self) -> Profile {
        read_trace(&self.path).unwrap_or_else(|cause| panic!("{cause}\n{}", self.outcome.stderr))
    }

    /// As Perfetto's package reads it.
    pub fn timeline(&self, sandbox: &Sandbox) -> Vec<Item> {
        sandbox.require(Need::PythonPackage("perfetto"));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jobs/profiles/timeline.py");
        let mut python = Command::new("/usr/bin/python3");
        let output = python.env("PYTHONPATH", PYTHON_PACKAGES).arg(script).arg(&self.path).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let item = |line: &str| {
            let fields: Vec<String> = line.split('\t').map(Into::into).collect();
            let [kind, pe, thread, name, place, start, end, other] = fields.try_into().unwrap();
            let [start, end] = [start, end].map(|time| time.parse().unwrap());
            Item { kind, pe: pe.parse().unwrap(), thread, name, place, start, end, other }
        };
        String::from_utf8(output.stdout).unwrap().lines().map(item).collect()
    }
}

/// The slices of one PE at one place, in the order in which they end.
pub fn slices<'a>(timeline: &'a [Item], pe: usize, place: &str) -> Vec<&'a Item> {
    timeline.iter().filter(|item| item.kind == "slice" && item.pe == pe && item.place == place).collect()
}
