//! The libfabric objects behind one endpoint, and memory registered with them.
//!
//! Each endpoint has a fabric and a domain of its own, and is used by one thread at a time. That is
//! `FI_THREAD_DOMAIN`, which every provider offers and under which none needs a lock.
#![allow(unsafe_code)]

use super::info::{Info, socket_address};
use super::library::Functions;
use super::provider::{ProviderKind, WaitObject};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::memory::racy::Source;
use crate::os::{identity, process};
use crate::transport::{Address, MAX_NAME, Remote, Sleep};
use pgas_libfabric_sys::*;
use std::ffi::{c_int, c_void};
use std::os::fd::{OwnedFd, RawFd};
use std::ptr::null_mut;
use std::sync::Arc;

/// An open object, which starts with a `fid`.
pub(super) struct Object<T>(pub *mut T);

impl<T> Object<T> {
    /// # Safety
    /// `parent` and `attributes` are what `open` takes.
    unsafe fn open<P, A>(
        call: &Functions,
        name: &str,
        open: Open<P, A, T>,
        parent: *mut P,
        attributes: *mut A,
    ) -> Result<Self> {
        let mut object = null_mut();
        // SAFETY: the caller's promise.
        call.check(name, unsafe { open(parent, attributes, &mut object, null_mut()) })?;
        Ok(Self(object))
    }

    fn fid(&self) -> *mut fid {
        self.0.cast()
    }

    fn ops(&self) -> &fi_ops {
        // SAFETY: every open object has this table.
        unsafe { &*(*self.fid()).ops }
    }

    fn bind<U>(&self, other: &Object<U>, flags: u64) -> c_int {
        // SAFETY: both are open.
        unsafe { (self.ops().bind)(self.fid(), other.fid(), flags) }
    }

    /// Closes it, unless that is done or the provider refuses. Only the drop may follow.
    fn close(&mut self) {
        // SAFETY: it is open, and is not used again once it is closed.
        if !self.0.is_null() && unsafe { (self.ops().close)(self.fid()) } != -FI_EBUSY {
            self.0 = null_mut();
        }
    }

    fn enable(&self) -> c_int {
        // SAFETY: it is open, and the command takes no argument.
        unsafe { (self.ops().control)(self.fid(), FI_ENABLE, null_mut()) }
    }
}

impl<T> Drop for Object<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// Registered memory.
pub(super) struct Registration(Object<fid_mr>);

impl Registration {
    pub fn descriptor(&self) -> *mut c_void {
        // SAFETY: it is open.
        unsafe { (*self.0.0).mem_desc }
    }
}

/// The fields are closed in this order. Memory is registered for as long as the endpoint can use it.
pub(super) struct Domain {
    pub endpoint: Object<fid_ep>,
    pub registrations: Vec<Option<Registration>>,
    pub exposed: Vec<(Registration, Remote)>,
    pub queue: Object<fid_cq>,
    /// See [`WaitObject::EmptyQueue`].
    empty_queue: Option<Object<fid_cq>>,
    addresses: Object<fid_av>,
    domain: Object<fid_domain>,
    fabric: Object<fid_fabric>,
    pub call: &'static Functions,
    pub name: Vec<u8>,
    descriptor: Option<Arc<OwnedFd>>,
    /// Whether local buffers must be registered too.
    pub registers_local: bool,
    pins: bool,
    binds_memory: bool,
    virtual_addresses: bool,
    key_bytes: usize,
}

// SAFETY: under FI_THREAD_DOMAIN any thread may call, one at a time, which `&mut` access to the endpoint ensures.
unsafe impl Send for Domain {}

impl Drop for Domain {
    /// With `FI_MR_ENDPOINT`, the manual has the endpoint closed before its memory, but a provider may count bound
    /// memory as a use of the endpoint. Whichever refuses here is closed with the fields.
    fn drop(&mut self) {
        self.endpoint.close();
        self.registrations.iter_mut().flatten().for_each(|registration| registration.0.close());
        self.exposed.iter_mut().for_each(|(registration, _)| registration.0.close());
    }
}

