//! The client side of PMIx, through the system's library.
#![allow(unsafe_code)]

use super::{Boot, variable};
use crate::error::{Error, Result};
use crate::hash::hash_of;
use crate::os::library::{Library, text};
use crate::os::{process, thread};
use crate::settings::Settings;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

const RANK_WILDCARD: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_UINT32: u16 = 14;
const TYPE_BYTE_OBJECT: u16 = 27;

/// The events that say that the launcher is gone: since version 4, and before it.
static LOST_CONNECTION: [c_int; 2] = [-61, -101];
/// Whether this process has begun to sign off, after which it needs the launcher no more.
static FINISHING: AtomicBool = AtomicBool::new(false);

/// `pmix_notification_fn_t`, and the function that it calls when it is done.
type Notify = extern "C" fn(usize, c_int, Opaque, Opaque, usize, Opaque, usize, Option<NotifyDone>, Opaque);
type NotifyDone = unsafe extern "C" fn(c_int, Opaque, usize, Opaque, Opaque, Opaque);
/// `pmix_hdlr_reg_cbfunc_t`.
type Registered = extern "C" fn(c_int, usize, Opaque);
type Opaque = *mut c_void;

/// Ends a PE whose launcher has been killed. The library would leave it running.
extern "C" fn orphaned(
    _: usize,
    _: c_int,
    _: Opaque,
    _: Opaque,
    _: usize,
    _: Opaque,
    _: usize,
    done: Option<NotifyDone>,
    data: Opaque,
) {
    if !FINISHING.load(Ordering::Relaxed) {
        process::exit_now(1);
    }
    if let Some(done) = done {
        // SAFETY: a handler must call this with the data that it was given. It has no results to pass on.
        unsafe { done(0, null_mut(), 0, null_mut(), null_mut(), data) }
    }
}

extern "C" fn registered(_: c_int, _: usize, _: Opaque) {}

/// `pmix_proc_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [c_char; 256],
    rank: u32,
}

/// `pmix_value_t`: a type and a union.
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    bytes: ByteObject,
    whole: [usize; 3],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct ByteObject(*const u8, usize);

/// `pmix_info_t`.
#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

struct Functions {
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    register: unsafe extern "C" fn(*const c_int, usize, *const Info, usize, Notify, Registered, Opaque),
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Functions {
    fn load(path: &str) -> Result<Self, String> {
        // The library's plug-ins look up its symbols globally.
        let library = Library::open(path, libc::RTLD_GLOBAL)?;
        // SAFETY: the types are those of the PMIx standard, version 2 and later.
        unsafe {
            Ok(Self {
                init: library.function(c"PMIx_Init", None)?,
                put: library.function(c"PMIx_Put", None)?,
                commit: library.function(c"PMIx_Commit", None)?,
                fence: library.function(c"PMIx_Fence", None)?,
                get: library.function(c"PMIx_Get", None)?,
                abort: library.function(c"PMIx_Abort", None)?,
                finalize: library.function(c"PMIx_Finalize", None)?,
                register: library.function(c"PMIx_Register_event_handler", None)?,
                error_string: library.function(c"PMIx_Error_string", None)?,
            })
        }
    }

    /// The user's choice, else the system's library, else the one that was installed with the launcher.
    fn find(settings: &Settings) -> Result<Self, String> {
        if let Some(path) = &settings.pmix {
            return Self::load(path);
        }
        Self::load("libpmix.so.2").or_else(|error| {
            let launcher = std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id()));
            let beside = launcher.unwrap_or_default().with_file_name("../lib/libpmix.so.2");
            Self::load(&beside.to_string_lossy()).map_err(|_| error)
        })
    }
}

pub(super) struct Pmix {
    call: Functions,
    me: Proc,
    size: usize,
}

impl Pmix {
    pub fn connect(settings: &Settings) -> Result<Self> {
        let call = Functions::find(settings).map_err(|cause| {
            Error::launch(format!(
                "the launcher speaks PMIx, but the PMIx library cannot be loaded: {cause}. Install it (Debian and \
                 Ubuntu: `apt install libpmix2`), or set PGAS_PMIX to its path."
            ))
        })?;
        let mut client = Self { call, me: Proc { namespace: [0; 256], rank: 0 }, size: 0 };
        // SAFETY: `me` is there to be filled in, and there are no directives. The call uses `setenv`, which the manual
        // tells programs with threads of their own.
        let status = thread::without_signals(|| unsafe { (client.call.init)(&mut client.me, null(), 0) });
        client.check("PMIx_Init", status)?;
        let (codes, count) = (LOST_CONNECTION.as_ptr(), LOST_CONNECTION.len());
        // SAFETY: the codes are only read, and last for ever. There are no directives.
        unsafe { (client.call.register)(codes, count, null(), 0, orphaned, registered, null_mut()) };
        let size = client.value_of(RANK_WILDCARD, c"pmix.job.size")?;
        client.size = u32::from_ne_bytes(size.try_into().unwrap_or_default()) as usize;
        if client.rank() >= client.size {
            return Err(Error::launch(format!(
                "PMIx gave rank {} in a job of {}",
                client.rank(),
                client.size
            )));
        }
        Ok(client)
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the function gives a static C string for any status.
        let cause = unsafe { text((self.call.error_string)(status)) };
        let advice = match function {
            "PMIx_Fence" => "Another PE may have died.",
            _ => "If the launcher has a PMIx library of its own, set PGAS_PMIX to its path.",
        };
        Err(Error::launch(format!("{function} failed: {cause}. {advice}")))
    }

