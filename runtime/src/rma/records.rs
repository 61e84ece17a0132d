//! Short puts and gets, atomics and sums, as messages.
//!
//! A message holds a run of records, each a multiple of 8 bytes. A record's first word holds a code in its low 16 bits,
//! and an offset in the rest. The target checks the bounds and applies it.
//!
//! | Record | Code | What follows |
//! |---|---|---|
//! | put | its length | its bytes |
//! | get | `FETCH` and its length | nothing |
//! | atomic | `ATOMIC`, its operation and its kind, and `FETCH` if it does | its operand, and if it fetches the expected value |
//! | blocks at a stride | `BLOCKS` and a block's length, and `FETCH` for a get | a `BlocksHeader`, and unless it is a get the blocks' bytes |

use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::blocks::{Blocks, Spacing};
use crate::memory::racy::{Sink, Source};
use crate::message::{Fault, MAX_BODY, Message, Messenger, Replies};
use crate::transport::{Operation, word};
use crate::wire::{Pack, Unpack};

/// The longest put or get that travels as a record.
pub(super) const MAX_LEN: usize = 4096;
/// The most bytes in the blocks of one record, such that four records fill a message.
pub(super) const MAX_PACKED: usize = (MAX_BODY / 4 - 32) / 128 * 128;
/// As many atomics as a core can have cache misses at once.
const LOOK_AHEAD: usize = 24 * 16;

const BLOCKS: u64 = 0x2000;
const FETCH: u64 = 0x4000;
const ATOMIC: u64 = 0x8000;

/// The number of blocks, and 0 or one more than the kind of the numbers that are added. Then the step.
type BlocksHeader = ([u32; 2], isize);

#[inline(always)]
fn first_word(offset: usize, code: u64) -> u64 {
    (offset as u64) << 16 | code
}

/// The bytes that a record takes, at most.
#[inline(always)]
pub(super) fn len(operation: Operation<'_>) -> usize {
    match operation {
        Operation::Write(data) => 16 + data.len(),
        Operation::Read(_) => 8,
        Operation::Atomic(..) => 24,
        Operation::Accumulate(_, data) => 32 + data.len(),
    }
}

#[inline(always)]
pub(super) fn write(batch: &mut Vec<u8>, offset: usize, operation: Operation<'_>) {
    let first = |code: u64| first_word(offset, code);
    let code = |atomic: Atomic| ATOMIC | (atomic.op as u64) << 4 | atomic.kind as u64;
    match operation {
        Operation::Write(data) if data.len() == 8 => _ = batch.pack([first(8), data.read()]),
        Operation::Write(data) => {
            data.append_to(batch.pack(first(data.len() as u64)));
            batch.pad();
        }
        Operation::Read(sink) => _ = batch.pack(first(FETCH | sink.len() as u64)),
        Operation::Atomic(atomic, None) => _ = batch.pack([first(code(atomic)), atomic.operand]),
        Operation::Atomic(atomic, _) => {
            _ = batch.pack([first(FETCH | code(atomic)), atomic.operand, atomic.expected])
        }
        Operation::Accumulate(_, data) => {
            let whole = Blocks { count: 1, len: data.len(), local_step: 0, remote_step: 0 };
            write_blocks(batch, offset, operation, whole)
        }
    }
}

/// As `len`, for `write_blocks`.
pub(super) fn blocks_len(operation: Operation<'_>, blocks: Blocks) -> usize {
    32 + if operation.fetches().is_some() { 0 } else { blocks.count * blocks.len }
}

/// The operation's buffer is the blocks' extent, and their extent at the target starts at `offset`.
pub(super) fn write_blocks(batch: &mut Vec<u8>, offset: usize, operation: Operation<'_>, blocks: Blocks) {
    let (fetch, sum, data) = match operation {
        Operation::Write(data) => (0, 0, Some(data)),
        Operation::Accumulate(kind, data) => (0, kind as u32 + 1, Some(data)),
        _ => (FETCH, 0, None),
    };
    let (counts, step): BlocksHeader = ([blocks.count as u32, sum], blocks.remote_step);
    batch.pack(first_word(offset, BLOCKS | fetch | blocks.len as u64)).pack(counts).pack(step);
    data.into_iter().for_each(|data| data.append_blocks_to(blocks.local(), batch));
    batch.pad();
}

