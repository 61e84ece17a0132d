//! What one thread issues, and the checks on it.

use super::options::Operation;
use pgas::prelude::*;

/// The most gets or fetch-adds that a thread has in flight, and the most bytes.
const DEPTH: usize = 64;
const DEPTH_BYTES: usize = 1 << 20;

/// One thread's bytes and word, at the same offsets on both PEs of a pair.
#[derive(Clone, Copy)]
pub(super) struct Lane<'a> {
    pub operation: Operation,
    pub bytes: Window<'a, u8>,
    pub words: Atomics<'a, u64>,
    /// Which of the window's lanes it is, and its size.
    pub index: usize,
    pub size: usize,
    /// Differs between lanes that must not be mixed up.
    pub seed: usize,
    pub me: usize,
}

/// The bytes from one lane to the next. No two share a cache line.
pub(super) fn stride(size: usize) -> usize {
    size.next_multiple_of(128)
}

impl<'a> Lane<'a> {
    fn bytes_on(&self, pe: usize) -> (usize, usize) {
        (pe, self.index * stride(self.size))
    }

    fn word_on(&self, pe: usize) -> (usize, usize) {
        (pe, self.index * stride(8) / 8)
    }

    /// What travels from `pe`. No byte is 0.
    fn pattern(&self, pe: usize) -> Vec<u8> {
        (0..self.size).map(|n| (1 + (n + 7 * self.seed + 101 * pe + self.size) % 251) as u8).collect()
    }

    /// On the target, before the origin starts.
    pub fn prepare(&self) {
        let start = if self.operation == Operation::Get { self.pattern(self.me) } else { vec![0; self.size] };
        self.bytes.put_slice(self.bytes_on(self.me), &start);
        self.words.store(self.word_on(self.me), 0);
    }

    /// On the target, once the origin has closed its last epoch, in which the word got to `adds`.
    pub fn check(&self, adds: u64) {
        let mut found = vec![0; self.size];
        self.bytes.get_slice(self.bytes_on(self.me), &mut found);
        let right = match self.operation {
            Operation::Put => found == self.pattern(self.me ^ 1),
            Operation::Get => found == self.pattern(self.me),
            Operation::FetchAdd => self.words.load(self.word_on(self.me)) == adds,
        };
        assert!(right, "wrong data at the target, with {} bytes", self.size);
    }

    pub fn origin(self) -> Origin<'a> {
        let buffer = match self.operation {
            Operation::Get => vec![0; self.size * (DEPTH_BYTES / self.size).clamp(1, DEPTH)],
            _ => self.pattern(self.me),
        };
        Origin { lane: self, buffer, filled: 0, next: 0 }
    }
}

pub(super) struct Origin<'a> {
    lane: Lane<'a>,
    buffer: Vec<u8>,
    /// How many places in the buffer gets have filled, and the least that the next fetch-add may give.
    filled: usize,
    next: u64,
}

impl Origin<'_> {
    /// Issues `count` operations, and returns once their buffers are free.
    pub fn issue(&mut self, count: u64) {
        let Lane { operation, bytes, words, size, me, .. } = self.lane;
        let (at, word, count) = (self.lane.bytes_on(me ^ 1), self.lane.word_on(me ^ 1), count as usize);
        let bursts = |depth: usize| (0..count).step_by(depth).map(move |done| depth.min(count - done));
        match operation {
            Operation::Put => (0..count).for_each(|_| bytes.put_slice(at, &self.buffer)),
            Operation::Get => bursts(self.buffer.len() / size).for_each(|burst| {
                let places = self.buffer.chunks_mut(size).take(burst);
                pgas::nonblocking(|scope| places.for_each(|into| _ = scope.get_slice(bytes, at, into)));
                self.filled = self.filled.max(burst);
            }),
            Operation::FetchAdd => bursts(DEPTH).for_each(|burst| {
                let olds = &mut [0; DEPTH][..burst];
                pgas::nonblocking(|scope| {
                    olds.iter_mut().for_each(|old| _ = scope.fetch_add(words, word, 1, old))
                });
                for &mut old in olds {
                    assert!(old >= self.next, "a fetch_add gave {old} after {}", self.next - 1);
                    self.next = old + 1;
                }
            }),
        }
    }

    pub fn check(&self) {
        let expected = self.lane.pattern(self.lane.me ^ 1);
        let right = self.buffer.chunks(self.lane.size).take(self.filled).all(|found| found == expected);
        assert!(right, "wrong data at the origin, with {} bytes", self.lane.size);
    }
}
