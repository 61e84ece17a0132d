//! The trace file: a sequence of Perfetto's packets, of which the first and the last are ours.
//!
//! Ours have one field, with a number that Perfetto skips. The first holds [`MAGIC`] and the version. The last holds
//! the [`Profile`] and a checksum. So the figures are exact however many events were dropped, and a truncated file is
//! recognised.

use super::Profile;
use super::codec::Coded;
use super::perfetto::{Message, write_timeline};
use super::record::Record;
use crate::whole_file::Draft;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

const FIELD: u64 = 9925;
const MAGIC: &[u8] = b"pgas trace, version ";
const VERSION: u64 = 1;
/// Every packet starts with this byte, and then its length.
const PACKET: u8 = 0x0a;
/// No job has more PEs.
const MAX_SIZE: usize = 1 << 24;

/// Replaces the file in one step.
pub(crate) fn write(path: &Path, profile: &Profile, records: &[Record]) -> io::Result<()> {
    let own =
        |contents: &[u8]| std::mem::take(Message::default().packet(|packet| packet.bytes(FIELD, contents))).0;
    let mut summary = Vec::new();
    profile.put(&mut summary);
    summary.extend(checksum(&summary).to_le_bytes());
    let fill = |mut file: &File| {
        file.write_all(&own(&[MAGIC, VERSION.to_string().as_bytes()].concat()))?;
        write_timeline(records, profile.size, &mut file)?;
        file.write_all(&own(&summary))
    };
    let Some((draft, file)) = Draft::file(path)? else { return fill(&File::create(path)?) };
    fill(&file)?;
    file.sync_all()?;
    draft.commit()
}

/// FNV-1a.
fn checksum(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Reads the profile in a trace file. The error is its cause, in words.
pub fn read_trace(path: &Path) -> Result<Profile, String> {
    File::open(path).map_err(|error| error.to_string()).and_then(|file| read(BufReader::new(file)))
}

fn read(mut file: impl BufRead) -> Result<Profile, String> {
    const CUT: &str = "the trace is cut short. Copy it again, or run the job again";
    const DAMAGED: &str = "the trace is damaged. Copy it again, or run the job again";
    let mut packet = Vec::new();
    match file.fill_buf().map_err(|error| error.to_string())? {
        [] => return Err("it is empty".into()),
        [0x1f, 0x8b, ..] => return Err("it is compressed. Unpack it with gunzip first".into()),
        _ => {}
    }
    let first =
        next_packet(&mut file.by_ref().take(64), &mut packet).ok().and_then(|()| own_contents(&packet));
    let version = first.and_then(|first| str::from_utf8(first.strip_prefix(MAGIC)?).ok()?.parse().ok());
    match version {
        Some(VERSION) => {}
        Some(other) => {
            return Err(format!("the trace has version {other}, and this pgas reads only {VERSION}"));
        }
        None => return Err("it is not a trace that PGAS_TRACE has written".into()),
    }
    loop {
        next_packet(&mut file, &mut packet).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => CUT.into(),
            io::ErrorKind::InvalidData => DAMAGED.into(),
            _ => error.to_string(),
        })?;
        if let Some(summary) = own_contents(&packet) {
            return parse(summary).ok_or(DAMAGED.into());
        }
    }
}

fn next_packet(file: &mut impl Read, packet: &mut Vec<u8>) -> io::Result<()> {
    let mut byte = || {
        let mut byte = [0];
        file.read_exact(&mut byte).map(|()| byte[0])
    };
    if byte()? != PACKET {
        return Err(io::ErrorKind::InvalidData.into());
    }
    packet.clear();
    while packet.last().is_none_or(|&last| last >= 0x80) && packet.len() < 10 {
        packet.push(byte()?);
    }
    let len = u64::take(&mut &packet[..]).ok_or(io::ErrorKind::InvalidData)?;
    packet.clear();
    (file.take(len).read_to_end(packet)? as u64 == len)
        .then_some(())
        .ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn own_contents(mut packet: &[u8]) -> Option<&[u8]> {
    (u64::take(&mut packet)? == FIELD << 3 | 2 && usize::take(&mut packet)? == packet.len()).then_some(packet)
}

fn parse(summary: &[u8]) -> Option<Profile> {
    let (mut bytes, sum) = summary.split_last_chunk()?;
    (checksum(bytes) == u64::from_le_bytes(*sum)).then_some(())?;
    let profile = Profile::take(&mut bytes)?;
    let is_sound = (1..=MAX_SIZE).contains(&profile.size)
        && !profile.pes.is_empty()
        && profile.pes.is_sorted_by(|a, b| a.rank < b.rank)
        && profile.pes.iter().all(|pe| {
            pe.rank < profile.size
                && pe.traffic.iter().all(|traffic| traffic.from.max(traffic.to) < profile.size)
                && pe.sizes.iter().all(|sizes| sizes.class < 64)
        });
    is_sound.then_some(profile)
}
