//! What a running library owns, and the checks that every routine makes.

mod handles;
mod state;

pub use state::{
    begin_global_exit, die, end_if_exiting, exit_status, flush, for_query, for_restart, has_started, if_open,
    install, is_exiting_globally, library, ours, set_open,
};

use crate::objects::{ActiveSets, Blocks, Context, Contexts, Teams};
use crate::routine::Routine;
use pgas_runtime::raw::{Job, Races, Stream};
use std::ffi::c_int;
use std::fmt::Arguments;

pub struct Library {
    pub job: Job,
    /// This PE's rank in the world.
    pub rank: usize,
    pub default: Context,
    pub contexts: Contexts,
    pub teams: Teams,
    pub active_sets: ActiveSets,
    pub blocks: Blocks,
    /// The race detector, if the job is checked.
    pub races: Option<Races>,
    /// Whether `SHMEM_DEBUG` is set.
    pub debug: bool,
}

impl Library {
    /// Ends the job because the program has misused `routine`.
    #[cold]
    #[inline(never)]
    pub fn fail(&self, routine: Routine, cause: Arguments<'_>) -> ! {
        self.job.end(1, &format!("PE {}: {routine}: {cause}", self.rank))
    }

    /// The offset of the `len` bytes at `address`, which must be symmetric. Reports call them `what`.
    #[inline(always)]
    pub fn offset(&self, routine: Routine, what: &str, address: *const u8, len: usize) -> usize {
        self.job
            .space()
            .offset(address, len)
            .unwrap_or_else(|| self.not_symmetric(routine, what, address, len))
    }

    /// As `offset`, for bytes that are only read. `None` if they are constants, which every PE has a copy of.
    #[inline(always)]
    pub fn readable(&self, routine: Routine, address: *const u8, len: usize) -> Option<usize> {
        let offset = self.job.space().offset(address, len);
        if offset.is_none() && !self.job.space().is_constant(address, len) {
            self.not_symmetric(routine, "source", address, len);
        }
        offset
    }

    /// As `offset`, for `count` words of `size` bytes, which must be aligned.
    #[inline(always)]
    pub fn words(
        &self,
        routine: Routine,
        what: &str,
        address: *const u8,
        size: usize,
        count: usize,
    ) -> usize {
        if address.addr() & (size - 1) != 0 {
            self.misaligned(routine, what, address, size);
        }
        self.offset(routine, what, address, size.saturating_mul(count))
    }

    /// `pe` as a rank, which must be in the stream's team.
    #[inline(always)]
    pub fn member(&self, routine: Routine, stream: &Stream, pe: c_int) -> usize {
        if pe as usize >= stream.size() {
            self.out_of_range(routine, "PE", pe, stream.size());
        }
        pe as usize
    }

    #[cold]
    #[inline(never)]
    pub fn out_of_range(&self, routine: Routine, what: &str, pe: c_int, size: usize) -> ! {
        self.fail(routine, format_args!("{what} {pe} is out of range: the team's PEs are 0 to {}", size - 1))
    }

    #[cold]
    #[inline(never)]
    fn misaligned(&self, routine: Routine, what: &str, address: *const u8, size: usize) -> ! {
        self.fail(routine, format_args!("{what} ({address:p}) is not aligned to {size} bytes"))
    }

    #[cold]
    #[inline(never)]
    fn not_symmetric(&self, routine: Routine, what: &str, address: *const u8, len: usize) -> ! {
        let why = match self.job.space() {
            space if space.offset(address, 1).is_some() => {
                "it starts in symmetric memory, and runs past the end of that"
            }
            space if space.is_constant(address, 1) => "it is read-only",
            _ => "it is neither from shmem_malloc, nor a global or static variable of the executable",
        };
        self.fail(routine, format_args!("{what} ({len} bytes at {address:p}) is not symmetric: {why}"))
    }
}
