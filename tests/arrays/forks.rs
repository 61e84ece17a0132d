//! The handlers that give a forked child its own global variables.

use pgas::prelude::*;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The KiB of this process's private writable mappings.
fn mapped() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmData")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// Each further set of handlers would map a page of its own, and unmap the last set's page again instead.
#[pgas::test(pes = 1, on = one_node)]
fn guarding_forks_again_changes_nothing(_: &mut Team) {
    (0..10_000).for_each(|_| pgas_runtime::raw::guard_forks());
    let before = mapped();
    // Setting the user makes `Command` call `fork`.
    assert!(Command::new("true").uid(nix::unistd::getuid().as_raw()).status().unwrap().success());
    assert!(mapped() < before + 20_000, "{before} KiB became {} KiB", mapped());
}
