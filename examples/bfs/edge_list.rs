//! Reading an edge list in parallel. Each PE takes the lines that start in its share of the file's bytes.

use super::graph::Graph;
use pgas::prelude::*;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

const LONGEST_LINE: u64 = 1 << 20;

/// The graph in a file, or on every PE the first thing that is wrong with it. Collective.
pub fn read(team: &mut Team, path: &Path) -> Result<Graph, String> {
    let (mut lines, mut fault, mut is_in_line) = (0, String::new(), false);
    let share = lines_of(path, team.rank() as u64, team.size() as u64);
    let edges = share.unwrap_or_else(|error| Box::new([Err(error)].into_iter())).map_while(|line| {
        (lines, is_in_line) = (lines + 1, line.is_ok());
        let edge = line.map_err(|error| error.to_string()).and_then(|line| parse(&line));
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
            (position < end).then(|| reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line))?;
        position += line.len() as u64;
        read.map(|len| (len > 0).then_some(line)).transpose()
    })))
}

/// The edge on a line, or `None` for a comment or a blank line.
fn parse(bytes: &[u8]) -> Result<Option<[u64; 2]>, String> {
    let is_separator = |c: char| c.is_whitespace() || c == ',' || c == ';';
    let text = String::from_utf8_lossy(bytes);
    let line = text.trim_start_matches('\u{feff}').trim();
    if line.contains('\r') || bytes.len() as u64 >= LONGEST_LINE {
        return Err("it does not end: lines end in LF or CRLF, and are shorter than 1 MiB".to_owned());
    }
    if line.trim_start_matches('"').starts_with(['#', '%']) || line.chars().all(is_separator) {
        return Ok(None);
    }
    let id = |field: &str| field.trim_matches('"').parse().ok();
    let edge = || {
        let (first, rest) = line.split_at(line.find(is_separator)?);
        let rest = rest.trim_start();
        let second = rest.strip_prefix([',', ';']).unwrap_or(rest).trim_start().split(is_separator).next()?;
        Some([id(first)?, id(second)?])
    };
    edge().map(Some).ok_or_else(|| {
        let shown: String = line.chars().take(60).collect();
        format!("expected two vertex ids, whole numbers from 0 to 2^64 - 1, or # before a comment, but found {shown:?}")
    })
}
