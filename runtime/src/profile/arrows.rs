//! Matching the writes of words with the waits for them.

use super::record::{Entry, Record, What};
use crate::hash::{Table, hash_of};
use std::collections::{BTreeMap, VecDeque};

/// Adds to each site that has waited for words the PEs that write them.
///
/// If all write equally often, as to a counter or to a flag each, the wait is for the one that writes latest on average.
pub(super) fn name_writers(records: &mut [Record]) {
    let mut writes = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        let key = |n: usize| (record.writes[n].pe, record.writes[n].offset, index, n);
        writes.extend((0..record.writes.len()).map(|n| (key(n), (record.profile.rank, record.writes[n]))));
    }
    for record in records {
        let rank = record.profile.rank;
        for waits in &record.waits {
            let mut writers: BTreeMap<usize, (u64, u64)> = BTreeMap::new();
            let words = (rank, waits.offset, 0, 0)..(rank, waits.offset + waits.len, 0, 0);
            for (_, (writer, writes)) in writes.range(words) {
                let (count, latest) = writers.entry(*writer).or_default();
                (*count, *latest) = (*count + writes.count, writes.mean_time.max(*latest));
            }
            let last = writers.values().copied().max_by_key(|writer| writer.1).unwrap_or_default();
            if writers.values().all(|writer| writer.0 == last.0) {
                writers.retain(|_, writer| *writer == last);
            }
            let all: u64 = writers.values().map(|writer| writer.0).sum();
            let share = |count: u64| (waits.time as f64 * count as f64 / all as f64) as u64;
            let awaited = &mut record.profile.sites[waits.site].awaited;
            awaited.extend(writers.iter().map(|(&pe, writer)| (pe, share(writer.0))));
        }
    }
}

/// Where an entry is: its record, its track, and its position there.
type Position = [usize; 3];

/// Turns each signal that a wait has seen into a departure, and gives the wait an arrival for it. A wait has seen the latest
/// from each PE since the wait before.
pub(super) fn connect_signals(records: &mut [Record]) {
    let (mut signals, mut wakeups) = (Vec::new(), Vec::new());
    for (index, record) in records.iter().enumerate() {
        for (number, track) in record.tracks.iter().enumerate() {
            for (position, entry) in track.entries.iter().enumerate() {
                let at: Position = [index, number, position];
                match entry.what {
                    What::Signal { offset, pe } => signals.push((entry.start, (pe as usize, offset), at)),
                    What::Wakeup { offset, len } => wakeups.push((entry.start, offset, len, at)),
                    _ => {}
                }
            }
        }
    }
    signals.sort_unstable();
    wakeups.sort_unstable();
    let (mut signals, mut unseen) = (VecDeque::from(signals), BTreeMap::new());
    for (time, offset, len, [index, track, _]) in wakeups {
        while signals.front().is_some_and(|signal| signal.0 <= time) {
            let (_, (pe, offset), at) = signals.pop_front().expect("there is one");
            unseen.insert((pe, offset, at[0]), at);
        }
        let rank = records[index].profile.rank;
        let words = (rank, offset, 0)..(rank, offset + u64::from(len), 0);
        for (word, at) in unseen.range(words).map(|(&word, &at)| (word, at)).collect::<Vec<_>>() {
            unseen.remove(&word);
            let (id, writer) = (hash_of(at), &mut records[at[0]]);
            writer.tracks[at[1]].entries[at[2]].what = What::Departure { id, pe: rank as u32 };
            let what = What::Arrival { id, pe: writer.profile.rank as u32 };
            records[index].tracks[track].entries.push(Entry { start: time, end: time, what });
        }
    }
}

/// Removes all that is not a slice, a gap, or an end of an arrow whose other end is there too.
pub(super) fn remove_loose_ends(records: &mut [Record]) {
    let mut ends: Table<u64, u32> = Table::default();
    for entry in records.iter().flat_map(Record::entries) {
        if let What::Departure { id, .. } | What::Arrival { id, .. } = entry.what {
            *ends.entry(id).or_default() += 1;
        }
    }
    for track in records.iter_mut().flat_map(|record| &mut record.tracks) {
        track.entries.retain(|entry| match entry.what {
            What::Departure { id, .. } | What::Arrival { id, .. } => ends[&id] == 2,
            What::Signal { .. } | What::Wakeup { .. } => false,
            _ => true,
        });
    }
}
