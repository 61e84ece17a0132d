//! Starting and ending processes.
#![allow(unsafe_code)]

pub(crate) use super::stdio::say;

use super::{stdio, thread};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::{prctl, signal::Signal};
use nix::unistd::{Pid, getpid, getppid};
use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Makes `command`'s process inherit `socket`, run on `cpus` if there are any, and die with the calling thread.
pub(crate) fn prepare_child(command: &mut Command, socket: RawFd, cpus: &[usize]) {
    let mut set = CpuSet::new();
    let bind = !cpus.is_empty() && cpus.iter().all(|&cpu| set.set(cpu).is_ok());
    let parent = getpid();
    let prepare = move || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        // SAFETY: clearing a descriptor's flags touches no memory.
        if getppid() != parent || unsafe { libc::fcntl(socket, libc::F_SETFD, 0) } < 0 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if bind {
            sched_setaffinity(Pid::from_raw(0), &set)?;
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls only. It takes no lock and does not allocate.
    unsafe { command.pre_exec(prepare) };
}

/// A close-on-exec copy of an inherited descriptor. The original becomes close-on-exec too.
pub(crate) fn adopt(inherited: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: neither call touches memory, and the copy is a new descriptor that nothing else owns.
    unsafe {
        let copy = libc::fcntl(inherited, libc::F_DUPFD_CLOEXEC, 3);
        if copy < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::fcntl(inherited, libc::F_SETFD, libc::FD_CLOEXEC);
        Ok(OwnedFd::from_raw_fd(copy))
    }
}

/// Whether the other end of `socket` is closed.
pub(crate) fn has_hung_up(socket: BorrowedFd<'_>) -> bool {
    let hang_up = PollFlags::from_bits_retain(libc::POLLRDHUP);
    poll(&mut [PollFd::new(socket, hang_up)], PollTimeout::ZERO) == Ok(1)
}

/// Calls `hook` with the status when the process calls `exit`.
pub(crate) fn on_exit(hook: extern "C" fn(c_int, *mut c_void)) {
    unsafe extern "C" {
        fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: glibc only stores the two pointers.
    unsafe { on_exit(hook, std::ptr::null_mut()) };
}

/// Makes the process exit with `STATUS` where it would have with 0. Its other exit handlers still run.
pub(crate) fn fail_at_exit<const STATUS: u8>() {
    static FAILING: AtomicU32 = AtomicU32::new(0);
    extern "C" fn exiting<const STATUS: u8>(status: c_int, _: *mut c_void) {
        if status == 0 && FAILING.load(Relaxed) == std::process::id() {
            // SAFETY: glibc lets a handler call it again, and goes on with the remaining handlers.
            unsafe { libc::exit(STATUS.into()) }
        }
    }
    FAILING.store(std::process::id(), Relaxed);
    on_exit(exiting::<STATUS>);
}

/// Writes `report` as the process's last output, and waits briefly for the launcher to read all output, since some
/// launchers drop what is still in the pipes when a job is aborted. Whatever blocks, the process dies within 4 s.
pub(crate) fn final_report(report: &str) {
    nix::unistd::alarm::set(4);
    // Any thread may be holding a stream's lock for good, so a new one tries.
    let (flushing, flushed) = std::sync::mpsc::channel::<()>();
    let _ = thread::spawn("pgas-flush", move || {
        stdio::flush();
        drop(flushing);
    });
    let _ = flushed.recv_timeout(Duration::from_millis(500));
    say(report);
    let start = Instant::now();
    while stdio::is_unread() && start.elapsed() < Duration::from_millis(500) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Ends the process without running exit handlers, which could race with threads that are still at work.
pub(crate) fn exit_now(status: u8) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status.into()) }
}
