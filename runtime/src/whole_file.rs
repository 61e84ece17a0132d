//! Writing a file whole or not at all: a draft beside it takes its place in one step.

use crate::os::identity;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The file that `path` leads to, and a name for its draft. `None` for a device or a pipe, which must not be replaced.
fn locate(path: &Path) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let target = match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(None),
        Ok(_) => path.canonicalize()?,
        Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Err(_) => path.to_owned(),
    };
    let draft = target.with_file_name(format!(".pgas-{:016x}", identity::random()));
    Ok(Some((target, draft)))
}

/// Finds out, before long work, whether [`write_whole`] is bound to fail. It leaves nothing behind.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let Some((_, draft)) = locate(path)? else { return Ok(()) };
    File::create_new(&draft)?;
    fs::remove_file(draft)
}

/// Gives `path` these contents. After an error or a crash it is as it was.
pub fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let Some((target, draft)) = locate(path)? else { return fs::write(path, contents) };
    let mut file = File::create_new(&draft)?;
    let mut finish = || {
        if let Ok(old) = fs::metadata(&target) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, &target)
    };
    finish().inspect_err(|_| drop(fs::remove_file(&draft)))
}
