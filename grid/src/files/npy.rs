//! One array in one file.

use super::array::Array;
use super::chunks::REQUEST_SIZE;
use super::header::Header;
use super::outcome::{Outcome, announce, cause, on_first};
use super::transfer::{NOT_REGULAR, Transfer, read_header};
use pgas_runtime::support::{Draft, file_error, presize};
use pgas_runtime::{Result, Team, call};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

/// A `.npy` file, NumPy's format for one array. Making this touches no file and is not collective.
///
/// Its collective calls are complete on return. They give every member the same [`Error::File`](pgas_runtime::Error::File),
/// which names the file and the cause. One that lasts more than half a second shows its progress on a terminal.
///
/// ```
/// use pgas::grid::files::Npy;
/// use pgas::grid::{Grid, Layout, Split};
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
/// #   let path = std::env::temp_dir().join(format!("table-{}.npy", world.broadcast(std::process::id(), 0)));
///     let file = Npy::new(&path);
///     let mut table = Grid::new(world, &Layout::blocks(world, [30, 20]))?;
///     table.fill_with(|[i, j]| (i * j) as f64);
///     file.save(world, &table)?;
///
///     assert_eq!(file.shape(world)?, [30, 20]);
///     let cyclic = Layout::new(world, [30, 20], [Split::Cyclic(4), Split::Cyclic(4)]);
///     let mut copy = Grid::<f64, 2>::new(world, &cyclic)?;
///     file.load(world, &mut copy)?;
///     assert!(copy.indices().zip(copy.local()).all(|([i, j], &cell)| cell == (i * j) as f64));
/// #   let _ = std::fs::remove_file(path);
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Hash)]
pub struct Npy {
    path: PathBuf,
    request_size: usize,
}

impl Npy {
    /// The file at `path`, which all members must give alike.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), request_size: REQUEST_SIZE }
    }

    /// Sets the size of each read and write, by default 16 MiB. They start at multiples of it, so it should be a multiple
    /// of the file system's stripe. A member buffers at most three requests. Panics if it is 0.
    #[track_caller]
    pub fn request_size(self, bytes: usize) -> Self {
        assert!(bytes > 0, "the request size must be at least 1");
        Self { request_size: bytes, ..self }
    }

    /// The shape of the array in the file. Collective. It is an error if the file is too short for that.
    #[track_caller]
    pub fn shape(&self, team: &mut Team) -> Result<Vec<usize>> {
        let _span = announce(team, call!("Npy::shape(file)"), self);
        let header =
            read_header(team, &self.path).map_err(|reason| file_error("load", &self.path, reason))?;
        Ok(header.dtype.shape)
    }

    /// Gives the error that `save` would give for a path that cannot be written, so that a long run can fail at its start.
    /// Collective. It changes no file.
    #[track_caller]
    pub fn check_writable(&self, team: &mut Team) -> Result<()> {
        let _span = announce(team, call!("Npy::check_writable(file)"), self);
        on_first(team, || self.draft().map(drop)).map_err(|reason| file_error("save", &self.path, reason))
    }

    /// Writes `array` in C order, and syncs it to the disk. Collective. The new file replaces any old one in one step, so
    /// a crash or a full disk leaves that as it was.
    ///
    /// Panics unless `team` made the array, and that is in the local or the frozen phase.
    #[track_caller]
    pub fn save(&self, team: &mut Team, array: &dyn Array) -> Result<()> {
        self.try_save(team, array).map_err(|reason| file_error("save", &self.path, reason))
    }

    /// Fills `array`, which must have the file's shape and element type. The file may have either order and either byte order.
    /// Collective. An error leaves the array as it was, unless reading fails halfway.
    ///
    /// Panics unless `team` made the array, and that is in the local phase. It counts as a write, so ghosts need an update.
    #[track_caller]
    pub fn load(&self, team: &mut Team, array: &mut dyn Array) -> Result<()> {
        self.try_load(team, array).map_err(|reason| file_error("load", &self.path, reason))
    }

    #[track_caller]
    fn try_save(&self, team: &mut Team, array: &dyn Array) -> Outcome<()> {
        let (description, cells) = (array.describe(team), array.bytes());
        let _span = announce(team, call!("Npy::save(file, array)"), (self, &description));
        let (header, mut draft) = (Header::new(description.dtype.clone()), None);
        let path = on_first(team, || {
            let (made, file) = self.draft()?;
            presize(&file, header.file_len() as u64).map_err(cause)?;
            Ok(OsString::from(draft.insert(made).path()))
        })?;
        self.transfer(path.as_ref()).write(team, &header, &description, cells)?;
        on_first(team, || draft.expect("rank 0 has the draft").commit().map_err(cause))
    }

    #[track_caller]
    fn try_load(&self, team: &mut Team, array: &mut dyn Array) -> Outcome<()> {
        let description = array.describe(team);
        let _span = announce(team, call!("Npy::load(file, array)"), (self, &description));
        let header = read_header(team, &self.path)?;
        header.check(&description.dtype)?;
        self.transfer(&self.path).read(team, &header, &description, array.bytes_mut()).map(drop)
    }

    /// A draft has the old file's permissions, and the members will open it by its name. So that is tried here.
    fn draft(&self) -> Outcome<(Draft, File)> {
        let (draft, _) = Draft::file(&self.path).map_err(cause)?.ok_or(NOT_REGULAR)?;
        File::options().write(true).open(draft.path()).map(|file| (draft, file)).map_err(cause)
    }

    fn transfer<'a>(&'a self, path: &'a Path) -> Transfer<'a> {
        Transfer { path, shown: &self.path, request_size: self.request_size, summed: false }
    }
}
