//! Reading an edge list in parallel. Each PE takes the lines that start in its share of the file's bytes.

use super::graph::Graph;
use super::line::{self, LONGEST};
use pgas::prelude::*;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// The graph in a file, or on every PE the first thing that is wrong with it. Collective.
pub fn read(team: &mut Team, path: &Path) -> Result<Graph, String> {
    let (mut lines, mut fault, mut is_in_line) = (0, String::new(), false);
    let share = lines_of(path, team.rank() as u64, team.size() as u64);
    let edges = share.unwrap_or_else(|error| Box::new([Err(error)].into_iter())).map_while(|line| {
        (lines, is_in_line) = (lines + 1, line.is_ok());
        let edge = line.map_err(|error| error.to_string()).and_then(|bytes| line::parse(&bytes));
        edge.map_err(|cause| fault = cause).ok()
    });
    let graph = Graph::new(team, edges.flatten());

    // The PEs before the first with a fault have counted all their lines.
    let number = team.inclusive_scan(lines, |a: u64, b| a + b);
    if is_in_line && !fault.is_empty() {
        fault = format!("line {number}: {fault}");
    }
    let (faults, vertices) =
        (team.all_gather_varying(fault.as_bytes()), team.all_reduce(graph.ids.len(), usize::max));
    match faults.iter().find(|fault| !fault.is_empty()) {
        Some(fault) => Err(String::from_utf8_lossy(fault).into()),
        None if vertices == 0 => Err("there is no edge in it".to_owned()),
        None => Ok(graph),
    }
}

type Lines = Box<dyn Iterator<Item = io::Result<Vec<u8>>>>;

fn lines_of(path: &Path, rank: u64, pes: u64) -> io::Result<Lines> {
    let (start, end) = match path.metadata()? {
        file if file.is_file() => (file.len() * rank / pes, file.len() * (rank + 1) / pes),
        // A pipe cannot be divided.
        _ if rank == 0 => (0, u64::MAX),
        _ => return Ok(Box::new(std::iter::empty())),
    };
    let (mut reader, mut position) = (BufReader::new(File::open(path)?), 0);
    if start > 0 {
        position = reader.seek(SeekFrom::Start(start - 1))? + reader.skip_until(b'\n')? as u64;
    }
    Ok(Box::new(std::iter::from_fn(move || {
        let mut line = Vec::with_capacity(64);
        let read =
            (position < end).then(|| reader.by_ref().take(LONGEST as u64).read_until(b'\n', &mut line))?;
        position += line.len() as u64;
        read.map(|len| (len > 0).then_some(line)).transpose()
    })))
}
