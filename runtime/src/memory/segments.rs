//! The segments of a node, mapped side by side.
//!
//! Each PE has one memfd, far larger than the node's memory and sparse. It is mapped whole at start-up, so the
//! mapping never moves or grows. Its owner gives it pages as arrays are allocated, and takes them back.
#![allow(unsafe_code)]

use super::racy::{Sink, Source};
use super::{available, map};
use crate::error::{OrCannot, Result};
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// The longest that a segment is.
pub(crate) const MAX_LEN: usize = 2 << 40;
/// Segment addresses and lengths are multiples of this, and the heap is registered in pieces of this size if it must be.
pub(crate) const REGION: usize = 32 << 20;
const MADV_COLLAPSE: i32 = 25;

pub(crate) struct Segments {
    /// The address range that was reserved, and the first segment within it.
    reserved: (*mut libc::c_void, usize),
    first: *mut u8,
    count: usize,
    len: usize,
    /// This PE's index on the node, and its memfd.
    me: usize,
    own: File,
}

// SAFETY: the pointers are to a mapping that this value owns, and that is only accessed racily or by atomics.
unsafe impl Send for Segments {}
// SAFETY: as above.
unsafe impl Sync for Segments {}

impl Segments {
    /// The addresses that this process can spend on segments.
    pub fn address_space() -> u64 {
        let limit = |resource| getrlimit(resource).map_or(u64::MAX, |(soft, _)| soft);
        // An array on one PE takes addresses on all, so there should be far more of those than there is memory.
        let wanted = available::total().saturating_mul(1024).min(32 << 40);
        wanted.min(limit(Resource::RLIMIT_AS) / 2).min(limit(Resource::RLIMIT_FSIZE))
    }

    /// The length of each of `count` segments that share `addresses`.
    ///
    /// It is an odd number of regions. AMD's first-level cache tells lines apart by bits 12 to 27 of their addresses, so a
    /// loop over one array on several PEs would be three times slower if the segments were a multiple of 256 MiB apart.
    pub fn len_within(addresses: u64, count: usize) -> usize {
        let regions = (addresses as usize / count).clamp(REGION, MAX_LEN) / REGION;
        ((regions - 1) | 1) * REGION
    }

    /// An empty segment.
    pub fn create(len: usize) -> Result<File> {
        let file = File::from(memfd_create(c"pgas-heap", MFdFlags::MFD_CLOEXEC).or_cannot("create a memfd")?);
        file.set_len(len as u64).or_cannot("size the heap")?;
        Ok(file)
    }

    /// Maps the node's segments, of which number `me` is this PE's.
    pub fn map(files: &[File], me: usize, len: usize) -> Result<Self> {
        const ACTION: &str = "map the heaps of the node (see `ulimit -v`)";
        let own = files[me].try_clone().or_cannot(ACTION)?;
        let size = files.len() * len + REGION;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, wherever the kernel likes.
        let start = mapped(unsafe { libc::mmap(null_mut(), size, libc::PROT_NONE, flags, -1, 0) })
            .or_cannot(ACTION)?;
        let first = start.cast::<u8>().map_addr(|address| address.next_multiple_of(REGION));
        let segments = Self { reserved: (start, size), first, count: files.len(), len, me, own };
        for (index, file) in files.iter().enumerate() {
            let (at, access) = (segments.base(index).cast(), libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the range lies in the reservation above, which nothing else uses. A core dump would give pages
            // to all of it.
            unsafe {
                mapped(libc::mmap(at, len, access, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd(), 0))
                    .or_cannot(ACTION)?;
                libc::madvise(at, len, libc::MADV_DONTDUMP);
            }
        }
        segments.commit(0..map::DIRECTORY).or_cannot("allocate the start of the heap")?;
        Ok(segments)
    }

    /// The length of each segment.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of segments, which is that of the node's PEs.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// This PE's index on the node.
    #[inline]
    pub fn own_index(&self) -> usize {
        self.me
    }

    /// If `bytes` are in a segment, a number by which any PE of the node finds them.
    pub fn position_of(&self, bytes: Source<'_>) -> Option<usize> {
        Some(bytes.as_ptr().addr().wrapping_sub(self.first.addr()))
            .filter(|&position| position < self.count * self.len)
    }

    /// The inverse of `position_of`.
    pub fn at_position(&self, position: usize, len: usize) -> Sink<'_> {
        self.bytes(position / self.len, position % self.len, len)
    }

    /// Where the segment of the node's PE number `index` starts.
    #[inline]
    pub fn base(&self, index: usize) -> *mut u8 {
        assert!(index < self.count);
        self.first.wrapping_add(index * self.len)
    }

    /// Bytes of a segment. Panics if they are not within it. See [`Place`](super::Place) for who may ask.
    #[inline]
    pub fn bytes(&self, index: usize, offset: usize, len: usize) -> Sink<'_> {
        assert!(offset <= self.len && len <= self.len - offset);
        // SAFETY: the range is mapped for as long as `self` lives.
        unsafe { Sink::from_raw(self.base(index).add(offset), len) }
    }

    /// Bytes of this PE's segment.
    #[inline]
    pub fn own(&self, range: Range<usize>) -> Sink<'_> {
        self.bytes(self.me, range.start, range.len())
    }

    /// Words of the runtime's own in a segment.
    #[inline]
    pub fn words<const N: usize>(&self, index: usize, offset: usize) -> &[AtomicU64; N] {
        assert!(offset.is_multiple_of(8));
        // SAFETY: the bytes are mapped and aligned, and atomics tolerate any bits and any writer.
        unsafe { &*self.bytes(index, offset, 8 * N).as_ptr().cast() }
    }

    /// Gives pages to a range of this PE's segment that has none, so that touching it cannot raise SIGBUS.
    pub fn commit(&self, range: Range<usize>) -> io::Result<()> {
        // Huge pages spare every PE of the node 511 of 512 page faults. The kernel makes them only around a page
        // that exists, and may refuse, which costs nothing but speed.
        let huge = range.start.next_multiple_of(HUGE_PAGE)..range.end / HUGE_PAGE * HUGE_PAGE;
        if !huge.is_empty() {
            huge.clone()
                .step_by(HUGE_PAGE)
                .try_for_each(|offset| self.own.write_all_at(&[0], offset as u64))?;
            // SAFETY: the range is ours, and the advice does not change its contents.
            unsafe { libc::madvise(self.own(huge.clone()).as_ptr().cast(), huge.len(), MADV_COLLAPSE) };
        }
        self.fallocate(FallocateFlags::empty(), range)
    }

    /// Takes the pages of a range back. It reads as zeros afterwards.
    pub fn release(&self, range: Range<usize>) -> io::Result<()> {
        self.fallocate(FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE, range)
    }

    /// Zeroes a range of this PE's segment that no array holds.
    pub fn zero(&self, range: Range<usize>) {
        let bytes = self.own(range);
        // SAFETY: a sink is writable.
        unsafe { bytes.as_ptr().write_bytes(0, bytes.len()) }
    }

    fn fallocate(&self, flags: FallocateFlags, range: Range<usize>) -> io::Result<()> {
        loop {
            match fallocate(&self.own, flags, range.start as i64, range.len() as i64) {
                Err(nix::Error::EINTR) => {}
                result => return Ok(result?),
            }
        }
    }
}

impl Drop for Segments {
    fn drop(&mut self) {
        // SAFETY: every pointer into the mapping is held by something that keeps `self` alive.
        unsafe { libc::munmap(self.reserved.0, self.reserved.1) };
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<*mut libc::c_void> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address) }
}
