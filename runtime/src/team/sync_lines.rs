//! A member's *sync lines*: a ring of cache lines in which it sets flags for the members of its node to read.
//!
//! A flag takes one line, and carries a few words. Flags are numbered from 1, and all members set equally many. A
//! member that has set flag `n` reads only flags numbered `n`. So a line can be reused once every member has set a
//! higher number than the one in it.

use crate::sync::{AtomicU64, Ordering};

/// The words that a flag carries besides its number and its tag.
pub(crate) const PAYLOAD: usize = 6;
pub(crate) const LINE: usize = 2 + PAYLOAD;

/// `LINES` flags of [`LINE`] words.
#[derive(Clone, Copy)]
pub(crate) struct SyncLines<'a, const LINES: usize>(pub &'a [AtomicU64]);

impl<const LINES: usize> SyncLines<'_, LINES> {
    #[inline(always)]
    fn line(&self, number: u64) -> &[AtomicU64] {
        &self.0[number as usize % LINES * LINE..][..LINE]
    }

    /// The flag that every member must have set before flag `number` can take its line, unless `known` is one that
    /// all have set and that suffices. It asks for more than is needed, so that it need not ask every time.
    #[inline(always)]
    pub fn precondition(number: u64, known: u64) -> Option<u64> {
        (number >= known + LINES as u64).then(|| number - LINES as u64 / 2)
    }

    #[inline(always)]
    pub fn set_flag(&self, number: u64, tag: u64, payload: &[u64]) {
        let line = self.line(number);
        line[1].store(tag, Ordering::Relaxed);
        line[2..].iter().zip(payload).for_each(|(word, &value)| word.store(value, Ordering::Relaxed));
        // Publishes the line, and everything that this PE wrote or read before.
        line[0].store(number, Ordering::Release);
    }

    /// Whether the member has set flag `number`.
    #[inline(always)]
    pub fn has_set(&self, number: u64) -> bool {
        // Pairs with the Release in `set_flag`.
        self.line(number)[0].load(Ordering::Acquire) >= number
    }

    /// If the member has set flag `number`, fills `payload` and gives the tag.
    #[inline(always)]
    pub fn read(&self, number: u64, payload: &mut [u64]) -> Option<u64> {
        self.has_set(number).then(|| {
            let line = self.line(number);
            payload
                .iter_mut()
                .zip(&line[2..])
                .for_each(|(value, word)| *value = word.load(Ordering::Relaxed));
            line[1].load(Ordering::Relaxed)
        })
    }
}
