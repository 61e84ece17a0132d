//! Shared libraries, loaded at run time and never unloaded.
#![allow(unsafe_code)]

use super::signals::Action;
use super::thread::without_signals;
use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
use std::ffi::{CStr, CString, c_char, c_int, c_void};

/// Signals whose handlers Debian's libfabric replaces as it loads, which would turn a crash into exit status 1.
const GUARDED: [c_int; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM];

pub(crate) struct Library(*mut c_void);

impl Library {
    /// Loads `path`, leaving signal handlers as they were. The error is the loader's message.
    pub fn open(path: &str, flags: i32) -> Result<Self, String> {
        let path = CString::new(path).map_err(|error| error.to_string())?;
        // A signal that comes meanwhile waits until the handlers are back.
        without_signals(|| {
            let saved = GUARDED.map(Action::current);
            // SAFETY: the path is a C string, and names a library that the system or the user vouches for.
            let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | flags) };
            saved.iter().for_each(Action::install);
            if handle.is_null() { Err(last_error()) } else { Ok(Self(handle)) }
        })
    }

    /// The program, with the libraries that it was linked with.
    pub fn program() -> Self {
        Self(libc::RTLD_DEFAULT)
    }

    pub fn has(&self, name: &CStr) -> bool {
        // SAFETY: the address is not used.
        unsafe { self.function::<*mut c_void>(name, None) }.is_ok()
    }

    /// Looks up a function, at the given symbol version if there is one.
    ///
    /// # Safety
    /// `F` must be that function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr, version: Option<&CStr>) -> Result<F, String> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the handle is open and the names are C strings. The caller vouches for `F`.
        unsafe {
            let symbol = match version {
                Some(version) => libc::dlvsym(self.0, name.as_ptr(), version.as_ptr()),
                None => libc::dlsym(self.0, name.as_ptr()),
            };
            if symbol.is_null() { Err(last_error()) } else { Ok(std::mem::transmute_copy(&symbol)) }
        }
    }
}

fn last_error() -> String {
    // SAFETY: `dlerror` gives null or a C string that lasts until this thread's next call into the loader.
    unsafe { text(libc::dlerror()) }
}

/// Copies a C string. Null gives the empty string.
///
/// # Safety
/// `string` is null or a C string.
pub(crate) unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
