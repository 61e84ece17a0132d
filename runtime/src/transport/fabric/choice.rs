//! Choosing a provider and an interface.

use super::info::Info;
use super::library::Functions;
use super::{BARE, NET, SOFTWARE, TCP};
use crate::error::{Error, Result};
use crate::os::checkers;
use crate::settings::Settings;
use std::net::IpAddr;

/// What `choose` goes by.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    provider: &'a str,
    interface: &'a str,
    ip: Option<IpAddr>,
}

impl<'a> Candidate<'a> {
    fn all(offers: &'a [Info]) -> Vec<Self> {
        offers
            .iter()
            .map(|offer| Self { provider: &offer.provider, interface: &offer.interface, ip: offer.ip })
            .collect()
    }

    /// `ofi_rxd` crashes in our tests.
    fn is_usable(&self) -> bool {
        !self.provider.ends_with("ofi_rxd")
    }

    /// Whether it works through shared memory, and so cannot reach another host.
    fn is_local(&self) -> bool {
        matches!(self.provider, "shm" | "sm2")
    }

    fn is_hardware(&self) -> bool {
        !SOFTWARE.contains(&self.provider) && !self.is_local() && !self.provider.contains("mrail")
    }
}

/// The best candidate's index, and why it is the best.
fn best(candidates: &[Candidate<'_>], settings: &Settings, one_host: bool) -> Option<(usize, &'static str)> {
    let named = settings.provider.as_deref().map(str::to_ascii_lowercase);
    // Such settings, of an interface or of ports, must not be ignored.
    let tunes_tcp = std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"FI_TCP_"));
    let fits = |candidate: &Candidate<'_>| {
        let provider = match named.as_deref() {
            Some(name) => candidate.provider == name || candidate.provider.split(';').next() == Some(name),
            // Bare `net` loses blocks for each endpoint and connection, for which a checker would blame the program.
            None if candidate.provider == "net" && checkers::looks_for_leaks() => false,
            None if candidate.provider.starts_with("net") => !tunes_tcp,
            None => matches!(candidate.provider, TCP | "tcp") || candidate.is_hardware(),
        };
        let has_atomics = !BARE.contains(&candidate.provider);
        let provider = provider && (has_atomics || !(settings.forced.direct || settings.forced.nic_atomics));
        let interface = match (&settings.iface, candidate.ip) {
            (Some(name), _) => candidate.interface == name,
            (None, Some(ip)) => ip.is_loopback() == one_host,
            (None, None) => !one_host || named.is_some(),
        };
        candidate.is_usable() && provider && interface && (one_host || !candidate.is_local())
    };
    let rank = |c: &Candidate<'_>| {
        let software = ["tcp", "net", NET, TCP].iter().position(|&name| name == c.provider).unwrap_or(4);
        (!c.is_hardware(), software, c.ip.is_some_and(|ip| ip.is_ipv6()))
    };
    let (index, chosen) =
        candidates.iter().enumerate().filter(|(_, c)| fits(c)).min_by_key(|(_, c)| rank(c))?;
    let reason = match () {
        () if named.is_some() => "PGAS_PROVIDER names it",
        () if settings.iface.is_some() => "it is the best on the interface that PGAS_IFACE names",
        () if one_host => "a job on one host stays on loopback",
        () if chosen.is_hardware() => "it is the first hardware provider",
        () => "there is no hardware provider",
    };
    Some((index, reason))
}

