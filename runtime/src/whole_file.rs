//! Writing a file or a directory whole or not at all: a draft beside it takes its place in one step.

use crate::limits::Limit;
use crate::os::identity;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A draft's name is this and 16 hexadecimal digits.
const PREFIX: &str = ".pgas-";

/// A file or a directory that is to take the place of its target. It is removed if it is dropped before that.
pub struct Draft {
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn beside(target: PathBuf) -> Self {
        Self { path: target.with_file_name(format!("{PREFIX}{:016x}", identity::random())), target }
    }

    /// An empty draft of the file that `path` leads to, with the permissions of that. `None` for a device or a pipe, which
    /// must not be replaced.
    pub fn file(path: &Path) -> io::Result<Option<(Self, File)>> {
        let (target, old) = match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(None),
            Ok(found) => (path.canonicalize()?, Some(found.permissions())),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Err(_) => (path.to_owned(), None),
        };
        let draft = Self::beside(target);
        let file = File::create_new(&draft.path)?;
        old.map_or(Ok(()), |old| file.set_permissions(old))?;
        Ok(Some((draft, file)))
    }

    /// An empty draft of a directory that does not exist yet.
    pub fn directory(path: &Path) -> io::Result<Self> {
        let draft = Self::beside(path.to_owned());
        fs::create_dir(&draft.path)?;
        Ok(draft)
    }

    /// Whether `name` is that of a draft, such as a killed process leaves.
    pub fn is_named(name: &str) -> bool {
        name.strip_prefix(PREFIX)
            .is_some_and(|rest| rest.len() == 16 && u64::from_str_radix(rest, 16).is_ok())
    }

    /// Where it is meanwhile.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts it in its target's place, in a way that outlasts a power cut. Its contents must have been synced.
    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.path, &self.target)?;
        sync_entry(&self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = if self.path.is_dir() { fs::remove_dir_all(&self.path) } else { fs::remove_file(&self.path) };
    }
}

/// Syncs the directory that names `path`, unless that cannot be read or its file system has no such operation.
pub fn sync_entry(path: &Path) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match File::open(directory).and_then(|directory| directory.sync_all()) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        result => result,
    }
}

/// Gives a new file the length that it will have. Beyond `ulimit -f` that is an error, where the kernel sends SIGXFSZ.
pub fn presize(file: &File, len: u64) -> io::Result<()> {
    if Limit::FileSize.get().is_some_and(|limit| len > limit) {
        return Err(io::Error::other(format!("the file is too large{}", Limit::FileSize.advice())));
    }
    file.set_len(len)
}

/// Has the kernel start to write these bytes out, so that the disk works while the next are prepared.
pub fn start_writeback(file: &File, bytes: Range<usize>) {
    let _ =
        posix_fadvise(file, bytes.start as i64, bytes.len() as i64, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
}

/// Finds out, before long work, whether [`write_whole`] is bound to fail. It leaves nothing behind.
pub fn check_writable(path: &Path) -> io::Result<()> {
    Draft::file(path).map(drop)
}

/// Gives `path` these contents. After an error or a crash it has those or its old ones.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let Some((draft, mut file)) = Draft::file(path)? else { return fs::write(path, contents) };
    file.write_all(contents)?;
    file.sync_all()?;
    draft.commit()
}

/// Removes a directory. A crash leaves it whole, or a draft.
pub fn remove_whole(path: &Path) -> io::Result<()> {
    let draft = Draft::beside(path.to_owned());
    fs::rename(path, &draft.path)?;
    fs::remove_dir_all(&draft.path)
}
