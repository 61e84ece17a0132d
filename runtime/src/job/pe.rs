//! A PE, which owns the layers and runs the service thread.

use crate::diagnostics::stall;
use crate::error::{OrCannot, Result};
use crate::local::layer_above;
use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::{Place, map};
use crate::os::thread;
use crate::races::Detector;
use crate::site::Site;
use crate::team::Runtime;
use std::sync::Arc;
use std::thread::JoinHandle;

#[derive(Clone)]
pub(crate) struct Pe(Arc<Runtime>, Option<Arc<Detector>>);

layer_above!(Pe, 0: Arc<Runtime>);

impl Pe {
    /// Gives the lower layers what they need of the upper ones.
    pub(super) fn new(runtime: Arc<Runtime>) -> Self {
        stall::monitor(&runtime);
        let (weak, races) = (Arc::downgrade(&runtime), Detector::start(&runtime));
        runtime.ending.claim.get_or_init(|| {
            let races = races.clone();
            Arc::new(move || weak.upgrade().is_none_or(|runtime| Self(runtime, races.clone()).claim_report()))
        });
        Self(runtime, races)
    }

    /// The race detector, if the job is checked.
    pub fn races(&self) -> Option<&Arc<Detector>> {
        self.1.as_ref()
    }

    /// Takes on the job's one report, unless another PE has. The races that may be its cause come first.
    fn claim_report(&self) -> bool {
        self.races().inspect(|races| _ = races.settle(self));
        let word = Place { pe: 0, offset: map::REPORTER };
        self.fetch(Site::here(Site::REPORT), word, Atomic::new(Op::Swap, Kind::U64, 1)) == 0
    }

    pub fn start_service(&self) -> Result<JoinHandle<()>> {
        let pe = self.clone();
        let serve = move || pe.without_unwinding(Site::here("the service thread"), || pe.serve());
        thread::spawn("pgas-service", serve).or_cannot("start a thread")
    }
}
