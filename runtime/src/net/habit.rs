//! Guessing whether a short operation is the first of many, or is alone.
//!
//! Holding an operation pays only if others follow. It also sets the service thread's timer, which in a virtual machine
//! costs as much as a round trip. So a context remembers what the program did after its last run of operations, and
//! expects the same again. A wrong guess costs one message.

/// What follows an operation that could be combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Next {
    /// More of them, so it is held.
    #[default]
    More,
    /// A wait, so its parcel leaves at once.
    Wait,
    /// A quiet, so it goes directly: the network's own acknowledgement is quicker than a receipt.
    Quiet,
}

#[derive(Default)]
pub(super) struct Habit {
    /// The operations since the last wait or quiet, and what followed the first of the run before.
    run: usize,
    last_time: Next,
}

impl Habit {
    /// Counts an operation, and guesses what follows it.
    #[inline(always)]
    pub fn issue(&mut self) -> Next {
        self.run += 1;
        if self.run == 1 { self.last_time } else { Next::More }
    }

    /// Notes that the program has done `next`.
    pub fn end_run(&mut self, next: Next) {
        match std::mem::take(&mut self.run) {
            0 => {}
            1 => self.last_time = next,
            _ => self.last_time = Next::More,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Habit, Next::*};

    #[test]
    fn only_the_first_of_a_run_is_guessed_to_be_alone_and_only_after_one_that_was() {
        let mut habit = Habit::default();
        for (guesses, end) in [
            (&[More][..], Quiet),
            (&[], Wait),
            (&[Quiet], Wait),
            (&[Wait, More, More], Quiet),
            (&[More, More], Quiet),
        ] {
            guesses.iter().for_each(|&guess| assert_eq!(habit.issue(), guess));
            habit.end_run(end);
        }
    }
}
