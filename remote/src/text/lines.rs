//! One member's lines of a file.

use super::source::{Stream, invalid};
use pgas_runtime::Team;
use pgas_runtime::support::ObservedFile;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// One member's share of the lines of a [`TextFile`](super::TextFile), read as they are asked for. No call on it is
/// collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::TextFile;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> std::io::Result<()> {
///     let mut lines = TextFile::open(world, "Cargo.toml")?.lines(world)?;
///     while let Some(line) = lines.next_line()? {
///         if line.len() > 1000 {
///             return Err(lines.error("this line is too long"));
///         }
///     }
///     Ok(())
/// }
/// ```
pub struct Lines {
    path: PathBuf,
    reader: BufReader<Stream>,
    /// The byte that ends a line.
    ending: u8,
    /// The offsets in the file of its first line and of its next, and how many it has given.
    start: u64,
    pub(super) next: u64,
    count: u64,
    line: Vec<u8>,
}

/// `error` with the name of its file.
pub(super) fn in_file(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Lines {
    pub(super) fn new(path: &Path, text: Stream, ending: u8, start: u64) -> Self {
        let reader = BufReader::with_capacity(64 << 10, text);
        Self { path: path.into(), reader, ending, start, next: start, count: 0, line: Vec::new() }
    }

    /// Has profiles show its reading at the program's line that asked for it.
    #[track_caller]
    pub(super) fn observed(mut self, team: &Team) -> Self {
        let text = std::mem::replace(self.reader.get_mut(), Box::new(io::empty()));
        *self.reader.get_mut() = Box::new(ObservedFile::new(team, "TextFile::lines", text));
        self
    }

    /// The next line without its ending, or `None` after this member's last.
    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        Ok(self.advance()?.then(|| self.latest()))
    }

    /// As [`next_line`](Self::next_line), and it is an error if the line is not UTF-8.
    pub fn next_str(&mut self) -> io::Result<Option<&str>> {
        let line = self.advance()?.then(|| str::from_utf8(self.latest()));
        line.transpose().map_err(|_| self.error("this line is not UTF-8. Save the file as that"))
    }

    fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        let len =
            self.reader.read_until(self.ending, &mut self.line).map_err(|it| in_file(&self.path, it))?;
        (self.next, self.count) = (self.next + len as u64, self.count + u64::from(len > 0));
        Ok(len > 0)
    }

    fn latest(&self) -> &[u8] {
        let line = self.line.strip_suffix(&[self.ending]).unwrap_or(&self.line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        // Files that have been joined may each have brought a byte order mark.
        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
    }

    /// An error that gives the file's name, the number of the latest line in the whole file, and `reason`.
    ///
    /// It reads the file up to this member's share to count the lines there.
    pub fn error(&self, reason: impl fmt::Display) -> io::Error {
        let lines_before = || -> io::Result<u64> {
            let (mut before, mut count) = (BufReader::new(File::open(&self.path)?.take(self.start)), 0);
            while before.skip_until(self.ending)? > 0 {
                count += 1;
            }
            Ok(count)
        };
        match if self.start == 0 { Ok(0) } else { lines_before() } {
            Ok(before) => invalid(format!("{}:{}: {reason}", self.path.display(), before + self.count)),
            Err(_) => in_file(&self.path, invalid(reason.to_string())),
        }
    }
}

impl fmt::Debug for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lines").field("path", &self.path).field("offset", &self.next).finish()
    }
}
