//! Credit-based flow control, for batches on the network and for the channels of teams.
//!
//! A sender may be at most a *window* ahead of what its receiver has consumed. The receiver reports its total with
//! whatever it sends back, or in a separate message once half the window is unreported. The counts only rise, so a
//! report may be late or repeated. No message takes more than half the window, so a sender that is blocked always gets
//! a report.

/// Both directions between this PE and one peer.
#[derive(Clone, Copy, Default)]
pub(super) struct Credit {
    /// What we have sent, and how much of it the peer has consumed as far as we know.
    pub spent: u64,
    pub returned: u64,
    /// What we have consumed, and how much of it we have reported.
    pub consumed: u64,
    pub reported: u64,
}

impl Credit {
    #[inline]
    pub fn allows(self, cost: u64, window: u64) -> bool {
        self.spent + cost <= self.returned + window
    }

    /// Pays for a message that carries a report, if the window allows. Gives the state before.
    #[inline]
    pub fn spend(&mut self, cost: u64, window: u64) -> Option<Self> {
        let paid = Self { spent: self.spent + cost, reported: self.consumed, ..*self };
        self.allows(cost, window).then(|| std::mem::replace(self, paid))
    }

    #[inline]
    pub fn is_due(self, window: u64) -> bool {
        self.consumed >= self.reported + window / 2
    }

    #[inline]
    pub fn take_report(&mut self, consumed: u64) {
        self.returned = self.returned.max(consumed);
    }
}
