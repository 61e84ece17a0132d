//! The limits that `ulimit` sets on a process: raising the soft ones, and naming the one behind a failure.

use crate::units::Bytes;
use nix::errno::Errno;
use nix::sys::resource::Resource::{self, *};
use nix::sys::resource::{RLIM_INFINITY, getrlimit, setrlimit};

/// Some programs close every descriptor up to the soft limit, and a container's hard limit can be a billion.
const MOST_DESCRIPTORS: u64 = 1 << 20;
/// With less memory than this left, loading libfabric or starting a few threads can fail.
pub(crate) const TIGHT: u64 = 128 << 20;

/// A limit that the runtime can run into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    OpenFiles,
    Processes,
    FileSize,
    AddressSpace,
    Data,
    LockedMemory,
}

use Limit::*;

impl Limit {
    pub const ALL: [Self; 6] = [OpenFiles, Processes, FileSize, AddressSpace, Data, LockedMemory];

    /// Its resource, what it limits, and its option of `ulimit`.
    fn facts(self) -> (Resource, &'static str, char) {
        match self {
            OpenFiles => (RLIMIT_NOFILE, "open files", 'n'),
            Processes => (RLIMIT_NPROC, "processes and threads", 'u'),
            FileSize => (RLIMIT_FSIZE, "file size", 'f'),
            AddressSpace => (RLIMIT_AS, "address space", 'v'),
            Data => (RLIMIT_DATA, "private memory", 'd'),
            LockedMemory => (RLIMIT_MEMLOCK, "locked memory", 'l'),
        }
    }

    /// The value that is in force, if there is a limit.
    pub fn get(self) -> Option<u64> {
        Some(getrlimit(self.facts().0).ok()?.0).filter(|&soft| soft != RLIM_INFINITY)
    }

    /// Raises the soft limit to the hard one.
    pub fn raise(self) {
        let resource = self.facts().0;
        if let Ok((soft, hard)) = getrlimit(resource) {
            let wanted = if self == OpenFiles { hard.min(MOST_DESCRIPTORS) } else { hard };
            let _ = setrlimit(resource, soft.max(wanted), hard);
        }
    }

    /// A sentence that names the limit, to follow a message that has no full stop. It is empty if there is no limit.
    pub fn advice(self) -> String {
        let ((_, what, option), Some(value)) = (self.facts(), self.get()) else { return String::new() };
        let value =
            if matches!(self, OpenFiles | Processes) { value.to_string() } else { Bytes(value).to_string() };
        format!(". The limit on {what} is {value}: raise `ulimit -{option}`.")
    }

    /// The limit that a call has run into, if it has just failed with this error number.
    pub fn behind(errno: i32) -> Option<Self> {
        match Errno::from_raw(errno) {
            Errno::EMFILE | Errno::ETOOMANYREFS => Some(OpenFiles),
            Errno::EFBIG => Some(FileSize),
            Errno::ENOMEM => Self::on_memory(TIGHT),
            // A thread that gets no stack fails in the same way as one too many.
            Errno::EAGAIN => Self::on_memory(TIGHT).or(Some(Processes)),
            _ => None,
        }
    }

    /// The limit on memory that has the least left, if that is less than `needed` bytes.
    pub fn on_memory(needed: u64) -> Option<Self> {
        let left = [AddressSpace, Data].into_iter().filter_map(|limit| Some((limit.left()?, limit)));
        left.min_by_key(|&(bytes, _)| bytes).filter(|&(bytes, _)| bytes < needed).map(|(_, limit)| limit)
    }

    /// The bytes that are left of `AddressSpace` or `Data`, if it is limited.
    fn left(self) -> Option<u64> {
        let (limit, key) = (self.get()?, if self == Data { "VmData:" } else { "VmSize:" });
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let kib = status.split_whitespace().skip_while(|&word| word != key).nth(1);
        Some(limit.saturating_sub(kib.and_then(|kib| kib.parse::<u64>().ok()).unwrap_or(0) << 10))
    }
}

/// The advice of the limit behind an error number, or nothing.
pub(crate) fn advice(errno: i32) -> String {
    Limit::behind(errno).map(Limit::advice).unwrap_or_default()
}
