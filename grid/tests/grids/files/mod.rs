//! Array files and checkpoints: against a serial model and NumPy, and under faults.

mod bad_files;
mod checkpoints;
mod faults;
mod numpy;
mod round_trips;

use crate::model::Rng;
use pgas::prelude::*;
use pgas_runtime::sim::Sim;
use std::fs;
use std::path::{Path, PathBuf};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/grids/files");

/// A directory that is removed on drop. It is in memory, where the thousands of syncs of these tests cost nothing.
struct Scratch(PathBuf);

impl Scratch {
    fn new(name: &str) -> Self {
        let path = PathBuf::from(format!("/dev/shm/files-test-{}-{name}", std::process::id()));
        fs::create_dir(&path).unwrap();
        Self(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn list(directory: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<String> = fs::read_dir(directory).unwrap().map(name).collect();
    names.sort();
    names
}

fn simulate(pes: usize, seed: u64, job: &(dyn Fn(&mut Team) + Sync)) {
    Sim::new(pes, 2, seed).run(|world, _| job(world)).unwrap();
}

/// Has rank 0 change files between two collectives.
fn alone(team: &mut Team, work: &dyn Fn()) {
    team.barrier();
    if team.rank() == 0 {
        work();
    }
    team.barrier();
}

/// A file of version 1.0, as the format's description has it.
fn npy(dict: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(dict.len() as u16 + 1).to_le_bytes()[..], dict.as_bytes(), b"\n", data].concat()
}

/// Checks that all members have the same error, and that it says all of this.
#[track_caller]
fn expect_error<T>(team: &mut Team, result: pgas::Result<T>, expected: &[&str]) {
    let error = result.err().unwrap_or_else(|| panic!("there is no error with {expected:?}"));
    let text = error.to_string();
    assert!(matches!(error, pgas::Error::File { .. }));
    assert!(expected.iter().all(|part| text.contains(part)), "expected {expected:?} in: {text}");
    assert!(team.all_gather_varying(text.as_bytes()).iter().all(|theirs| theirs == text.as_bytes()));
}

#[test]
fn every_layout_is_saved_and_loaded_as_the_model_says() {
    let scratch = Scratch::new("layouts");
    for seed in 0..crate::seeds() {
        let pes = [1, 2, 3, 4, 6, 7, 8, 12][seed as usize % 8];
        simulate(pes, seed, &|world| round_trips::check(world, &mut Rng(seed), &scratch.0.join("a.npy")));
    }
    assert_eq!(list(&scratch.0), ["a.npy"]);
}

#[pgas::test(pes = [3])]
fn files_work_on_real_pes_and_on_part_of_them(world: &mut Team) -> pgas::Result<()> {
    let scratch = (world.rank() == 0).then(|| Scratch::new("real"));
    let directory = world.broadcast_serde(scratch.as_ref().map(|scratch| scratch.0.clone()), 0).unwrap();
    round_trips::check(world, &mut Rng(1000), &directory.join("a.npy"));
    round_trips::long_axes(world, &directory.join("a.npy"));
    bad_files::check(world, &directory);

    let color = world.rank() as u32 % 2;
    let mut half = world.split(Some(color), -(world.rank() as i64))?.unwrap();
    round_trips::check(&mut half, &mut Rng(color.into()), &directory.join(format!("{color}.npy")));
    world.barrier();
    Ok(())
}
