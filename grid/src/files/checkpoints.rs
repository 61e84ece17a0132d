//! A directory of checkpoints: adding one, finding the newest, and removing the old ones.
//!
//! All members write and sync the arrays in a draft directory, and stop if any has failed. Rank 0 then adds the value
//! and the manifest, syncs the draft, renames it and syncs its parent. Only after that are older checkpoints removed,
//! and each is first renamed to a draft. So a directory with a checkpoint's name is complete, whenever the job dies.

use super::array::Array;
use super::checkpoint::{Checkpoint, decode};
use super::chunks::REQUEST_SIZE;
use super::directory::{name, new_draft, numbers, remove_old};
use super::header::Header;
use super::manifest::{self, Entry, Flaw, MANIFEST, VALUE, check_names, file_of};
use super::outcome::{Outcome, announce, cause, on_first};
use super::schedule::Schedule;
use super::transfer::Transfer;
use pgas_collectives::Collectives;
use pgas_runtime::support::{file_error, now, presize, write_whole};
use pgas_runtime::{Result, Team, call};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::type_name;
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

/// A directory that keeps the last few states of a program, each as named arrays and one value. Making this touches no file
/// and is not collective. One team at a time may use a directory.
///
/// Errors and progress are as with [`Npy`](super::Npy), and each array is such a file.
///
/// ```
/// use pgas::grid::files::Checkpoints;
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
/// #   let directory = std::env::temp_dir().join(format!("counts-{}", world.broadcast(std::process::id(), 0)));
///     let mut checkpoints = Checkpoints::new(&directory);
///     let (mut counts, mut done) = (world.alloc::<u64>(1000, Dist::Blocked)?, 0u32);
///     if let Some(checkpoint) = checkpoints.newest(world)? {
///         checkpoint.load(world, "counts", &mut counts)?;
///         done = checkpoint.value()?;
///     }
///     while done < 3 {
///         counts.local_mut().iter_mut().for_each(|count| *count += 1);
///         done += 1;
///         checkpoints.save(world, &[("counts", &counts)], &done)?;
///     }
///     assert!(counts.local().iter().all(|&count| count == 3));
/// #   let _ = std::fs::remove_dir_all(directory);
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Checkpoints {
    directory: PathBuf,
    keep: usize,
    request_size: usize,
    /// The numbers of those that `newest` has skipped, which do not count as kept.
    damaged: Vec<u64>,
    schedule: Schedule,
}

impl Checkpoints {
    /// Those in `directory`, which all members must give alike. The first save makes it.
    pub fn new(directory: impl AsRef<Path>) -> Self {
        Self {
            directory: directory.as_ref().to_owned(),
            keep: 3,
            request_size: REQUEST_SIZE,
            damaged: Vec::new(),
            schedule: Schedule { overhead: 0.05, last_save: None },
        }
    }

    /// Sets how many checkpoints are kept, by default 3. The disk needs room for one more. Panics if it is 0.
    #[track_caller]
    pub fn keep(self, count: usize) -> Self {
        assert!(count > 0, "at least one checkpoint must be kept");
        Self { keep: count, ..self }
    }

    /// As [`Npy::request_size`](super::Npy::request_size).
    #[track_caller]
    pub fn request_size(self, bytes: usize) -> Self {
        assert!(bytes > 0, "the request size must be at least 1");
        Self { request_size: bytes, ..self }
    }

    /// Sets the share of the time that [`is_due`](Self::is_due) lets saving take, by default 0.05. Panics unless it is
    /// above 0 and at most 1.
    #[track_caller]
    pub fn overhead(mut self, share: f64) -> Self {
        assert!(share > 0.0 && share <= 1.0, "the overhead must be above 0 and at most 1, and it is {share}");
        self.schedule.overhead = share;
        self
    }

    /// Whether it is time to save again: the last save took at most the [overhead](Self::overhead)'s share of the time
    /// since it began. It is true before the first save, so a directory that cannot be written is found early. Collective:
    /// all members get rank 0's answer, at the cost of a broadcast.
    #[track_caller]
    pub fn is_due(&self, team: &mut Team) -> bool {
        team.broadcast(u8::from(self.schedule.is_due(now(team))), 0) == 1
    }

