//! What a thread sleeps on until another process wakes it.
#![allow(unsafe_code)]

use crate::error::{OrCannot, Result};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::time::TimeSpec;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

/// Sleeps for at most `time`, unless the low 32 bits of `word` are no longer those of `value`.
pub(crate) fn futex_wait(word: &AtomicU64, value: u64, time: Duration) {
    let time: libc::timespec = *TimeSpec::from(time).as_ref();
    // SAFETY: the kernel only reads the word and the time.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value as u32, &raw const time) };
}

pub(crate) fn futex_wake(word: &AtomicU64) {
    // SAFETY: the kernel uses only the word's address.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// A descriptor that is readable from a write until the next read. It ends a sleep that waits for descriptors too.
pub(crate) fn eventfd() -> Result<File> {
    let fd =
        EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK).or_cannot("create an eventfd")?;
    Ok(OwnedFd::from(fd).into())
}
