//! Choosing a provider and an adapter.

use super::info::Info;
use super::library::Functions;
use super::provider::{AtomicSupport, Provider, ProviderKind};
use crate::error::{Error, Result};
use crate::os::{checkers, numa};
use crate::settings::Settings;
use crate::transport::Locality;
use std::net::IpAddr;

/// What `choose` goes by.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    provider: &'a str,
    interface: &'a str,
    /// The network that the interface is on, and its link's speed.
    fabric: (&'a str, usize),
    numa_node: Option<usize>,
    ip: Option<IpAddr>,
}

impl<'a> Candidate<'a> {
    pub fn all(offers: &'a [Info]) -> Vec<Self> {
        let candidate = |offer: &'a Info| Self {
            provider: &offer.provider,
            interface: &offer.interface,
            fabric: (&offer.fabric.0, offer.fabric.1),
            numa_node: offer.pci.as_deref().and_then(numa::node_of_device),
            ip: offer.ip,
        };
        offers.iter().map(candidate).collect()
    }

    /// `ofi_rxd` crashes in our tests.
    fn is_usable(&self) -> bool {
        !self.provider.ends_with("ofi_rxd")
    }

    fn kind(&self) -> ProviderKind {
        Provider::named(self.provider).kind
    }
}

/// The best candidate's index, and why it is the best.
fn best(
    candidates: &[Candidate<'_>],
    settings: &Settings,
    locality: &Locality,
) -> Option<(usize, &'static str)> {
    let (named, one_host) = (settings.provider.as_deref().map(str::to_ascii_lowercase), locality.one_host);
    // Such settings, of an interface or of ports, must not be ignored.
    let tunes_tcp = std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"FI_TCP_"));
    let fits = |candidate: &Candidate<'_>| {
        let provider = match named.as_deref() {
            Some(name) => candidate.provider == name || candidate.provider.split(';').next() == Some(name),
            // Bare `net` loses blocks for each endpoint and connection, for which a checker would blame the program.
            None if candidate.provider == "net" && checkers::looks_for_leaks() => false,
            None if candidate.provider.starts_with("net") => !tunes_tcp,
            None => {
                matches!(candidate.kind(), ProviderKind::Hardware | ProviderKind::Tcp)
                    && !candidate.provider.contains("mrail")
            }
        };
        let row = Provider::named(candidate.provider);
        let provider = provider && !(row.atomics == AtomicSupport::None && row.does_atomics(settings.forced));
        let interface = match (&settings.iface, candidate.ip) {
            (Some(name), _) => candidate.interface == name,
            (None, Some(ip)) => ip.is_loopback() == one_host,
            (None, None) => !one_host || named.is_some(),
        };
        candidate.is_usable()
            && provider
            && interface
            && (one_host || candidate.kind() != ProviderKind::SharedMemory)
    };
    let rank = |index: &usize| {
        (Provider::rank(candidates[*index].provider), candidates[*index].ip.is_some_and(|ip| ip.is_ipv6()))
    };
    let mut fitting: Vec<usize> = (0..candidates.len()).filter(|&index| fits(&candidates[index])).collect();
    let first = fitting.iter().copied().min_by_key(rank)?;
    let is_hardware = candidates[first].kind() == ProviderKind::Hardware;
    // Adapters of other networks might not reach the peers, and a slower one is there for something else.
    let is_alike = |candidate: &Candidate<'_>| {
        is_hardware
            && (candidate.provider, candidate.fabric)
                == (candidates[first].provider, candidates[first].fabric)
    };
    fitting.retain(|index| *index == first || rank(index) == rank(&first) && is_alike(&candidates[*index]));
    let reason = match () {
        () if named.is_some() => "PGAS_PROVIDER names it",
        () if settings.iface.is_some() => "it is the best on the interface that PGAS_IFACE names",
        () if one_host => "a job on one host stays on loopback",
        () if is_hardware => "it is the best hardware provider",
        () => "there is no hardware provider",
    };
    Some((nearest(candidates, fitting, locality), reason))
}

