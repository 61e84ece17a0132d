//! Merging the PEs' output into one stream, without adding, dropping or long delaying a byte.
//!
//! Whole lines pass at once. The start of a line passes after a short wait, so that a prompt shows. Its PE then has the
//! stream to itself until it ends the line, or until another PE's output has waited for a second. So a line that is
//! written within a second is never mixed with another.

use std::time::{Duration, Instant};

/// How long the start of a line waits for its end.
const HOLD: Duration = Duration::from_millis(50);
/// How long output waits for another PE to end its line.
const PATIENCE: Duration = Duration::from_secs(1);
/// A PE that has this much waiting is not read from.
const MOST_HELD: usize = 1 << 20;
/// A PE that adds this much to its line at once is in the middle of a long write, which only the reader holds up.
const BULK: usize = 4096;

pub(super) struct Merge {
    sources: Vec<Source>,
    /// The PE whose unfinished line has been passed on.
    owner: Option<usize>,
    /// When the owner last wrote in bulk.
    last_bulk: Instant,
}

#[derive(Clone)]
struct Source {
    held: Vec<u8>,
    /// How many of the held bytes are whole lines.
    whole: usize,
    /// When the first of them came.
    since: Instant,
    /// Whether its line has been broken into, so that nobody need wait for the rest.
    broken: bool,
    closed: bool,
}

impl Merge {
    pub fn new(pes: usize) -> Self {
        let now = Instant::now();
        let source = Source { held: Vec::new(), whole: 0, since: now, broken: false, closed: false };
        Self { sources: vec![source; pes], owner: None, last_bulk: now }
    }

    pub fn has_room(&self, pe: usize) -> bool {
        self.sources[pe].held.len() < MOST_HELD
    }

    /// Takes what a PE has written, and whether that is the last of it.
    pub fn add(&mut self, pe: usize, bytes: &[u8], closed: bool) {
        let source = &mut self.sources[pe];
        if source.held.is_empty() {
            source.since = Instant::now();
        }
        if let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n') {
            (source.whole, source.broken) = (source.held.len() + end + 1, false);
        }
        source.held.extend_from_slice(bytes);
        source.closed = closed;
    }

    /// Writes what is due, or else `everything`. Gives how soon to call again, if anything is left.
    pub fn pass(&mut self, everything: bool, write: &mut dyn FnMut(usize, &[u8])) -> Option<Duration> {
        let now = Instant::now();
        let has_waited = |source: &Source, time| !source.held.is_empty() && now >= source.since + time;
        if let Some(pe) = self.owner {
            let ends_line = self.sources[pe].whole > 0;
            self.send(pe, !ends_line, write);
            let is_overdue = now >= self.last_bulk + PATIENCE
                && self.sources.iter().any(|other| has_waited(other, PATIENCE));
            if !(ends_line || is_overdue || everything || self.sources[pe].closed) {
                return self.next_look();
            }
            (self.owner, self.sources[pe].broken) = (None, !ends_line);
        }
        let pes = 0..self.sources.len();
        pes.clone().for_each(|pe| self.send(pe, false, write));
        for pe in pes.clone() {
            // The last bytes of a PE are no prompt, so they give way to the others' lines for longer.
            let source = &self.sources[pe];
            if everything || source.broken || source.closed && has_waited(source, PATIENCE) {
                self.send(pe, true, write);
            }
        }
        let is_due = |&pe: &usize| {
            !self.sources[pe].closed && (has_waited(&self.sources[pe], HOLD) || !self.has_room(pe))
        };
        self.owner = pes.filter(is_due).min_by_key(|&pe| self.sources[pe].since);
        if let Some(pe) = self.owner {
            self.send(pe, true, write);
        }
        self.next_look()
    }

    fn next_look(&self) -> Option<Duration> {
        self.sources.iter().any(|source| !source.held.is_empty()).then_some(HOLD / 2)
    }

    /// Writes a PE's whole lines, or `all` that it has.
    fn send(&mut self, pe: usize, all: bool, write: &mut dyn FnMut(usize, &[u8])) {
        let source = &mut self.sources[pe];
        let len = if all { source.held.len() } else { source.whole };
        if len > 0 {
            write(pe, &source.held[..len]);
            (source.held, source.whole, source.since) = (source.held.split_off(len), 0, Instant::now());
            if self.owner == Some(pe) && all && len >= BULK {
                self.last_bulk = source.since;
            }
        }
    }
}
