//! How several cores share one copy.
//!
//! The sender opens an *offer* and starts copying. Helpers join if they see it in time, and the sender does not depend
//! on them. The bytes are divided into ranges, called *lanes*, and the workers, or *takers*, claim chunks from both
//! ends of a lane. A taker always starts at the same end of the same lane, so a copy that is repeated finds its blocks
//! in that core's cache. Chunks shrink with what is left of the lane, so takers finish together after few claims.
//! Whoever finds nothing left closes the offer, and the sender waits for the helpers that are still copying.

use crate::sync::{AtomicU64, Ordering};
use std::ops::Range;

/// Claims are multiples of this many bytes.
pub(crate) const UNIT: usize = 16 << 10;
const LANES: usize = 8;
pub(crate) const MAX_TAKERS: usize = 2 * LANES;
/// The words of an offer: its state, its job, and a lane at the end of each cache line.
pub(crate) const WORDS: usize = 8 * LANES;
/// The state is the number of helpers inside, plus this times the number that may be. That is 0 once it is closed.
const PLACE: u64 = 1 << 32;

/// What is to be copied. It is the caller's business what `to` and `from` count from.
#[derive(Clone, Copy)]
pub(crate) struct SharedCopy {
    pub to: usize,
    pub from: usize,
    pub len: usize,
    /// How many may work on it, the sender included: from 2 to [`MAX_TAKERS`].
    pub takers: usize,
}

/// [`WORDS`] words, zero at first. One sender uses them at a time.
#[derive(Clone, Copy)]
pub(crate) struct Offer<'a>(pub &'a [AtomicU64]);

impl Offer<'_> {
    /// The first unit that is unclaimed in the high half, and the end of those in the low half.
    fn lane(&self, index: usize) -> &AtomicU64 {
        &self.0[8 * index + 7]
    }

    pub fn open(&self, job: SharedCopy) {
        let (units, lanes) = (job.len.div_ceil(UNIT), job.takers.div_ceil(2));
        for (word, value) in self.0[1..].iter().zip([job.to, job.from, job.len, job.takers]) {
            word.store(value as u64, Ordering::Relaxed);
        }
        for lane in 0..lanes {
            let [front, back] = [lane, lane + 1].map(|edge| (units * edge / lanes) as u64);
            self.lane(lane).store(front << 32 | back, Ordering::Relaxed);
        }
        // Publishes the job and its source to the Acquire in `help`.
        self.0[0].store((job.takers as u64 - 1) * PLACE, Ordering::Release);
    }

    fn claim(&self, lane: usize, from_back: bool) -> Option<Range<usize>> {
        let chunk = |ends: u64| {
            let (front, back) = (ends >> 32, ends & u64::from(u32::MAX));
            let count = ((back - front) / 4).clamp(2, 64).min(back - front);
            let (first, rest) =
                if from_back { (back - count, ends - count) } else { (front, ends + (count << 32)) };
            (count > 0).then_some((first as usize..(first + count) as usize, rest))
        };
        let before =
            self.lane(lane).fetch_update(Ordering::Relaxed, Ordering::Relaxed, |ends| Some(chunk(ends)?.1));
        Some(chunk(before.ok()?)?.0)
    }

    /// Has `copy` do the bytes that `taker` claims, until it has done `budget` or nothing is left. The sender is taker 0.
    pub fn work(&self, job: SharedCopy, taker: usize, mut budget: usize, mut copy: impl FnMut(Range<usize>)) {
        let lanes = job.takers.div_ceil(2);
        for lane in (0..lanes).map(|step| (taker / 2 + step) % lanes) {
            while let Some(units) = self.claim(lane, taker % 2 == 1) {
                copy(units.start * UNIT..job.len.min(units.end * UNIT));
                let Some(left) = budget.checked_sub(units.len() * UNIT) else { return };
                budget = left;
            }
        }
        self.0[0].fetch_and(PLACE - 1, Ordering::Relaxed);
    }

    /// Joins the copy if there is one with room, and works on it. `true` if it did.
    pub fn help(&self, taker: usize, budget: usize, mut copy: impl FnMut(SharedCopy, Range<usize>)) -> bool {
        let join = |state: u64| (state % PLACE < state / PLACE).then_some(state + 1);
        let joined = self.0[0].fetch_update(Ordering::Acquire, Ordering::Relaxed, join).is_ok();
        if joined {
            let [to, from, len, takers] =
                [1, 2, 3, 4].map(|word| self.0[word].load(Ordering::Relaxed) as usize);
            let job = SharedCopy { to, from, len, takers };
            self.work(job, taker, budget, |bytes| copy(job, bytes));
            // Publishes the bytes to the Acquire in `is_over`.
            self.0[0].fetch_sub(1, Ordering::Release);
        }
        joined
    }

    /// After the sender's `work`: whether every helper has left, so that the copy is complete and nobody can join.
    pub fn is_over(&self) -> bool {
        self.0[0].load(Ordering::Acquire) == 0
    }
}
