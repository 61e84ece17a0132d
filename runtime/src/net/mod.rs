//! Reaching PEs on other nodes.
//!
//! Each thread that uses the network gets a context of its own, with its own endpoint. The first is the PE's *home*:
//! it belongs to the thread that started the PE, the heap is registered with it, and peers address everything to it.

pub(crate) mod context;
pub mod fabric;
mod habit;
mod ledger;
mod parcel;
mod pool;
mod port;
mod receiver;
mod regions;
pub(crate) mod transport;

pub(crate) use pool::{Seat, Slot};
pub(crate) use port::{Port, word};

use crate::error::{Error, Result};
use crate::memory::segments::Segments;
use crate::wire::{Pack, Unpack};
use pool::Pool;
use transport::{Endpoint, Remote, Traits, Transport};

/// The most contexts that one PE opens. Further threads share them.
const MAX_CONTEXTS: usize = 64;

/// How to reach a PE.
struct Home {
    name: Vec<u8>,
    /// The start of its segment.
    memory: Remote,
}

pub(crate) struct Net {
    pub traits: Traits,
    homes: Vec<Home>,
    pool: Pool,
}

/// A home endpoint that does not know its peers yet.
pub(crate) struct Listening {
    transport: Box<dyn Transport>,
    endpoint: Box<dyn Endpoint>,
    memory: Remote,
}

impl Listening {
    /// The result must be dropped before `segments` is.
    pub fn new(transport: Box<dyn Transport>, segments: &Segments) -> Result<Self> {
        let mut endpoint = transport.open()?;
        let memory = regions::expose_first(&mut *endpoint, transport.traits(), segments)?;
        Ok(Self { transport, endpoint, memory })
    }

    /// What peers need to know.
    pub fn address(&self) -> Vec<u8> {
        let mut address = Vec::new();
        address.pack([self.memory.address, self.memory.key]).pack_bytes(self.endpoint.name());
        address
    }

    /// Takes every PE's `address`.
    pub fn join(self, addresses: &[Vec<u8>], rank: usize, secret: u64) -> Result<Net> {
        let home = |mut bytes: &[u8]| {
            let [address, key] = bytes.unpack()?;
            Some(Home { memory: Remote { address, key }, name: bytes.unpack_bytes()?.to_vec() })
        };
        let homes: Option<Vec<Home>> = addresses.iter().map(|address| home(address)).collect();
        let homes =
            homes.filter(|homes| homes.iter().all(|home| home.name.len() == self.endpoint.name().len()));
        let homes = homes.ok_or_else(|| {
            Error::network(
                "the PEs have network addresses of different kinds. Set PGAS_PROVIDER and PGAS_IFACE.",
            )
        })?;
        let traits = self.transport.traits();
        Ok(Net { traits, pool: Pool::new(self.transport, self.endpoint, secret, rank, homes.len()), homes })
    }
}
