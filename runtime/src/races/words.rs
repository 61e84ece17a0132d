//! Logging the updates and reads of words, from which programs build their own flags and locks.
//!
//! Publishing each of those takes a round trip for a ticket, so two common loops are logged more cheaply. A thread that
//! polls logs a word again only when its value has changed. A thread that does many atomics on one array, with nothing
//! else in between, logs one release to the whole array.

use super::Detector;
use super::entry::{Bytes, Change, Entry, Means, NONE, Read};
use crate::hash::hash_of;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::observe::order::Reading;
use crate::settings::Language;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// How many atomics in a row are logged one by one, and how many polled words are remembered.
const SINGLY: u32 = 64;
const POLLED: usize = 64;

/// Atomics between which the thread's clock has not changed.
#[derive(Clone, Copy)]
struct Run {
    changes: u64,
    context: u32,
    len: u32,
    /// The starts of the last arrays to which it has released as a whole, each with the highest offset seen in it.
    arrays: [(usize, usize); 4],
}

/// Reads between which the PE has logged nothing else, and the thread has updated nothing.
struct Polls {
    changes: Cell<u64>,
    series: Cell<u64>,
    /// The series, the word and the value.
    seen: [Cell<(u64, u32, usize, u64)>; POLLED],
}

const NO_RUN: Run = Run { changes: u64::MAX, context: NONE, len: 0, arrays: [(1, 0); 4] };

thread_local! {
    static RUN: Cell<Run> = const { Cell::new(NO_RUN) };
    static POLLS: Polls = const {
        Polls { changes: Cell::new(u64::MAX), series: Cell::new(0), seen: [const { Cell::new((0, 0, 0, 0)) }; POLLED] }
    };
}

fn whole_array(start: usize) -> u64 {
    hash_of(("array", start))
}

impl Detector {
    /// For an atomic that is about to start.
    pub(super) fn update(&self, word: Bytes, context: u32, atomic: Atomic) {
        let change = match (atomic.op, atomic.kind) {
            (Op::Load, _) => return,
            (Op::Store | Op::Swap, _) => Change::Set { value: atomic.operand },
            (Op::Add, Kind::U32 | Kind::U64) => Change::Add { value: atomic.operand },
            _ => Change::Other,
        };
        POLLS.with(|polls| polls.changes.set(u64::MAX));
        let (changes, mut run) = (self.log.changes.load(Relaxed), RUN.get());
        if (run.changes, run.context) != (changes, context) {
            run = Run { changes, context, ..NO_RUN };
        }
        if run.len < SINGLY || self.language == Language::C {
            run.len += u32::from(run.len < SINGLY);
            self.add(Entry::Update { word, context, change });
            self.publish();
        } else if run.arrays.iter().any(|&(start, highest)| (start..=highest).contains(&word.start)) {
            return;
        } else {
            let start = self.array_at(word.start).map_or(0, |array| array.0);
            let known = run.arrays.iter().position(|array| array.0 == start).unwrap_or_else(|| {
                self.add(Entry::Release { key: whole_array(start), means: Means::Flag, context });
                self.publish();
                run.arrays.rotate_right(1);
                0
            });
            run.arrays[known] = (start, word.start);
        }
        RUN.set(run);
    }

    /// Runs `log` unless the thread is polling the word, and has seen this value already.
    pub(super) fn unless_repeated(&self, word: Bytes, value: u64, log: impl FnOnce()) {
        POLLS.with(|polls| {
            if polls.changes.get() != self.log.changes.load(Relaxed) {
                polls.series.set(polls.series.get() + 1);
            }
            let now = (polls.series.get(), word.pe, word.start, value);
            if polls.seen[word.start / 4 % POLLED].replace(now) != now {
                log();
            }
            polls.changes.set(self.log.changes.load(Relaxed));
        });
    }

    pub(super) fn read(&self, reading: Reading, context: u32) {
        let Reading { word, size, value, alike, is_atomic, .. } = reading;
        let (word, context) = (
            Bytes::symmetric(word.pe, word.offset..word.offset + size),
            if is_atomic { context } else { NONE },
        );
        let read = Read { word, is_known: true, value, first: alike.first, last: alike.last, context };
        self.unless_repeated(word, value, || self.acquire(read));
    }

    /// For a read whose value is not known.
    pub(super) fn read_anything(&self, word: Bytes) {
        self.acquire(Read { word, is_known: false, value: 0, first: 0, last: 0, context: NONE });
    }

    pub(super) fn acquire(&self, read: Read) {
        self.add(Entry::Read { read });
        if self.language == Language::Rust {
            self.add(Entry::Acquire {
                key: whole_array(self.array_at(read.word.start).map_or(0, |array| array.0)),
            });
        }
        self.publish();
    }
}
