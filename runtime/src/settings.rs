//! Every `PGAS_*` variable, in one table.

use crate::error::{Error, Result};
use crate::units::Bytes;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// The most PEs that our own launcher starts.
pub const MAX_LAUNCHED_PES: usize = 4096;
/// The most threads that share one copy.
pub(crate) const MAX_COPY_THREADS: usize = 16;

/// The settings of one PE.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub(crate) pes: Option<usize>,
    pub(crate) nodes: Option<usize>,
    pub(crate) provider: Option<String>,
    pub(crate) iface: Option<String>,
    pub(crate) libfabric: Option<String>,
    pub(crate) pmix: Option<String>,
    pub(crate) heap_size: Option<u64>,
    pub(crate) stall: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) tuning: Option<String>,
    pub(crate) copy: CopyPolicy,
    pub(crate) stats: bool,
    pub(crate) profile: bool,
    pub(crate) trace: Option<PathBuf>,
    trace_size: Option<u64>,
    pub(crate) races: bool,
    pub(crate) check_limit: Option<usize>,
    /// No variable sets it.
    pub(crate) language: Language,
    pub(crate) test_strict: bool,
    pub(crate) forced: Forced,
    /// The `PGAS_*` variables that are set and mean nothing.
    unknown: Vec<String>,
}

/// Restrictions of hardware providers, imposed on whichever provider is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Forced {
    pub direct: bool,
    pub nic_atomics: bool,
    pub few_atomics: bool,
    pub short_transfers: bool,
    pub mr_local: bool,
    pub mr_allocated: bool,
    pub mr_virt_addr: bool,
    pub mr_prov_key: bool,
}

/// The value of `PGAS_COPY`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CopyPolicy {
    /// The calling thread copies alone.
    None,
    /// This many threads, or one for each of the node's cores, whatever the other PEs do.
    Constant(Option<usize>),
    /// Each PE has cores of its own.
    #[default]
    Static,
    /// The cores go to the PEs that have copied most of late.
    Speculative,
}

/// Whose rules of ordering the program goes by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    Rust,
    /// OpenSHMEM's.
    C,
}

impl FromStr for CopyPolicy {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let text = text.to_ascii_lowercase();
        match text.split_once([':', '=']).map_or((&*text, None), |(name, count)| (name.trim(), Some(count))) {
            ("none", None) => Ok(Self::None),
            ("constant", None) => Ok(Self::Constant(None)),
            ("constant", Some(count)) => match count.trim().parse() {
                Ok(count @ 1..=MAX_COPY_THREADS) => Ok(Self::Constant(Some(count))),
                _ => Err(()),
            },
            ("static", None) => Ok(Self::Static),
            ("speculative", None) => Ok(Self::Speculative),
            _ => Err(()),
        }
    }
}

/// One variable.
pub struct Variable {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub meaning: &'static str,
    takes: &'static str,
    apply: fn(&mut Settings, &str) -> Option<()>,
}