/// The handler.
pub(super) fn apply(messenger: &Messenger, message: Message<'_>) -> Result<(), Fault> {
    let (segment, replies) =
        (messenger.segments.own(0..messenger.segments.len()), Replies::to(messenger, &message));
    let mut target = Target { messenger, segment, records: &message.body, replies };
    while !target.records.is_empty() {
        target.apply_next().ok_or(Fault::Damaged)?;
    }
    target.replies.send().ok_or(Fault::Damaged)
}

/// Applies the records of a message. Each method gives `None` for a damaged one.
struct Target<'a> {
    messenger: &'a Messenger,
    segment: Sink<'a>,
    records: &'a [u8],
    replies: Replies<'a>,
}

impl<'a> Target<'a> {
    #[inline(always)]
    fn bytes(&self, offset: usize, len: usize) -> Option<Sink<'a>> {
        (offset.checked_add(len)? <= self.segment.len()).then(|| self.segment.slice(offset..offset + len))
    }

    #[inline(always)]
    fn apply_next(&mut self) -> Option<()> {
        let first: u64 = self.records.unpack()?;
        let (offset, len, fetches) =
            ((first >> 16) as usize, (first & (BLOCKS - 1)) as usize, first & FETCH != 0);
        match first & (ATOMIC | BLOCKS) {
            0 if fetches => self.replies.add(self.bytes(offset, len)?.source(), Spacing::one(len)),
            0 => self
                .bytes(offset, len)
                .zip(self.records.unpack_padded(len))
                .map(|(to, from)| to.copy_from(Source::new(from))),
            BLOCKS => self.apply_blocks(offset, len, fetches),
            _ => self.apply_atomic(offset, len, fetches),
        }
    }

    #[inline(always)]
    fn apply_atomic(&mut self, offset: usize, code: usize, fetches: bool) -> Option<()> {
        // An atomic waits for its cache miss, so misses overlap only if they are started early. In a run of atomics this
        // is the first word of a later one, and otherwise it is any number.
        let later = self.records.get(LOOK_AHEAD - 8..).and_then(|mut later| later.unpack::<usize>());
        later.into_iter().for_each(|later| self.segment.source().prefetch(later >> 16));
        let atomic =
            Atomic::new(*Op::ALL.get(code >> 4)?, *Kind::ALL.get(code & 15)?, self.records.unpack()?);
        let size = atomic.kind.size();
        let target = self.bytes(offset, size).filter(|_| offset.is_multiple_of(size))?;
        if fetches {
            let old = Atomic { expected: self.records.unpack()?, ..atomic }.apply(target);
            return self.replies.add(word(&old, size), Spacing::one(size));
        }
        atomic.apply(target);
        Some(())
    }

    fn apply_blocks(&mut self, offset: usize, len: usize, fetches: bool) -> Option<()> {
        let ([count, sum], step): BlocksHeader = (self.records.unpack()?, self.records.unpack()?);
        let places = Spacing { count: count as usize, len, step };
        let (total, packed) = Some(places.packed()).filter(|packed| (1..=MAX_LEN).contains(&packed.0))?;
        let extent = self.bytes(offset, places.extent())?;
        if fetches {
            return self.replies.add(extent.source(), places);
        }
        let (data, blocks) =
            (Source::new(self.records.unpack_padded(total)?), Spacing { step: packed, ..places });
        let Some(kind) = sum.checked_sub(1) else {
            extent.copy_blocks(step, data, blocks);
            return Some(());
        };
        let is_aligned = |kind: &&Kind| (offset | len | step.unsigned_abs()).is_multiple_of(kind.size());
        let (kind, segments) = (*Kind::ALL.get(kind as usize).filter(is_aligned)?, &self.messenger.segments);
        for n in 0..places.count {
            // A handler cannot serve other messages while it waits, but nor does the lock's holder need any.
            segments.add(
                (segments.own_index(), offset + places.nth(n).start),
                kind,
                data.slice(blocks.nth(n)),
                |take| {
                    let backoff = crossbeam_utils::Backoff::new();
                    while take().is_none() {
                        backoff.snooze();
                    }
                },
            );
        }
        Some(())
    }
}
