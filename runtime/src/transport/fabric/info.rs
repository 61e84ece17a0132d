//! Asking libfabric which providers and interfaces can do what the runtime needs.
#![allow(unsafe_code)]

use super::library::Functions;
use super::provider::{AtomicSupport, Delivery, Provider, ProviderKind};
use crate::error::{Error, Result};
use crate::os::library::text;
use crate::settings::Forced;
use crate::transport::{MAX_MESSAGE, Traits, WriteOrder};
use pgas_libfabric_sys::*;
use std::ffi::{CStr, c_int};
use std::net::{IpAddr, SocketAddr};
use std::ptr::{null, null_mut};

/// The rules of registration, and the modes, that we can follow.
const RULES: [(c_int, &str); 5] = [
    (FI_MR_LOCAL, "FI_MR_LOCAL"),
    (FI_MR_VIRT_ADDR, "FI_MR_VIRT_ADDR"),
    (FI_MR_ALLOCATED, "FI_MR_ALLOCATED"),
    (FI_MR_PROV_KEY, "FI_MR_PROV_KEY"),
    (FI_MR_ENDPOINT, "FI_MR_ENDPOINT"),
];
const MODES: [(u64, &str); 3] =
    [(FI_CONTEXT, "FI_CONTEXT"), (FI_CONTEXT2, "FI_CONTEXT2"), (FI_ASYNC_IOV, "FI_ASYNC_IOV")];

/// What to ask for, beyond reliable endpoints with messages and RMA.
#[derive(Clone, Copy, Default)]
struct Wanted<'a> {
    capabilities: u64,
    order: u64,
    /// Rules of registration not to offer.
    refused: c_int,
    /// The address to listen on.
    source: Option<&'a CStr>,
}

/// One provider on one interface: an `fi_info` of our own.
pub(super) struct Info {
    pub call: &'static Functions,
    pub info: *mut fi_info,
    pub provider: String,
    pub interface: String,
    /// The network that the interface is on, and its link's speed.
    pub fabric: (String, usize),
    /// The adapter's address on the PCI bus.
    pub pci: Option<String>,
    /// The address that it would listen on, if it uses IP.
    pub ip: Option<IpAddr>,
    pub row: &'static Provider,
    pub forced: Forced,
    /// Registration rules that we follow although the provider does not ask for them.
    volunteered: c_int,
}

// SAFETY: the `fi_info` is owned, and only read once the offer is shared.
unsafe impl Send for Info {}
// SAFETY: as above.
unsafe impl Sync for Info {}

impl Info {
    /// All offers, in libfabric's order. With `source`, only those that can listen there.
    pub fn all(call: &'static Functions, source: Option<&CStr>) -> Result<Vec<Self>> {
        let with = |capabilities| Self::with(call, Wanted { capabilities, source, ..Wanted::default() });
        let (mut offers, plain) = (with(FI_ATOMIC)?, with(0)?);
        offers.retain(|offer| offer.row.atomics != AtomicSupport::None);
        offers.extend(plain.into_iter().filter(|offer| offer.row.atomics == AtomicSupport::None));
        Ok(offers)
    }

    /// The offer for the same adapter that is best to use, under the restrictions that are `forced`.
    ///
    /// Hardware is asked again, first without `FI_MR_LOCAL`. It then registers our buffers itself, through its cache.
    /// A registration of ours inside an earlier one could get that one's key, which `ofi_rxm` refuses.
    pub fn refine(mut self, forced: Forced) -> Result<Self> {
        if self.row.kind == ProviderKind::Hardware {
            let atomics = if self.row.does_atomics(forced) { FI_ATOMIC } else { 0 };
            // `ofi_rxm` promises no order once it is asked for atomics, which only `PGAS_NET_FORCE` does.
            let needs_order = self.row.delivery == Delivery::ReadBack && atomics == 0;
            let order = if needs_order { FI_ORDER_RAW | FI_ORDER_SAW } else { 0 };
            let fences = if self.row.fences { &[FI_FENCE, 0][..] } else { &[0] };
            let tries = [FI_MR_LOCAL, 0].into_iter().flat_map(|refused| {
                fences.iter().map(move |fence| Wanted {
                    capabilities: atomics | fence,
                    order,
                    refused,
                    source: None,
                })
            });
            let is_same = |other: &Self| {
                (&other.provider, &other.interface, &other.fabric, other.ip)
                    == (&self.provider, &self.interface, &self.fabric, self.ip)
            };
            let mut found =
                tries.filter_map(|wanted| Self::with(self.call, wanted).ok()?.into_iter().find(is_same));
            self = found.next().ok_or_else(|| {
                Error::network(format!(
                    "{} on {} does not keep operations in order",
                    self.provider, self.interface
                ))
            })?;
        }
        self.force(forced);
        Ok(self)
    }

