//! The operations that a context has in flight.
//!
//! Each has a ticket, and tickets rise. To complete, a thread notes the next ticket and waits until all earlier ones
//! are gone, so it is never held up by what other threads start later.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// An operation that holds nothing of its caller's.
    Detached,
    /// An operation that uses its caller's buffer.
    Borrowing,
    /// The combined operations for which a receipt has been asked.
    Receipt,
}

pub(crate) struct Flight {
    pub pe: usize,
    /// The bytes that it touches there.
    pub range: Range<usize>,
    pub writes: bool,
    pub role: Role,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// In the order of their tickets.
    flights: VecDeque<(u64, Flight)>,
    next: u64,
}

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Ledger {
    /// The ticket that the next flight gets.
    pub fn next(&self) -> u64 {
        self.next
    }

    pub fn add(&mut self, flight: Flight) {
        self.flights.push_back((self.next, flight));
        self.next += 1;
    }

    pub fn remove(&mut self, ticket: u64) -> Option<Flight> {
        let index = self.flights.binary_search_by_key(&ticket, |flight| flight.0).ok()?;
        self.flights.remove(index).map(|flight| flight.1)
    }

    /// The flights with these tickets.
    pub fn among(&self, tickets: Range<u64>) -> impl Iterator<Item = &Flight> {
        let first = self.flights.partition_point(|flight| flight.0 < tickets.start);
        self.flights.range(first..).take_while(move |flight| flight.0 < tickets.end).map(|flight| &flight.1)
    }

    /// Whether `new` must wait, because the network could swap it with an earlier operation on the same bytes.
    /// Combined operations keep their order among themselves.
    pub fn blocks(&self, new: &Flight) -> bool {
        self.flights.iter().any(|(_, old)| {
            let ordered = old.role == Role::Receipt && new.role == Role::Receipt;
            old.pe == new.pe && overlap(&old.range, &new.range) && (old.writes || new.writes) && !ordered
        })
    }
}
