//! What `pgas info` says of the network.

use super::choice::{Candidate, Chosen, choose, list};
use super::info::Info;
use super::library::Functions;
use crate::error::Result;
use crate::os::{cpus, numa};
use crate::settings::Settings;
use crate::transport::Locality;

/// What libfabric offers, and what a job would take.
pub struct Survey {
    /// libfabric's version.
    pub version: String,
    /// Each usable provider, with its interfaces.
    pub providers: Vec<String>,
    /// The choice for a job on one host.
    pub one_host: Result<Choice>,
    /// The same for a job on several.
    pub several_hosts: Result<Choice>,
}

/// A provider on an interface.
pub struct Choice {
    /// Their names, and the reason.
    pub summary: String,
    /// How it is used, as subjects and facts.
    pub facts: Vec<(&'static str, String)>,
}

impl Choice {
    fn new(Chosen { offer, reason, fallback }: Chosen) -> Self {
        let is_net = offer.provider.starts_with("net");
        let alias = if is_net { ". Later versions of libfabric call this provider tcp." } else { "" };
        let modes = Some(offer.modes().join(", ")).filter(|modes| !modes.is_empty());
        let mut facts = offer.row.describe(offer.traits()).to_vec();
        facts.push(("modes", modes.unwrap_or("none".into())));
        facts.extend(fallback.map(|warning| ("warning", warning)));
        Self { summary: format!("{} on {}, because {reason}{alias}", offer.provider, offer.interface), facts }
    }
}

/// Loads libfabric and asks what it offers. No endpoint is opened.
pub fn survey(settings: &Settings) -> Result<Survey> {
    let call = Functions::get(settings)?;
    let explain = |one_host| {
        let numa_nodes = numa::Nodes::read().of(&cpus::allowed());
        choose(settings, &Locality { one_host, numa_nodes, index: 0 }).map(Choice::new)
    };
    Ok(Survey {
        version: call.version_text(),
        providers: list(&Candidate::all(&Info::all(call, None)?)),
        one_host: explain(true),
        several_hosts: explain(false),
    })
}