    fn with(call: &'static Functions, wanted: Wanted<'_>) -> Result<Vec<Self>> {
        // SAFETY: `fi_dupinfo(NULL)` gives zeroed hints with every attribute allocated. Each entry of the answer has
        // its attributes too, and is copied before the list is freed.
        unsafe {
            let hints = (call.dupinfo)(null());
            if hints.is_null() {
                return Err(Error::network("fi_dupinfo failed"));
            }
            (*hints).caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE;
            (*hints).caps |= FI_REMOTE_READ | FI_REMOTE_WRITE | wanted.capabilities;
            (*hints).mode = MODES.iter().map(|mode| mode.0).sum();
            (*(*hints).ep_attr).r#type = FI_EP_RDM;
            (*(*hints).tx_attr).op_flags = FI_DELIVERY_COMPLETE;
            (*(*hints).tx_attr).msg_order = wanted.order;
            (*(*hints).rx_attr).msg_order = wanted.order;
            let domain = &mut *(*hints).domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = RULES.iter().map(|rule| rule.0).sum::<c_int>() & !wanted.refused;

            let (node, flags) = wanted.source.map_or((null(), 0), |source| (source.as_ptr(), FI_SOURCE));
            let mut list = null_mut();
            let result = (call.getinfo)(call.api(), node, null(), flags, hints, &mut list);
            (call.freeinfo)(hints);
            if result == -FI_ENODATA {
                return Ok(Vec::new());
            }
            call.check("fi_getinfo", result)?;
            let entries = std::iter::successors(list.as_ref(), |entry| entry.next.as_ref());
            let copies = entries.map(|entry| (call.dupinfo)(entry)).filter(|copy| !copy.is_null());
            let offers = copies.map(|info| Self::adopt(call, info));
            // Transfers are split at the provider's limit, but messages are not.
            let offers = offers.filter(|offer| offer.max_transfer() >= MAX_MESSAGE).collect();
            (call.freeinfo)(list);
            Ok(offers)
        }
    }

    /// # Safety
    /// `info` is a copy of an answer of `fi_getinfo`, and nothing else frees it.
    unsafe fn adopt(call: &'static Functions, info: *mut fi_info) -> Self {
        // SAFETY: the caller's promise. The source address has the length that goes with it.
        unsafe {
            let info = &mut *info;
            let (provider, interface) = (text((*info.fabric_attr).prov_name), text((*info.domain_attr).name));
            let row = Provider::named(&provider);
            // Each operation says for itself when it is complete.
            (*info.tx_attr).op_flags = 0;
            if row.short_queues {
                (*info.rx_attr).size = (*info.rx_attr).size.min(128);
            }
            let is_ip = matches!(info.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6);
            let source = (is_ip && !info.src_addr.is_null())
                .then(|| std::slice::from_raw_parts(info.src_addr.cast::<u8>(), info.src_addrlen));
            let ip = source.and_then(socket_address).map(|at| at.ip());
            let speed = info.nic.as_ref().and_then(|nic| nic.link_attr.as_ref()).map_or(0, |link| link.speed);
            let bus = info.nic.as_ref().and_then(|nic| nic.bus_attr.as_ref());
            let pci = bus.filter(|bus| bus.bus_type == FI_BUS_PCI).map(|bus| {
                let fi_pci_attr { domain_id, bus_id, device_id, function_id } = bus.attr;
                format!("{domain_id:04x}:{bus_id:02x}:{device_id:02x}.{function_id:x}")
            });
            let (fabric, forced) = ((text((*info.fabric_attr).name), speed), Forced::default());
            Self { call, provider, interface, fabric, pci, ip, row, forced, volunteered: 0, info }
        }
    }

