//! Signal handlers: the launcher's, for being interrupted, and a PE's, for its last words.
#![allow(unsafe_code)]

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::raise;
use nix::sys::socket::{MsgFlags, send};
use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

type Handler = extern "C" fn(c_int, &libc::siginfo_t, *mut c_void);

/// What a signal does.
#[derive(Clone, Copy)]
pub(super) struct Action(Signal, libc::sigaction);

impl Action {
    pub fn current(signal: Signal) -> Self {
        // SAFETY: `sigaction` is plain data, which the call fills in.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal as c_int, null(), &mut action);
            Self(signal, action)
        }
    }

    /// `handler` must be safe to run in the middle of anything.
    fn with(mut self, handler: Option<Handler>) -> Self {
        self.1.sa_sigaction = handler.map_or(libc::SIG_DFL, |handler| handler as usize);
        self.1.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        self
    }

    fn is_ignore(&self) -> bool {
        self.1.sa_sigaction == libc::SIG_IGN
    }

    pub fn install(&self) {
        // SAFETY: the action is one that the process has had, the default, or a handler of this module.
        unsafe { libc::sigaction(self.0 as c_int, &self.1, null_mut()) };
    }
}

static INTERRUPTION: AtomicI32 = AtomicI32::new(0);
static FROM_TERMINAL: AtomicBool = AtomicBool::new(false);

/// Makes SIGINT and SIGTERM set [`interruption`], unless they are ignored. Whatever blocks, the process then dies
/// within 4 s.
pub(crate) fn catch_interruptions() {
    extern "C" fn note(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
        FROM_TERMINAL.store(info.si_code == libc::SI_KERNEL, SeqCst);
        if INTERRUPTION.swap(signal, SeqCst) == 0 {
            nix::unistd::alarm::set(4);
        }
    }
    let heeded = [SIGINT, SIGTERM].map(Action::current).into_iter().filter(|action| !action.is_ignore());
    heeded.for_each(|action| action.with(Some(note)).install());
    // While SIGCHLD is ignored, the kernel throws exit statuses away.
    Action::current(SIGCHLD).with(None).install();
}

/// The signal that has come, and whether a terminal sent it, which it does to the whole process group.
pub(crate) fn interruption() -> Option<(Signal, bool)> {
    Some((Signal::try_from(INTERRUPTION.load(SeqCst)).ok()?, FROM_TERMINAL.load(SeqCst)))
}

/// Ends the process by `signal`, which is how a shell knows to stop its script too.
pub(crate) fn die_by(signal: Signal) {
    Action::current(signal).with(None).install();
    let _ = raise(signal);
}

/// Where SIGINT or SIGTERM would end this process, it first sends `words(signal)` on `socket`, which must stay open,
/// and gives the other end a second to act.
pub(crate) fn announce_interruptions(socket: RawFd, words: impl Fn(Signal) -> String) {
    type Words = [(Signal, String); 2];
    static LAST_WORDS: OnceLock<(RawFd, u32, Words)> = OnceLock::new();

    extern "C" fn announce(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
        let Some((socket, owner, words)) = LAST_WORDS.get() else { return };
        let Some((signal, words)) = words.iter().find(|words| words.0 as c_int == signal) else { return };
        // A handler that the program has installed since may call the one that it found.
        if Action::current(*signal).1.sa_sigaction != announce as Handler as usize {
            return;
        }
        // A forked child does not speak for the PE.
        if *owner == std::process::id() && send(*socket, words.as_bytes(), MsgFlags::MSG_NOSIGNAL).is_ok() {
            nix::unistd::sleep(1);
        }
        die_by(*signal);
    }
    let words = [SIGINT, SIGTERM].map(|signal| (signal, words(signal)));
    LAST_WORDS.get_or_init(|| (socket, std::process::id(), words));
    let actions = [SIGINT, SIGTERM].map(Action::current).into_iter();
    actions
        .filter(|action| action.1.sa_sigaction == libc::SIG_DFL)
        .for_each(|action| action.with(Some(announce)).install());
}

/// Prints `words(signal)` before the first crash takes the course that it would have taken anyway.
pub(crate) fn announce_crashes(words: impl Fn(Signal) -> String) {
    static CRASHES: OnceLock<[(Action, String); 5]> = OnceLock::new();

    extern "C" fn announce(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
        for (before, words) in CRASHES.get().into_iter().flatten() {
            before.install();
            if before.0 as c_int == signal {
                super::process::say(words);
                // A fault happens again when this returns. A signal that was sent does not.
                if info.si_code <= 0 {
                    let _ = raise(before.0);
                }
            }
        }
    }
    let crashes =
        [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT].map(|signal| (Action::current(signal), words(signal)));
    CRASHES.get_or_init(|| crashes).iter().for_each(|(before, _)| before.with(Some(announce)).install());
}
