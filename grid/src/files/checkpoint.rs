//! One checkpoint: verifying it, and loading from it.

use super::array::Array;
use super::header::Header;
use super::manifest::{self, Entry, Flaw, MANIFEST, VALUE, file_of};
use super::outcome::{Outcome, announce, cause, on_first};
use super::transfer::{Transfer, open, read_header};
use pgas_runtime::support::file_error;
use pgas_runtime::{Error, Result, Team, call};
use serde::de::DeserializeOwned;
use std::any::type_name;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A longer manifest is damaged. This is room for 70,000 arrays.
const LONGEST_MANIFEST: usize = 16 << 20;

/// A checkpoint whose files all match their checksums. [`Checkpoints::newest`](super::Checkpoints::newest) finds it, and has
/// an example.
pub struct Checkpoint {
    path: PathBuf,
    request_size: usize,
    arrays: Vec<(Entry, Header)>,
    value: Vec<u8>,
    pub(super) skipped: Vec<Error>,
}

impl Checkpoint {
    /// Reads all of it. Collective.
    #[track_caller]
    pub(super) fn verify(team: &mut Team, path: PathBuf, request_size: usize) -> Result<Self, Flaw> {
        let manifest = on_first(team, || {
            read(&path.join(MANIFEST), |len| match len {
                ..=LONGEST_MANIFEST => Ok(()),
                _ => Err(format!("it has {len} bytes, which no manifest has")),
            })
        });
        let entries = manifest::decode(&manifest.map_err(|reason| format!("{MANIFEST}: {reason}"))?)?;
        let mut checkpoint =
            Self { path, request_size, arrays: Vec::new(), value: Vec::new(), skipped: Vec::new() };
        for entry in entries {
            checkpoint.verify_file(team, &entry).map_err(|reason| format!("{}: {reason}", entry.file))?;
        }
        Ok(checkpoint)
    }

    #[track_caller]
    fn verify_file(&mut self, team: &mut Team, entry: &Entry) -> Outcome<()> {
        let path = self.path.join(&entry.file);
        if entry.file == VALUE {
            self.value = on_first(team, || read(&path, |len| entry.check_len(len)))?;
            return entry.check_crc(crc32fast::hash(&self.value));
        }
        on_first(team, || entry.check_len(open(&path)?.1))?;
        entry.check_crc(self.transfer(&path).scan(team, entry.len)?)?;
        self.arrays.push((entry.clone(), read_header(team, &path)?));
        Ok(())
    }

    /// Its directory. Not collective.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with each newer checkpoint, from the newest on. Not collective.
    pub fn skipped(&self) -> &[Error] {
        &self.skipped
    }

    /// The value that was saved with the arrays. Not collective, and the same on every member.
    ///
    /// `V` must be the type that was saved. The encoding holds no types, so another is an error only if it does not take
    /// exactly the saved bytes.
    pub fn value<V: DeserializeOwned>(&self) -> Result<V> {
        let reason = || format!("it does not hold a `{}`", type_name::<V>());
        decode(&self.value).ok_or_else(|| file_error("load", &self.path.join(VALUE), reason()))
    }

    /// The shape of the array that was saved as `name`. Not collective.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        Ok(self.find(name)?.1.dtype.shape.clone())
    }

    /// Fills `array` from the one that was saved as `name`, as [`Npy::load`](super::Npy::load) does, and compares the
    /// checksum again. Collective, and complete on return. The layout and the number of PEs may be any.
    #[track_caller]
    pub fn load(&self, team: &mut Team, name: &str, array: &mut dyn Array) -> Result<()> {
        let description = array.describe(team);
        let _span = announce(team, call!("Checkpoint::load(name, array)"), (&self.path, name, &description));
        let (entry, header) = self.find(name)?;
        let path = self.path.join(&entry.file);
        let failure = |reason| file_error("load", &path, reason);
        header.check(&description.dtype).map_err(failure)?;
        let crc = self.transfer(&path).read(team, header, &description, array.bytes_mut());
        crc.and_then(|crc| entry.check_crc(crc)).map_err(failure)
    }

    fn find(&self, name: &str) -> Result<&(Entry, Header)> {
        self.arrays.iter().find(|array| array.0.file == file_of(name)).ok_or_else(|| {
            file_error("restore", &self.path, format!("it has no array {name:?}, only {:?}", self.names()))
        })
    }

    fn names(&self) -> Vec<&str> {
        self.arrays.iter().filter_map(|array| array.0.file.strip_suffix(".npy")).collect()
    }

    fn transfer<'a>(&self, path: &'a Path) -> Transfer<'a> {
        Transfer { path, shown: path, request_size: self.request_size, summed: true }
    }
}

/// The value that takes all of these bytes.
pub(super) fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Option<V> {
    postcard::take_from_bytes(bytes).ok().and_then(|(value, rest)| rest.is_empty().then_some(value))
}

/// Reads a whole file, if its length passes the check.
fn read(path: &Path, check: impl FnOnce(usize) -> Outcome<()>) -> Outcome<Vec<u8>> {
    let (mut file, len) = open(path)?;
    check(len)?;
    let mut bytes = vec![0; len];
    file.read_exact(&mut bytes).map_err(cause)?;
    Ok(bytes)
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("path", &self.path)
            .field("arrays", &self.names())
            .field("skipped", &self.skipped)
            .finish_non_exhaustive()
    }
}
