//! The operations that an endpoint has outstanding.
//!
//! Each has a sequence number, its *ticket*. To complete its operations, a thread reads the next ticket and waits until
//! all earlier ones are gone. So it never waits for what other threads start later.

use std::collections::VecDeque;
use std::ops::Range;

/// What ends an outstanding operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EndsWhen {
    /// The network reports it complete. It goes outside the stream, and is not ordered with anything.
    Complete,
    /// The network reports it complete, and later batches cannot overtake it.
    Delivered,
    /// The network is done with the source of a write that later batches cannot overtake.
    Sent,
    /// The replies to a request in the stream have come. This stands for any number of operations.
    Answered,
    /// The batch with this number has been acknowledged. This stands for any number of operations.
    Acknowledged(u64),
}

/// What an operation touches, and whose it is.
#[derive(Clone)]
pub(crate) struct Access {
    pub pe: usize,
    pub range: Range<usize>,
    pub writes: bool,
    /// A bit for each context that it belongs to. Without one, its caller sees to order and completion.
    pub context: u64,
}

pub(crate) struct Outstanding {
    pub access: Access,
    /// Whether it uses its caller's buffer.
    pub borrows: bool,
    pub ends_when: EndsWhen,
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[derive(Default)]
pub(crate) struct Tickets {
    /// In the order of their tickets.
    all: VecDeque<(u64, Outstanding)>,
    next: u64,
}

impl Tickets {
    /// The ticket that the next operation gets.
    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn add(&mut self, operation: Outstanding) {
        self.all.push_back((self.next, operation));
        self.next += 1;
    }

    pub fn remove(&mut self, ticket: u64) -> Option<Outstanding> {
        let index = self.all.binary_search_by_key(&ticket, |entry| entry.0).ok()?;
        self.all.remove(index).map(|entry| entry.1)
    }

    /// Makes the operation with this ticket stand for `access` too, which has the same target.
    #[inline(always)]
    pub fn widen(&mut self, ticket: u64, access: &Access) {
        let index = match self.all.back() {
            Some(last) if last.0 == ticket => self.all.len() - 1,
            _ => self.all.partition_point(|entry| entry.0 < ticket),
        };
        let all = &mut self.all[index].1.access;
        all.range = all.range.start.min(access.range.start)..all.range.end.max(access.range.end);
        all.writes |= access.writes;
        all.context |= access.context;
    }

    /// Removes those that `pe` has completed by acknowledging `batch`, and gives their number.
    pub fn acknowledge(&mut self, pe: usize, batch: u64) -> usize {
        let before = self.len();
        self.all.retain(|(_, old)| {
            old.access.pe != pe || !matches!(old.ends_when, EndsWhen::Acknowledged(its) if its <= batch)
        });
        before - self.len()
    }

    /// The operations with these tickets.
    pub fn among(&self, tickets: Range<u64>) -> impl Iterator<Item = &Outstanding> {
        let first = self.all.partition_point(|entry| entry.0 < tickets.start);
        self.all.range(first..).take_while(move |entry| entry.0 < tickets.end).map(|entry| &entry.1)
    }

    /// Whether an operation must wait, because the network could swap it with an earlier one on the same bytes.
    pub fn conflict(&self, new: &Access, in_stream: bool) -> bool {
        let mut earlier =
            self.all.iter().map(|entry| &entry.1).filter(|old| old.is_of(new.context, Some(new.pe)));
        earlier.any(|old| {
            overlap(&old.access.range, &new.range)
                && (old.access.writes || new.writes)
                && !old.precedes(new.pe, in_stream)
        })
    }
}

impl Outstanding {
    /// Whether it belongs to one of `contexts`, and goes to the PE `only` if that is given.
    pub fn is_of(&self, contexts: u64, only: Option<usize>) -> bool {
        self.access.context & contexts != 0 && only.is_none_or(|only| only == self.access.pe)
    }

    /// Whether it takes effect before a later operation on `pe`, with no waiting.
    pub fn precedes(&self, pe: usize, in_stream: bool) -> bool {
        in_stream && self.access.pe == pe && self.ends_when != EndsWhen::Complete
    }
}