impl Domain {
    /// A `queue_size` of 0 leaves that to the provider.
    pub fn open(offer: &Info, queue_size: usize) -> Result<Self> {
        let call = offer.call;
        // SAFETY: each object is opened in its open parent. Zero is a valid default for every attribute.
        let mut this = unsafe {
            let mut fabric = null_mut();
            call.check("fi_fabric", (call.fabric)((*offer.info).fabric_attr, &mut fabric, null_mut()))?;
            let fabric = Object(fabric);
            let domain = Object::open(call, "fi_domain", (*(*fabric.0).ops).domain, fabric.0, offer.info)?;
            let ops = (*domain.0).ops;
            let addresses =
                Object::open(call, "fi_av_open", (*ops).av_open, domain.0, &mut std::mem::zeroed())?;
            let open_queue = |wait_obj| {
                let mut attr =
                    fi_cq_attr { size: queue_size, format: FI_CQ_FORMAT_MSG, wait_obj, ..std::mem::zeroed() };
                Object::open(call, "fi_cq_open", (*ops).cq_open, domain.0, &mut attr)
            };
            let descriptor_of = |queue: &Object<fid_cq>| {
                let mut fd: RawFd = -1;
                let found = (queue.ops().control)(queue.fid(), FI_GETWAIT, (&raw mut fd).cast()) == 0;
                found.then(|| process::adopt(fd).ok().map(Arc::new)).flatten()
            };
            let waiting = (offer.row.wait != WaitObject::Poll).then(|| open_queue(FI_WAIT_FD).ok()).flatten();
            let descriptor = waiting.as_ref().and_then(descriptor_of);
            let (queue, empty_queue) = match waiting {
                Some(queue) if offer.row.wait == WaitObject::Queue => (queue, None),
                empty_queue => (open_queue(FI_WAIT_NONE)?, empty_queue),
            };
            let endpoint = Object::open(call, "fi_endpoint", (*ops).endpoint, domain.0, offer.info)?;
            Self {
                endpoint,
                registrations: Vec::new(),
                exposed: Vec::new(),
                queue,
                empty_queue,
                addresses,
                domain,
                fabric,
                call,
                name: vec![0; MAX_NAME],
                descriptor,
                registers_local: offer.needs(FI_MR_LOCAL),
                pins: offer.row.kind == ProviderKind::Hardware,
                binds_memory: offer.needs(FI_MR_ENDPOINT),
                virtual_addresses: offer.needs(FI_MR_VIRT_ADDR),
                key_bytes: offer.key_bytes(),
            }
        };
        call.check("fi_ep_bind", this.endpoint.bind(&this.addresses, 0))?;
        call.check("fi_ep_bind", this.endpoint.bind(&this.queue, FI_SEND | FI_RECV))?;
        let enabled = this.endpoint.enable();
        if enabled != 0 {
            // The endpoint is leaked, because closing it now causes a double free in libfabric 2.6's `ofi_rxm`.
            this.endpoint.0 = null_mut();
        }
        if enabled == -FI_EINVAL && offer.provider.ends_with("ofi_rxm") {
            return Err(Error::network(format!(
                "fi_enable failed on {}: {}. The completion queue of ofi_rxm may be longer than the adapter allows. Unset \
                 or lower FI_UNIVERSE_SIZE, FI_OFI_RXM_MSG_RX_SIZE and FI_OFI_RXM_MSG_TX_SIZE, and unset FI_OFI_RXM_USE_SRX.",
                offer.interface,
                call.describe(enabled)
            )));
        }
        this.check("fi_enable", enabled)?;

        let (mut len, name) = (MAX_NAME, this.name.as_mut_ptr().cast());
        // SAFETY: the endpoint is enabled, and the buffer has that length.
        call.check("fi_getname", unsafe {
            ((*(*this.endpoint.0).cm).getname)(this.endpoint.fid(), name, &mut len)
        })?;
        // A name that is a string has no fixed length, so it keeps its padding.
        this.name.truncate(if offer.ip.is_some() { len } else { MAX_NAME });
        if offer.ip.is_some_and(|ip| socket_address(&this.name).map(|at| at.ip()) != Some(ip)) {
            return Err(Error::network(format!("{} does not listen on {}", offer.provider, offer.interface)));
        }
        Ok(this)
    }

    /// For a call in which a provider may pin memory, which it also does for its own buffers and queues.
    #[inline]
    pub fn check(&self, call: &str, result: c_int) -> Result<()> {
        if self.pins && matches!(-result, libc::ENOMEM | libc::EPERM) && Limit::LockedMemory.get().is_some() {
            let cause = self.call.describe(result);
            return Err(Error::network(format!("{call} failed: {cause}{}", Limit::LockedMemory.advice())));
        }
        self.call.check(call, result)
    }

