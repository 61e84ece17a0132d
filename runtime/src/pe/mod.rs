//! The state of one PE. Nothing here is global, so the simulator can keep many in one process.

mod batch;
pub(crate) mod context;
pub(crate) mod reclaim;
mod rma;
mod service;
pub(crate) mod start;
pub(crate) mod stats;
mod wait;

pub(crate) use batch::Batch;
pub(crate) use wait::{Awaited, Site};

use crate::boot::Boot;
use crate::copy::Copier;
use crate::mail::Mail;
use crate::memory::heap::Heap;
use crate::memory::segments::Segments;
use crate::net::Net;
use crate::report::Reports;
use crate::settings::Settings;
use crate::sync::Mutex;
use crate::team::members::Tables;
use crate::team::pending::Deferred;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

pub(crate) struct Pe {
    pub this: Weak<Pe>,
    pub rank: usize,
    /// Where each PE of the job is.
    pub seats: Vec<Seat>,
    /// Whether this host has more PEs than they have CPUs.
    pub crowded: bool,
    /// Whether a wait should begin by spinning on memory alone.
    pub spins: bool,
    /// A random number that all PEs of the job share, and the program never sees.
    pub secret: u64,
    pub settings: Settings,
    pub boot: Arc<dyn Boot>,
    pub tuning: crate::logp::tuning::Tuning,
    /// Only if the job spans nodes. It is dropped before the segments, which are registered with it.
    pub net: Option<Net>,
    pub segments: Segments,
    pub heap: Mutex<Heap>,
    pub copier: Copier,
    pub reclaim: reclaim::Reclaim,
    pub mail: Mail,
    pub deferred: Deferred,
    pub tables: Tables,
    pub statics: OnceLock<crate::array::statics::Placed>,
    pub counters: stats::Counters,
    pub reports: Reports,
    pub service: service::Service,
    /// Set when the job has ended well, and no other PE may be addressed.
    pub finished: AtomicBool,
}

/// Where a PE is. Hosts and nodes are named by their first PE.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub host: u32,
    pub node: u32,
    /// Its position among the PEs of its node.
    pub index: u32,
}

impl Pe {
    pub fn size(&self) -> usize {
        self.seats.len()
    }

    /// The position of `pe`'s segment among those mapped here, if it is on this node.
    #[inline]
    pub fn neighbour(&self, pe: usize) -> Option<usize> {
        let seat = self.seats[pe];
        (seat.node == self.seats[self.rank].node).then_some(seat.index as usize)
    }

    /// Whether the CPU may do atomics on this node's memory. If not, all go through the network adapter.
    #[inline]
    pub fn has_cpu_atomics(&self) -> bool {
        self.net.as_ref().is_none_or(|net| net.traits.cpu_atomics)
    }
}
