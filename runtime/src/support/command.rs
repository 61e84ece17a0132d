//! For the `pgas` command: launching, settings and the survey of the network.

pub use crate::boot::Launcher;
pub use crate::launch::Launch;
pub use crate::settings::{CopyPolicy, MAX_LAUNCHED_PES, Settings, VARIABLES, Variable};
pub use crate::transport::Route;
pub use crate::transport::fabric::{Choice, Survey, survey};
pub use crate::units::{Bytes, fold_ranges};

use crate::Team;
use crate::limits::Limit;
use crate::memory::available;
use crate::os::cpus;

/// Where a PE runs, and what limits it.
pub struct Surroundings {
    /// The host's name.
    pub host: String,
    /// The host's memory, in bytes.
    pub memory: u64,
    /// The CPUs that the PE may use.
    pub cpus: Vec<usize>,
    /// Whether the host has more PEs than they have CPUs.
    pub oversubscribed: bool,
    /// How it reaches other nodes, if there are any.
    pub route: Option<Route>,
    /// The limit on locked memory, if there is one and the heap counts against it.
    pub locked_memory: Option<u64>,
    /// The limit on open files, if there is one and each connection counts against it.
    pub open_files: Option<u64>,
}

/// Those of the calling PE.
pub fn surroundings(team: &Team) -> Surroundings {
    let pe = &team.as_ref().0.pe;
    let traits = pe.net.as_ref().map(|net| net.traits);
    Surroundings {
        host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
        memory: available::total(),
        cpus: cpus::allowed(),
        oversubscribed: pe.oversubscribed,
        route: pe.net.as_ref().map(|net| net.route.clone()),
        locked_memory: traits.filter(|traits| traits.pinned).and(Limit::LockedMemory.get()),
        open_files: traits.filter(|traits| !traits.pinned).and(Limit::OpenFiles.get()),
    }
}

/// Makes this PE copy as if `PGAS_COPY` said `policy`.
pub fn set_copy_policy(team: &Team, policy: CopyPolicy) {
    *team.as_ref().0.pe.copier.policy.lock() = policy;
}
