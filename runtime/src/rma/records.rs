//! Short puts and gets, and atomics, as messages.
//!
//! A message holds a run of records, each a multiple of 8 bytes. A record's first word holds a code in its low 16 bits,
//! and an offset in the rest. The target checks the bounds and applies it.

use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::racy::Source;
use crate::message::{Fault, Message, Messenger};
use crate::transport::{Operation, word};
use crate::wire::{Pack, Unpack};

/// The longest put or get that travels as a record.
pub(super) const MAX_LEN: usize = 4096;
/// As many atomics as a core can have cache misses at once.
const LOOK_AHEAD: usize = 24 * 16;

/// A put's code is its length, and its bytes follow. That of a get is `FETCH` plus its length, and a ticket follows.
/// An atomic's has its operation and its kind. Its operand follows, and if it fetches the expected value and a ticket.
const FETCH: u64 = 0x4000;
const ATOMIC: u64 = 0x8000;

/// The bytes that a record takes, at most.
#[inline(always)]
pub(super) fn len(operation: Operation<'_>) -> usize {
    if let Operation::Write(data) = operation { 16 + data.len() } else { 32 }
}

#[inline(always)]
pub(super) fn write(batch: &mut Vec<u8>, offset: usize, operation: Operation<'_>, ticket: u64) {
    let first = |code: u64| (offset as u64) << 16 | code;
    let code = |atomic: Atomic| ATOMIC | (atomic.op as u64) << 4 | atomic.kind as u64;
    match operation {
        Operation::Write(data) if data.len() == 8 => _ = batch.pack([first(8), data.read()]),
        Operation::Write(data) => {
            data.append_to(batch.pack(first(data.len() as u64)));
            batch.pad();
        }
        Operation::Read(sink) => _ = batch.pack([first(FETCH | sink.len() as u64), ticket]),
        Operation::Atomic(atomic, None) => _ = batch.pack([first(code(atomic)), atomic.operand]),
        Operation::Atomic(atomic, _) => {
            _ = batch.pack([first(FETCH | code(atomic)), atomic.operand, atomic.expected, ticket])
        }
    }
}

/// The handler.
pub(super) fn apply(messenger: &Messenger, message: Message<'_>) -> Result<(), Fault> {
    let (segment, mut records) = (messenger.segments.own(0..messenger.segments.len()), &*message.body);
    let bytes =
        |offset: usize, len| (offset + len <= segment.len()).then(|| segment.slice(offset..offset + len));
    let apply_one = |records: &mut &[u8]| {
        let first: u64 = records.unpack()?;
        let (offset, len) = ((first >> 16) as usize, (first & (FETCH - 1)) as usize);
        match first & (ATOMIC | FETCH) {
            0 => bytes(offset, len)?.copy_from(Source::new(records.unpack_padded(len)?)),
            FETCH => messenger.reply(
                &message,
                records.unpack()?,
                bytes(offset, len).filter(|_| len <= MAX_LEN)?.source(),
            )?,
            form => {
                // An atomic waits for its cache miss, so misses overlap only if they are started early. In a run of
                // atomics this is the first word of a later one, and otherwise it is any number.
                let later = records.get(LOOK_AHEAD - 8..).and_then(|mut later| later.unpack::<usize>());
                later.into_iter().for_each(|later| segment.source().prefetch(later >> 16));
                let atomic =
                    Atomic::new(*Op::ALL.get(len >> 4)?, *Kind::ALL.get(len & 15)?, records.unpack()?);
                let size = atomic.kind.size();
                let target = bytes(offset, size).filter(|_| offset.is_multiple_of(size))?;
                if form == ATOMIC {
                    atomic.apply(target);
                } else {
                    let [expected, ticket] = records.unpack()?;
                    messenger.reply(
                        &message,
                        ticket,
                        word(&Atomic { expected, ..atomic }.apply(target), size),
                    )?;
                }
            }
        }
        Some(())
    };
    while !records.is_empty() {
        apply_one(&mut records).ok_or(Fault::Damaged)?;
    }
    Ok(())
}
