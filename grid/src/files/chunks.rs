//! Who reads or writes which bytes of a file, and when.
//!
//! A file is cut into *chunks* at multiples of the request size, counted from its first byte, so that no two members
//! write to one stripe, block or page. Each member *serves*, that is reads or writes, a run of consecutive chunks, one
//! in each round. If the array is split along its first axis only, those hold mostly its own cells.

use std::ops::{Range, RangeInclusive};

/// The default request size, which is a multiple of the usual stripes and blocks of Lustre, GPFS and NFS.
pub(super) const REQUEST_SIZE: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Chunks {
    /// The file's bytes.
    pub len: usize,
    pub request_size: usize,
    pub members: usize,
}

impl Chunks {
    fn count(self) -> usize {
        self.len.div_ceil(self.request_size)
    }

    pub fn rounds(self) -> usize {
        self.count().div_ceil(self.members)
    }

    /// The bytes that `rank` serves in `round`, if there are any.
    pub fn served(self, rank: usize, round: usize) -> Option<Range<usize>> {
        let [first, end] = [rank, rank + 1].map(|rank| (rank * self.count()).div_ceil(self.members));
        let start = (first + round < end).then(|| (first + round) * self.request_size)?;
        Some(start..self.len.min(start.saturating_add(self.request_size)))
    }

    /// A range with all ranks that serve any of these bytes, of which there is at least one.
    pub fn servers(self, bytes: Range<usize>) -> RangeInclusive<usize> {
        let server = |byte: usize| byte / self.request_size * self.members / self.count();
        server(bytes.start)..=server(bytes.end - 1)
    }
}
