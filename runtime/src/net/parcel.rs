//! The format of messages.
//!
//! A parcel is a header and a run of records, each a multiple of 8 bytes. A record's first word holds a code in its
//! low 16 bits and a number in the rest. The parcels from one context to one PE form a stream, whose records are
//! applied in order.

use super::transport::{MAX_MESSAGE, MAX_NAME};
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::wire::{Pack, Unpack};

/// The longest put that travels as a record.
pub(super) const MAX_PUT: usize = 4096;
/// A parcel takes records up to this length, which leaves room to ask for a receipt.
pub(super) const FULL: usize = MAX_MESSAGE - 16 - MAX_NAME;
/// The stream of parcels that hold only a receipt, and have no order.
pub(super) const NO_STREAM: u32 = u32::MAX;

/// As many atomics as a core can have cache misses at once.
const LOOK_AHEAD: usize = 24 * 16;

// A code up to MAX_PUT is the length of a put.
const ATOMIC: u64 = 0x8000;
const NOTE: u64 = 0xc000;
const ASK: u64 = 0xd000;
const RECEIPT: u64 = 0xe000;

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// The job's secret. A message without it is dropped.
    pub secret: u64,
    pub stream: u32,
    /// The parcel's position in its stream.
    pub number: u32,
}

impl Header {
    pub fn write(self, parcel: &mut Vec<u8>) {
        parcel.pack(self.secret).pack([self.stream, self.number]);
    }

    pub fn read(parcel: &mut &[u8]) -> Option<Self> {
        Some(Self { secret: parcel.unpack()?, stream: parcel.unpack()?, number: parcel.unpack()? })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Record<'a> {
    Put {
        offset: usize,
        data: Source<'a>,
    },
    /// One that fetches nothing.
    Atomic {
        offset: usize,
        atomic: Atomic,
    },
    /// For the PE's mailbox. It is sent in two parts, and arrives as one.
    Note(&'a [u8], Source<'a>),
    /// Asks that a receipt be sent to the named endpoint, now that all earlier records have been applied.
    Ask {
        ticket: u64,
        name: &'a [u8],
    },
    Receipt {
        ticket: u64,
    },
}

impl<'a> Record<'a> {
    /// The bytes that it takes, at most.
    #[inline]
    pub fn len(self) -> usize {
        16 + match self {
            Self::Put { data, .. } => data.len(),
            Self::Note(head, body) => head.len() + body.len(),
            Self::Ask { name, .. } => name.len(),
            Self::Atomic { .. } | Self::Receipt { .. } => 0,
        }
    }

    #[inline(always)]
    pub fn write(self, parcel: &mut Vec<u8>) {
        let word = |number: usize, code: u64| (number as u64) << 16 | code;
        match self {
            Self::Put { offset, data } if data.len() == 8 => _ = parcel.pack([word(offset, 8), data.read()]),
            Self::Put { offset, data } => data.append_to(parcel.pack(word(offset, data.len() as u64))),
            Self::Atomic { offset, atomic } => {
                parcel.pack([
                    word(offset, ATOMIC | (atomic.op as u64) << 4 | atomic.kind as u64),
                    atomic.operand,
                ]);
            }
            Self::Note(head, body) => {
                parcel.pack(word(head.len() + body.len(), NOTE)).extend_from_slice(head);
                body.append_to(parcel);
            }
            Self::Ask { ticket, name } => {
                parcel.pack([word(name.len(), ASK), ticket]).extend_from_slice(name)
            }
            Self::Receipt { ticket } => _ = parcel.pack([RECEIPT, ticket]),
        }
        if !parcel.len().is_multiple_of(8) {
            parcel.resize(parcel.len().next_multiple_of(8), 0);
        }
    }

    /// If `records` starts with a run of atomics, the offset of one that comes a little later. Otherwise any number.
    #[inline(always)]
    pub fn upcoming_offset(records: &[u8]) -> Option<usize> {
        Some((records.get(LOOK_AHEAD..)?.unpack::<u64>()? >> 16) as usize)
    }

    /// `None` if the bytes are not a record.
    #[inline(always)]
    pub fn read(parcel: &mut &'a [u8]) -> Option<Self> {
        let word: u64 = parcel.unpack()?;
        let (number, code) = ((word >> 16) as usize, word & 0xffff);
        let padded =
            |parcel: &mut &'a [u8], len: usize| Some(&parcel.split_off(..len.next_multiple_of(8))?[..len]);
        Some(match code {
            0..ATOMIC => Self::Put { offset: number, data: Source::new(padded(parcel, code as usize)?) },
            ATOMIC..NOTE => {
                let (op, kind) =
                    (Op::ALL.get((code >> 4 & 15) as usize)?, Kind::ALL.get((code & 15) as usize)?);
                Self::Atomic { offset: number, atomic: Atomic::new(*op, *kind, parcel.unpack()?) }
            }
            NOTE => Self::Note(padded(parcel, number)?, Source::new::<u8>(&[])),
            ASK => Self::Ask { ticket: parcel.unpack()?, name: padded(parcel, number)? },
            RECEIPT => Self::Receipt { ticket: parcel.unpack()? },
            _ => return None,
        })
    }
}
