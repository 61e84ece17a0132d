//! The launcher's signals, which it catches in order to pass them on.
#![allow(unsafe_code)]

use super::signals::{Action, act_by_default};
use libc::*;
use nix::sys::signal::{SigSet, Signal};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

/// What users, terminals and schedulers send, besides the real-time signals.
const FORWARDED: [c_int; 13] = [
    SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGTSTP, SIGURG, SIGXCPU, SIGWINCH,
    SIGPWR,
];
/// A terminal sends these to the whole process group, so the PEs have them already.
const FROM_TERMINAL: [c_int; 4] = [SIGINT, SIGQUIT, SIGTSTP, SIGWINCH];

/// For each signal, how often it has come and is still to be passed on.
static DUE: [AtomicU32; 65] = [const { AtomicU32::new(0) }; 65];
/// The first SIGINT or SIGTERM.
static INTERRUPTION: AtomicI32 = AtomicI32::new(0);
/// The last of SIGTSTP and SIGCONT, until it has been acted on.
static JOB_CONTROL: AtomicI32 = AtomicI32::new(0);

extern "C" fn record(signal: c_int, info: &siginfo_t, _: *mut c_void) {
    match signal {
        SIGINT | SIGTERM => _ = INTERRUPTION.compare_exchange(0, signal, SeqCst, SeqCst),
        SIGTSTP => JOB_CONTROL.store(signal, SeqCst),
        SIGCONT => {
            JOB_CONTROL.store(signal, SeqCst);
            DUE[SIGTSTP as usize].store(0, SeqCst);
        }
        _ => {}
    }
    if info.si_code != SI_KERNEL || !FROM_TERMINAL.contains(&signal) {
        DUE[signal as usize].fetch_add(1, SeqCst);
    }
}

/// Catches the signals that are passed on. One that is ignored stays so, here and in the PEs.
pub(crate) fn catch() {
    let actions = FORWARDED.into_iter().chain(SIGRTMIN()..=SIGRTMAX().min(64)).map(Action::current);
    actions.filter(|action| !action.is_ignore()).for_each(|action| action.with(Some(record)).install());
    // While SIGCHLD is ignored, the kernel throws exit statuses away.
    Action::current(SIGCHLD).with(None).install();
}

/// Lets through the signals that a program had blocked before it became the launcher. Its PEs inherit the mask, so this
/// comes after they have started.
pub(crate) fn unblock() {
    let _ = SigSet::empty().thread_set_mask();
}

/// Sends the signals that have come to `processes`. After SIGTSTP it stops this process too, until SIGCONT.
pub(crate) fn pass_on(processes: impl Iterator<Item = u32> + Clone) {
    let stopping = JOB_CONTROL.load(SeqCst) == SIGTSTP;
    for (signal, due) in (0..).zip(&DUE) {
        for _ in 0..due.swap(0, SeqCst) {
            // SAFETY: sending a signal touches no memory.
            processes.clone().for_each(|process| _ = unsafe { kill(process as pid_t, signal) });
        }
    }
    if stopping && JOB_CONTROL.swap(0, SeqCst) == SIGTSTP {
        let catching = Action::current(SIGTSTP);
        act_by_default(Signal::SIGTSTP);
        catching.install();
    }
}

/// The signal that asks for the job to end, if one has come.
pub(crate) fn interruption() -> Option<Signal> {
    Signal::try_from(INTERRUPTION.load(SeqCst)).ok()
}
