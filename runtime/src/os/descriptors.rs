//! Descriptors that a library has opened, and that we know only by number.
#![allow(unsafe_code)]

use std::collections::HashSet;
use std::os::fd::RawFd;

/// Those that are open.
pub(crate) fn all() -> impl Iterator<Item = RawFd> {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Runs `open`, and makes the sockets and event descriptors that it has opened close-on-exec. Neither libfabric nor
/// PMIx does so itself, and a child that outlived the job would keep them open.
pub(crate) fn hiding_from_children<R>(open: impl FnOnce() -> R) -> R {
    let describe = |fd: RawFd| {
        let target =
            std::fs::read_link(format!("/proc/self/fd/{fd}")).ok()?.into_os_string().into_string().ok()?;
        (target.starts_with("socket:") || target.starts_with("anon_inode:")).then_some((fd, target))
    };
    let before: HashSet<_> = all().filter_map(describe).collect();
    let result = open();
    all()
        .for_each(|fd| hide_from_children(fd, || describe(fd).is_some_and(|found| !before.contains(&found))));
    result
}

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
