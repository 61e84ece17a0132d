//! The program's buffers in a collective.
//!
//! Short buffers go through the runtime's collectives on slices, in which a PE touches only its own memory. For long
//! ones the members first compare their addresses. If those are the same, as they nearly always are, the collectives on
//! windows move the data straight from one PE's memory to another's.

use crate::library::Library;
use crate::routine::Routine;
use pgas::{Collectives, Team};
use std::borrow::Cow;

/// A checked buffer of the program's, for the length of one collective.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub start: *mut u8,
    pub len: usize,
    /// `None` if it is empty or constant.
    pub offset: Option<usize>,
}

impl Buffer {
    pub fn dest(library: &Library, routine: Routine, start: *mut u8, len: usize) -> Self {
        Self::writable(library, routine, start, len).used(library, true)
    }

    /// A `dest` that the collective may leave alone.
    pub fn writable(library: &Library, routine: Routine, start: *mut u8, len: usize) -> Self {
        Self { start, len, offset: (len > 0).then(|| library.offset(routine, "dest", start, len)) }
    }

    pub fn source(library: &Library, routine: Routine, start: *const u8, len: usize) -> Self {
        Self {
            start: start.cast_mut(),
            len,
            offset: if len > 0 { library.readable(routine, start, len) } else { None },
        }
        .used(library, false)
    }

    /// Tells the race detector that the collective reads it, or `writes` it.
    #[inline(always)]
    pub fn used(self, library: &Library, writes: bool) -> Self {
        let start = self.start.addr();
        library.races.iter().for_each(|races| races.use_buffer(start..start + self.len, writes));
        self
    }

    /// # Safety
    /// It is a `dest`, and nothing else uses it meanwhile.
    pub unsafe fn bytes<'a>(self) -> &'a mut [u8] {
        // SAFETY: the caller's promise, and it was checked.
        if self.len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.start, self.len) } }
    }

    /// The bytes, or a copy if writing `dest` would change them.
    ///
    /// # Safety
    /// Nothing else writes them meanwhile.
    pub unsafe fn apart_from<'a>(self, dest: Self) -> Cow<'a, [u8]> {
        if self.len == 0 {
            return Cow::Borrowed(&[]);
        }
        // SAFETY: the caller's promise, and it was checked.
        let bytes = unsafe { std::slice::from_raw_parts(self.start, self.len) };
        if self.start < dest.start.wrapping_add(dest.len) && dest.start < self.start.wrapping_add(self.len) {
            Cow::Owned(bytes.to_vec())
        } else {
            Cow::Borrowed(bytes)
        }
    }

    /// Overwrites a `dest` with a source of its length, and gives its bytes.
    ///
    /// # Safety
    /// As for `bytes`.
    pub unsafe fn filled_from<'a>(self, source: Self) -> &'a mut [u8] {
        assert_eq!(self.len, source.len);
        // SAFETY: the caller's promise, and both were checked.
        unsafe {
            if self.len > 0 && self.start != source.start {
                self.start.copy_from(source.start, self.len);
            }
            self.bytes()
        }
    }
}

/// Whether the copies that are saved on blocks of `len` bytes pay for comparing addresses.
pub fn is_long(library: &Library, len: usize) -> bool {
    len >= if library.job.spans_nodes() { 64 << 10 } else { 1 << 10 }
}

/// If blocks of `len` bytes are long, the offsets of `dest` and `source` that all members have in common. A member may
/// have no source. Part of a collective, and if it gives anything, a synchronisation.
pub fn common_offsets(
    library: &Library,
    team: &mut Team,
    len: usize,
    dest: Buffer,
    source: Option<Buffer>,
) -> Option<[usize; 2]> {
    if !is_long(library, len) {
        return None;
    }
    let bounds = |buffer: Buffer| buffer.offset.map_or([0, usize::MAX], |offset| [offset; 2]);
    let mine = [bounds(dest), source.map_or([usize::MAX, 0], bounds)];
    let all = team.all_reduce(mine, |a, b| [0, 1].map(|n| [a[n][0].min(b[n][0]), a[n][1].max(b[n][1])]));
    all.iter().all(|[lowest, highest]| lowest == highest).then_some([all[0][0], all[1][0]])
}

/// Whether buffers of these offsets and lengths have no byte in common.
pub fn are_apart([dest, source]: [usize; 2], dest_len: usize, source_len: usize) -> bool {
    dest + dest_len <= source || source + source_len <= dest
}
