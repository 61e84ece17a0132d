//! Asking libfabric which providers and interfaces can do what the runtime needs.
#![allow(unsafe_code)]

use super::BARE;
use super::library::Functions;
use crate::error::{Error, Result};
use crate::os::library::text;
use crate::settings::Forced;
use crate::transport::MAX_MESSAGE;
use pgas_libfabric_sys::*;
use std::ffi::{CStr, c_int};
use std::net::{IpAddr, SocketAddr};
use std::ptr::{null, null_mut};

/// One provider on one interface: an `fi_info` of our own.
pub(super) struct Info {
    pub call: &'static Functions,
    pub info: *mut fi_info,
    pub provider: String,
    pub interface: String,
    /// The address that it would listen on, if it uses IP.
    pub ip: Option<IpAddr>,
    /// Registration rules that we follow although the provider does not ask for them.
    volunteered: c_int,
}

// SAFETY: the `fi_info` is owned, and only read once the offer is shared.
unsafe impl Send for Info {}
// SAFETY: as above.
unsafe impl Sync for Info {}

impl Info {
    /// All offers, best first by libfabric's own ranking. With `source`, only those that can listen there.
    pub fn all(call: &'static Functions, source: Option<&CStr>) -> Result<Vec<Self>> {
        let (mut offers, plain) = (Self::with(call, source, FI_ATOMIC)?, Self::with(call, source, 0)?);
        // Bare `net` claims atomics that it does not have.
        offers.retain(|offer| !offer.is_bare());
        offers.extend(plain.into_iter().filter(Self::is_bare));
        Ok(offers)
    }

    /// Those that have messages, RMA and `more` capabilities.
    fn with(call: &'static Functions, source: Option<&CStr>, more: u64) -> Result<Vec<Self>> {
        // SAFETY: `fi_dupinfo(NULL)` gives zeroed hints with every attribute allocated. Each entry of the answer has
        // its attributes too, and is copied before the list is freed.
        unsafe {
            let hints = (call.dupinfo)(null());
            if hints.is_null() {
                return Err(Error::network("fi_dupinfo failed"));
            }
            (*hints).caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE;
            (*hints).caps |= FI_REMOTE_READ | FI_REMOTE_WRITE | more;
            (*hints).mode = FI_CONTEXT | FI_CONTEXT2;
            (*(*hints).ep_attr).r#type = FI_EP_RDM;
            (*(*hints).tx_attr).op_flags = FI_DELIVERY_COMPLETE;
            let domain = &mut *(*hints).domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode =
                FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

            let (node, flags) = source.map_or((null(), 0), |source| (source.as_ptr(), FI_SOURCE));
            let mut list = null_mut();
            let result = (call.getinfo)(API_VERSION, node, null(), flags, hints, &mut list);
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
            // Each operation says for itself when it is complete.
            (*info.tx_attr).op_flags = 0;
            // An endpoint posts far fewer receives than this, and `ofi_rxm` takes memory for as many as it offers.
            (*info.rx_attr).size = (*info.rx_attr).size.min(128);
            let is_ip = matches!(info.addr_format, FI_SOCKADDR | FI_SOCKADDR_IN | FI_SOCKADDR_IN6);
            let source = (is_ip && !info.src_addr.is_null())
                .then(|| std::slice::from_raw_parts(info.src_addr.cast::<u8>(), info.src_addrlen));
            let (provider, interface) = (text((*info.fabric_attr).prov_name), text((*info.domain_attr).name));
            Self {
                call,
                provider,
                interface,
                ip: source.and_then(socket_address).map(|at| at.ip()),
                volunteered: 0,
                info,
            }
        }
    }

    pub fn is_bare(&self) -> bool {
        BARE.contains(&self.provider.as_str())
    }

    fn domain(&self) -> &fi_domain_attr {
        // SAFETY: the attributes live as long as `info`.
        unsafe { &*(*self.info).domain_attr }
    }

    /// Imposes rules of registration that hardware has.
    pub fn force(&mut self, forced: Forced) {
        let bit = |on: bool, bit: c_int| if on { bit } else { 0 };
        self.volunteered = bit(forced.mr_local, FI_MR_LOCAL) | bit(forced.mr_allocated, FI_MR_ALLOCATED);
        if forced.mr_virt_addr || forced.mr_prov_key {
            // A provider may ignore a single rule that it did not ask for. This mode, which has both, it must follow.
            self.volunteered |= self.domain().mr_mode | FI_MR_VIRT_ADDR;
            // SAFETY: the offer is not shared yet.
            unsafe { (*(*self.info).domain_attr).mr_mode = FI_MR_BASIC };
        }
    }

    /// Whether registration follows this `FI_MR_*` rule.
    pub fn needs(&self, rule: c_int) -> bool {
        (self.domain().mr_mode | self.volunteered) & rule != 0
    }

    pub fn key_bytes(&self) -> usize {
        self.domain().mr_key_size
    }

    pub fn max_transfer(&self) -> usize {
        // SAFETY: as in `domain`.
        unsafe { (*(*self.info).ep_attr).max_msg_size }
    }

    pub fn inject_size(&self) -> usize {
        // SAFETY: as in `domain`.
        unsafe { (*(*self.info).tx_attr).inject_size }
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