/// Deals the adapters on the PE's NUMA nodes round the PEs there, or all if those have none.
fn nearest(candidates: &[Candidate<'_>], mut adapters: Vec<usize>, locality: &Locality) -> usize {
    adapters.sort_by_key(|&index| candidates[index].interface);
    adapters.dedup_by_key(|index| candidates[*index].interface);
    let is_near =
        |index: &usize| candidates[*index].numa_node.is_some_and(|node| locality.numa_nodes.contains(&node));
    if adapters.iter().any(is_near) {
        adapters.retain(is_near);
    }
    adapters[locality.index % adapters.len()]
}

/// Each usable provider, with its interfaces.
pub(super) fn list(candidates: &[Candidate<'_>]) -> Vec<String> {
    let mut providers: Vec<(&str, Vec<&str>)> = Vec::new();
    for candidate in candidates.iter().filter(|candidate| candidate.is_usable()) {
        match providers.iter_mut().find(|(provider, _)| *provider == candidate.provider) {
            Some((_, interfaces)) if interfaces.contains(&candidate.interface) => {}
            Some((_, interfaces)) => interfaces.push(candidate.interface),
            None => providers.push((candidate.provider, vec![candidate.interface])),
        }
    }
    providers.iter().map(|(provider, interfaces)| format!("{provider} ({})", interfaces.join(", "))).collect()
}

/// The RDMA adapters that the kernel has.
fn rdma_devices() -> Vec<String> {
    let classes = ["infiniband", "cxi"].map(|class| std::fs::read_dir(format!("/sys/class/{class}")));
    let devices = classes.into_iter().flatten().flatten().flatten();
    devices.map(|device| device.file_name().to_string_lossy().into_owned()).collect()
}

/// The warning for a job that runs on TCP although nobody asked for that, on a host with these RDMA `devices`.
fn fallback(devices: &[String], candidates: &[Candidate<'_>]) -> Option<String> {
    let passed_over =
        candidates.iter().find(|other| other.is_usable() && other.kind() == ProviderKind::Hardware);
    let reason = match (std::env::var("FI_PROVIDER"), passed_over) {
        (Ok(list), _) => format!("FI_PROVIDER={list} hides other providers"),
        (_, Some(other)) => format!("its provider, {}, is used only if PGAS_PROVIDER names it", other.provider),
        _ => "libfabric offers no provider for it. Check that libfabric is built with one, that the adapter's \
              library is installed (`ibverbs-providers` on Debian), that its port is up, and that it has an IP address"
            .to_owned(),
    };
    let devices = Some(devices.join(", ")).filter(|devices| !devices.is_empty())?;
    Some(format!(
        "the job runs on TCP although this host has RDMA ({devices}): {reason}. PGAS_PROVIDER=tcp accepts that."
    ))
}

pub(super) struct Chosen {
    pub offer: Info,
    pub reason: &'static str,
    pub fallback: Option<String>,
}

pub(super) fn choose(settings: &Settings, locality: &Locality) -> Result<Chosen> {
    let (call, one_host) = (Functions::get(settings)?, locality.one_host);
    let mut offers = Info::all(call, None)?;
    if one_host && best(&Candidate::all(&offers), settings, locality).is_none() {
        // A provider's own setting, such as FI_TCP_IFACE, can hide loopback from the list.
        offers.extend(Info::all(call, Some(c"127.0.0.1"))?);
    }
    let candidates = Candidate::all(&offers);
    if let Some((index, reason)) = best(&candidates, settings, locality) {
        let is_free = !one_host && settings.provider.is_none() && settings.iface.is_none();
        let fallback = (is_free && candidates[index].kind() == ProviderKind::Tcp)
            .then(|| fallback(&rdma_devices(), &candidates))
            .flatten();
        return Ok(Chosen { offer: offers.swap_remove(index).refine(settings.forced)?, reason, fallback });
    }
    let provider =
        settings.provider.as_ref().map_or("provider".to_owned(), |name| format!("PGAS_PROVIDER={name}"));
    let interface = match &settings.iface {
        Some(name) => format!("PGAS_IFACE={name}"),
        None => if one_host { "loopback" } else { "an interface that reaches other hosts" }.to_owned(),
    };
    let usable = Some(list(&candidates).join(", ")).filter(|list| !list.is_empty());
    Err(Error::network(format!(
        "libfabric has no {provider} with reliable endpoints, messages, RMA and atomics on {interface}. Usable \
         providers and interfaces: {}.",
        usable.as_deref().unwrap_or("none (is FI_PROVIDER set?)")
    )))
}

#[cfg(test)]
mod tests;