/// Each usable provider, with its interfaces.
fn list(candidates: &[Candidate<'_>]) -> Vec<String> {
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

/// The offer to use, and why.
pub(super) fn choose(settings: &Settings, one_host: bool) -> Result<(Info, &'static str)> {
    let call = Functions::get(settings)?;
    let mut offers = Info::all(call, None)?;
    if one_host && best(&Candidate::all(&offers), settings, one_host).is_none() {
        // A provider's own setting, such as FI_TCP_IFACE, can hide loopback from the list.
        offers.extend(Info::all(call, Some(c"127.0.0.1"))?);
    }
    let candidates = Candidate::all(&offers);
    if let Some((index, reason)) = best(&candidates, settings, one_host) {
        return Ok((offers.swap_remove(index), reason));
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

/// What `pgas info` says of the network.
pub struct Survey {
    /// libfabric's version.
    pub version: String,
    /// Each usable provider, with its interfaces.
    pub providers: Vec<String>,
    /// The choice for a job on one host, and the reason.
    pub one_host: Result<String>,
    /// The same for a job on several.
    pub several_hosts: Result<String>,
}

/// Loads libfabric and asks what it offers. No endpoint is opened.
pub fn survey(settings: &Settings) -> Result<Survey> {
    let call = Functions::get(settings)?;
    let explain = |one_host| {
        choose(settings, one_host).map(|(offer, why)| {
            let is_net = offer.provider.starts_with("net");
            let alias = if is_net { ". Later versions of libfabric call this provider tcp." } else { "" };
            format!("{} on {}, because {why}{alias}", offer.provider, offer.interface)
        })
    };
    let providers = list(&Candidate::all(&Info::all(call, None)?));
    Ok(Survey {
        version: call.version_text(),
        providers,
        one_host: explain(true),
        several_hosts: explain(false),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The choice among offers as a cluster node makes them.
    fn choice(skip: usize, settings: &Settings, one_host: bool) -> Option<String> {
        let offers = [
            ("verbs;ofi_rxd", "mlx5_0-dgram", ""),
            ("verbs;ofi_rxm", "mlx5_0", "198.51.100.1"),
            ("cxi", "cxi0", ""),
            ("sockets", "eth0", "192.0.2.1"),
            ("tcp;ofi_rxm", "eth1", "fe80::1"),
            ("tcp;ofi_rxm", "eth0", "192.0.2.1"),
            ("tcp;ofi_rxm", "lo", "127.0.0.1"),
            ("shm", "shm", ""),
        ]
        .map(|(provider, interface, ip)| Candidate { provider, interface, ip: ip.parse().ok() });
        let chosen = offers[skip + best(&offers[skip..], settings, one_host)?.0];
        Some(format!("{} {}", chosen.provider, chosen.interface))
    }

    #[test]
    fn hardware_comes_first_and_then_tcp() {
        let chosen = [0, 2, 3].map(|skip| choice(skip, &Settings::default(), false).unwrap());
        assert_eq!(chosen, ["verbs;ofi_rxm mlx5_0", "cxi cxi0", "tcp;ofi_rxm eth0"]);
    }

    #[test]
    fn the_newer_tcp_is_preferred_unless_the_older_is_named() {
        let offers = [TCP, NET].map(|provider| Candidate {
            provider,
            interface: "lo",
            ip: Some([127, 0, 0, 1].into()),
        });
        let mut settings = Settings::default();
        assert_eq!(best(&offers, &settings, true).unwrap().0, 1);
        settings.provider = Some("tcp".into());
        assert_eq!(best(&offers, &settings, true).unwrap().0, 0);
    }

    #[test]
    fn tcp_goes_without_rxm_unless_the_provider_must_do_atomics() {
        let ip = Some([127, 0, 0, 1].into());
        let offers = [TCP, NET, "net"].map(|provider| Candidate { provider, interface: "lo", ip });
        let mut settings = Settings::default();
        assert_eq!(best(&offers, &settings, true).unwrap().0, 2);
        settings.forced.direct = true;
        assert_eq!(best(&offers, &settings, true).unwrap().0, 1);
    }

    #[test]
    fn one_host_stays_on_loopback() {
        assert_eq!(choice(0, &Settings::default(), true).unwrap(), "tcp;ofi_rxm lo");
        let mut settings = Settings::default();
        settings.provider = Some("sockets".into());
        assert_eq!(choice(0, &settings, true), None);
    }

    #[test]
    fn shared_memory_is_not_used_between_hosts() {
        let mut settings = Settings::default();
        settings.provider = Some("shm".into());
        assert_eq!(
            [true, false].map(|one_host| choice(0, &settings, one_host)),
            [Some("shm shm".into()), None]
        );
    }

    #[test]
    fn a_misspelt_name_does_not_fall_back() {
        let mut settings = Settings::default();
        settings.iface = Some("eht0".into());
        assert_eq!(choice(0, &settings, false), None);
        (settings.iface, settings.provider) = (None, Some("TCP".into()));
        assert_eq!(choice(0, &settings, false).unwrap(), "tcp;ofi_rxm eth0");
    }
}
