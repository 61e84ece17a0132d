//! Compiling a file against the `pgas` that cargo has built already, which takes a fraction of a second.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Where the output goes.
pub const OUT: &str = env!("CARGO_TARGET_TMPDIR");

/// The latest build of the `pgas` crate, beside this test's binary.
fn library(directory: &Path) -> PathBuf {
    let files = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_library = |name: &str| name.starts_with("libpgas-") && name.ends_with(".rlib");
    let builds = files.filter(|path| is_library(&path.file_name().unwrap().to_string_lossy()));
    builds.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// The command that compiles `file` as a crate of this `kind`.
pub fn rustc(file: &str, kind: &str) -> Command {
    rustc_in("2024", file, kind)
}

/// As [`rustc`], in this `edition` of the language.
pub fn rustc_in(edition: &str, file: &str, kind: &str) -> Command {
    let binary = std::env::current_exe().unwrap();
    let directory = binary.parent().unwrap();
    let mut command = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    command
        .args([file, "--edition", edition, "--crate-type", kind, "-Awarnings", "--out-dir", OUT, "-L", OUT])
        .arg(format!("-Ldependency={}", directory.display()))
        .arg(format!("--extern=pgas={}", library(directory).display()));
    command
}
