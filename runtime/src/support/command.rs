//! For the `pgas` command: launching, settings and the survey of the network.

pub use crate::boot::Launcher;
pub use crate::launch::Launch;
pub use crate::settings::{CopyPolicy, MAX_LAUNCHED_PES, Settings, VARIABLES, Variable};
pub use crate::transport::Route;
pub use crate::transport::fabric::{Choice, Survey, survey};
pub use crate::units::Bytes;

use crate::Team;

/// Makes this PE copy as if `PGAS_COPY` said `policy`.
pub fn set_copy_policy(team: &Team, policy: CopyPolicy) {
    *team.as_ref().0.pe.copier.policy.lock() = policy;
}
