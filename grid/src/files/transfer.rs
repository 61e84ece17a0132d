//! Reading and writing one file with a whole team, in rounds.
//!
//! In a round each member makes one request for the chunk that it serves, and then all learn whether any has failed. Members
//! with no chunk never open the file. Writers close it before anybody goes on, which is what NFS needs to show their data to
//! others.

use super::array::Description;
use super::chunks::Chunks;
use super::header::Header;
use super::outcome::{Outcome, agree, cause, on_first};
use super::placement::{Placement, Toward};
use super::shuffle::{Shuffle, room};
use crc32fast::Hasher;
use pgas_collectives::Collectives;
use pgas_runtime::Team;
use pgas_runtime::support::{Bar, Bytes, note_file_bytes, start_writeback};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// A transfer that is over sooner shows no progress.
const QUIET: Duration = Duration::from_millis(500);

/// Opens a file for reading, and gives its length. Opening a pipe would wait for its writer.
pub(super) fn open(path: &Path) -> Outcome<(File, usize)> {
    match fs::metadata(path).map_err(cause)? {
        found if found.is_file() => Ok((File::open(path).map_err(cause)?, found.len() as usize)),
        found if found.is_dir() => Err("it is a directory".into()),
        _ => Err(NOT_REGULAR.into()),
    }
}

pub(super) const NOT_REGULAR: &str = "it is a pipe or a device, and not a regular file";

/// Has rank 0 read a file's header. Collective.
#[track_caller]
pub(super) fn read_header(team: &mut Team, path: &Path) -> Outcome<Header> {
    let (bytes, len) = on_first(team, || open(path).and_then(|(file, len)| Ok((Header::read(&file)?, len))))?;
    Header::parse(bytes, len)
}

/// One pass over a file. Its methods are collective, and give the CRC-32 of all that has passed if it is `summed`.
pub(super) struct Transfer<'a> {
    pub path: &'a Path,
    /// The path that progress is shown for.
    pub shown: &'a Path,
    pub request_size: usize,
    pub summed: bool,
}

impl Transfer<'_> {
    /// Fills and syncs a file that rank 0 has made.
    #[track_caller]
    pub fn write(&self, team: &mut Team, header: &Header, array: &Description, cells: &[u8]) -> Outcome<u32> {
        let mut pass = Pass::start(self, team, header.file_len(), "saving", true)?;
        let placement = Placement::new(array, header, pass.chunks);
        let (mut shuffle, mut buffer) = (Shuffle::new(&placement, Toward::File), Vec::new());
        for round in 0..pass.chunks.rounds() {
            let chunk = pass.chunk(round);
            let mut window = Window::new(&mut buffer, &chunk, &placement);
            let head = chunk.start.min(header.bytes.len())..chunk.end.min(header.bytes.len());
            if !head.is_empty() {
                window.at(&head).copy_from_slice(&header.bytes[head]);
            }
            shuffle.run(team, round, cells, window.cells());
            let written = pass.with_file(|file| {
                file.write_all_at(window.at(&chunk), chunk.start as u64)?;
                start_writeback(file, chunk.clone());
                Ok(())
            });
            pass.end_round(team, round, written, window.at(&chunk))?;
        }
        let synced = pass.with_file(File::sync_all);
        pass.file = None;
        agree(team, synced)?;
        Ok(pass.checksum(team))
    }

    /// Fills an array from a file with this header, which fits it.
    #[track_caller]
    pub fn read(
        &self,
        team: &mut Team,
        header: &Header,
        array: &Description,
        cells: &mut [u8],
    ) -> Outcome<u32> {
        let mut pass = Pass::start(self, team, header.file_len(), "loading", false)?;
        let placement = Placement::new(array, header, pass.chunks);
        let (mut shuffle, mut buffer) = (Shuffle::new(&placement, Toward::Array), Vec::new());
        let mut swaps = Vec::new();
        header.dtype.item.list_swaps(0, &mut swaps);
        for round in 0..pass.chunks.rounds() {
            let chunk = pass.chunk(round);
            let mut window = Window::new(&mut buffer, &chunk, &placement);
            let read = pass.with_file(|file| file.read_exact_at(window.bytes, window.start as u64));
            pass.end_round(team, round, read, window.at(&chunk))?;
            if !swaps.is_empty() {
                for cell in window.cells().chunks_exact_mut(placement.size) {
                    swaps.iter().for_each(|number| cell[number.clone()].reverse());
                }
            }
            shuffle.run(team, round, window.cells(), cells);
        }
        Ok(pass.checksum(team))
    }

    /// Only reads the `len` bytes of a file.
    #[track_caller]
    pub fn scan(&self, team: &mut Team, len: usize) -> Outcome<u32> {
        let (mut pass, mut buffer) = (Pass::start(self, team, len, "verifying", false)?, Vec::new());
        for round in 0..pass.chunks.rounds() {
            let chunk = pass.chunk(round);
            let bytes = room(&mut buffer, chunk.len());
            let read = pass.with_file(|file| file.read_exact_at(bytes, chunk.start as u64));
            pass.end_round(team, round, read, bytes)?;
        }
        Ok(pass.checksum(team))
    }
}

