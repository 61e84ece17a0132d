//! A member's board: where it posts a few words for the members of its node to read.
//!
//! Posts are numbered from 1, and all members post equally often. Each post is one cache line, in a ring. A member
//! that has made post `n` reads only posts numbered `n`, so a line is free again once every member has posted a higher
//! number than the one in it.

use crate::sync::{AtomicU64, Ordering};

/// The words that a post carries besides its number and its tag.
pub(crate) const PAYLOAD: usize = 6;
pub(crate) const LINE: usize = 2 + PAYLOAD;

/// `LINES` posts of [`LINE`] words.
#[derive(Clone, Copy)]
pub(crate) struct Board<'a, const LINES: usize>(pub &'a [AtomicU64]);

impl<const LINES: usize> Board<'_, LINES> {
    #[inline(always)]
    fn line(&self, number: u64) -> &[AtomicU64] {
        &self.0[number as usize % LINES * LINE..][..LINE]
    }

    /// The post that every member must have made before post `number` can take its line, unless `known` is one that
    /// all have made and that suffices. It asks for more than is needed, so that it need not ask every time.
    #[inline(always)]
    pub fn precondition(number: u64, known: u64) -> Option<u64> {
        (number >= known + LINES as u64).then(|| number - LINES as u64 / 2)
    }

    #[inline(always)]
    pub fn post(&self, number: u64, tag: u64, payload: &[u64]) {
        let line = self.line(number);
        line[1].store(tag, Ordering::Relaxed);
        line[2..].iter().zip(payload).for_each(|(word, &value)| word.store(value, Ordering::Relaxed));
        // Publishes the line, and everything that this PE wrote or read before.
        line[0].store(number, Ordering::Release);
    }

    /// Whether the member has made post `number`.
    #[inline(always)]
    pub fn has_posted(&self, number: u64) -> bool {
        // Pairs with the Release in `post`.
        self.line(number)[0].load(Ordering::Acquire) >= number
    }

    /// If the member has made post `number`, fills `payload` and gives the tag.
    #[inline(always)]
    pub fn read(&self, number: u64, payload: &mut [u64]) -> Option<u64> {
        self.has_posted(number).then(|| {
            let line = self.line(number);
            payload
                .iter_mut()
                .zip(&line[2..])
                .for_each(|(value, word)| *value = word.load(Ordering::Relaxed));
            line[1].load(Ordering::Relaxed)
        })
    }
}
