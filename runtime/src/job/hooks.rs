//! The hooks that end the job when any thread of the process panics or exits.

use super::Pe;
use crate::local::in_handler;
use crate::os::process;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// The process's PE and its id.
static RUNNING: OnceLock<(Pe, u32)> = OnceLock::new();

/// The PE, unless it has finished or this is a forked child.
fn running() -> Option<&'static Pe> {
    let (pe, id) = RUNNING.get()?;
    (*id == std::process::id() && !pe.finished.load(Relaxed)).then_some(pe)
}

pub(super) fn install(pe: &Pe) {
    RUNNING.get_or_init(|| (pe.clone(), std::process::id()));
    wrap_panic_hook();
    process::on_exit(exiting);
}

/// Part of our panic hook. A program that sets a hook of its own drops ours, and this then wraps the new one.
struct WrapAgain;

impl Drop for WrapAgain {
    fn drop(&mut self) {
        if running().is_some() && !std::thread::panicking() {
            wrap_panic_hook();
        }
    }
}

fn wrap_panic_hook() {
    let (print, again) = (std::panic::take_hook(), WrapAgain);
    std::panic::set_hook(Box::new(move |panic| {
        let _kept_by_this_hook = &again;
        let Some(pe) = running().filter(|pe| !pe.ending.catches_panics.load(Relaxed)) else {
            return print(panic);
        };
        // When every PE fails the same assertion, one message is enough.
        pe.await_turn_to_report();
        print(panic);
        let at = panic.location().map_or(String::new(), |at| format!(" at {at}"));
        pe.abort(101, &format!("PE {} panicked{at}{}", pe.rank, in_handler()));
    }));
}

extern "C" fn exiting(status: c_int, _: *mut c_void) {
    if let Some(pe) = running().filter(|pe| pe.size() > 1) {
        let advice = "Return from main to end well, or call abort to end the job.";
        let report = format!("PE {} exited with status {status} before the job had ended. {advice}", pe.rank);
        pe.end_job((status as u8).max(1), &report);
    }
}