/// The bytes of a chunk, and the rest of any cells that it holds only part of.
struct Window<'a> {
    bytes: &'a mut [u8],
    /// Where they are in the file.
    start: usize,
    cells: Range<usize>,
}

impl<'a> Window<'a> {
    fn new(buffer: &'a mut Vec<u8>, chunk: &Range<usize>, placement: &Placement) -> Self {
        let cells = Some(placement.whole_cells(chunk)).filter(|cells| !cells.is_empty());
        let cells = cells.unwrap_or(chunk.end..chunk.end);
        let start = chunk.start.min(cells.start);
        Self { bytes: room(buffer, cells.end - start), start, cells }
    }

    fn at(&mut self, bytes: &Range<usize>) -> &mut [u8] {
        &mut self.bytes[bytes.start - self.start..bytes.end - self.start]
    }

    fn cells(&mut self) -> &mut [u8] {
        self.at(&self.cells.clone())
    }
}

/// What a member keeps from round to round.
struct Pass {
    chunks: Chunks,
    rank: usize,
    /// `None` if this member serves no chunk.
    file: Option<File>,
    /// The CRC-32 of this member's chunks so far, and where they end.
    sum: Option<(Hasher, usize)>,
    /// On rank 0, until it has looked for a terminal.
    started: Option<Instant>,
    bar: Option<Bar>,
    label: String,
}

impl Pass {
    #[track_caller]
    fn start(
        transfer: &Transfer<'_>,
        team: &mut Team,
        len: usize,
        doing: &str,
        writes: bool,
    ) -> Outcome<Self> {
        let (rank, name) = (team.rank(), transfer.shown.file_name().unwrap_or_default().to_string_lossy());
        let mut pass = Self {
            chunks: Chunks { len, request_size: transfer.request_size, members: team.size() },
            rank,
            file: None,
            sum: transfer.summed.then(|| (Hasher::new(), 0)),
            started: (rank == 0).then(Instant::now),
            bar: None,
            // A line that wraps cannot be erased.
            label: format!("{doing} {name:.18}, {}", Bytes(len as u64)),
        };
        let open = |_| File::options().read(!writes).write(writes).open(transfer.path);
        let opened = pass.chunks.served(rank, 0).map(open).transpose().map_err(|error| match error.kind() {
            ErrorKind::NotFound if rank > 0 => {
                format!("rank {rank} does not see what rank 0 does. Use a file system that all nodes share")
            }
            _ => cause(error),
        });
        agree(team, opened.map(|file| pass.file = file))?;
        Ok(pass)
    }

    /// What this member serves in `round`, which may be nothing.
    fn chunk(&self, round: usize) -> Range<usize> {
        self.chunks.served(self.rank, round).unwrap_or(0..0)
    }

    fn with_file(&self, request: impl FnOnce(&File) -> io::Result<()>) -> Outcome<()> {
        self.file.as_ref().map_or(Ok(()), request).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => format!("rank {} finds it shorter than rank 0 did", self.rank),
            _ => cause(error),
        })
    }

    #[track_caller]
    fn end_round(
        &mut self,
        team: &mut Team,
        round: usize,
        outcome: Outcome<()>,
        bytes: &[u8],
    ) -> Outcome<()> {
        if let Some(((hasher, end), chunk)) = self.sum.as_mut().zip(self.chunks.served(self.rank, round)) {
            hasher.update(bytes);
            *end = chunk.end;
        }
        note_file_bytes(team, bytes.len());
        agree(team, outcome)?;
        if self.started.take_if(|started| started.elapsed() >= QUIET).is_some() {
            self.bar = Bar::open();
        }
        if let Some(bar) = &mut self.bar {
            bar.draw((round + 1) as f64 / self.chunks.rounds() as f64, &self.label);
        }
        Ok(())
    }

    /// A CRC is linear, so the file's is the XOR of the members', each advanced over the bytes that follow theirs.
    #[track_caller]
    fn checksum(self, team: &mut Team) -> u32 {
        let Some((mut hasher, end)) = self.sum else { return 0 };
        hasher.combine(&Hasher::new_with_initial_len(0, (self.chunks.len - end) as u64));
        team.all_reduce(hasher.finalize(), |a, b| a ^ b)
    }
}
