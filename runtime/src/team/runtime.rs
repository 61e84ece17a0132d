//! What all the teams and arrays of one PE share.

use super::history::History;
use super::reclaim::Reclaim;
use super::tuning::Tuning;
use crate::hash::Table;
use crate::local::layer_above;
use crate::memory::heap::Heap;
use crate::rma::Rma;
use crate::sync::Mutex;
use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

pub(crate) struct Runtime {
    rma: Rma,
    /// A random number that all PEs of the job share, and the program never sees.
    pub secret: u64,
    pub heap: Mutex<Heap>,
    pub(super) tuning: Tuning,
    pub(super) reclaim: Arc<Reclaim>,
    /// By team. One outlives its team until every member has dropped that.
    pub(super) histories: Arc<Histories>,
    /// The team of this PE's latest collective.
    pub latest_team: AtomicU64,
    /// The arrays of the `#[shared]` statics, whose type belongs to the layer above.
    pub statics: OnceLock<&'static (dyn Any + Send + Sync)>,
}

pub(super) type Histories = Mutex<Table<u64, Arc<History>>>;

layer_above!(Runtime, rma: Rma);

impl Runtime {
    pub fn new(rma: Rma, secret: u64, tuning: Tuning) -> Arc<Self> {
        let pinned = rma.net.as_ref().is_some_and(|net| net.traits.pinned);
        let heap = Mutex::new(Heap::new(rma.segments.len(), rma.settings.heap_size, pinned));
        let (reclaim, (histories, latest_team, statics)) = (Reclaim::new(&rma), Default::default());
        super::mismatch::register_handlers(&rma, &histories);
        Arc::new(Self { rma, secret, heap, tuning, reclaim, histories, latest_team, statics })
    }

    pub fn history(&self, team: u64) -> Option<Arc<History>> {
        self.histories.lock().get(&team).cloned()
    }
}
