//! Signal actions, and the handlers that report why a PE is dying.
#![allow(unsafe_code)]

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::raise;
use nix::sys::socket::{MsgFlags, send};
use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

type Handler = extern "C" fn(c_int, &libc::siginfo_t, *mut c_void);

/// What a signal does.
#[derive(Clone, Copy)]
pub(super) struct Action(c_int, libc::sigaction);

impl Action {
    pub fn current(signal: c_int) -> Self {
        // SAFETY: `sigaction` is plain data, which the call fills in.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            Self(signal, action)
        }
    }

    /// `handler` must be safe to run in the middle of anything.
    pub fn with(mut self, handler: Option<Handler>) -> Self {
        self.1.sa_sigaction = handler.map_or(libc::SIG_DFL, |handler| handler as usize);
        self.1.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
        self
    }

    pub fn is_ignore(&self) -> bool {
        self.1.sa_sigaction == libc::SIG_IGN
    }

    pub fn install(&self) {
        // SAFETY: the action is one that the process has had, the default, or a handler from `with`.
        unsafe { libc::sigaction(self.0, &self.1, null_mut()) };
    }
}

/// Has `signal` do to the process what it does by default. A shell stops its script only if a command dies of SIGINT.
pub(crate) fn act_by_default(signal: Signal) {
    Action::current(signal as c_int).with(None).install();
    let _ = raise(signal);
}

/// Where SIGINT or SIGTERM would end this process, it first sends `words(signal)` on `socket`, which must stay open,
/// and gives the other end a second to act.
pub(crate) fn announce_interruptions(socket: RawFd, words: impl Fn(Signal) -> String) {
    type Words = [(Signal, String); 2];
    static MESSAGES: OnceLock<(RawFd, u32, Words)> = OnceLock::new();

    extern "C" fn announce(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
        let Some((socket, owner, words)) = MESSAGES.get() else { return };
        let Some((signal, words)) = words.iter().find(|words| words.0 as c_int == signal) else { return };
        // A handler that the program has installed since may call the one that it found.
        if Action::current(*signal as c_int).1.sa_sigaction != announce as Handler as usize {
            return;
        }
        // A forked child does not speak for the PE.
        if *owner == std::process::id() && send(*socket, words.as_bytes(), MsgFlags::MSG_NOSIGNAL).is_ok() {
            nix::unistd::sleep(1);
        }
        act_by_default(*signal);
    }
    let words = [SIGINT, SIGTERM].map(|signal| (signal, words(signal)));
    MESSAGES.get_or_init(|| (socket, std::process::id(), words));
    let actions = [libc::SIGINT, libc::SIGTERM].map(Action::current).into_iter();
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
            if before.0 == signal {
                super::stdio::say(words);
                // A fault happens again when this returns. A signal that was sent does not.
                if info.si_code <= 0 {
                    let _ = Signal::try_from(signal).map(raise);
                }
            }
        }
    }
    let crashes = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT]
        .map(|signal| (Action::current(signal as c_int), words(signal)));
    CRASHES.get_or_init(|| crashes).iter().for_each(|(before, _)| before.with(Some(announce)).install());
}
