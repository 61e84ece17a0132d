//! Running real jobs under real launchers.

mod binaries;
mod job;
mod launchers;
mod outcome;
pub mod pe;
pub mod procfs;
mod sandbox;
mod suite;

pub use binaries::{example, pgas_command};
pub use job::{Job, Running};
pub use launchers::Launcher;
pub use outcome::Outcome;
pub use sandbox::Sandbox;
pub use suite::{Need, Suite};

use std::process::ExitCode;
use std::time::{Duration, Instant};

/// A name, and a `main` for PEs.
pub type Program = (&'static str, fn() -> ExitCode);

/// Where `scripts/test` installs them.
pub const PYTHON_PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/python");

/// How long anything in a light test may take before it counts as hung.
const DEADLINE: Duration = Duration::from_secs(60);

/// Repeats `ready` until it gives something, or `patience` is used up.
pub fn poll<T>(patience: Duration, mut ready: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match ready() {
            None if start.elapsed() < patience => std::thread::sleep(Duration::from_millis(10)),
            result => return result,
        }
    }
}