    pub fn supports(&self, datatype: c_int, op: c_int, flags: u64) -> bool {
        let mut limits = fi_atomic_attr { count: 0, size: 0 };
        // SAFETY: the domain and the endpoint are open. `opx` has no query for the domain.
        let result = unsafe {
            let (endpoint, atomic) = (self.endpoint.0, (*self.endpoint.0).atomic);
            match (*(*self.domain.0).ops).query_atomic {
                Some(query) => query(self.domain.0, datatype, op, &mut limits, flags),
                None if flags == FI_COMPARE_ATOMIC => {
                    ((*atomic).compwritevalid)(endpoint, datatype, op, &mut limits.count)
                }
                None => ((*atomic).readwritevalid)(endpoint, datatype, op, &mut limits.count),
            }
        };
        result == 0 && limits.count > 0
    }

    pub fn resolve(&mut self, name: &[u8]) -> Result<Address> {
        let mut address = FI_ADDR_UNSPEC;
        let insert = |address: &mut u64| {
            // SAFETY: the table is open, and `name` has the length of an address of this provider. For a name that is
            // a string the manual asks for a pointer to it, but at our API version providers read the string itself.
            unsafe {
                ((*(*self.addresses.0).ops).insert)(
                    self.addresses.0,
                    name.as_ptr().cast(),
                    1,
                    address,
                    0,
                    null_mut(),
                )
            }
        };
        if name.len() == self.name.len() && insert(&mut address) == 1 {
            return Ok(address);
        }
        Err(Error::network("fi_av_insert refused the address of a PE"))
    }

    /// Registers `memory` for `access`. Also gives how peers refer to its first byte.
    ///
    /// # Safety
    /// The memory stays valid until the registration is dropped.
    pub unsafe fn register(&mut self, memory: Source<'_>, access: u64) -> Result<(Registration, Remote)> {
        let (domain, start, mut region) = (self.domain.0, memory.as_ptr().cast(), null_mut());
        let attempt = |_| {
            // Nothing else keeps other programs on the network out, so the key is hard to guess.
            let key = identity::random() >> (65 - 8 * self.key_bytes.clamp(1, 8));
            // SAFETY: the domain is open, and the caller vouches for the memory.
            unsafe {
                ((*(*domain).mr).reg)(
                    domain.cast(),
                    start,
                    memory.len(),
                    access,
                    0,
                    key,
                    0,
                    &mut region,
                    null_mut(),
                )
            }
        };
        // Where keys are short, a random one may be taken.
        let result = (0..64).map(attempt).find(|&result| result != -FI_ENOKEY).unwrap_or(-FI_ENOKEY);
        self.check("fi_mr_reg", result)?;
        let region = Object(region);
        if self.binds_memory {
            self.call.check("fi_mr_bind", region.bind(&self.endpoint, 0))?;
            self.call.check("fi_mr_enable", region.enable())?;
        }
        let address = if self.virtual_addresses { start.addr() as u64 } else { 0 };
        // SAFETY: it is open. The key is valid only now that it is enabled.
        let key = unsafe { (*region.0).key };
        Ok((Registration(region), Remote { address, key }))
    }

    pub fn may_sleep(&mut self) -> Sleep {
        let (Some(descriptor), queue) = (&self.descriptor, self.queue.0) else { return Sleep::Briefly };
        // SAFETY: the fabric and the queue are open. Reading no entries only makes progress.
        let result = unsafe {
            match self.empty_queue {
                Some(_) if ((*(*queue).ops).read)(queue, null_mut(), 0) == -FI_EAGAIN as isize => 0,
                Some(_) => -FI_EAGAIN,
                None => ((*(*self.fabric.0).ops).trywait)(self.fabric.0, &mut self.queue.fid(), 1),
            }
        };
        match -result {
            0 => Sleep::Until(descriptor.clone()),
            FI_EAGAIN => Sleep::No,
            _ => Sleep::Briefly,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Fabric, is_installed};
    use super::*;
    use crate::settings::Settings;
    use crate::transport::Locality;

    #[test]
    fn every_bit_of_a_remote_key_but_the_highest_is_random() {
        let settings = Settings::from_env().unwrap();
        if !settings.test_strict && !is_installed(&settings) {
            return;
        }
        let (fabric, memory) =
            (Fabric::new(&settings, &Locality { one_host: true, ..Locality::default() }).unwrap(), [0u8; 64]);
        let mut domain = Domain::open(&fabric.offer, 16).unwrap();
        // SAFETY: each registration is dropped at once.
        let key = |_| unsafe { domain.register(Source::new(&memory), FI_REMOTE_READ) }.unwrap().1.key;
        let (any, all) = (0..64).map(key).fold((0, u64::MAX), |(any, all), key| (any | key, all & key));
        assert_eq!((any, all), (u64::MAX >> 1, 0));
    }
}