/// Every variable that a user may set.
pub const VARIABLES: &[Variable] = &[
    Variable {
        name: "PGAS_PES",
        meaning: "with no launcher, start this many PEs on this host (default: 1)",
        takes: "a whole number from 1 to 4096",
        apply: |s, text| count(text).filter(|&n| n <= MAX_LAUNCHED_PES).map(|n| s.pes = Some(n)),
    },
    Variable {
        name: "PGAS_NODES",
        meaning: "treat each host's PEs as this many nodes, joined by libfabric (default: 1)",
        takes: "a whole number from 1 up",
        apply: |s, text| count(text).map(|n| s.nodes = Some(n)),
    },
    Variable {
        name: "PGAS_HEAP_SIZE",
        meaning: "the most that one PE's arrays may take (default: what the node has)",
        takes: "a size such as 512M or 2GiB",
        apply: |s, text| text.parse().ok().map(|Bytes(cap)| s.heap_size = Some(cap)),
    },
    Variable {
        name: "PGAS_PROVIDER",
        meaning: "the libfabric provider (default: hardware if there is any, else TCP)",
        takes: "a provider's name",
        apply: |s, text| name(&mut s.provider, text),
    },
    Variable {
        name: "PGAS_IFACE",
        meaning: "the network interface (default: loopback on one host, else the provider's first)",
        takes: "an interface's name",
        apply: |s, text| name(&mut s.iface, text),
    },
    Variable {
        name: "PGAS_LIBFABRIC",
        meaning: "the path of libfabric (default: libfabric.so.1)",
        takes: "a path",
        apply: |s, text| name(&mut s.libfabric, text),
    },
    Variable {
        name: "PGAS_PMIX",
        meaning: "the path of the PMIx library (default: libpmix.so.2, or the one beside the launcher)",
        takes: "a path",
        apply: |s, text| name(&mut s.pmix, text),
    },
    Variable {
        name: "PGAS_STALL",
        meaning: "seconds of waiting before a stall is reported (default: 60)",
        takes: "a number of seconds above 0",
        apply: |s, text| seconds(text).map(|time| s.stall = Some(time)),
    },
    Variable {
        name: "PGAS_TIMEOUT",
        meaning: "seconds of waiting before the job is ended (default: never)",
        takes: "a number of seconds above 0",
        apply: |s, text| seconds(text).map(|time| s.timeout = Some(time)),
    },
    Variable {
        name: "PGAS_TUNING",
        meaning: "a file from `pgas logp measure` by which to choose algorithms (default: built-in figures)",
        takes: "a path",
        apply: |s, text| name(&mut s.tuning, text),
    },
    Variable {
        name: "PGAS_COPY",
        meaning: "how the cores of a node are shared out for large copies (default: static)",
        takes: "none, constant, constant:THREADS with up to 16, static or speculative",
        apply: |s, text| text.parse().ok().map(|policy| s.copy = policy),
    },
    Variable {
        name: "PGAS_STATS",
        meaning: "print each PE's operation and byte counts at exit (default: 0)",
        takes: "1 or 0",
        apply: |s, text| switch(text).map(|on| s.stats = on),
    },
    Variable {
        name: "PGAS_PROFILE",
        meaning: "print at exit where the job's time and traffic went (default: 0)",
        takes: "1 or 0",
        apply: |s, text| switch(text).map(|on| s.profile = on),
    },
    Variable {
        name: "PGAS_TRACE",
        meaning: "write the job's timeline to this file, for Perfetto and `pgas report` (default: none)",
        takes: "the path of a file, such as job.pftrace",
        // A switch is a mistake, and the program may change its directory.
        apply: |s, text| {
            std::path::absolute(text).ok().filter(|_| switch(text).is_none()).map(|path| s.trace = Some(path))
        },
    },
    Variable {
        name: "PGAS_TRACE_SIZE",
        meaning: "the memory for one PE's events in a trace (default: 16M, or 256M among all PEs)",
        takes: "a size from 8K up, such as 64M",
        apply: |s, text| {
            text.parse().ok().filter(|size: &Bytes| size.0 >= 8 << 10).map(|size| s.trace_size = Some(size.0))
        },
    },
    Variable {
        name: "PGAS_CHECK",
        meaning: "with races, report data races and fail if there are any (default: none)",
        takes: "races or none",
        apply: |s, text| match text.trim_matches(['"', '\'']).to_ascii_lowercase().as_str() {
            check @ ("races" | "none") => {
                s.races = check == "races";
                Some(())
            }
            _ => None,
        },
    },
    Variable {
        name: "PGAS_CHECK_LIMIT",
        meaning: "how many ranges of memory the check for races keeps before it stops (default: 4000000)",
        takes: "a whole number from 1 up",
        apply: |s, text| count(text).map(|n| s.check_limit = Some(n)),
    },
    Variable {
        name: "PGAS_TEST_STRICT",
        meaning: "fail a #[pgas::test] that needs libfabric when there is none, and do not skip it (default: 0)",
        takes: "1 or 0",
        apply: |s, text| switch(text).map(|on| s.test_strict = on),
    },
    Variable {
        name: "PGAS_NET_FORCE",
        meaning: "for testing: impose restrictions of hardware providers (default: none)",
        takes: "a list from direct, nic_atomics, few_atomics, short_transfers, mr_local, mr_allocated, \
                mr_virt_addr and mr_prov_key",
        apply: |s, text| {
            text.split(',').try_for_each(|word| s.forced.flag(word.trim()).map(|flag| *flag = true))
        },
    },
];

