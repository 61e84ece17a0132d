//! Making global variables symmetric.
//!
//! Their pages are copied into a block of the PE's segment, and that block is mapped a second time, over the originals.
//! Other PEs then reach them as they reach the heap. `fork` would share such pages with the child, so the forking thread
//! takes a private copy, which the child moves into their place.

use super::image::Image;
use crate::error::{OrCannot, Result};
use crate::os::{checkers, process};
use crate::team::Team;
use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::OnceLock;

/// Addresses that stand for the offsets from `offset` on.
#[derive(Clone, Copy, Default)]
pub(super) struct SymmetricRange {
    pub start: usize,
    pub len: usize,
    pub offset: usize,
}

/// The pages that have been replaced.
static SHARED: OnceLock<Vec<Range<usize>>> = OnceLock::new();

thread_local! {
    /// While this thread forks: a copy of all those pages, side by side. It cannot be a static, because in a statically
    /// linked program those are among the pages.
    static SNAPSHOT: Cell<*mut libc::c_void> = const { Cell::new(null_mut()) };
}

fn page_size() -> usize {
    // SAFETY: `sysconf` has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Makes the variables of `image` symmetric for the rest of the process's life. Collective, but no barrier.
///
/// # Safety
/// No other thread writes them meanwhile.
pub(super) unsafe fn share(world: &mut Team, image: &Image) -> Result<Vec<SymmetricRange>> {
    let (page, mut regions, mut shared) = (page_size(), Vec::new(), Vec::new());
    for variables in &image.variables {
        let pages = variables.start / page * page..variables.end.next_multiple_of(page);
        let block = std::mem::ManuallyDrop::new(world.reserve_block(pages.len(), page, false)?);
        let offset = block.extent.range.start;
        let copy = block.pe.segments.own(offset..offset + pages.len()).as_ptr();
        // SAFETY: the block is zeroed, is as long as the pages and is never freed. By the caller's promise, it holds what
        // they do when it replaces them.
        unsafe {
            copy_pages(copy, &pages, page);
            block
                .pe
                .segments
                .map_again(offset..offset + pages.len(), pages.start)
                .or_cannot("make the global variables symmetric")?;
            libc::madvise(with_exposed_provenance_mut(pages.start), pages.len(), libc::MADV_DODUMP);
        }
        let offset = offset + (variables.start - pages.start);
        regions.push(SymmetricRange { start: variables.start, len: variables.len(), offset });
        shared.push(pages);
    }
    SHARED.get_or_init(|| shared);
    Ok(regions)
}

/// Copies `pages` to the zeroed memory at `to`, without touching a page there that stays zero. It does not call
/// `memcpy`, in which a sanitiser would object to reading between the variables.
unsafe fn copy_pages(to: *mut u8, pages: &Range<usize>, page: usize) {
    if checkers::is_valgrind() {
        // valgrind would object to testing bytes that the program has left undefined.
        // SAFETY: both sides are mapped.
        return unsafe { to.copy_from_nonoverlapping(with_exposed_provenance_mut(pages.start), pages.len()) };
    }
    for start in (0..pages.len()).step_by(page) {
        let (from, to) = (with_exposed_provenance_mut::<u64>(pages.start + start), to.wrapping_add(start));
        for index in 0..page / 8 {
            // SAFETY: both sides are mapped and aligned.
            unsafe {
                match from.add(index).read_volatile() {
                    0 => {}
                    word => to.cast::<u64>().add(index).write_volatile(word),
                }
            }
        }
    }
}

/// Puts the mapping at `from` in the place of `pages`.
unsafe fn replace(pages: &Range<usize>, from: *mut libc::c_void) -> io::Result<()> {
    let to: *mut libc::c_void = with_exposed_provenance_mut(pages.start);
    let flags = libc::c_long::from(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
    // UCX, which MPI libraries load, replaces the C library's `mremap` with one that loses the last argument.
    // SAFETY: the caller has given the mapping the contents of the pages.
    let result = unsafe { libc::syscall(libc::SYS_mremap, from, pages.len(), pages.len(), flags, to) };
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Gives every child of `fork` global variables of its own, from now on.
///
/// Call it before the program registers any handler with `pthread_atfork`. Those then run before the copy is taken, and
/// after it is in place. Further calls do nothing.
pub fn guard_forks() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the handlers only map, copy and unmap, which a forked child may do. There is one set of them, so a
    // snapshot is unmapped once.
    REGISTERED.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
}

/// Each range of shared pages, with its place in a snapshot.
fn side_by_side() -> impl Iterator<Item = (&'static Range<usize>, usize)> {
    let ranges = SHARED.get().into_iter().flatten();
    ranges.scan(0, |next, pages| Some((pages, std::mem::replace(next, *next + pages.len()))))
}

fn snapshot_len() -> usize {
    side_by_side().map(|(pages, _)| pages.len()).sum()
}

extern "C" fn before_fork() {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping, wherever the kernel likes, with room for all the pages.
    unsafe {
        SNAPSHOT.set(libc::mmap(null_mut(), snapshot_len().max(1), access, flags, -1, 0));
        if SNAPSHOT.get() != libc::MAP_FAILED {
            side_by_side()
                .for_each(|(pages, at)| copy_pages(SNAPSHOT.get().add(at).cast(), pages, page_size()));
        }
    }
}

extern "C" fn in_parent() {
    if SNAPSHOT.get() != libc::MAP_FAILED {
        // SAFETY: nothing else knows of the snapshot.
        unsafe { libc::munmap(SNAPSHOT.get(), snapshot_len().max(1)) };
    }
}

extern "C" fn in_child() {
    let snapshot = SNAPSHOT.get();
    for (pages, at) in side_by_side() {
        // SAFETY: the snapshot holds what the pages held at the fork, and this is the only thread.
        if snapshot == libc::MAP_FAILED || unsafe { replace(pages, snapshot.add(at)) }.is_err() {
            let report = b"pgas: a forked child has no memory for its copy of the global variables\n";
            let _ = nix::unistd::write(io::stderr(), report);
            process::exit_now(127);
        }
    }
}
