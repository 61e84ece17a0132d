//! What is kept, what is skipped, and the stored format.

use super::{HERE, Scratch, alone, expect_error, list, simulate};
use pgas::grid::files::{Checkpoint, Checkpoints};
use pgas::grid::{Grid, Layout};
use pgas::prelude::*;
use pgas_runtime::support::{now, wait_for_time};
use std::fs;
use std::path::Path;
use std::time::Duration;

/// A program's arrays.
pub struct State {
    pub field: Grid<f64, 2>,
    ids: Shared<u32>,
}

impl State {
    /// As they are at `step`.
    pub fn new(team: &mut Team, step: u32) -> Self {
        let mut field = Grid::new(team, &Layout::blocks(team, [6, 5])).unwrap();
        field.fill_with(|[i, j]| (i * i + j) as f64 / 4.0 + f64::from(step));
        let mut ids = team.alloc(7, Dist::Cyclic).unwrap();
        ids.layout().owned().for_each(|(index, at)| ids.local_mut()[at] = 100 * step + index as u32);
        Self { field, ids }
    }

    pub fn save(team: &mut Team, checkpoints: &mut Checkpoints, step: u32) -> pgas::Result<()> {
        let Self { field, ids } = Self::new(team, step);
        checkpoints.save(team, &[("field", &field), ("ids", &ids)], &(step, format!("step {step}")))
    }

    /// Checks that all of a checkpoint is of one step, and gives that.
    pub fn restore(team: &mut Team, checkpoint: &Checkpoint) -> u32 {
        let (step, note): (u32, String) = checkpoint.value().unwrap();
        let (mut found, expected) = (Self::new(team, 0), Self::new(team, step));
        checkpoint.load(team, "ids", &mut found.ids).unwrap();
        checkpoint.load(team, "field", &mut found.field).unwrap();
        assert!(found.field.local() == expected.field.local() && found.ids.local() == expected.ids.local());
        assert_eq!((note, checkpoint.shape("field").unwrap()), (format!("step {step}"), vec![6, 5]));
        step
    }
}

fn flip(path: &Path, byte: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[byte] ^= 1 << (byte % 8);
    fs::write(path, bytes).unwrap();
}

#[test]
fn the_last_few_are_kept_and_restored_on_any_number_of_pes() {
    let scratch = Scratch::new("kept");
    let directory = scratch.0.join("a/b");
    for (step, pes) in [3, 1, 7, 2, 8].into_iter().enumerate() {
        simulate(pes, step as u64, &|world| {
            let mut checkpoints = Checkpoints::new(&directory).request_size(20 + 13 * step);
            let found = checkpoints.newest(world).unwrap().map(|newest| State::restore(world, &newest));
            assert_eq!(found, (step > 0).then_some(step as u32));
            State::save(world, &mut checkpoints, step as u32 + 1).unwrap();
            alone(world, &|| fs::create_dir_all(directory.join("checkpoint-1")).unwrap());
        });
    }
    assert_eq!(
        list(&directory),
        ["checkpoint-000003", "checkpoint-000004", "checkpoint-000005", "checkpoint-1"]
    );
}

#[test]
fn a_checkpoint_is_due_when_the_last_has_become_the_given_share_of_the_time() {
    let scratch = Scratch::new("due");
    simulate(3, 0, &|world| {
        let mut checkpoints = Checkpoints::new(&scratch.0).overhead(0.1);
        let array = world.alloc_each::<u8>(1).unwrap();
        assert!(checkpoints.is_due(world));
        let start = now(world);
        // Rank 0 has to wait for the others' elements.
        if world.rank() > 0 {
            wait_for_time(world, start + Duration::from_millis(10));
        }
        checkpoints.save(world, &[("array", &array)], &()).unwrap();
        let saving = now(world) - start;
        assert!(world.rank() > 0 || !saving.is_zero());
        // Only rank 0's clock counts.
        for (times, is_due) in [(1, false), (9, false), (11, true)] {
            if world.rank() == 0 {
                wait_for_time(world, start + times * saving);
            }
            assert_eq!(checkpoints.is_due(world), is_due, "after {times} times {saving:?}");
        }
    });
}

