//! The `pgas` command and the examples, which `cargo test` does not build by itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Where they are, once they are built.
pub(super) static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let (profile, directory) = if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--bin=pgas", "--examples", "--profile", profile]);
    let status = cargo.arg("--target-dir").arg(target).current_dir(env!("CARGO_MANIFEST_DIR")).status();
    assert!(status.unwrap().success(), "the command and the examples do not build");
    target.join(directory)
});

pub fn pgas_command() -> String {
    BUILT.join("pgas").display().to_string()
}

pub fn example(name: &str) -> String {
    BUILT.join("examples").join(name).display().to_string()
}
