//! The timeline as Perfetto's packets. Each PE is a process with a sequence of its own, and each thread a track.
//!
//! The field numbers are those of `protos/perfetto/trace` in Perfetto's source.

use super::Activity;
use super::codec::Coded;
use super::record::{Entry, NOBODY, Record, What};
use std::cmp::Reverse;
use std::io::{self, Write};

mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE: u64 = 10;
    pub const EVENT: u64 = 11;
    pub const INTERNED: u64 = 12;
    pub const FLAGS: u64 = 13;
    pub const TRACK: u64 = 60;
    /// The flags.
    pub const STATE_CLEARED: u64 = 1;
    pub const NEEDS_STATE: u64 = 2;
}

mod event {
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_ID: u64 = 10;
    pub const TRACK: u64 = 11;
    pub const NAME: u64 = 23;
    pub const LOCATION_ID: u64 = 34;
    pub const FLOW: u64 = 47;
    pub const FLOW_END: u64 = 48;
    /// The types.
    pub const BEGIN: u64 = 1;
    pub const END: u64 = 2;
    pub const INSTANT: u64 = 3;
}

/// A protobuf message that is being written.
#[derive(Default)]
pub(super) struct Message(pub Vec<u8>);

impl Message {
    pub fn number(&mut self, field: u64, value: u64) -> &mut Self {
        (field << 3).put(&mut self.0);
        value.put(&mut self.0);
        self
    }

    fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        (field << 3 | 1).put(&mut self.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, field: u64, value: impl AsRef<[u8]>) -> &mut Self {
        (field << 3 | 2).put(&mut self.0);
        value.as_ref().len().put(&mut self.0);
        self.0.extend_from_slice(value.as_ref());
        self
    }

    pub fn nested(&mut self, field: u64, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        (field << 3 | 2).put(&mut self.0);
        // Nearly every length fits in one byte.
        self.0.push(0);
        let start = self.0.len();
        match fill(self).0.len() - start {
            len @ ..0x80 => self.0[start - 1] = len as u8,
            len => {
                let mut prefix = Vec::new();
                len.put(&mut prefix);
                self.0.splice(start - 1..start, prefix);
            }
        }
        self
    }

    /// Adds a packet to a trace.
    pub fn packet(&mut self, fill: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.nested(1, fill)
    }
}

pub(super) fn write_timeline(records: &[Record], size: usize, file: &mut impl Write) -> io::Result<()> {
    // Perfetto gives 0 a meaning of its own. A first thread has its process's number, and the others follow them all.
    let mut other_threads = size as u64 + 1..;
    for record in records {
        let (pid, mut trace) = (record.profile.rank as u64 + 1, Message::default());
        describe_process(&mut trace, record, pid);
        for (number, track) in record.tracks.iter().enumerate() {
            let tid = if number == 0 { pid } else { other_threads.next().expect("it has no end") };
            let mut thread = Thread { trace: &mut trace, record, sequence: pid, uuid: 2 * tid + 1 };
            thread.describe(tid, &track.name);
            thread.write(&track.entries);
        }
        file.write_all(&trace.0)?;
    }
    Ok(())
}

/// A site's name and its location have the site's index plus one as their id.
fn describe_process(trace: &mut Message, record: &Record, pid: u64) {
    trace.packet(|packet| {
        packet.number(packet::SEQUENCE, pid).number(packet::FLAGS, packet::STATE_CLEARED);
        packet.nested(packet::TRACK, |track| {
            let name = format!("PE {}", record.profile.rank);
            track.number(1, 2 * pid).nested(3, |process| process.number(1, pid).bytes(6, name))
        });
        packet.nested(packet::INTERNED, |interned| {
            for (site, id) in record.profile.sites.iter().zip(1..) {
                let suffix = if site.activity == Activity::Handler { " handler" } else { "" };
                interned.nested(2, |name| name.number(1, id).bytes(2, format!("{}{suffix}", site.name)));
                let line =
                    site.place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
                let (file, line) = line.unwrap_or((&site.place, 0));
                interned.nested(4, |location| location.number(1, id).bytes(2, file).number(4, line));
            }
            interned
        })
    });
}

