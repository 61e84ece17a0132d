//! Reading one text file in parallel.
//!
//! The file is cut into equal ranges of bytes. Each member finds the first record that starts in its range, and reads
//! from there to where the next member that has found one starts. So the shares cover the file exactly once.

mod lines;
mod source;

pub use lines::Lines;

use lines::in_file;
use pgas_collectives::Collectives;
use pgas_runtime::Team;
use source::{Stream, invalid};
use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// How many lines are shown to the function that recognises the start of a record.
const LOOK_AHEAD: usize = 4;

/// A text file that the members of a team read together, each line on exactly one of them, in rank order.
///
/// Lines may end in LF, CRLF or CR. A byte order mark is dropped, gzip is unpacked, and UTF-16 becomes UTF-8. Those last
/// two and pipes can only be read from the start, so there member 0 gets all the lines. Any other file must be at the
/// same path on every member.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::TextFile;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> std::io::Result<()> {
///     // No section is split between two members.
///     let file = TextFile::open(world, "Cargo.toml")?;
///     let mut lines = file.records(world, |lines| lines[0].starts_with(b"["))?;
///     let mut packages = 0;
///     while let Some(line) = lines.next_str()? {
///         packages += u32::from(line == "[package]");
///     }
///     assert_eq!(world.all_reduce(packages, |a, b| a + b), 1);
///     Ok(())
/// }
/// ```
pub struct TextFile {
    path: PathBuf,
    first_line: Vec<u8>,
    ending: u8,
    /// Its length, if it can be shared.
    len: Option<u64>,
    /// The whole text on member 0, and nothing on the others.
    text: Stream,
}

/// The first member's error, on every member.
#[track_caller]
fn on_all<T>(team: &mut Team, outcome: io::Result<T>) -> io::Result<T> {
    let failed = team.all_reduce(if outcome.is_ok() { usize::MAX } else { team.rank() }, usize::min);
    if failed == usize::MAX {
        return outcome;
    }
    let report =
        outcome.as_ref().err().map(|error| (error.kind() == io::ErrorKind::NotFound, error.to_string()));
    let (is_missing, reason) = team.broadcast_serde(report, failed).expect("that member has failed");
    let kind = if is_missing { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
    Err(io::Error::new(kind, if failed == 0 { reason } else { format!("member {failed}: {reason}") }))
}

impl TextFile {
    /// Opens the file. Collective. If any member fails, all get its error, which names the file.
    #[track_caller]
    pub fn open(team: &mut Team, path: impl AsRef<Path>) -> io::Result<Self> {
        let (path, mut text): (_, Stream) = (path.as_ref(), Box::new(io::empty()));
        let mut look = || {
            let source = source::open(path).map_err(|error| in_file(path, error))?;
            // A CR at the very end of the head may be half of a CRLF.
            let has_returns = source.head.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'));
            let ending = if has_returns && !source.head.contains(&b'\n') { b'\r' } else { b'\n' };
            text = source.text;
            let mut head = Lines::new(path, Box::new(Cursor::new(source.head)), ending, 0);
            while let Some(line) = head.next_line()? {
                if !line.trim_ascii().is_empty() {
                    return Ok((line.to_vec(), ending, source.len));
                }
            }
            Ok((Vec::new(), ending, source.len))
        };
        let found = if team.rank() == 0 { look() } else { Ok(Default::default()) };
        let found = on_all(team, found)?;
        let (first_line, ending, len) = team.broadcast_serde(found, 0);
        Ok(Self { path: path.into(), first_line, ending, len, text })
    }

    /// The first line that is not blank, on every member, as far as it is within the first 64 KiB. It tells the format, or
    /// the names of columns. One member also gets it among its lines.
    pub fn first_line(&self) -> &[u8] {
        &self.first_line
    }

    /// Gives each member its lines. Collective, and fails as [`open`](Self::open) does.
    #[track_caller]
    pub fn lines(self, team: &mut Team) -> io::Result<Lines> {
        self.records(team, |_| true)
    }

    /// As [`lines`](Self::lines), but it keeps the lines of each record together.
    ///
    /// `starts_record` is given four lines, or at the end of the file fewer, and says whether a record starts at the first.
    /// It is asked only near the cuts. It may miss records, but must never give `true` within one.
    #[track_caller]
    pub fn records(self, team: &mut Team, starts_record: impl Fn(&[Vec<u8>]) -> bool) -> io::Result<Lines> {
        let Some(len) = self.len else {
            return Ok(Lines::new(&self.path, self.text, self.ending, 0).observed(team));
        };
        let (rank, size) = (team.rank(), team.size());
        let cut = |member: usize| (u128::from(len) * member as u128 / size as u128) as u64;
        let start = self.first_record(cut(rank), cut(rank + 1), len, &starts_record);
        let start = on_all(team, start)?.unwrap_or(len);
        let end = team.all_gather(start)[rank + 1..].iter().copied().fold(len, u64::min);
        let lines = self.between(start, end.max(start), len);
        Ok(on_all(team, lines)?.observed(team))
    }

    fn between(&self, start: u64, end: u64, len: u64) -> io::Result<Lines> {
        let open = || {
            let mut file = File::open(&self.path)?;
            match file.metadata()?.len() {
                found if found == len => file.seek(SeekFrom::Start(start)).map(|_| file.take(end - start)),
                found => Err(invalid(format!("it has {found} bytes here, but had {len} on member 0"))),
            }
        };
        let text = open().map_err(|error| in_file(&self.path, error))?;
        Ok(Lines::new(&self.path, Box::new(text), self.ending, start))
    }

    /// The offset of the first record that starts at `from` or later, and before `to`.
    fn first_record(
        &self,
        from: u64,
        to: u64,
        len: u64,
        starts_record: &dyn Fn(&[Vec<u8>]) -> bool,
    ) -> io::Result<Option<u64>> {
        if from == 0 || from == to {
            return Ok((from < to).then_some(0));
        }
        // The line that holds the byte before the range belongs to an earlier member.
        let mut earlier = self.between(from - 1, to, len)?;
        earlier.next_line()?;
        let mut lines = self.between(earlier.next, len, len)?;
        let (mut starts, mut ahead) = (VecDeque::from([lines.next]), VecDeque::new());
        while let Some(start) = starts.pop_front().filter(|&start| start < to) {
            while ahead.len() < LOOK_AHEAD
                && let Some(line) = lines.next_line()?
            {
                ahead.push_back(line.to_vec());
                starts.push_back(lines.next);
            }
            if !ahead.is_empty() && starts_record(ahead.make_contiguous()) {
                return Ok(Some(start));
            }
            ahead.pop_front();
        }
        Ok(None)
    }
}

impl fmt::Debug for TextFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextFile").field("path", &self.path).finish_non_exhaustive()
    }
}
