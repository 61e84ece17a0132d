//! Applying the parcels that arrive at an endpoint.

use super::parcel::{Header, NO_STREAM, Record};
use crate::hash::Table;
use crate::pe::Pe;

#[derive(Default)]
pub(super) struct Receiver {
    /// The number of the parcel that each stream expects next.
    expected: Table<u32, u32>,
    /// Parcels that overtook an earlier one, by stream and number.
    early: Table<(u32, u32), Vec<u8>>,
    /// The receipts that have been asked for and not sent: a ticket and an endpoint's name.
    pub owed: Vec<(u64, Vec<u8>)>,
    /// The tickets of receipts that have come.
    pub receipts: Vec<u64>,
}

impl Receiver {
    /// `None` if a PE of this job sent something that cannot be applied.
    pub fn receive(&mut self, pe: &Pe, secret: u64, mut parcel: &[u8]) -> Option<()> {
        let Some(Header { stream, mut number, .. }) =
            Header::read(&mut parcel).filter(|h| h.secret == secret)
        else {
            return Some(());
        };
        if stream == NO_STREAM {
            return self.apply(pe, parcel);
        }
        if number != *self.expected.entry(stream).or_default() {
            self.early.insert((stream, number), parcel.to_vec());
            return Some(());
        }
        self.apply(pe, parcel)?;
        loop {
            number = number.wrapping_add(1);
            let Some(next) = self.early.remove(&(stream, number)) else { break };
            self.apply(pe, &next)?;
        }
        self.expected.insert(stream, number);
        Some(())
    }

    fn apply(&mut self, pe: &Pe, mut records: &[u8]) -> Option<()> {
        let segment = pe.segments.own(0..pe.segments.len());
        let bytes =
            |offset: usize, len| (offset + len <= segment.len()).then(|| segment.slice(offset..offset + len));
        while !records.is_empty() {
            match Record::read(&mut records)? {
                Record::Put { offset, data } => bytes(offset, data.len())?.copy_from(data),
                Record::Atomic { offset, atomic } => {
                    // An atomic waits for its cache miss, so misses overlap only if they are started early.
                    Record::upcoming_offset(records)
                        .into_iter()
                        .for_each(|later| segment.source().prefetch(later));
                    let size = atomic.kind.size();
                    atomic.apply(bytes(offset, size).filter(|_| offset.is_multiple_of(size))?);
                }
                Record::Note(note, _) => pe.mail.deliver(note)?,
                Record::Ask { ticket, name } => self.owed.push((ticket, name.to_vec())),
                Record::Receipt { ticket } => self.receipts.push(ticket),
            }
        }
        Some(())
    }
}
