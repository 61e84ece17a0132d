//! Reading a file of edges in parallel. Every PE reads its start, which gives the format. Each then takes the lines that
//! start in its share of the remaining bytes.

use super::format::{Format, Tally};
use super::graph::Graph;
use super::line::LONGEST;
use pgas::prelude::*;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// The graph in a file, or on every PE the first thing that is wrong with it. Collective.
pub fn read(team: &mut Team, path: &Path) -> Result<Graph, String> {
    let (rank, mut lines, mut tally) = (team.rank(), Lines::default(), Tally::default());
    let (format, mut fault) = match lines.open(path, rank as u64, team.size() as u64) {
        Ok(format) => (format, String::new()),
        Err(fault) => (Format::Named, fault),
    };
    let first = match format {
        Format::Bare { first, .. } if rank == 0 => Some(first),
        _ => None,
    };
    let is_open = fault.is_empty();
    let mut next_edge = || -> Result<_, String> {
        while is_open && let Some(bytes) = lines.next()? {
            let edge = format.edge(&bytes)?;
            tally.add(&bytes, edge);
            if edge.is_some() {
                return Ok(edge);
            }
        }
        Ok(None)
    };
    let edges = std::iter::from_fn(|| next_edge().map_err(|cause| fault = cause).ok()?);
    let graph = Graph::new(team, first.into_iter().chain(edges));

    // The PEs before the first with a fault have counted all their lines.
    let number = team.inclusive_scan(lines.count, |a, b| a + b);
    if lines.count > 0 && !fault.is_empty() {
        fault = format!("line {number}: {fault}");
    }
    agree(team, fault)?;
    // Of a pipe, only PE 0 knows the format.
    let tally = team.all_reduce(tally, Tally::merge);
    agree(team, format.confirm(tally).err().unwrap_or_default())?;
    match team.all_reduce(graph.ids.len(), usize::max) {
        0 => Err("there is no edge in it".to_owned()),
        _ => Ok(graph),
    }
}

/// Gives every PE the first `fault` that is not empty. Collective.
fn agree(team: &mut Team, fault: String) -> Result<(), String> {
    let faults = team.all_gather_varying(fault.as_bytes());
    faults
        .iter()
        .find(|fault| !fault.is_empty())
        .map_or(Ok(()), |fault| Err(String::from_utf8_lossy(fault).into()))
}

/// The lines of a file that start before the byte `end`.
#[derive(Default)]
struct Lines {
    reader: Option<BufReader<File>>,
    position: u64,
    end: u64,
    /// How many this PE has read. Those at the start of the file count as PE 0's.
    count: u64,
}

impl Lines {
    /// Reads the format, and moves on to this PE's share.
    fn open(&mut self, path: &Path, rank: u64, pes: u64) -> Result<Format, String> {
        let file = path.metadata().map_err(|error| error.to_string())?;
        // A pipe cannot be divided.
        if !file.is_file() && rank > 0 {
            return Ok(Format::Named);
        }
        self.reader = Some(BufReader::new(File::open(path).map_err(|error| error.to_string())?));
        self.end = u64::MAX;
        let format = Format::read(|| self.next())?;
        if file.is_file() {
            let rest = file.len().saturating_sub(self.position);
            let [start, end] = [rank, rank + 1].map(|rank| self.position + rest * rank / pes);
            self.narrow(start, end).map_err(|error| error.to_string())?;
        }
        if rank > 0 {
            self.count = 0;
        }
        Ok(format)
    }

    fn narrow(&mut self, start: u64, end: u64) -> io::Result<()> {
        if let Some(reader) = self.reader.as_mut().filter(|_| start > self.position) {
            self.position = reader.seek(SeekFrom::Start(start - 1))? + reader.skip_until(b'\n')? as u64;
        }
        self.end = end;
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Vec<u8>>, String> {
        let Some(reader) = self.reader.as_mut().filter(|_| self.position < self.end) else { return Ok(None) };
        let mut line = Vec::with_capacity(64);
        let len =
            reader.take(LONGEST as u64).read_until(b'\n', &mut line).map_err(|error| error.to_string())?;
        (self.position, self.count) = (self.position + len as u64, self.count + u64::from(len > 0));
        Ok((len > 0).then_some(line))
    }
}
