//! Bringing all records to one PE, and reading the other nodes' clocks from there.
//!
//! The collector asks, and handlers answer. So a PE need not call anything, and one that computes or hangs still answers
//! through its service thread.

use super::recorder::Recorder;
use crate::memory::racy::Source;
use crate::message::channels::MAX_BODY;
use crate::message::{Fault, Handler, Message, Messenger};
use crate::os::clock;
use crate::profile::clocks::Reading;
use crate::profile::codec::{Coded, coded_enum};
use crate::profile::record::Record;
use crate::progress::Awaited;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Runtime;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

/// The fastest of so many round trips is used. The first may have to connect.
const ROUND_TRIPS: usize = 10;

/// The start of a message.
enum Head {
    AskTime {
        asked: u64,
    },
    Time {
        asked: u64,
        time: u64,
    },
    AskRecord,
    /// A piece of the record follows.
    Piece {
        is_last: bool,
    },
    Dismiss,
}

coded_enum!(Head: AskTime { asked }, Time { asked, time }, AskRecord, Piece { is_last }, Dismiss);

pub(super) struct Exchange {
    recorder: Arc<Recorder>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The clocks as PE 0 has read them at the start, and as the collector has at the end.
    first_clocks: Vec<Reading>,
    last_clocks: Vec<Reading>,
    /// When the latest question for a time was asked, met and answered.
    round_trip: Option<[u64; 3]>,
    pieces: BTreeMap<usize, Vec<u8>>,
    records: BTreeMap<usize, Record>,
    is_dismissed: bool,
}

/// The first PE of the node of `rank`.
pub(super) fn node_of(pe: &Messenger, rank: usize) -> usize {
    pe.topology.nodes.member(pe.topology.nodes.part_of(rank), 0)
}

fn send(pe: &Messenger, to: usize, head: Head, body: &[u8]) {
    let mut bytes = Vec::new();
    head.put(&mut bytes);
    pe.send(to, Handler::Profile, [Source::new(&bytes), Source::new(body)]);
}

impl Exchange {
    pub fn register(pe: &Runtime, recorder: Arc<Recorder>) -> Arc<Self> {
        let this = Arc::new(Self { recorder, state: Mutex::default() });
        let handler = this.clone();
        pe.register(Handler::Profile, move |pe, message| handler.handle(pe, &message).ok_or(Fault::Damaged));
        this
    }

    fn handle(&self, pe: &Messenger, message: &Message<'_>) -> Option<()> {
        let (from, mut body) = (message.from.pe(), &*message.body);
        match Head::take(&mut body)? {
            Head::AskTime { asked } => send(pe, from, Head::Time { asked, time: clock::now() }, &[]),
            Head::Time { asked, time } => self.state.lock().round_trip = Some([asked, time, clock::now()]),
            Head::AskRecord => {
                let mut bytes = Vec::new();
                self.own_record(pe).put(&mut bytes);
                bytes
                    .chunks(MAX_BODY)
                    .for_each(|piece| send(pe, from, Head::Piece { is_last: false }, piece));
                send(pe, from, Head::Piece { is_last: true }, &[]);
            }
            Head::Piece { is_last: false } => self.state.lock().pieces.entry(from).or_default().extend(body),
            Head::Piece { is_last: true } => {
                let bytes = self.state.lock().pieces.remove(&from)?;
                let record = Record::take(&mut &*bytes)?;
                self.state.lock().records.insert(from, record);
            }
            Head::Dismiss => self.state.lock().is_dismissed = true,
        }
        Some(())
    }

    fn own_record(&self, pe: &Messenger) -> Record {
        let mut record = self.recorder.record(pe);
        record.profile.node = node_of(pe, pe.rank);
        record.clocks = self.state.lock().first_clocks.clone();
        record
    }

    /// Waits until `ready` gives something, or the `deadline` has passed.
    fn wait<R>(
        &self,
        pe: &Runtime,
        deadline: Option<Instant>,
        ready: impl Fn(&mut State) -> Option<R>,
    ) -> Option<R> {
        pe.wait(Awaited::Call(Site::here(Site::REPORT)), || {
            let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
            ready(&mut self.state.lock()).map(Some).or_else(|| is_late().then_some(None))
        })
    }

    /// Reads the clock of each other node that one of `ranks` is on. One at a time, so that none delays another.
    fn read_clocks(
        &self,
        pe: &Runtime,
        ranks: impl Iterator<Item = usize>,
        deadline: Option<Instant>,
    ) -> Vec<Reading> {
        let mut nodes = BTreeMap::new();
        for rank in ranks.filter(|&rank| pe.neighbour(rank).is_none()) {
            nodes.entry(node_of(pe, rank)).or_insert(rank);
        }
        let read = |(node, rank)| {
            let round_trip = || {
                let asked = clock::now();
                send(pe, rank, Head::AskTime { asked }, &[]);
                self.wait(pe, deadline, |state| state.round_trip.take_if(|times| times[0] == asked))
            };
            let fastest =
                std::iter::from_fn(round_trip).take(ROUND_TRIPS).min_by_key(|times| times[2] - times[0]);
            fastest.map(|times| Reading::new(node, times))
        };
        nodes.into_iter().map_while(read).collect()
    }

    pub fn read_first_clocks(&self, pe: &Runtime) {
        let clocks = self.read_clocks(pe, 0..pe.size(), None);
        self.state.lock().first_clocks = clocks;
    }

    /// Asks for the records and then for the clocks, each until its deadline.
    pub fn collect(&self, pe: &Runtime, deadlines: Option<[Instant; 2]>) {
        (0..pe.size()).filter(|&rank| rank != pe.rank).for_each(|rank| send(pe, rank, Head::AskRecord, &[]));
        self.wait(pe, deadlines.map(|both| both[0]), |state| {
            (state.records.len() + 1 == pe.size()).then_some(())
        });
        let ranks: Vec<usize> = self.state.lock().records.keys().copied().collect();
        let clocks = self.read_clocks(pe, ranks.into_iter(), deadlines.map(|both| both[1]));
        self.state.lock().last_clocks = clocks;
    }

    /// The records that have come and this PE's own, in rank order, and the clocks.
    pub fn take_collected(&self, pe: &Runtime) -> (Vec<Record>, Vec<Reading>) {
        let (own, mut state) = (self.own_record(pe), self.state.lock());
        state.records.insert(pe.rank, own);
        (std::mem::take(&mut state.records).into_values().collect(), std::mem::take(&mut state.last_clocks))
    }

    /// Tells the other PEs that nothing more will be asked.
    pub fn dismiss(&self, pe: &Runtime) {
        (1..pe.size()).for_each(|rank| send(pe, rank, Head::Dismiss, &[]));
    }

    pub fn await_dismissal(&self, pe: &Runtime) {
        self.wait(pe, None, |state| std::mem::take(&mut state.is_dismissed).then_some(()));
    }
}
