//! Telling observers of a member's part in a collective.

use super::communicator::Communicator;
use super::members::Members;
use crate::observe::order::{Flow, Order, Part};
use std::sync::atomic::Ordering::Relaxed;

impl Members {
    /// This member's part in the team's call with this number.
    pub fn part(&self, call: u64, flow: Flow) -> Part {
        Part { team: self.id, call, rank: self.rank, size: self.size(), flow }
    }
}

impl Communicator {
    /// This member's part in the team's next call.
    pub(crate) fn next_part(&self, flow: Flow) -> Part {
        self.members.part(self.history.latest() + 1, flow)
    }

    #[inline(always)]
    pub(super) fn tell_part(&self, order: impl FnOnce(Part) -> Order, call: u64, flow: Flow) {
        self.pe().tell_order(move || order(self.members.part(call, flow)));
    }

    /// As `tell_part`, for the current collective.
    #[inline(always)]
    pub(crate) fn tell_current(&self, order: impl FnOnce(Part) -> Order) {
        self.pe().tell_order(move || order(self.members.part(self.call.load(Relaxed), Flow::All)));
    }

    /// Tells that all that this member has done in the current collective comes before any other member's return from it.
    #[inline(always)]
    pub fn contribute(&self) {
        self.tell_current(Order::Contributing);
    }

    /// Tells that the current collective, a barrier, has completed this PE's operations.
    #[inline(always)]
    pub(super) fn tell_drained(&self) {
        if self.pe().observers.any() {
            self.pe().tell_order(|| Order::QuietAllThreads);
            self.contribute();
        }
    }
}
