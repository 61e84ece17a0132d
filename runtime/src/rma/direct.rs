//! Writes for the neighbour exchange, which orders them itself and never waits for an acknowledgement.
#![allow(unsafe_code)]

use super::{ContextRef, records};
use crate::memory::Place;
use crate::memory::racy::Source;
use crate::message::Access;
use crate::transport::{Operation, WriteOrder};
use std::ops::Range;

impl ContextRef<'_> {
    /// Holds a write that fits in a message, or an atomic that fetches nothing, as records on any network. So it takes
    /// effect after earlier records, and its arrival wakes the target.
    pub fn post_in_order(self, at: Place, operation: Operation<'_>) {
        assert!(!operation.borrows());
        // An empty range keeps the program's own operations from waiting for this one.
        let access = Access { pe: at.pe, range: 0..0, writes: true, context: self.bits };
        for start in (0..operation.len()).step_by(records::MAX_LEN) {
            let piece = operation.slice(start..operation.len().min(start + records::MAX_LEN));
            let write = |batch: &mut Vec<u8>| records::write(batch, at.offset + start, piece);
            // SAFETY: there is no reply.
            self.retry(at.pe, |streams| unsafe { streams.record(&access, records::len(piece), None, write) });
        }
    }

    /// Starts a write that waits for no other operation on the same bytes. Gives its tickets.
    ///
    /// # Safety
    /// `data` stays valid until the context's operations are complete, or the endpoint is closed.
    pub unsafe fn write_unordered(self, at: Place, data: Source<'_>) -> Range<u64> {
        let access = Access { pe: at.pe, range: 0..0, writes: true, context: self.bits };
        // SAFETY: the caller's promise.
        let tickets = unsafe { self.post(at, Operation::Write(data), |_| usize::MAX, |_, _| access.clone()) };
        // The network may need polling to get it out, and the program may compute for long.
        self.rma.service.unpark();
        tickets
    }

    /// Whether `len` bytes at `at` go in one write, of which the last byte [lands last](WriteOrder::Stream).
    pub fn lands_in_order(self, at: Place, len: usize) -> bool {
        self.net.traits.order == WriteOrder::Stream
            && len <= self.locate(at).1.min(self.net.traits.max_transfer)
    }
}
