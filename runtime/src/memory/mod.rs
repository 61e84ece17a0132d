//! The symmetric heap, and the only ways in which memory that other PEs can write is touched.

pub(crate) mod atomic;
pub(crate) mod available;
pub(crate) mod blocks;
pub(crate) mod combine;
pub(crate) mod heap;
pub(crate) mod lanes;
pub(crate) mod packed;
pub(crate) mod private;
pub(crate) mod racy;
mod ranges;
pub(crate) mod segments;
pub(crate) mod share;
pub(crate) mod stream;
pub(crate) mod sums;
pub(crate) mod table;

/// A byte of symmetric memory: a PE, by its rank in the world, and an offset into its segment.
///
/// Places are made only from a checked index into a view, or from the runtime's own blocks. The phases' promise
/// that nothing writes under a borrowed slice rests on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub pe: usize,
    pub offset: usize,
}

impl Place {
    #[inline]
    pub fn add(self, bytes: usize) -> Self {
        Self { pe: self.pe, offset: self.offset + bytes }
    }
}

/// What lies at fixed offsets at the start of every segment.
pub(crate) mod map {
    /// On PE 0: non-zero once a PE has taken on reporting the job's failure.
    pub const REPORTER: usize = 0;
    /// On PE 0: how many ids have been handed out.
    pub const IDS: usize = 128;
    /// Non-zero when a block that the PE has dropped may have become free.
    pub const FREED: usize = 256;
    /// On PE 0: two cache lines of the race detector's.
    pub const RACES: usize = 768;
    /// The doorbells of the PE's endpoints, other than the home one.
    pub const ENDPOINT_DOORBELLS: usize = 1 << 10;
    /// What the PE has copied of late.
    pub const COPY_LOAD: usize = 2 << 10;
    /// The flags of the world team.
    pub const WORLD_FLAGS: usize = 4 << 10;
    /// The flags of the team that only the runtime uses, to end the job.
    pub const CLOSING_FLAGS: usize = 21 << 10;
    /// The ring in which PEs of the node leave messages.
    pub const INBOX: usize = 24 << 10;
    /// On the first PE of a node: the copies that its PEs may help with.
    pub const OFFERS: usize = 336 << 10;
    /// The locks under which sums are added to the segment.
    pub const SUM_LOCKS: usize = 380 << 10;
    /// The address and key of each registered region, when the heap is registered in pieces. Everything before it
    /// is committed at start-up.
    pub const DIRECTORY: usize = 384 << 10;
    /// On the first PE of a node: the doorbell of each of its PEs, of which there may be 8,192.
    pub const DOORBELLS: usize = 1536 << 10;
    /// Where arrays begin.
    pub const HEAP: usize = 2 << 20;
}