/// Variables that the runtime sets for its own child processes start with this.
const INTERNAL: &str = "PGAS_INTERNAL_";

impl Settings {
    /// Reads the environment. An empty value counts as unset.
    pub fn from_env() -> Result<Self> {
        Self::parse(std::env::vars_os())
    }

    fn parse(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            match VARIABLES.iter().find(|variable| variable.name == name) {
                Some(_) if value.trim().is_empty() => {}
                Some(&Variable { name, takes, apply, .. }) => apply(&mut settings, value.trim())
                    .ok_or_else(|| Error::Setting { name, value: value.into_owned(), takes })?,
                None if name.starts_with("PGAS_") && !name.starts_with(INTERNAL) => {
                    settings.unknown.push(name.into())
                }
                None => {}
            }
        }
        Ok(settings)
    }

    /// How long a wait lasts before it is reported.
    pub(crate) fn stall_time(&self) -> Duration {
        self.stall.unwrap_or(Duration::from_secs(60))
    }

    /// Whether the PEs record what they do.
    pub(crate) fn is_profiled(&self) -> bool {
        self.profile || self.trace.is_some()
    }

    /// The bytes that each of so many PEs has for events. One PE holds them all in the end.
    pub(crate) fn trace_size(&self, pes: usize) -> u64 {
        self.trace_size.unwrap_or(((256 << 20) / pes as u64).clamp(8 << 10, 16 << 20))
    }

    /// Warns on standard error of each `PGAS_*` variable that means nothing.
    pub fn warn_of_unknown(&self) {
        for name in &self.unknown {
            let known: Vec<&str> = VARIABLES.iter().map(|variable| variable.name).collect();
            eprintln!("pgas: warning: {name} is not a setting. The settings are {}.", known.join(", "));
        }
    }
}

impl Forced {
    fn flag(&mut self, name: &str) -> Option<&mut bool> {
        Some(match name {
            "direct" => &mut self.direct,
            "nic_atomics" => &mut self.nic_atomics,
            "few_atomics" => &mut self.few_atomics,
            "short_transfers" => &mut self.short_transfers,
            "mr_local" => &mut self.mr_local,
            "mr_allocated" => &mut self.mr_allocated,
            "mr_virt_addr" => &mut self.mr_virt_addr,
            "mr_prov_key" => &mut self.mr_prov_key,
            _ => return None,
        })
    }
}

fn count(text: &str) -> Option<usize> {
    text.parse().ok().filter(|&n| n > 0)
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds: f64 = text.trim_end_matches('s').trim_end().parse().ok()?;
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(1e12)))
}

fn name(setting: &mut Option<String>, text: &str) -> Option<()> {
    *setting = Some(text.to_owned());
    Some(())
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> Result<Settings> {
        Settings::parse(pairs.iter().map(|&(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn stray_white_space_and_empty_values_do_no_harm() {
        let settings = parse(&[("PGAS_PES", " 4\r"), ("PGAS_NODES", ""), ("PGAS_STATS", "Yes")]).unwrap();
        assert_eq!((settings.pes, settings.nodes, settings.stats), (Some(4), None, true));
    }

    #[test]
    fn a_bad_value_names_the_variable_and_what_it_takes() {
        for value in ["0", "-1", "four", "2.5", "4097"] {
            let message = parse(&[("PGAS_PES", value)]).unwrap_err().to_string();
            assert_eq!(
                message,
                format!("PGAS_PES={value:?} is not valid: it takes a whole number from 1 to 4096")
            );
        }
    }

    #[test]
    fn only_unknown_pgas_variables_are_noted() {
        let settings = parse(&[("PGAS_PE", "4"), ("PGAS_INTERNAL_PARENT", "x"), ("HOME", "/")]).unwrap();
        assert_eq!(settings.unknown, ["PGAS_PE"]);
    }

    #[test]
    fn a_policy_is_read_as_people_type_it() {
        assert_eq!("STATIC".parse(), Ok(CopyPolicy::Static));
        assert_eq!("constant = 3".parse(), Ok(CopyPolicy::Constant(Some(3))));
        assert_eq!(
            ["constant:0", "constant:17", "static:2", "fast"].map(str::parse::<CopyPolicy>),
            [Err(()); 4]
        );
    }
}
