//! Descriptors that a library has opened, and that we know only by number.
#![allow(unsafe_code)]

use std::os::fd::RawFd;

/// Makes `fd` close-on-exec, if it is not yet and `is_ours` agrees.
pub(crate) fn hide_from_children(fd: RawFd, is_ours: impl FnOnce() -> bool) {
    // SAFETY: reading and setting a descriptor's flags touches no memory.
    unsafe {
        _ = libc::fcntl(fd, libc::F_GETFD) == 0
            && is_ours()
            && libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0
    };
}

pub(crate) fn is_readable(fd: RawFd) -> bool {
    let mut entry = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry.
    unsafe { libc::poll(&raw mut entry, 1, 0) == 1 && entry.revents == libc::POLLIN }
}
