//! The example `heat` gives NumPy's answer, with the same bits when it is killed and restarted on other numbers of PEs.

use crate::harness::Launcher::PgasRun;
use crate::harness::{Sandbox, Suite, example, procfs};
use nix::sys::signal::{Signal, kill};
use std::fs;

/// A small grid of doubles.
pub const INPUT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/grid/tests/grids/files/version-1/checkpoint-000001/field.npy");

/// Writes `in.npy`, and what 100 steps make of it, summed in the example's order.
const NUMPY: &str = "
import numpy as np
u = np.random.default_rng(1).normal(size=SHAPE)
np.save('in.npy', np.asfortranarray(u).astype('>f8'))
for _ in range(100):
    u = u + 0.1 * (sum(np.roll(u, by, axis) for axis in range(u.ndim) for by in (1, -1)) - 2 * u.ndim * u)
np.save('expected.npy', u)
";

pub fn tests(suite: &mut Suite) {
    for (name, shape) in [("2_axes", "(41, 2)"), ("3_axes", "(23, 19, 17)")] {
        suite.add_heavy(format!("heat::{name}"), move |sandbox| restarts(sandbox, shape));
    }
}

fn restarts(sandbox: &Sandbox, shape: &str) {
    let directory = sandbox.new_directory().display().to_string();
    let file = |name: &str| format!("{directory}/{name}");
    sandbox.shell(&format!("cd {directory} && /usr/bin/python3 -c \"{}\"", NUMPY.replace("SHAPE", shape)));
    let heat = |pes, nodes, input: &str, steps: u64, state: &str| {
        let files = [example("heat"), file(input), file("out.npy")];
        let job = sandbox.job(PgasRun, pes).nodes(nodes).args(&files.each_ref().map(String::as_str));
        job.args(&[&steps.to_string(), "--checkpoint", &file(state)])
    };
    let output = || fs::read(file("out.npy")).unwrap();
    heat(4, 1, "in.npy", 100, "short").run().verified();
    assert!(output() == fs::read(file("expected.npy")).unwrap(), "the result is not NumPy's");
    heat(1, 1, "expected.npy", 100, "short").run().failed().reported(1, &["is of another input"]);

    // It would never end by itself. Its first checkpoint is of step 1, and the step of a later one is not known here.
    let running = heat(3, 2, "in.npy", u64::MAX, "killed").start();
    let newest = || procfs::list(file("killed")).into_iter().filter(|name| !name.starts_with('.')).max();
    running.until("there is a second checkpoint", || {
        newest().filter(|name| name.as_str() > "checkpoint-000001")
    });
    kill(running.pe(1), Signal::SIGKILL).unwrap();
    running.finish().failed();
    let value = fs::read(file(&format!("killed/{}/value.postcard", newest().unwrap()))).unwrap();
    let digits = &value[..=value.iter().position(|byte| byte & 0x80 == 0).unwrap()];
    let done = digits.iter().rev().fold(0, |step, byte| step << 7 | u64::from(byte & 0x7f));

    heat(2, 1, "in.npy", done + 7, "killed").run().verified().printed(&format!("from step {done} to"));
    let restarted = output();
    heat(1, 1, "in.npy", done + 7, "unbroken").run().verified();
    assert!(restarted == output(), "the restarted run has other bits");
}