#[test]
fn damage_to_any_byte_or_file_is_named_and_the_previous_checkpoint_is_used() {
    let scratch = Scratch::new("damage");
    let newest = scratch.0.join("checkpoint-000002");
    simulate(2, 0, &|world| {
        let mut checkpoints = Checkpoints::new(&scratch.0).keep(2).request_size(200);
        (1..=2).for_each(|step| State::save(world, &mut checkpoints, step).unwrap());
        for file in list(&newest) {
            let path = newest.join(&file);
            let intact = fs::read(&path).unwrap();
            let mut check = |world: &mut Team, damage: &dyn Fn()| {
                alone(world, damage);
                let checkpoint = checkpoints.newest(world).unwrap().unwrap();
                let [skipped] = checkpoint.skipped() else { panic!("{checkpoint:?}") };
                assert!(skipped.to_string().contains(&format!("checkpoint-000002: {file}: ")), "{skipped}");
                assert!(checkpoint.path().ends_with("checkpoint-000001"));
                alone(world, &|| fs::write(&path, &intact).unwrap());
                checkpoint
            };
            (0..intact.len()).for_each(|byte| drop(check(world, &|| flip(&path, byte))));
            check(world, &|| fs::write(&path, &intact[..intact.len() - 1]).unwrap());
            check(world, &|| fs::write(&path, [&intact[..], &[0]].concat()).unwrap());
            check(world, &|| fs::write(&path, vec![0; intact.len()]).unwrap());
            let checkpoint = check(world, &|| fs::remove_file(&path).unwrap());
            assert_eq!(State::restore(world, &checkpoint), 1);
        }
        // The one that was skipped does not push out the one that was used.
        State::save(world, &mut checkpoints, 3).unwrap();
        alone(world, &|| assert_eq!(list(&scratch.0).len(), 3));
        State::save(world, &mut checkpoints, 4).unwrap();
    });
    assert_eq!(list(&scratch.0), ["checkpoint-000003", "checkpoint-000004"]);
}

#[test]
fn what_cannot_be_saved_or_restored_is_an_error() {
    let scratch = Scratch::new("refused");
    let first = scratch.0.join("checkpoint-000001");
    simulate(3, 0, &|world| {
        let (mut checkpoints, mut state) = (Checkpoints::new(&scratch.0), State::new(world, 0));
        for (name, cause) in [("../up", "cannot name an array"), ("", "cannot name"), ("ids", "two arrays")] {
            let result = checkpoints.save(world, &[("ids", &state.ids), (name, &state.field)], &());
            expect_error(world, result, &["cannot save a checkpoint in", cause]);
        }
        let result = checkpoints.save(world, &[], &Unreadable);
        expect_error(world, result, &["Unreadable` cannot be read back"]);

        State::save(world, &mut checkpoints, 1).unwrap();
        let checkpoint = checkpoints.newest(world).unwrap().unwrap();
        expect_error(world, checkpoint.value::<u32>(), &["value.postcard: it does not hold a `u32`"]);
        let result = checkpoint.load(world, "other", &mut state.ids);
        expect_error(world, result, &[r#"no array "other", only ["field", "ids"]"#]);
        let result = checkpoint.load(world, "field", &mut state.ids);
        expect_error(world, result, &["field.npy: its elements are f64"]);

        alone(world, &|| flip(&first.join("ids.npy"), 140));
        let result = checkpoint.load(world, "ids", &mut state.ids);
        expect_error(world, result, &["ids.npy: its checksum is"]);
        let result = checkpoints.newest(world);
        expect_error(
            world,
            result,
            &["no checkpoint in it verifies", "checkpoint-000001: ids.npy: its checksum"],
        );

        (2..=3).for_each(|step| State::save(world, &mut checkpoints, step).unwrap());
        let later = format!("pgas checkpoint 2\n{:08x} end\n", crc32fast::hash(b"pgas checkpoint 2\n"));
        alone(world, &|| fs::write(scratch.0.join("checkpoint-000003/manifest.txt"), &later).unwrap());
        let result = checkpoints.newest(world);
        expect_error(world, result, &["checkpoint-000003: it has version 2 of the format"]);
    });
}

/// It asks what a format that describes itself can answer, as an untagged enum does.
struct Unreadable;

impl serde::Serialize for Unreadable {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u8(1)
    }
}

impl<'de> serde::Deserialize<'de> for Unreadable {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(serde::de::IgnoredAny).map(|_| Self)
    }
}

/// The stored one was written with NumPy and `zlib.crc32`, by the description in `docs/files.md`. It must never change.
#[test]
fn version_1_is_read_and_written() {
    let (scratch, stored) = (Scratch::new("version"), Path::new(HERE).join("version-1"));
    simulate(3, 0, &|world| {
        let checkpoint = Checkpoints::new(&stored).newest(world).unwrap().unwrap();
        assert_eq!(State::restore(world, &checkpoint), 300);
        State::save(world, &mut Checkpoints::new(&scratch.0).request_size(50), 300).unwrap();
    });
    let [ours, stored] = [&scratch.0, &stored].map(|directory| directory.join("checkpoint-000001"));
    assert_eq!(list(&ours), list(&stored));
    for file in list(&stored) {
        assert!(
            fs::read(ours.join(&file)).unwrap() == fs::read(stored.join(&file)).unwrap(),
            "{file} differs"
        );
    }
}
