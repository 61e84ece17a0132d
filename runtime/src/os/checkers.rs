//! Running under valgrind or LeakSanitizer, which would blame a correct program for what libfabric and PMIx lose.
#![allow(unsafe_code)]

use super::library::Library;
use std::sync::{LazyLock, Mutex};

/// valgrind has the loader put a library of its own into every program that it runs.
pub(crate) fn is_valgrind() -> bool {
    static FOUND: LazyLock<bool> =
        LazyLock::new(|| std::env::var("LD_PRELOAD").is_ok_and(|paths| paths.contains("vgpreload_core")));
    *FOUND
}

pub(crate) fn looks_for_leaks() -> bool {
    is_valgrind() || Library::program().has(c"__lsan_disable")
}

/// Drops `value`, or under a leak checker keeps it for good. libfabric 1.17 loses a block for each connection of an
/// endpoint that is closed.
pub(crate) fn drop_unless_checked(value: impl Send + 'static) {
    static KEPT: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());
    if looks_for_leaks() {
        KEPT.lock().unwrap().push(Box::new(value));
    }
}

/// Runs `body`, and has LeakSanitizer overlook what this thread allocates meanwhile.
pub(crate) fn overlooking_leaks<R>(body: impl FnOnce() -> R) -> R {
    let call = |name| {
        // SAFETY: both functions take and return nothing, and may be called at any time.
        if let Ok(function) = unsafe { Library::program().function::<extern "C" fn()>(name, None) } {
            function();
        }
    };
    call(c"__lsan_disable");
    let result = body();
    call(c"__lsan_enable");
    result
}