    fn entry(&self) -> &fi_info {
        // SAFETY: it is ours.
        unsafe { &*self.info }
    }

    fn domain(&self) -> &fi_domain_attr {
        // SAFETY: the attributes live as long as `info`.
        unsafe { &*self.entry().domain_attr }
    }

    /// Imposes restrictions that hardware has.
    fn force(&mut self, forced: Forced) {
        let bit = |on: bool, bit: c_int| if on { bit } else { 0 };
        self.forced = forced;
        self.volunteered = bit(forced.mr_local, FI_MR_LOCAL) | bit(forced.mr_allocated, FI_MR_ALLOCATED);
        if forced.mr_virt_addr || forced.mr_prov_key {
            // A provider may ignore a single rule that it did not ask for. This mode, which has both, it must follow.
            self.volunteered |= self.domain().mr_mode | FI_MR_VIRT_ADDR;
            // SAFETY: the offer is not shared yet.
            unsafe { (*(*self.info).domain_attr).mr_mode = FI_MR_BASIC };
        }
    }

    pub fn traits(&self) -> Traits {
        let (is_hardware, does_atomics) =
            (self.row.kind == ProviderKind::Hardware, self.row.does_atomics(self.forced));
        let order = match self.row.delivery {
            Delivery::Acknowledged => WriteOrder::Stream,
            Delivery::ReadBack => WriteOrder::BeforeMessages,
            Delivery::Reported if self.row.fences && self.entry().caps & FI_FENCE != 0 => WriteOrder::Fences,
            Delivery::Reported => WriteOrder::None,
        };
        Traits {
            combines: !is_hardware && !does_atomics,
            combines_atomics: !does_atomics,
            cpu_atomics: matches!(self.row.atomics, AtomicSupport::None | AtomicSupport::Cpu)
                && !self.forced.nic_atomics,
            order,
            // cxi pins whatever is registered, in some versions without asking for FI_MR_ALLOCATED.
            pinned: is_hardware || self.needs(FI_MR_ALLOCATED),
            max_transfer: self.max_transfer().min(if self.forced.short_transfers { 20_000 } else { 1 << 30 }),
        }
    }

    /// Whether registration follows this `FI_MR_*` rule.
    pub fn needs(&self, rule: c_int) -> bool {
        (self.domain().mr_mode | self.volunteered) & rule != 0
    }

    /// The names of the rules of registration and the modes that it asks for.
    pub fn modes(&self) -> Vec<&'static str> {
        let rules = RULES.iter().filter(|rule| self.needs(rule.0)).map(|rule| rule.1);
        rules.chain(MODES.iter().filter(|mode| self.entry().mode & mode.0 != 0).map(|mode| mode.1)).collect()
    }

    pub fn key_bytes(&self) -> usize {
        self.domain().mr_key_size
    }

    fn max_transfer(&self) -> usize {
        // SAFETY: as in `domain`.
        unsafe { (*self.entry().ep_attr).max_msg_size }
    }

    pub fn inject_size(&self) -> usize {
        // SAFETY: as in `domain`.
        unsafe { (*self.entry().tx_attr).inject_size }
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: it is ours, and providers copy what they keep.
        unsafe { (self.call.freeinfo)(self.info) }
    }
}

/// The address and port in a `sockaddr`.
pub(super) fn socket_address(bytes: &[u8]) -> Option<SocketAddr> {
    let ip: IpAddr = match i32::from(u16::from_ne_bytes(*bytes.first_chunk()?)) {
        libc::AF_INET => (*bytes.get(4..)?.first_chunk::<4>()?).into(),
        libc::AF_INET6 => (*bytes.get(8..)?.first_chunk::<16>()?).into(),
        _ => return None,
    };
    Some((ip, u16::from_be_bytes([bytes[2], bytes[3]])).into())
}
