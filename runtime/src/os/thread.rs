//! Threads that take none of the program's signals.
//!
//! The kernel gives a signal for the process to any thread that does not block it. On one of ours, it would miss the
//! program's `sigwait`, or fail to interrupt the call that the program is in. A new thread inherits its creator's mask.

use nix::sys::signal::Signal::*;
use nix::sys::signal::{SigSet, SigmaskHow};
use std::io;
use std::thread::{Builder, JoinHandle};

/// Starts a named thread in which asynchronous signals are blocked.
pub(crate) fn spawn<R: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> R + Send + 'static,
) -> io::Result<JoinHandle<R>> {
    without_signals(|| Builder::new().name(name.into()).spawn(body))
}

/// Runs `body` with asynchronous signals blocked, so that they stay blocked in any thread that it starts. A signal that
/// comes meanwhile is delivered afterwards.
pub(crate) fn without_signals<R>(body: impl FnOnce() -> R) -> R {
    struct Restore(SigSet);
    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = self.0.thread_set_mask();
        }
    }
    let mut blocked = SigSet::all();
    // A fault whose signal is blocked kills the process without running its handler.
    [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS].into_iter().for_each(|fault| blocked.remove(fault));
    let _restore = blocked.thread_swap_mask(SigmaskHow::SIG_BLOCK).map(Restore);
    body()
}
