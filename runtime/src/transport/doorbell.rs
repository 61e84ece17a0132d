//! How a thread that is going to sleep makes sure that it is woken.
//!
//! The sleeper *announces* itself, looks once more at what it waits for, and sleeps unless the doorbell has rung since.
//! A waker makes its change, and rings if anybody has announced. Each has a fence between its write and its read, so
//! at least one of them sees the other.

use crate::sync::{AtomicU64, Ordering, fence};

/// How the threads that have announced sleep. Ringing clears these flags, and adds `RING`.
pub(crate) const ON_FUTEX: u64 = 1;
pub(crate) const ON_DESCRIPTOR: u64 = 2;
/// A sleeper waits for a store, which rings nothing: to the word that the doorbell names, or to one that it does not.
pub(crate) const FOR_NAMED_WORD: u64 = 4;
pub(crate) const FOR_ANY_WORD: u64 = 8;
const RING: u64 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Doorbell<'a> {
    pub state: &'a AtomicU64,
    /// A bit for the PEs of the node, by their index modulo 64, that wait for this one's next flag or for room in its ring.
    pub watchers: &'a AtomicU64,
    /// The offset of the named word, or 0, and the value that the sleeper last saw there.
    pub offset: &'a AtomicU64,
    pub value: &'a AtomicU64,
}

impl Doorbell<'_> {
    /// Gives what to pass to `silent_since`.
    pub fn announce(self, flags: u64) -> u64 {
        let state = self.state.fetch_or(flags, Ordering::AcqRel);
        // Pairs with the waker's fence.
        fence(Ordering::SeqCst);
        state
    }

    /// The state, unless it has rung since the announcement.
    pub fn silent_since(self, announced: u64) -> Option<u64> {
        // Pairs with the Release in `ring`.
        Some(self.state.load(Ordering::Acquire)).filter(|state| state / RING == announced / RING)
    }

    /// Gives the flags of those who must be woken.
    #[inline]
    pub fn ring(self) -> u64 {
        // Pairs with the fence in `announce`.
        fence(Ordering::SeqCst);
        let next = |state: u64| (!state.is_multiple_of(RING)).then_some(state - state % RING + RING);
        self.state.fetch_update(Ordering::Release, Ordering::Relaxed, next).map_or(0, |state| state % RING)
    }

    /// Asks this doorbell's PE to ring that of the node's PE `index`. It comes before that PE's `announce`.
    pub fn watch(self, index: usize) {
        self.watchers.fetch_or(1 << (index % 64), Ordering::AcqRel);
    }

    /// The bits of those who have asked. The owner needs a fence between its change and this call, or it may miss one
    /// who asks at that very moment.
    #[inline(always)]
    pub fn take_watchers(self) -> u64 {
        if self.watchers.load(Ordering::Relaxed) == 0 { 0 } else { self.watchers.swap(0, Ordering::AcqRel) }
    }
}
