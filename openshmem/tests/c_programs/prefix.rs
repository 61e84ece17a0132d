//! One installation for all tests, from this build of the library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

/// Its name has a space and a comma, which every script must cope with.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("open shmem,1");
    let _ = fs::remove_dir_all(&prefix);
    let mut assemble = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("assemble"));
    assemble.arg(&prefix).arg(Path::new(env!("CARGO_BIN_EXE_oshrun")).parent().unwrap()).arg(archive());
    succeed(assemble.env("CFLAGS", "-O0 -Wall -Wmissing-prototypes -Wno-unused-parameter -Werror"));
    prefix
});

/// Cargo leaves it beside this test, with a hash in its name. Any that is newer than ours is from the same sources.
fn archive() -> PathBuf {
    let files = fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap().map(Result::unwrap);
    let is_ours = |name: &str| name.starts_with("libpgas_openshmem") && name.ends_with(".a");
    let archives = files.filter(|file| is_ours(&file.file_name().to_string_lossy()));
    archives
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap())
        .expect("cargo builds the library")
        .path()
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c_programs/c").join(name)
}

/// Runs one of the installed commands.
pub fn installed(name: &str) -> Command {
    Command::new(PREFIX.join("bin").join(name))
}

/// Builds the program `name`, and takes any warning for an error.
pub fn build(compiler: &str, name: &str, sources: &[&str], flags: &[&str]) -> PathBuf {
    let (mut command, program) = (installed(compiler), PREFIX.join(name));
    command
        .args(["-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&program)
        .args(sources.iter().map(|name| source(name)));
    succeed(command.args(flags));
    program
}

/// A command that has a deadline.
pub fn limited(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["-k", "5", "240"]).arg(program).stdin(Stdio::null());
    command
}

/// A job under the installed `oshrun`.
pub fn job(program: &Path, pes: usize, nodes: usize) -> Command {
    let mut command = limited(PREFIX.join("bin/oshrun"));
    command.args(["-np", &pes.to_string(), "--nodes", &nodes.to_string(), "--bind", "none"]).arg(program);
    command
}

/// How a command ended.
#[derive(Debug)]
pub struct Ending {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ending {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ending { status: status.code(), stdout, stderr }
}

/// The output of a command that must end well, with nothing on standard error.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Ending { status, stdout, stderr } = run(command);
    assert!(status == Some(0) && stderr.is_empty(), "{command:?} ended with {status:?}:\n{stdout}{stderr}");
    stdout
}

/// Checks that a command ends with `status`, and has each of `words` on standard error.
#[track_caller]
pub fn fail(command: &mut Command, status: i32, words: &[&str]) -> Ending {
    let ending = run(command);
    let says_all = words.iter().all(|word| ending.stderr.contains(word));
    assert!(
        ending.status == Some(status) && says_all,
        "{command:?} should end with {status} and {words:?}: {ending:#?}"
    );
    ending
}
