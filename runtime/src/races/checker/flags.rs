//! What a read of a word acquires.
//!
//! An update is logged before it is made and a read after, so a read can have seen only the updates that precede it in
//! the log. In general it acquires them all. If one thread has made them all, their order is known, and the read
//! acquires only the fewest that would have given the program the same answer. So the verdict does not depend on how
//! late the reader happened to come.

use super::clock::{Clock, Time};
use super::threads::ThreadId;
use crate::hash::Table;
use crate::races::entry::{Bytes, Change, Read};
use std::collections::VecDeque;

/// How many of a word's updates are kept apart.
const RECENT: usize = 16;

struct Update {
    change: Change,
    time: Time,
    /// Includes those of the updates before it.
    clock: Clock,
}

struct Word {
    /// `None` while the order of its latest updates is not known.
    writer: Option<ThreadId>,
    /// The last is the latest. Whether the first is the first ever.
    updates: VecDeque<Update>,
    is_whole: bool,
}

#[derive(Default)]
pub(super) struct Flags {
    words: Table<(u32, usize), Word>,
    /// How many updates are kept.
    pub len: usize,
}

impl Flags {
    pub fn update(&mut self, word: Bytes, thread: ThreadId, change: Change, time: Time, mut clock: Clock) {
        let new = || Word { writer: Some(thread), updates: VecDeque::with_capacity(1), is_whole: true };
        let word = self.words.entry((word.pe, word.start)).or_insert_with(new);
        let is_same = word.writer == Some(thread);
        if let Some(last) = word.updates.back() {
            // A thread that comes after all the earlier updates starts a new sequence.
            word.writer = Some(thread).filter(|_| is_same || clock.covers(&last.clock));
            clock.join(&last.clock);
        }
        while word.updates.len() >= if is_same { RECENT } else { 1 } {
            word.updates.pop_front();
            (word.is_whole, self.len) = (false, self.len - 1);
        }
        word.updates.push_back(Update { change, time, clock });
        self.len += 1;
    }

    /// The clock that a read acquires, and the time of the last update that it has seen, or a later one. `known` gives the
    /// reader's time for a thread.
    pub fn read(&self, read: &Read, known: impl Fn(ThreadId) -> Time) -> Option<(&Clock, Time)> {
        let Word { writer, updates, is_whole } = self.words.get(&(read.word.pe, read.word.start))?;
        let Some(known) = writer.filter(|_| read.is_known).map(known) else {
            return updates.back().map(|last| (&last.clock, Time::MAX));
        };
        let mask = u64::MAX >> (64 - 8 * (read.word.end - read.word.start).clamp(1, 8));
        let is_alike =
            |value: u64| value.wrapping_sub(read.first) & mask <= read.last.wrapping_sub(read.first) & mask;
        let (mut last, mut value) = (updates.len() - 1, read.value);
        loop {
            let before = last.checked_sub(1).map(|before| &updates[before]);
            let is_needless = match (updates[last].change, before) {
                // The value that was read may stem from an update that is not kept.
                (_, None) if !is_whole => false,
                (Change::Set { value }, _) if !is_alike(value) && value != read.value => true,
                // The program may have reset the word after an update that it knew of.
                (_, None) => false,
                (_, Some(before)) if before.time <= known => false,
                (Change::Add { value: added }, _) => {
                    value = value.wrapping_sub(added);
                    is_alike(value)
                }
                (Change::Set { .. }, Some(&Update { change: Change::Set { value: set }, .. })) => {
                    value = set;
                    is_alike(set)
                }
                _ => false,
            };
            if !is_needless {
                return Some((&updates[last].clock, updates[last].time));
            }
            last = last.checked_sub(1)?;
        }
    }

    /// Drops the words whose updates say nothing of any access since `oldest`.
    pub fn sweep(&mut self, oldest: Time) {
        self.words.retain(|_, word| word.updates.back().is_some_and(|last| last.clock.latest() >= oldest));
        self.len = self.words.values().map(|word| word.updates.len()).sum();
    }
}
