//! Putting the times of all nodes on one clock.
//!
//! Each node's offset is measured by round trips at the start and at the end, and interpolated linearly in between. The
//! error is up to half a round trip, plus any uneven drift. So wherever a message would still arrive before it was
//! sent, the clock of its receiver's node is moved forward from that moment on. Collectives cross nodes by messages, so
//! nobody then appears to leave a barrier before the last has entered it.

use super::codec::coded_struct;
use super::record::{Record, What};
use crate::hash::Table;

/// Moving one node can make an earlier message late in turn. Each pass mends at least one link of every such chain.
const MAX_PASSES: usize = 32;

/// How a node's clock stood to that of the PE that asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    pub node: usize,
    /// By the node's clock.
    pub time: u64,
    /// What to add to that.
    pub offset: i64,
}

coded_struct!(Reading: node, time, offset);

impl Reading {
    /// From a question that was `asked` and `answered` by one clock, and met the node's at `time`. Nodes of one host share
    /// a clock, so a time in between is taken as it is.
    pub fn new(node: usize, [asked, time, answered]: [u64; 3]) -> Self {
        let middle = if (asked..=answered).contains(&time) { time } else { asked.midpoint(answered) };
        Self { node, time, offset: middle.wrapping_sub(time) as i64 }
    }
}

/// Converts all times to nanoseconds since the first PE began. `last` were read by a PE of `own_node`.
pub(super) fn align(records: &mut [Record], own_node: usize, last: &[Reading]) {
    let by_node = |readings: &[Reading]| -> Table<usize, Reading> {
        readings.iter().map(|&reading| (reading.node, reading)).collect()
    };
    let (first, last) = (by_node(records.first().map_or(&[], |record| &record.clocks)), by_node(last));
    // PE 0 has read the first ones, so those are used to convert to its clock, from ours.
    let own = first.get(&own_node).map_or(0, |reading| reading.offset);
    for record in records.iter_mut().filter(|record| record.profile.node != own_node) {
        let node = record.profile.node;
        let of_first_node = (node == 0).then_some(Reading { node, time: record.began, offset: 0 });
        let first = first.get(&node).copied().or(of_first_node);
        let first = first.map(|reading| Reading { offset: reading.offset - own, ..reading });
        let last = last.get(&node).copied();
        let (Some(first), Some(last)) = (first.or(last), last.or(first)) else { continue };
        let drift = (last.offset - first.offset) as f64 / last.time.saturating_sub(first.time).max(1) as f64;
        record.convert_times(|time| {
            let since = time.wrapping_sub(first.time) as i64;
            time.saturating_add_signed(first.offset + (drift.max(-0.5) * since as f64) as i64)
        });
    }
    _ = (0..MAX_PASSES).any(|_| !delay_early_arrivals(records));
    let origin = records.iter().map(|record| record.began).min().unwrap_or(0);
    records.iter_mut().for_each(|record| record.convert_times(|time| time.saturating_sub(origin)));
}

/// From each of these times on, a node is moved forward by so much. Both rise.
#[derive(Default)]
struct Steps(Vec<(u64, u64)>);

impl Steps {
    fn convert(&self, time: u64) -> u64 {
        time + self.0[..self.0.partition_point(|step| step.0 <= time)].last().map_or(0, |step| step.1)
    }
}

/// `true` if it has moved anything.
fn delay_early_arrivals(records: &mut [Record]) -> bool {
    if records.iter().all(|record| record.profile.node == records[0].profile.node) {
        return false;
    }
    let (mut departures, mut arrivals) = (Table::default(), Vec::new());
    for record in &*records {
        for entry in record.entries() {
            match entry.what {
                What::Departure { id, .. } => _ = departures.insert(id, (entry.start, record.profile.node)),
                What::Arrival { id, .. } => arrivals.push((entry.start, record.profile.node, id)),
                _ => {}
            }
        }
    }
    arrivals.sort_unstable();
    let mut steps: Table<usize, Steps> = Table::default();
    for (arrived, node, id) in arrivals {
        let Some(&(sent, from)) = departures.get(&id).filter(|sent| sent.1 != node) else { continue };
        let convert = |node, time| steps.get(&node).map_or(time, |steps| steps.convert(time));
        let sent = convert(from, sent);
        if convert(node, arrived) < sent {
            steps.entry(node).or_default().0.push((arrived, sent - arrived));
        }
    }
    for record in records {
        steps.get(&record.profile.node).inspect(|steps| record.convert_times(|time| steps.convert(time)));
    }
    !steps.is_empty()
}

#[cfg(test)]
mod tests {
    use super::super::record::{Entry, Track};
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    /// Node `n` has one PE, whose clock shows `clock(n, time)`. A message goes round them, a hop each millisecond.
    fn ring(clock: impl Fn(usize, u64) -> u64, reader: usize) -> Vec<Record> {
        let reading =
            |by, node, time| Reading::new(node, [clock(by, time), clock(node, time), clock(by, time)]);
        let readings =
            |by, time| (0..3).filter(|&n| n != by).map(|n| reading(by, n, time)).collect::<Vec<_>>();
        let mut records: Vec<_> = (0..3).map(|_| Record::default()).collect();
        for (node, record) in records.iter_mut().enumerate() {
            let entry = |time, what| Entry { start: clock(node, time), end: clock(node, time), what };
            let entries = (node as u64..999).step_by(3).flat_map(|id| {
                let time = (id + 1) * 1_000_000;
                [
                    entry(time - 995_000, What::Arrival { id, pe: 0 }),
                    entry(time, What::Departure { id: id + 1, pe: 0 }),
                ]
            });
            record.tracks.push(Track { name: String::new(), entries: entries.collect() });
            (record.profile.node, record.began, record.ended) = (node, clock(node, 0), clock(node, SECOND));
        }
        records[0].clocks = readings(0, 0);
        align(&mut records, reader, &readings(reader, SECOND));
        records
    }

    fn latencies(records: &[Record]) -> impl Iterator<Item = i64> {
        let time =
            |what| records.iter().flat_map(Record::entries).find(|entry| entry.what == what).unwrap().start;
        (1..999).map(move |id| {
            time(What::Arrival { id, pe: 0 }) as i64 - time(What::Departure { id, pe: 0 }) as i64
        })
    }

    #[test]
    fn an_offset_and_an_even_drift_are_taken_out_whoever_reads_the_clocks_last() {
        for reader in 0..3 {
            let clock = |node: usize, time| {
                [50, 900, 3][node] * SECOND + time + time * [0, 700, 90][node] / 1_000_000
            };
            assert!(latencies(&ring(clock, reader)).all(|latency| (4990..5010).contains(&latency)));
        }
    }

    #[test]
    fn no_message_arrives_before_it_is_sent_under_an_uneven_drift() {
        let clock = |node: usize, time: u64| {
            let wobble = 3e5 * node as f64 * (time as f64 * 2e-8 * node as f64).sin();
            ((9 + node as u64) * SECOND + time).saturating_add_signed(wobble as i64)
        };
        assert!(latencies(&ring(clock, 0)).all(|latency| latency >= 0));
    }
}