    /// The bytes of a number or a byte object.
    fn value_of(&self, rank: u32, key: &CStr) -> Result<Vec<u8>> {
        let mut value = null_mut();
        // SAFETY: the process and the key outlive the call, and there are no directives.
        let status =
            unsafe { (self.call.get)(&Proc { rank, ..self.me }, key.as_ptr(), null(), 0, &mut value) };
        self.check("PMIx_Get", status)?;
        // SAFETY: on success the value is ours. Its kind says which field is set, and it and its bytes come from
        // `malloc`, which the header's own release macro relies on too.
        unsafe {
            let bytes = match (*value).kind {
                TYPE_UINT32 => (*value).data.number.to_ne_bytes().to_vec(),
                TYPE_BYTE_OBJECT if !(*value).data.bytes.0.is_null() => {
                    let ByteObject(start, len) = (*value).data.bytes;
                    let bytes = std::slice::from_raw_parts(start, len).to_vec();
                    libc::free(start as *mut c_void);
                    bytes
                }
                _ => Vec::new(),
            };
            libc::free(value.cast());
            Ok(bytes)
        }
    }

    fn fence(&self, collect: bool) -> Result<()> {
        let value = Value { kind: TYPE_BOOL, data: Data { flag: collect } };
        let mut directive = Info { key: [0; 512], flags: 0, value };
        directive.key[..12].copy_from_slice(b"pmix.collect");
        // SAFETY: one process name and one directive, which outlive the call.
        let status = unsafe { (self.call.fence)(&Proc { rank: RANK_WILDCARD, ..self.me }, 1, &directive, 1) };
        self.check("PMIx_Fence", status)
    }
}

fn our_key(key: &str) -> CString {
    CString::new(format!("pgas.{key}")).expect("a key is plain text")
}

impl Boot for Pmix {
    fn rank(&self) -> usize {
        self.me.rank as usize
    }

    fn size(&self) -> usize {
        self.size
    }

    fn local_job(&self) -> u64 {
        hash_of(self.me.namespace)
    }

    fn is_foreign(&self) -> bool {
        true
    }

    fn lost_pe(&self) -> Option<String> {
        super::siblings::lost_pe(self.size)
    }

    fn put(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let key = our_key(key);
        let value =
            Value { kind: TYPE_BYTE_OBJECT, data: Data { bytes: ByteObject(bytes.as_ptr(), bytes.len()) } };
        // SAFETY: the library copies the key and the bytes before it returns.
        self.check("PMIx_Put", unsafe { (self.call.put)(SCOPE_GLOBAL, key.as_ptr(), &value) })?;
        // SAFETY: the library is initialised.
        self.check("PMIx_Commit", unsafe { (self.call.commit)() })
    }

    fn publish(&self) -> Result<()> {
        self.fence(true)
    }

    fn get(&self, pe: usize, key: &str) -> Result<Vec<u8>> {
        self.value_of(pe as u32, &our_key(key))
    }

    fn barrier(&self) -> Result<()> {
        self.fence(false)
    }

    fn finish(&self) -> Result<()> {
        FINISHING.store(true, Ordering::Relaxed);
        // SAFETY: the library is initialised, and there are no directives.
        self.check("PMIx_Finalize", unsafe { (self.call.finalize)(null(), 0) })
    }

    fn abort(&self, status: u8, report: &str) -> ! {
        process::final_report(report);
        // Open MPI ends the job when one PE exits, and version 5 can hang or crash in PMIx_Abort.
        if variable("OMPI_COMM_WORLD_SIZE").is_none() {
            // SAFETY: the message is a C string, and no process names means the whole job.
            unsafe { (self.call.abort)(status.into(), c"pgas: job aborted".as_ptr(), null(), 0) };
        }
        process::exit_now(status)
    }
}
