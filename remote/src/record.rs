//! The format of a batch of calls.
//!
//! A batch is a list of *records*, each a word and a body. Most are *runs*, which hold the arguments of consecutive
//! calls from one line of the program to one member. So a stream of calls costs only its arguments.
//!
//! A run names its call site by a number. Before it first uses a number, the sender sends a record that *defines* it,
//! with the method and the source line. So no code address is sent, and a receiver can report where a call came from
//! without asking.

use pgas_collectives::batching::{Grid, Payload};
use pgas_runtime::support::{MAX_BODY, Source};
use std::panic::Location;

pub(crate) const HEAD: usize = size_of::<u64>();
/// The longest body.
pub(crate) const ROOM: usize = MAX_BODY - HEAD;
/// A batch's memory. The call that overfills it usually still fits.
pub(crate) const CAPACITY: usize = MAX_BODY + 256;

/// The kinds of record: a definition, the next part of a body that fills more than a batch, and a run of replies.
pub(crate) const DEFINITION: u32 = 0;
pub(crate) const PART: u32 = 1;
pub(crate) const REPLIES: u32 = 2;
/// The kinds from here on are the numbers of runs of calls.
pub(crate) const FIRST_RUN: u32 = 3;

const LEN_BITS: u32 = 14;
const KIND_BITS: u32 = 28;
const _: () = assert!(ROOM < 1 << LEN_BITS);

/// A method, and where the program calls it.
#[derive(Clone, Copy)]
pub struct Site {
    pub(crate) method: u16,
    pub(crate) at: &'static Location<'static>,
}

impl Site {
    /// In place of a method: it is a reply that is sent.
    pub(crate) const REPLY: u16 = u16::MAX;

    #[inline(always)]
    #[track_caller]
    pub(crate) fn here(method: u16) -> Self {
        Self { method, at: Location::caller() }
    }

    /// Tells it from every other, and is not 0. A program's code lies within 48 bits of addresses.
    #[inline(always)]
    pub(crate) fn key(self) -> u64 {
        (std::ptr::from_ref(self.at).addr() as u64) << 16 | u64::from(self.method)
    }
}

/// What a record's word says, apart from its length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Head {
    /// On the first hop its target, and on the second its source.
    pub rank: usize,
    pub kind: u32,
}

impl Head {
    #[inline]
    pub fn word(self, len: usize) -> [u8; HEAD] {
        (((self.rank as u64) << KIND_BITS | u64::from(self.kind)) << LEN_BITS | len as u64).to_le_bytes()
    }

    /// Takes a record off the front of `batch`. `None` if that is damaged.
    #[inline]
    pub fn split<'a>(batch: &mut &'a [u8]) -> Option<(Self, &'a [u8])> {
        let word = u64::from_le_bytes(*batch.split_off(..HEAD)?.first_chunk()?);
        let (rank, kind) = (word >> LEN_BITS >> KIND_BITS, (word >> LEN_BITS) % (1 << KIND_BITS));
        let body = batch.split_off(..word as usize % (1 << LEN_BITS))?;
        Some((Self { rank: rank as usize, kind: kind as u32 }, body))
    }
}

pub(crate) struct Batch(pub Vec<u8>);

impl Payload for Batch {
    fn new(_: Grid) -> Self {
        Self(Vec::with_capacity(CAPACITY))
    }

    #[inline]
    fn read(&mut self, message: Source<'_>, _: Grid) {
        self.0.clear();
        message.append_to(&mut self.0);
    }

    #[inline]
    fn message<'a>(&'a self, _: &'a mut Vec<u8>) -> Source<'a> {
        Source::new(&self.0)
    }
}
