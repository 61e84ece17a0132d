//! A PE's inbox on its node: a ring of cells with many writers and one reader.
//!
//! A writer claims cells by advancing the tail and fills them. It then *stamps* the first with its position and length,
//! which marks the message as ready. The reader takes stamped messages in order, and advances the head. This module
//! only synchronises the access, and its caller stores the bytes.

use crate::sync::{AtomicU64, Ordering};

pub(crate) const CELL: usize = 512;

/// Positions count cells from the start of the job, and never wrap.
pub(crate) struct Ring<'a, const WORDS: usize> {
    pub tail: &'a AtomicU64,
    pub head: &'a AtomicU64,
    /// A value that the head has had. Writers keep it beside the tail, so the head's line stays with the reader.
    pub old_head: &'a AtomicU64,
    /// One for each cell. The stamp is the first word, and the ring leaves the others alone.
    pub stamps: &'a [[AtomicU64; WORDS]],
}

impl<const WORDS: usize> Ring<'_, WORDS> {
    /// Claims `len` bytes, which are under 64 KiB, and has `fill` write them from the cell that it is given. A message
    /// does not wrap, so it may run past the last cell. `false` if there is no room.
    #[inline(always)]
    pub fn push(&self, len: usize, fill: impl FnOnce(usize)) -> bool {
        let cells = len.div_ceil(CELL) as u64;
        let claim = |tail: u64| self.is_free_up_to(tail + cells).then_some(tail + cells);
        let Ok(position) = self.tail.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) else {
            return false;
        };
        let cell = position as usize % self.stamps.len();
        fill(cell);
        self.stamps[cell][0].store((position + 1) << 16 | len as u64, Ordering::Release);
        true
    }

    /// Whether the reader is done with the cells of the positions before `end`.
    #[inline]
    fn is_free_up_to(&self, end: u64) -> bool {
        // Each Acquire pairs with the Release in `pop`, for the old head by way of the writer that stored it.
        let fits = |head: u64| end <= head + self.stamps.len() as u64;
        fits(self.old_head.load(Ordering::Acquire)) || {
            let head = self.head.load(Ordering::Acquire);
            if fits(head) {
                self.old_head.store(head, Ordering::Release);
            }
            fits(head)
        }
    }

    /// The cell at which the next message will be.
    #[inline]
    pub fn next_cell(&self) -> usize {
        self.head.load(Ordering::Relaxed) as usize % self.stamps.len()
    }

    /// The position and length of the next message, if it is complete.
    #[inline]
    pub fn next(&self) -> Option<(u64, usize)> {
        let position = self.head.load(Ordering::Relaxed);
        // Pairs with the Release in `push`.
        let stamp = self.stamps[position as usize % self.stamps.len()][0].load(Ordering::Acquire);
        (stamp >> 16 == position + 1).then_some((position, stamp as usize & 0xffff))
    }

    /// Gives `take` the cell and length of the next message, and frees its cells. Only one thread may call at a time.
    #[inline(always)]
    pub fn pop<R>(&self, take: impl FnOnce(usize, usize) -> R) -> Option<R> {
        let (position, len) = self.next()?;
        let result = take(self.next_cell(), len);
        self.head.store(position + len.div_ceil(CELL) as u64, Ordering::Release);
        Some(result)
    }
}
