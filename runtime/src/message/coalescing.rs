//! Deciding whether an *urgent* write, which is a signal or a flag after a fence, may wait to share its message.
//!
//! Sending it at once is best if the program computes next. If the program goes on to write more to the same PE, as a
//! pipeline or a queue does, holding it saves messages. Nothing tells which it will be, so an endpoint keeps a balance of
//! the time that holding has saved less the delay that it has caused, and holds only while that is positive. Every
//! message also adds a small share of its own cost, which pays for trying again now and then.
//!
//! A wait that blocks always sends what is held. For one that is satisfied at once the best choice differs again: a middle
//! stage of a pipeline should keep holding, and a halo exchange should not. So holding past such a wait has a second balance.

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

/// One choice between holding and sending.
#[derive(Default)]
struct Balance {
    nanoseconds: i64,
    /// When the choice was first made for the writes that are being held, and how many messages have been saved since.
    current: Option<(Duration, u32)>,
}

#[derive(Default)]
pub(super) struct Coalescing {
    at_write: Balance,
    at_wait: Balance,
    /// Whether a message has been saved since the last wait. Without `at_wait`, each wait would send one.
    has_saved: bool,
    /// How long sending a message took last time.
    send_time: Duration,
}

impl Coalescing {
    pub fn is_holding(&self) -> bool {
        self.at_write.current.is_some()
    }

    /// Counts an urgent write, and says whether it and the earlier ones may be held.
    pub fn may_hold(&mut self, now: Duration) -> bool {
        self.at_write.current.get_or_insert((now, 0));
        self.allows(&self.at_write, now)
    }

    /// Counts a wait that is satisfied at once, and says whether the urgent writes may still be held.
    pub fn may_hold_past_wait(&mut self, now: Duration) -> bool {
        let may_hold = self.allows(&self.at_wait, now);
        if may_hold {
            self.at_wait.current.get_or_insert((now, 0));
            self.has_saved = false;
        }
        may_hold
    }

    fn allows(&self, balance: &Balance, now: Duration) -> bool {
        balance.nanoseconds > self.send_time.as_nanos() as i64
            && self.at_write.current.is_some_and(|(since, _)| now - since < LONGEST_HOLD * self.send_time)
    }

    /// Counts writes that have joined the message of an urgent one, and would otherwise have needed their own.
    pub fn save_message(&mut self) {
        let is_first = !std::mem::replace(&mut self.has_saved, true);
        let at_wait = self.at_wait.current.as_mut().filter(|_| is_first);
        self.at_write.current.iter_mut().chain(at_wait).for_each(|(_, saved)| *saved += 1);
    }

    /// Settles the balances, after all urgent writes have left in `messages` that took from `start` to `end`.
    pub fn sent(&mut self, messages: u32, start: Duration, end: Duration) {
        self.send_time = ((end - start) / messages.max(1)).min(MAX_SEND);
        for Balance { nanoseconds, current } in [&mut self.at_write, &mut self.at_wait] {
            let (since, saved) = current.take().unwrap_or((start, 0));
            let gain = self.send_time * saved + self.send_time * messages / SHARE;
            let delay = (start - since).min(MAX_DELAY);
            *nanoseconds = (*nanoseconds + gain.as_nanos() as i64 - delay.as_nanos() as i64).min(MAX_BALANCE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEND: Duration = Duration::from_micros(4);

    /// Each of 10,000 steps writes a flag and one more word, passes a wait and computes. Gives how many hold past the wait.
    fn steps_that_hold(computing: Duration) -> usize {
        let (mut state, mut now) = (Coalescing::default(), Duration::ZERO);
        let step = |_: &usize| {
            if state.is_holding() {
                state.save_message();
            }
            let holds = state.may_hold(now) && {
                state.save_message();
                state.may_hold_past_wait(now)
            };
            if !holds {
                state.sent(1, now, now + SEND);
                now += SEND;
            }
            now += computing;
            holds
        };
        (0..10_000).filter(step).count()
    }

    /// Holding past a wait saves the one message that the wait would send, however many writes are in it.
    #[test]
    fn writes_are_held_past_waits_only_if_a_step_is_shorter_than_one_message() {
        assert!(steps_that_hold(SEND / 2) > 9000);
        assert!(steps_that_hold(SEND * 3 / 2) < 1000);
    }
}
