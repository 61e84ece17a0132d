//! The communicators on which a team's pending collectives run side by side.
//!
//! A *lane* is a communicator with sync lines and channels of its own, so no lane waits for another or takes its credit.
//! The first is the team's own, and the others are made on first use. Pending collectives take the lanes in rotation,
//! which every blocking call restarts. So members that make the same calls pick the same lanes, whenever they wait.
//!
//! The collectives of one lane take *turns*, in the order in which they were started.

use super::communicator::{Communicator, LANES};
use crate::progress::Awaited;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// How many unfinished collectives a lane may have. Starting another waits for the oldest.
const QUEUE: u64 = 8;

#[derive(Default)]
pub(super) struct Lanes {
    /// The next turn on each lane that has been used.
    next: Vec<Turn>,
    /// The turns that have been taken since the rotation was restarted.
    taken: usize,
}

/// A place in a lane's queue.
#[derive(Clone)]
pub(super) struct Turn {
    pub lane: Arc<Communicator>,
    number: u64,
}

impl Lanes {
    /// Waits until the team has no pending collective, and restarts the rotation.
    #[inline(always)]
    pub fn finish(&mut self) {
        #[cold]
        fn wait(lanes: &mut Lanes) {
            lanes.next.iter().for_each(|turn| turn.wait_until_within(0));
            lanes.taken = 0;
        }
        if self.taken > 0 {
            wait(self);
        }
    }

    /// Takes a turn on the next lane of the team whose communicator is `own`.
    pub fn take_turn(&mut self, own: &Arc<Communicator>) -> Turn {
        let index = self.taken % LANES;
        if index == self.next.len() {
            let lane = if index == 0 { own.clone() } else { Arc::new(own.lane(index)) };
            self.next.push(Turn { lane, number: 0 });
        }
        let turn = self.next[index].clone();
        turn.wait_until_within(QUEUE - 1);
        self.next[index].number += 1;
        self.taken += 1;
        turn
    }

    /// Turns that have all come once every collective that has been started is finished.
    pub fn ends(&self) -> Vec<Turn> {
        self.next.iter().filter(|turn| !turn.has_come()).cloned().collect()
    }
}

impl Turn {
    /// Whether at most `ahead` earlier turns are unfinished.
    fn is_within(&self, ahead: u64) -> bool {
        // Pairs with the Release in `end`.
        self.lane.finished_turns.load(Acquire) + ahead >= self.number
    }

    fn wait_until_within(&self, ahead: u64) {
        if !self.is_within(ahead) {
            self.lane.pe().wait(Awaited::Collective(&*self.lane), || self.is_within(ahead).then_some(()));
        }
    }

    /// Whether all earlier turns on its lane are finished.
    pub fn has_come(&self) -> bool {
        self.is_within(0)
    }

    /// Passes the lane on.
    pub fn end(self) {
        self.lane.finished_turns.store(self.number + 1, Release);
    }
}
