//! Filling batches with [records](crate::record).
//!
//! All that a member sends to another goes through one lane, whether the body or a handler sends it. That keeps the order.

use crate::codec::Writer;
use crate::record::{Batch, CAPACITY, DEFINITION, FIRST_RUN, HEAD, Head, PART, REPLIES, ROOM, Site};
use foldhash::fast::FixedState;
use pgas_collectives::batching::{Grid, Queues};
use pgas_runtime::support::MAX_BODY;
use std::collections::HashMap;

#[derive(Default)]
struct Lane {
    /// The batch that is being filled. It has no memory if there is none.
    bytes: Vec<u8>,
    /// The key of the site whose run the batch ends in, or 0.
    key: u64,
    /// The same, if the lane's number is the run's target.
    direct_key: u64,
    /// That run's head, and where it starts.
    head: Head,
    run: usize,
}

impl Lane {
    /// Writes the word of the last run, or drops the run if it is empty.
    #[inline]
    fn end_run(&mut self) {
        self.direct_key = 0;
        if std::mem::take(&mut self.key) != 0 {
            match self.bytes.len() - self.run - HEAD {
                0 => self.bytes.truncate(self.run),
                len => self.bytes[self.run..][..HEAD].copy_from_slice(&self.head.word(len)),
            }
        }
    }
}

pub(super) struct Outbox {
    pub queues: Queues<Batch>,
    /// By hop. They grow to the highest that is used.
    lanes: [Vec<Lane>; 2],
    /// The number of each site that has been defined to each member.
    defined: HashMap<(usize, u64), u32, FixedState>,
}

impl Outbox {
    pub fn new(grid: Grid) -> Self {
        Self { queues: Queues::new(grid, 1), lanes: Default::default(), defined: HashMap::default() }
    }

    /// The batch of the lane with the number `target`, if it ends in a run from `site` to that member.
    #[inline(always)]
    pub fn continued(&mut self, target: usize, site: Site) -> Option<&mut Vec<u8>> {
        self.lanes[0].get_mut(target).filter(|lane| lane.direct_key == site.key()).map(|lane| &mut lane.bytes)
    }

    /// Makes the lane for `target` end in a run from `site`, and gives its batch.
    #[inline]
    pub fn begin_run(&mut self, target: usize, site: Site) -> &mut Vec<u8> {
        let number = self.queues.grid.lane(0, target);
        if self.lanes[0].get(number).is_some_and(|lane| lane.key == site.key() && lane.head.rank == target) {
            return &mut self.lanes[0][number].bytes;
        }
        let kind = match site.method {
            Site::REPLY => REPLIES,
            _ => {
                self.defined.get(&(target, site.key())).copied().unwrap_or_else(|| self.define(target, site))
            }
        };
        let lane = self.open(0, number);
        (lane.key, lane.head, lane.run) = (site.key(), Head { rank: target, kind }, lane.bytes.len());
        lane.direct_key = if number == target { lane.key } else { 0 };
        lane.bytes.extend_from_slice(&[0; HEAD]);
        &mut lane.bytes
    }

    #[cold]
    fn define(&mut self, target: usize, site: Site) -> u32 {
        let (kind, mut body) = (FIRST_RUN + self.defined.len() as u32, Vec::new());
        let mut writer = Writer::new(&mut body);
        let written = writer.put(&(kind, site.method, site.at.to_string()));
        assert!(written.is_ok(), "a place in the program can be written");
        self.defined.insert((target, site.key()), kind);
        self.append(0, self.queues.grid.lane(0, target), Head { rank: target, kind: DEFINITION }, &body);
        kind
    }

    /// Moves the call from `start` on, if it has overfilled the batch for `target`, to the next ones.
    pub fn carry_over(&mut self, target: usize, start: usize) {
        let number = self.queues.grid.lane(0, target);
        let lane = &mut self.lanes[0][number];
        if lane.bytes.len() <= MAX_BODY {
            return;
        }
        let (head, call) = (lane.head, lane.bytes.split_off(start));
        lane.bytes.shrink_to(CAPACITY);
        let (parts, last) = call.split_at((call.len() - 1) / ROOM * ROOM);
        parts.chunks(ROOM).for_each(|part| self.append(0, number, Head { kind: PART, ..head }, part));
        self.append(0, number, head, last);
    }

    /// Adds a whole record to a lane.
    pub fn append(&mut self, hop: usize, number: usize, head: Head, body: &[u8]) {
        if self.open(hop, number).bytes.len() + HEAD + body.len() > MAX_BODY {
            let full = self.take_open(hop, number);
            self.queues.close(hop, number, full);
        }
        let bytes = &mut self.open(hop, number).bytes;
        bytes.extend_from_slice(&head.word(body.len()));
        bytes.extend_from_slice(body);
    }

    /// A lane with a batch, in which the last run is ended.
    #[inline]
    fn open(&mut self, hop: usize, number: usize) -> &mut Lane {
        let lanes = &mut self.lanes[hop];
        if lanes.len() <= number {
            lanes.resize_with(number + 1, Lane::default);
        }
        let lane = &mut lanes[number];
        if lane.bytes.capacity() == 0 {
            lane.bytes = self.queues.open(hop, number).0;
            lane.bytes.clear();
        }
        lane.end_run();
        lane
    }

    #[inline]
    pub fn take_open(&mut self, hop: usize, number: usize) -> Batch {
        let lane = &mut self.lanes[hop][number];
        lane.end_run();
        Batch(std::mem::take(&mut lane.bytes))
    }
}
