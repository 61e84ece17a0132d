//! The numbered checkpoints in a directory. Only rank 0 looks at it, and leaves alone what has another name.

use pgas_runtime::support::{Draft, remove_whole, sync_entry};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

const PREFIX: &str = "checkpoint-";

pub(super) fn name(number: u64) -> String {
    format!("{PREFIX}{number:06}")
}

fn list(directory: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
    }
}

/// Those of the checkpoints, from the newest on.
pub(super) fn numbers(directory: &Path) -> io::Result<Vec<u64>> {
    let number =
        |found: String| found.strip_prefix(PREFIX)?.parse().ok().filter(|&number| name(number) == found);
    let mut numbers: Vec<u64> = list(directory)?.into_iter().filter_map(number).collect();
    numbers.sort_unstable_by(|a, b| b.cmp(a));
    Ok(numbers)
}

/// Starts the next checkpoint, once the drafts of killed jobs have made room.
pub(super) fn new_draft(directory: &Path) -> io::Result<Draft> {
    let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
    let missing: Vec<&Path> = directory.ancestors().take_while(is_missing).collect();
    let stale = list(directory)?.into_iter().filter(|name| Draft::is_named(name));
    stale.for_each(|name| drop(fs::remove_dir_all(directory.join(name))));
    if !missing.is_empty() {
        fs::create_dir_all(directory)?;
        missing.into_iter().try_for_each(sync_entry)?;
    }
    let number = numbers(directory)?.first().map_or(1, |newest| newest.saturating_add(1));
    Draft::directory(&directory.join(name(number)))
}

/// Removes all that are older than the last `keep` that are not `damaged`.
pub(super) fn remove_old(directory: &Path, keep: usize, damaged: &[u64]) -> io::Result<()> {
    let numbers = numbers(directory)?;
    let oldest = numbers.iter().filter(|number| !damaged.contains(number)).nth(keep - 1);
    let mut old = numbers.iter().rev().filter(|&number| oldest.is_some_and(|oldest| number < oldest));
    old.try_for_each(|&number| remove_whole(&directory.join(name(number))))
}
