//! The transport over libfabric.

mod atomics;
mod calls;
mod choice;
mod domain;
mod endpoint;
mod info;
mod library;
mod provider;
mod slots;
mod sockets;
mod survey;

pub(crate) use library::{is_installed, size_queues};
pub use survey::{Choice, Survey, survey};

use super::{Endpoint, Locality, Traits, Transport};
use crate::error::Result;
use crate::os::descriptors::hiding_from_children;
use crate::os::thread;
use crate::settings::Settings;
use info::Info;

pub(crate) struct Fabric {
    offer: Info,
    fallback: Option<String>,
}

impl Fabric {
    /// Loads libfabric, and chooses a provider and an adapter.
    pub fn new(settings: &Settings, locality: &Locality) -> Result<Self> {
        let choice::Chosen { offer, fallback, .. } = choice::choose(settings, locality)?;
        Ok(Self { offer, fallback })
    }
}

impl Transport for Fabric {
    fn traits(&self) -> Traits {
        self.offer.traits()
    }

    fn route(&self) -> super::Route {
        let Info { provider, interface, .. } = &self.offer;
        super::Route {
            provider: provider.clone(),
            adapter: interface.clone(),
            fallback: self.fallback.clone(),
        }
    }

    fn open(&self) -> Result<Box<dyn Endpoint>> {
        let open = || endpoint::FabricEndpoint::open(&self.offer);
        Ok(Box::new(hiding_from_children(|| thread::without_signals(open))?))
    }
}
