//! The unsent batches of one stage, with a lane for each peer.

use std::collections::VecDeque;

/// A batch that is ready to go. An urgent one may be nothing but the mark that follows those before it.
pub(super) struct Closed<B> {
    pub batch: Option<B>,
    pub is_urgent: bool,
}

struct Lane<B> {
    /// Whether a batch is being filled, and whether any has been since the last flush.
    is_holding: bool,
    is_unflushed: bool,
    waiting: VecDeque<Closed<B>>,
}

pub(super) struct Stage<B> {
    /// It grows to the highest that is used.
    lanes: Vec<Lane<B>>,
    /// The lanes that are unflushed, and those with batches waiting.
    pub unflushed: Vec<usize>,
    blocked: Vec<usize>,
    /// How many lanes are holding, and how many batches are waiting.
    pub holding: usize,
    pub backlog: usize,
}

impl<B> Stage<B> {
    pub fn new() -> Self {
        let (lanes, unflushed, blocked, holding, backlog) = Default::default();
        Self { lanes, unflushed, blocked, holding, backlog }
    }

    pub fn is_holding(&self, lane: usize) -> bool {
        self.lanes[lane].is_holding
    }

    pub fn is_blocked(&self, lane: usize) -> bool {
        !self.lanes[lane].waiting.is_empty()
    }

    /// Notes that a batch is being filled.
    #[inline]
    pub fn open(&mut self, number: usize) {
        while self.lanes.len() <= number {
            self.lanes.push(Lane { is_holding: false, is_unflushed: false, waiting: VecDeque::new() });
        }
        let lane = &mut self.lanes[number];
        self.holding += usize::from(!std::mem::replace(&mut lane.is_holding, true));
        if !std::mem::replace(&mut lane.is_unflushed, true) {
            self.unflushed.push(number);
        }
    }

    /// Notes that a lane holds nothing any more. If that is by a flush, the caller takes it out of `unflushed`.
    #[inline]
    pub fn close(&mut self, number: usize, is_flushed: bool) {
        let lane = &mut self.lanes[number];
        self.holding -= usize::from(std::mem::take(&mut lane.is_holding));
        lane.is_unflushed = !is_flushed;
    }

    /// Has a batch wait behind the others of its lane.
    pub fn enqueue(&mut self, lane: usize, closed: Closed<B>) {
        if !self.is_blocked(lane) {
            self.blocked.push(lane);
        }
        self.lanes[lane].waiting.push_back(closed);
        self.backlog += 1;
    }

    /// Offers `try_send` each lane's waiting batches, until it gives one back. `true` if any went.
    pub fn send(&mut self, mut try_send: impl FnMut(usize, Closed<B>) -> Option<Closed<B>>) -> bool {
        let before = self.backlog;
        self.blocked.retain(|&lane| {
            let waiting = &mut self.lanes[lane].waiting;
            while let Some(closed) = waiting.pop_front() {
                if let Some(refused) = try_send(lane, closed) {
                    waiting.push_front(refused);
                    return true;
                }
                self.backlog -= 1;
            }
            false
        });
        self.backlog < before
    }
}