    /// Adds a checkpoint of `arrays` and of rank 0's `value`, and then removes the oldest. Collective. It is on the disk on
    /// return. After an error or a crash, the previous checkpoint or this one is there, whole.
    ///
    /// Names are distinct, and made of ASCII letters, digits, `_`, `-` and `.`. Panics as [`Npy::save`](super::Npy::save) does.
    #[track_caller]
    pub fn save<V: Serialize + DeserializeOwned>(
        &mut self,
        team: &mut Team,
        arrays: &[(&str, &dyn Array)],
        value: &V,
    ) -> Result<()> {
        let encode = || {
            // Serde lets some types be written that postcard cannot read, and a restart is too late to learn that.
            postcard::to_allocvec(value).ok().filter(|bytes| decode::<V>(bytes).is_some()).ok_or_else(|| {
                format!(
                    "a `{}` cannot be read back once it is encoded, as with serde's `flatten`, `untagged`, `tag` and \
                     `skip_serializing_if`",
                    type_name::<V>()
                )
            })
        };
        let (start, outcome) = (now(team), self.try_save(team, arrays, &encode));
        self.schedule.last_save = Some(start..now(team));
        outcome.map_err(|reason| file_error("save a checkpoint in", &self.directory, reason))
    }

    /// Finds the newest checkpoint that verifies, by reading all of it. Collective. Rank 0 prints on standard error which
    /// it has skipped, and why.
    ///
    /// It is `None` if there is no checkpoint at all, and an error if there are only damaged ones.
    #[track_caller]
    pub fn newest(&mut self, team: &mut Team) -> Result<Option<Checkpoint>> {
        let _span =
            announce(team, call!("Checkpoints::newest(directory)"), (&self.directory, self.request_size));
        let found = on_first(team, || numbers(&self.directory).map_err(cause));
        let mut skipped = Vec::new();
        self.damaged.clear();
        for number in found.map_err(|reason| file_error("restore", &self.directory, reason))? {
            let path = self.directory.join(name(number));
            match Checkpoint::verify(team, path.clone(), self.request_size) {
                Ok(mut checkpoint) => {
                    for error in skipped.iter().filter(|_| team.rank() == 0) {
                        eprintln!("pgas: {error}. It is skipped, and {} is used.", name(number));
                    }
                    checkpoint.skipped = skipped;
                    return Ok(Some(checkpoint));
                }
                Err(Flaw::Version(reason)) => return Err(file_error("restore", &path, reason)),
                Err(Flaw::Damaged(reason)) => skipped.push(file_error("restore", &path, reason)),
            }
            self.damaged.push(number);
        }
        if skipped.is_empty() {
            return Ok(None);
        }
        let flaws: String = skipped.iter().map(|error| format!("\n  {error}")).collect();
        let reason = format!("no checkpoint in it verifies. Remove them to start afresh.{flaws}");
        Err(file_error("restore", &self.directory, reason))
    }

    #[track_caller]
    fn try_save(
        &self,
        team: &mut Team,
        arrays: &[(&str, &dyn Array)],
        encode: &dyn Fn() -> Outcome<Vec<u8>>,
    ) -> Outcome<()> {
        let (mut described, mut cells) = (Vec::new(), Vec::new());
        for &(name, array) in arrays {
            described.push((name, array.describe(team)));
            cells.push(array.bytes());
        }
        let _span = announce(
            team,
            call!("Checkpoints::save(directory, arrays)"),
            (&self.directory, self.request_size, &described),
        );
        check_names(&arrays.iter().map(|array| array.0).collect::<Vec<_>>())?;
        let headers: Vec<_> = described.iter().map(|array| Header::new(array.1.dtype.clone())).collect();

        let mut prepared = None;
        let directory = PathBuf::from(on_first(team, || {
            let (value, draft) = (encode()?, new_draft(&self.directory).map_err(cause)?);
            for ((name, _), header) in arrays.iter().zip(&headers) {
                let file = File::create_new(draft.path().join(file_of(name)));
                file.and_then(|file| presize(&file, header.file_len() as u64)).map_err(cause)?;
            }
            Ok(OsString::from(prepared.insert((draft, value)).0.path()))
        })?);

        let mut entries = Vec::new();
        for (((name, description), header), cells) in described.iter().zip(&headers).zip(cells) {
            let (file, len) = (file_of(name), header.file_len());
            let path = &directory.join(&file);
            let transfer = Transfer { path, shown: path, request_size: self.request_size, summed: true };
            let crc = transfer
                .write(team, header, description, cells)
                .map_err(|reason| format!("{file}: {reason}"))?;
            entries.push(Entry { crc, len, file });
        }

        on_first(team, || {
            let (draft, value) = prepared.expect("rank 0 has the draft");
            entries.push(Entry { crc: crc32fast::hash(&value), len: value.len(), file: VALUE.into() });
            // Each of these syncs the draft directory too.
            write_whole(&directory.join(VALUE), &value).map_err(cause)?;
            write_whole(&directory.join(MANIFEST), manifest::encode(&entries).as_bytes()).map_err(cause)?;
            draft.commit().map_err(cause)?;
            if let Err(error) = remove_old(&self.directory, self.keep, &self.damaged) {
                eprintln!("pgas: cannot remove an old checkpoint from {}: {error}", self.directory.display());
            }
            Ok(())
        })
    }
}
