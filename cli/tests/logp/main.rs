//! The LogP model: its file, its measurement, the choice of algorithms by it, and the commands.

mod choice;
mod commands;
mod file;
mod measure;
mod tuning;

const SHM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logp/data/shm.logp");
const TCP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logp/data/tcp.logp");

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64, what: &str) {
    assert!(
        (found - expected).abs() <= share * expected.abs(),
        "{what} is {found:e}, and should be {expected:e}"
    );
}
