//! Loading libfabric, once.
#![allow(unsafe_code)]

use crate::error::{Error, Result};
use crate::limits::{self, Limit};
use crate::os::environment;
use crate::os::library::{Library, text};
use crate::settings::Settings;
use pgas_libfabric_sys::*;
use std::sync::OnceLock;

/// The functions that are real symbols. The rest are reached through objects' tables.
pub(super) struct Functions {
    pub version: fi_version,
    pub getinfo: fi_getinfo,
    pub dupinfo: fi_dupinfo,
    pub freeinfo: fi_freeinfo,
    pub fabric: fi_fabric,
    strerror: fi_strerror,
}

impl Functions {
    pub fn get(settings: &Settings) -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Functions, String>> = OnceLock::new();
        let path = settings.libfabric.as_deref().unwrap_or("libfabric.so.1");
        LOADED.get_or_init(|| Self::load(path)).as_ref().map_err(|cause| {
            // The loader gives no error number.
            let limit = match cause.contains("Too many open files") {
                true => Some(Limit::OpenFiles),
                false => Limit::on_memory(limits::TIGHT).filter(|_| !cause.contains("No such file")),
            };
            if let Some(limit) = limit {
                return Error::network(format!("cannot load libfabric: {cause}{}", limit.advice()));
            }
            Error::network(format!(
                "a job on several nodes needs libfabric 1.15 or later, which cannot be loaded: {cause}. Install it \
                 (Debian and Ubuntu: `apt install libfabric1`), or set PGAS_LIBFABRIC to its path."
            ))
        })
    }

    fn load(path: &str) -> Result<Self, String> {
        let library = Library::open(path, libc::RTLD_LOCAL)?;
        // SAFETY: these are the functions' types at these symbol versions, which later releases keep.
        let functions = unsafe {
            Self {
                version: library.function(c"fi_version", Some(c"FABRIC_1.0"))?,
                strerror: library.function(c"fi_strerror", Some(c"FABRIC_1.0"))?,
                fabric: library.function(c"fi_fabric", Some(c"FABRIC_1.1"))?,
                getinfo: library.function(c"fi_getinfo", Some(c"FABRIC_1.3"))?,
                dupinfo: library.function(c"fi_dupinfo", Some(c"FABRIC_1.3"))?,
                freeinfo: library.function(c"fi_freeinfo", Some(c"FABRIC_1.3"))?,
            }
        };
        // SAFETY: it has no precondition.
        let new_enough = unsafe { (functions.version)() } >= OLDEST_API;
        if new_enough {
            Ok(functions)
        } else {
            Err(format!("{path} is version {}", functions.version_text()))
        }
    }

    /// The API version to ask for. Below 1.18, `efa` does not use the RDMA of its older adapters.
    pub fn api(&self) -> u32 {
        // SAFETY: it has no precondition.
        unsafe { (self.version)() }.min(NEWEST_API)
    }

    pub fn version_text(&self) -> String {
        // SAFETY: it has no precondition.
        let version = unsafe { (self.version)() };
        format!("{}.{}", version >> 16, version & 0xffff)
    }

    pub fn describe(&self, code: i32) -> String {
        // SAFETY: it gives a static C string for any code.
        unsafe { text((self.strerror)(code.abs())) }
    }

    /// Turns a negative result of `call` into an error.
    pub fn check(&self, call: &str, result: i32) -> Result<()> {
        if result < 0 {
            // libfabric says "try again" for reasons of its own, which no limit is behind.
            let advice = if result == -FI_EAGAIN { String::new() } else { limits::advice(-result) };
            Err(Error::network(format!("{call} failed: {}{advice}", self.describe(result))))
        } else {
            Ok(())
        }
    }
}

/// Whether libfabric can be loaded.
pub(crate) fn is_installed(settings: &Settings) -> bool {
    Functions::get(settings).is_ok()
}

/// Sets what only the environment can set, unless the user has.
///
/// libfabric reads these once, as it loads, so there is no second try with other sizes.
pub(crate) fn size_queues(pes: usize) {
    let is_shared = std::env::var_os("FI_OFI_RXM_USE_SRX").is_none();
    let receives = if is_shared { (2 * pes).clamp(128, 1024) } else { 128 }.to_string();
    let universe = if is_shared { 120 } else { (2 * pes).max(120) }.to_string();
    let mut changes = vec![
        // By default `ofi_rxm` has a receive queue for each connection, with 16 KiB for each entry.
        ("FI_OFI_RXM_USE_SRX", Some("1")),
        ("FI_OFI_RXM_MSG_RX_SIZE", Some(&*receives)),
        // Its completion queue has 128 entries times this, or 256 without a shared receive queue. Adapters limit that, some
        // to 32,767. With a shared queue, what can complete at once does not grow with the number of peers.
        ("FI_UNIVERSE_SIZE", Some(&*universe)),
        // By default it answers a request for a connection up to 10 ms late.
        ("FI_OFI_RXM_CM_PROGRESS_INTERVAL", Some("1000")),
        // A library that Debian's libfabric loads would take over SIGTERM for a moment, also on the program's other threads.
        ("IPATH_NO_BACKTRACE", Some("1")),
    ];
    changes.retain(|(name, _)| std::env::var_os(name).is_none());
    environment::amend(&changes);
}
