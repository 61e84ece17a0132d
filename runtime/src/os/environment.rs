//! Changing the environment while other threads may read it.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

unsafe extern "C" {
    static environ: AtomicPtr<*mut c_char>;
}

/// Every array that has been the environment, so that a leak checker finds them all still in use.
static ARRAYS: Mutex<Vec<AtomicPtr<*mut c_char>>> = Mutex::new(Vec::new());

/// Sets each variable that has a value, and removes the others.
///
/// `setenv` may free the array that a `getenv` in another thread is walking. This builds a whole new array, switches
/// to it with one store and frees nothing, so a reader sees either environment intact.
pub(crate) fn amend(changes: &[(&str, Option<&str>)]) {
    let mut arrays = ARRAYS.lock().unwrap();
    let kept = std::env::vars_os().filter(|(name, _)| changes.iter().all(|(changed, _)| name != changed));
    let added =
        changes.iter().filter_map(|&(name, value)| Some((OsString::from(name), OsString::from(value?))));
    let entries: Vec<*mut c_char> = kept
        .chain(added)
        .filter_map(|(name, value)| CString::new([name.into_vec(), value.into_vec()].join(&b'=')).ok())
        .map(CString::into_raw)
        .chain([std::ptr::null_mut()])
        .collect();
    // `unsetenv` and `setenv` drop strings from the array that is in use, so a second one keeps them all.
    let [array, strings] = [entries.clone(), entries].map(|entries| entries.leak().as_mut_ptr());
    arrays.extend([array, strings].map(AtomicPtr::new));
    // SAFETY: `environ` is a pointer, which a program may replace. The new array ends in null, and it and its
    // strings are leaked. The Release publishes them to readers, whose loads depend on the pointer.
    unsafe { environ.store(array, Ordering::Release) };
}
