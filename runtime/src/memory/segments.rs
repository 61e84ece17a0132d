//! The segments of a node, mapped side by side.
//!
//! Each PE has one memfd, far larger than the node's memory and sparse. It is mapped whole at start-up, so the
//! mapping never moves or grows. Its owner gives it pages as arrays are allocated, and takes them back.
#![allow(unsafe_code)]

use super::available;
use super::racy::{Sink, Source};
use crate::error::{Error, OrCannot, Result};
use crate::limits::Limit;
use crate::os::{checkers, thread};
use crate::units::Bytes;
use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) const HUGE_PAGE: usize = 2 << 20;
/// The longest that a segment is.
pub(crate) const MAX_LEN: usize = 2 << 40;
/// Segment addresses and lengths are multiples of this, and the heap is registered in pieces of this size if it must be.
pub(crate) const REGION: usize = 32 << 20;
const MADV_COLLAPSE: i32 = 25;

pub(crate) struct Segments {
    /// The address range that was reserved, and the first segment within it.
    _reserved: Arc<AddressRange>,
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
        // An array on one PE takes addresses on all, so there should be far more of those than there is memory.
        let wanted = available::total().saturating_mul(1024).min(32 << 40);
        let wanted = wanted.min(Limit::AddressSpace.get().unwrap_or(u64::MAX) / 2) as usize;
        // Debugging tools and some kernels offer less. The program is then left at least as much as the heaps take.
        let mut tries = std::iter::successors(Some(wanted), |&size| (size > REGION).then_some(size / 2));
        match tries.find(|size| AddressRange::new(size + REGION).is_ok()).unwrap_or(0) {
            size if size < wanted => size as u64 / 2,
            size => size as u64,
        }
    }

    /// The longest that this process can make a segment, which the kernel counts as a file.
    pub fn longest() -> u64 {
        Limit::FileSize.get().unwrap_or(u64::MAX)
    }

    /// The length of each of `count` segments that share `addresses`, where none may be longer than `longest`.
    ///
    /// It is an odd number of regions. AMD's first-level cache tells lines apart by bits 12 to 27 of their addresses, so a
    /// loop over one array on several PEs would be three times slower if the segments were a multiple of 256 MiB apart.
    pub fn len_within(addresses: u64, longest: u64, count: usize) -> usize {
        let regions = (addresses as usize / count).min(longest as usize).clamp(REGION, MAX_LEN) / REGION;
        ((regions - 1) | 1) * REGION
    }

    /// An empty segment.
    pub fn create(len: usize) -> Result<File> {
        // The kernel would answer with SIGXFSZ.
        if len as u64 > Self::longest() {
            let advice = Limit::FileSize.advice();
            return Err(Error::launch(format!("the heap needs a file of {}{advice}", Bytes(len as u64))));
        }
        let file = File::from(memfd_create(c"pgas-heap", MFdFlags::MFD_CLOEXEC).or_cannot("create a memfd")?);
        file.set_len(len as u64).or_cannot("size the heap")?;
        Ok(file)
    }

    /// Maps the node's segments, of which number `me` is this PE's.
    pub fn map(files: &[File], me: usize, len: usize) -> Result<Self> {
        const ACTION: &str = "map the heaps of the node";
        let own = files[me].try_clone().or_cannot(ACTION)?;
        let size = files.len() * len + REGION;
        let reserved = AddressRange::new(size).map_err(|cause| {
            // After `mlockall`, every mapping counts as locked.
            let limit = if cause.kind() == io::ErrorKind::WouldBlock {
                Limit::LockedMemory
            } else {
                Limit::AddressSpace
            };
            Error::launch(format!(
                "cannot {ACTION}, which take {}: {cause}{}",
                Bytes(size as u64),
                limit.advice()
            ))
        })?;
        let first = reserved.0.cast::<u8>().map_addr(|address| address.next_multiple_of(REGION));
        let segments = Self { _reserved: Arc::new(reserved), first, count: files.len(), len, me, own };
        // valgrind's search for leaks would read every readable mapping, and so give pages to all of it. It skips one that
        // is only writable, which the CPU reads all the same.
        let access =
            if checkers::is_valgrind() { libc::PROT_WRITE } else { libc::PROT_READ | libc::PROT_WRITE };
        for (index, file) in files.iter().enumerate() {
            let at = segments.base(index).cast();
            // SAFETY: the range lies in the reservation above, which nothing else uses.
            mapped(unsafe {
                libc::mmap(at, len, access, libc::MAP_SHARED | libc::MAP_FIXED, file.as_raw_fd(), 0)
            })
            .or_cannot(ACTION)?;
        }
        // SAFETY: it changes no contents. A core dump would give pages to all of the range.
        unsafe { libc::madvise(first.cast(), files.len() * len, libc::MADV_DONTDUMP) };
        Ok(segments)
    }

    /// The same mapping for another PE of the node, which the simulator runs in the same process.
    #[cfg(feature = "sim")]
    pub fn for_neighbour(&self, files: &[File], me: usize) -> Result<Self> {
        let own = files[me].try_clone().or_cannot("copy a descriptor")?;
        Ok(Self { _reserved: self._reserved.clone(), me, own, ..*self })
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

    /// Maps a range of this PE's segment a second time, in the place of whatever is at `address`.
    ///
    /// # Safety
    /// The range holds what the program expects to find there.
    pub unsafe fn map_again(&self, range: Range<usize>, address: usize) -> io::Result<()> {
        let [access, flags, fd] =
            [libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED, self.own.as_raw_fd()]
                .map(libc::c_long::from);
        // A sanitizer's `mmap` would forget what it knows of the bytes that are there.
        // SAFETY: the caller's promise.
        let result =
            unsafe { libc::syscall(libc::SYS_mmap, address, range.len(), access, flags, fd, range.start) };
        if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Zeroes a range of this PE's segment that no array holds.
    pub fn zero(&self, range: Range<usize>) {
        let bytes = self.own(range);
        // SAFETY: a sink is writable.
        unsafe { bytes.as_ptr().write_bytes(0, bytes.len()) }
    }

    fn fallocate(&self, flags: FallocateFlags, range: Range<usize>) -> io::Result<()> {
        let call = || fallocate(&self.own, flags, range.start as i64, range.len() as i64);
        let mut result = call();
        // A signal undoes the work, so under a profiler's timer it might never be done.
        while result == Err(nix::Error::EINTR) {
            result = thread::without_signals(call);
        }
        Ok(result?)
    }
}

/// A range of addresses that nothing else in the process gets: its start and its length.
struct AddressRange(*mut libc::c_void, usize);

// SAFETY: the pointer is only passed to `munmap`.
unsafe impl Send for AddressRange {}
// SAFETY: as above.
unsafe impl Sync for AddressRange {}

impl AddressRange {
    fn new(size: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping, wherever the kernel likes.
        mapped(unsafe { libc::mmap(null_mut(), size, libc::PROT_NONE, flags, -1, 0) })
            .map(|start| Self(start, size))
    }
}

impl Drop for AddressRange {
    fn drop(&mut self) {
        // SAFETY: every pointer into the range is held by something that keeps its `Segments` alive.
        unsafe { libc::munmap(self.0, self.1) };
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<*mut libc::c_void> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address) }
}
