//! The transport over libfabric.

mod choice;
mod domain;
mod endpoint;
mod info;
mod library;
mod sockets;

pub use choice::{Survey, survey};
pub(crate) use library::{is_installed, size_queues};

use super::{Endpoint, Traits, Transport};
use crate::error::Result;
use crate::os::descriptors::hiding_from_children;
use crate::os::thread;
use crate::settings::{Forced, Settings};
use info::Info;
use pgas_libfabric_sys::FI_MR_ALLOCATED;

/// TCP under the utility provider that adds reliable endpoints and atomics.
const TCP: &str = "tcp;ofi_rxm";
/// The `tcp` of libfabric 1.18 and later, under the name that it has in 1.16 and 1.17, beside the older and slower one.
const NET: &str = "net;ofi_rxm";
/// Those two without `ofi_rxm`, where they have reliable endpoints of their own. They take a sixth of the memory, have
/// one receive queue for all peers, and keep one TCP stream to each. They lack atomics, which go as messages anyway.
const BARE: [&str; 2] = ["tcp", "net"];
/// Providers whose atomics are the CPU's, because the target's CPU applies them.
const SOFTWARE: [&str; 6] = [TCP, NET, "tcp", "net", "sockets", "shm"];

pub(crate) struct Fabric {
    offer: Info,
    forced: Forced,
}

impl Fabric {
    /// Loads libfabric and chooses a provider, for a job on one host or on several.
    pub fn new(settings: &Settings, one_host: bool) -> Result<Self> {
        let mut offer = choice::choose(settings, one_host)?.0;
        offer.force(settings.forced);
        Ok(Self { offer, forced: settings.forced })
    }

    /// The provider's name, on which all PEs must agree.
    pub fn provider(&self) -> &str {
        &self.offer.provider
    }
}

impl Transport for Fabric {
    fn traits(&self) -> Traits {
        let cpu_atomics = SOFTWARE.contains(&self.provider()) && !self.forced.nic_atomics;
        let longest = if self.forced.short_transfers { 20_000 } else { 1 << 30 };
        Traits {
            combines: cpu_atomics && !self.forced.direct,
            cpu_atomics,
            ordered: self.offer.is_bare(),
            // cxi pins whatever is registered, in some versions without asking for FI_MR_ALLOCATED.
            pinned: self.offer.needs(FI_MR_ALLOCATED) || !SOFTWARE.contains(&self.provider()),
            max_transfer: self.offer.max_transfer().min(longest),
        }
    }

    fn open(&self) -> Result<Box<dyn Endpoint>> {
        let open = || endpoint::FabricEndpoint::open(&self.offer, self.forced.few_atomics);
        Ok(Box::new(hiding_from_children(|| thread::without_signals(open))?))
    }
}
