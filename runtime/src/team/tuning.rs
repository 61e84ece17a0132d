//! `PGAS_TUNING`. Only PE 0's setting counts and only PE 0 reads the file, so all PEs get the same model.

use crate::call;
use crate::error::{Error, Result};
use crate::logp::Model;
use crate::memory::racy::{Sink, Source};
use crate::settings::Settings;
use crate::team::Team;
use crate::team::communicator::Communicator;
use std::sync::OnceLock;

pub(crate) struct Tuning {
    /// Whether PE 0 has read a model. On PE 0, that model.
    is_due: bool,
    read: Option<Model>,
    /// The model that all PEs have.
    shared: OnceLock<Model>,
}

impl Tuning {
    /// On PE 0, the model that the setting names.
    pub fn read(settings: &Settings, rank: usize) -> Result<Option<Model>> {
        let model = settings.tuning.as_ref().filter(|_| rank == 0).map(Model::load);
        model.transpose().map_err(|cause| Error::logp(format!("PGAS_TUNING: {cause}")))
    }

    pub fn new(is_due: bool, read: Option<Model>) -> Self {
        Self { is_due, read, shared: OnceLock::new() }
    }
}

/// Hands out the model that PE 0 has read, if it has. Collective.
pub(crate) fn share(world: &mut Team) {
    let pe = world.as_ref().0.pe.clone();
    if pe.tuning.is_due {
        tune(world, pe.tuning.read.as_ref());
    }
}

/// Has the whole job choose its algorithms by the `model` that PE 0 gives. Collective, and it must come before the first
/// choice.
pub fn tune(world: &mut Team, model: Option<&Model>) {
    world.collective(call!("!read PGAS_TUNING"), |comm, _| {
        let (rank, mut text) =
            (comm.rank(), model.map_or(Vec::new(), |model| model.to_string().into_bytes()));
        comm.block_on(async {
            // Down a binary tree.
            if let Some(parent) = rank.checked_sub(1).map(|rank| rank / 2) {
                text = vec![0; comm.receive_value(parent).await];
                comm.receive(parent, Sink::new(&mut text)).await;
            }
            for child in 2 * rank + 1..comm.size().min(2 * rank + 3) {
                comm.send(child, Source::of(&text.len())).await;
                comm.send(child, Source::new(&text)).await;
            }
        });
        let model = String::from_utf8_lossy(&text).parse().expect("PE 0 gives a model");
        comm.pe().tuning.shared.set(model).expect("a job is tuned once");
    });
}

impl Communicator {
    /// The model that the job is tuned by.
    pub fn tuning(&self) -> Option<&Model> {
        self.pe().tuning.shared.get()
    }

    /// Whether the job has several nodes, even if this team has not.
    pub fn job_spans_nodes(&self) -> bool {
        self.pe().net.is_some()
    }
}
