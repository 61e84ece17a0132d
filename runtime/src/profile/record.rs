//! What a PE hands over at the end. Its times are by its own node's clock.

use super::PeProfile;
use super::clocks::Reading;
use super::codec::{coded_enum, coded_struct};

#[derive(Default)]
pub(crate) struct Record {
    pub profile: PeProfile,
    /// When it began and ended.
    pub began: u64,
    pub ended: u64,
    /// The timeline, if there is one.
    pub tracks: Vec<Track>,
    /// The writer of a word cannot tell who waits for it, nor the waiter who writes. These are matched at the end.
    pub writes: Vec<WordWrites>,
    pub waits: Vec<WordWaits>,
    /// On PE 0: how the other nodes' clocks stood to its own at the start.
    pub clocks: Vec<Reading>,
}

/// A thread's part of the timeline.
pub(crate) struct Track {
    pub name: String,
    /// In the order in which they ended. They nest.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub start: u64,
    pub end: u64,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum What {
    /// So many calls in a row of the PE's site with this index.
    Calls {
        site: u32,
        count: u32,
    },
    /// The program's code in a collective.
    Body,
    /// It had nothing to do until `pe` acted, which may be [`NOBODY`].
    Idle {
        pe: u32,
    },
    /// The two ends of a message, which have the same `id`.
    Departure {
        id: u64,
        pe: u32,
    },
    Arrival {
        id: u64,
        pe: u32,
    },
    /// A write of one word, which `pe` may be waiting for.
    Signal {
        offset: u64,
        pe: u32,
    },
    /// The end of a wait for these bytes.
    Wakeup {
        offset: u64,
        len: u32,
    },
    /// So many entries were dropped here.
    Gap {
        count: u64,
    },
}

/// In place of a PE that is not known.
pub(crate) const NOBODY: u32 = u32::MAX;

/// The writes to one word of another PE.
#[derive(Clone, Copy)]
pub(crate) struct WordWrites {
    pub pe: usize,
    pub offset: usize,
    pub count: u64,
    pub mean_time: u64,
}

/// How long the site with this index has waited for some words.
#[derive(Clone, Copy)]
pub(crate) struct WordWaits {
    pub site: usize,
    pub offset: usize,
    pub len: usize,
    pub time: u64,
}

coded_struct!(Record: profile, began, ended, tracks, writes, waits, clocks);
coded_struct!(Track: name, entries);
coded_struct!(Entry: start, end, what);
coded_enum!(What: Calls { site, count }, Body, Idle { pe }, Departure { id, pe }, Arrival { id, pe }, Signal { offset, pe },
    Wakeup { offset, len }, Gap { count });
coded_struct!(WordWrites: pe, offset, count, mean_time);
coded_struct!(WordWaits: site, offset, len, time);

impl Record {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.tracks.iter().flat_map(|track| &track.entries)
    }

    /// Replaces every time with what `convert` makes of it, which must keep their order.
    pub fn convert_times(&mut self, convert: impl Fn(u64) -> u64) {
        (self.began, self.ended) = (convert(self.began), convert(self.ended));
        self.writes.iter_mut().for_each(|writes| writes.mean_time = convert(writes.mean_time));
        for entry in self.tracks.iter_mut().flat_map(|track| &mut track.entries) {
            (entry.start, entry.end) = (convert(entry.start), convert(entry.end));
        }
    }
}
