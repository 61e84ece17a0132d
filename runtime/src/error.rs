//! What can go wrong in start-up and allocation.

use crate::limits;
use crate::units::Bytes;
use std::path::PathBuf;
use std::{fmt, io};

/// A `Result` whose error is [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not start, or memory, a file or a LogP model could not be had.
///
/// A collective that fails gives the same error to every member. `Debug` prints what `Display` does, so that the
/// message survives `unwrap` and a return from `main`.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let error = world.alloc::<u8>(1 << 60, Dist::Blocked).unwrap_err();
///     assert!(matches!(error, pgas::Error::OutOfMemory { .. }));
/// }
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A `PGAS_*` variable has a value that it does not take.
    #[error("{name}={value:?} is not valid: it takes {takes}")]
    #[non_exhaustive]
    Setting {
        /// The variable.
        name: &'static str,
        /// What it was set to.
        value: String,
        /// What it takes.
        takes: &'static str,
    },
    /// One member of the team has no room for its part.
    #[error("PE {pe}: cannot allocate {}: {} left of {limit}", Bytes(*.requested), Bytes(*.available))]
    #[non_exhaustive]
    OutOfMemory {
        /// That member's rank in the world.
        pe: usize,
        /// The bytes that it needed. Against a limit that the PEs of a host share, the bytes for all of them.
        requested: u64,
        /// The bytes that were left.
        available: u64,
        /// What ran out.
        limit: MemoryLimit,
    },
    /// The launcher or the operating system could not start the job.
    #[error("{reason}")]
    #[non_exhaustive]
    Launch {
        /// What happened, and what to do.
        reason: String,
    },
    /// The job spans nodes, and libfabric cannot connect them.
    #[error("{reason}")]
    #[non_exhaustive]
    Network {
        /// What happened, and what to do.
        reason: String,
    },
    /// A LogP model cannot be measured, made, loaded or saved.
    #[error("{reason}")]
    #[non_exhaustive]
    LogP {
        /// What is wrong, and in a file on which line.
        reason: String,
    },
    /// An array file or a checkpoint cannot be saved or loaded.
    #[error("cannot {action} {}: {reason}", .path.display())]
    #[non_exhaustive]
    File {
        /// What was tried, such as "load".
        action: &'static str,
        /// The file or the directory.
        path: PathBuf,
        /// The cause.
        reason: String,
    },
}

/// The limit behind an [`Error::OutOfMemory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryLimit {
    /// `PGAS_HEAP_SIZE`, in bytes.
    HeapSize(u64),
    /// The memory of the node, in bytes.
    Node(u64),
    /// The memory limit of the container or batch job, in bytes.
    Container(u64),
    /// The address range of one PE's heap, in bytes.
    AddressSpace(u64),
    /// The memory that the network adapter can register.
    Registration,
    /// The limit on the size of a file, in bytes, which holds for a PE's heap too.
    FileSize(u64),
}

impl fmt::Display for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::HeapSize(cap) => write!(f, "PGAS_HEAP_SIZE={}", Bytes(cap)),
            Self::Node(total) => write!(f, "the node's {} of memory", Bytes(total)),
            Self::Container(limit) => {
                write!(f, "the container's (cgroup's) memory limit of {}", Bytes(limit))
            }
            Self::AddressSpace(len) => write!(f, "the heap's {} of addresses (see `ulimit -v`)", Bytes(len)),
            Self::Registration => write!(f, "the memory that the network can register (see `ulimit -l`)"),
            Self::FileSize(limit) => write!(f, "the file size limit of {} (see `ulimit -f`)", Bytes(limit)),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(crate) fn launch(reason: impl Into<String>) -> Self {
        Self::Launch { reason: reason.into() }
    }

    pub(crate) fn logp(reason: impl Into<String>) -> Self {
        Self::LogP { reason: reason.into() }
    }

    pub(crate) fn network(reason: impl Into<String>) -> Self {
        Self::Network { reason: reason.into() }
    }
}

/// Turns a failed system call into an [`Error::Launch`].
pub(crate) trait OrCannot<T> {
    /// The error reads "cannot `action`: cause", and names the process limit behind it if there is one.
    fn or_cannot(self, action: &str) -> Result<T>;
}

impl<T, E: Into<io::Error>> OrCannot<T> for Result<T, E> {
    fn or_cannot(self, action: &str) -> Result<T> {
        self.map_err(|cause| {
            let cause: io::Error = cause.into();
            let advice = limits::advice(cause.raw_os_error().unwrap_or(0));
            Error::launch(format!("cannot {action}: {cause}{advice}"))
        })
    }
}