struct Thread<'a> {
    trace: &'a mut Message,
    record: &'a Record,
    sequence: u64,
    uuid: u64,
}

impl Thread<'_> {
    fn describe(&mut self, tid: u64, name: &str) {
        self.trace.packet(|packet| {
            packet.number(packet::SEQUENCE, self.sequence).nested(packet::TRACK, |track| {
                track.number(1, self.uuid);
                track.nested(4, |thread| thread.number(1, self.sequence).number(2, tid).bytes(5, name))
            })
        });
    }

    fn event(&mut self, time: u64, kind: u64, fill: impl FnOnce(&mut Message) -> &mut Message) {
        self.trace.packet(|packet| {
            packet.number(packet::TIMESTAMP, time).number(packet::SEQUENCE, self.sequence);
            packet.number(packet::FLAGS, packet::NEEDS_STATE).nested(packet::EVENT, |event| {
                fill(event.number(event::TYPE, kind).number(event::TRACK, self.uuid))
            })
        });
    }

    /// Writes the entries in the order in which they start, each inside those that are open.
    fn write(&mut self, entries: &[Entry]) {
        let mut entries: Vec<&Entry> = entries.iter().rev().collect();
        entries.sort_by_key(|entry| (entry.start, Reverse(entry.end), !is_slice(entry)));
        let mut open: Vec<u64> = Vec::new();
        for entry in entries {
            while let Some(end) = open.pop_if(|end| *end < entry.end) {
                self.event(end.min(entry.start), event::END, |event| event);
            }
            let (record, kind) = (self.record, if is_slice(entry) { event::BEGIN } else { event::INSTANT });
            self.event(entry.start, kind, |event| describe_entry(event, entry, record));
            open.extend(is_slice(entry).then_some(entry.end));
        }
        open.into_iter().rev().for_each(|end| self.event(end, event::END, |event| event));
    }
}

fn is_slice(entry: &Entry) -> bool {
    matches!(entry.what, What::Calls { .. } | What::Body | What::Idle { .. })
}

fn describe_entry<'a>(event: &'a mut Message, entry: &Entry, record: &Record) -> &'a mut Message {
    match entry.what {
        What::Calls { site, count } => {
            event.number(event::NAME_ID, u64::from(site) + 1);
            if !record.profile.sites[site as usize].place.is_empty() {
                event.number(event::LOCATION_ID, u64::from(site) + 1);
            }
            if count > 1 {
                event.nested(event::ANNOTATION, |note| note.bytes(10, "calls").number(3, count.into()));
            }
            event
        }
        What::Body => event.bytes(event::NAME, "body"),
        What::Idle { pe: NOBODY } => event.bytes(event::NAME, "waiting"),
        What::Idle { pe } => event.bytes(event::NAME, format!("waiting for PE {pe}")),
        What::Departure { id, pe } => event.bytes(event::NAME, format!("to PE {pe}")).fixed(event::FLOW, id),
        What::Arrival { id, pe } => {
            event.bytes(event::NAME, format!("from PE {pe}")).fixed(event::FLOW_END, id)
        }
        What::Gap { count } => event.bytes(event::NAME, format!("{count} events dropped")),
        What::Signal { .. } | What::Wakeup { .. } => {
            unreachable!("these have become arrows, or been removed")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_has_the_bytes_that_perfettos_own_bindings_give() {
        let mut trace = Message::default();
        trace.packet(|packet| {
            packet.number(packet::TIMESTAMP, 1000).number(packet::SEQUENCE, 1).nested(
                packet::EVENT,
                |event| {
                    event.number(event::TYPE, event::BEGIN).number(event::TRACK, 1).bytes(event::NAME, "put")
                },
            )
        });
        assert_eq!(trace.0, b"\x0a\x11\x40\xe8\x07\x50\x01\x5a\x0a\x48\x01\x58\x01\xba\x01\x03put");
    }
}
