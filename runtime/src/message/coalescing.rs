//! Deciding whether an *urgent* write, which is a signal or a flag after a fence, may wait to share its message.
//!
//! Sending it at once is best if the program computes next. If the program goes on to write more to the same PE, as a
//! pipeline or a queue does, holding it saves messages. Nothing tells which it will be, so an endpoint keeps a balance of
//! the time that holding has saved less the delay that it has caused, and holds only while that is positive. Every
//! message also adds a small share of its own cost, which pays for trying again now and then.

use std::time::Duration;

/// An urgent write is held for about as long as sending this many messages takes.
const LONGEST_HOLD: u32 = 8;
/// A message adds its cost divided by this.
const SHARE: u32 = 32;
/// A longer send or delay means that the thread was descheduled, and counts as this long.
const MAX_SEND: Duration = Duration::from_micros(20);
const MAX_DELAY: Duration = Duration::from_millis(1);
/// The most delay, in nanoseconds, that a program can suffer from a balance that it earned in an earlier phase.
const MAX_BALANCE: i64 = 2_000_000;

#[derive(Default)]
pub(super) struct Coalescing {
    /// When the oldest urgent write that is being held was made, and how many messages have been saved since.
    since: Option<Duration>,
    saved: u32,
    /// How long sending a message took last time.
    send_time: Duration,
    /// In nanoseconds.
    balance: i64,
}

impl Coalescing {
    pub fn is_holding(&self) -> bool {
        self.since.is_some()
    }

    /// Counts an urgent write, and says whether it and the earlier ones may be held.
    pub fn may_hold(&mut self, now: Duration) -> bool {
        let held = now - *self.since.get_or_insert(now);
        self.balance > self.send_time.as_nanos() as i64 && held < LONGEST_HOLD * self.send_time
    }

    /// Counts writes that have joined the message of an urgent one, and would otherwise have needed their own.
    pub fn save_message(&mut self) {
        self.saved += 1;
    }

    /// Settles the balance, after all urgent writes have left in `messages` that took from `start` to `end`.
    pub fn sent(&mut self, messages: u32, start: Duration, end: Duration) {
        let delay = self.since.take().map_or(Duration::ZERO, |since| start - since).min(MAX_DELAY);
        self.send_time = ((end - start) / messages.max(1)).min(MAX_SEND);
        let gain = self.send_time * std::mem::take(&mut self.saved) + self.send_time * messages / SHARE;
        self.balance = (self.balance + gain.as_nanos() as i64 - delay.as_nanos() as i64).min(MAX_BALANCE);
    }
}
