//! Writing to standard output and standard error, whatever they are connected to.
#![allow(unsafe_code)]

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};

// SAFETY: the standard library treats these two descriptors as open for the life of the process too.
const OUTPUTS: [BorrowedFd<'static>; 2] = unsafe { [BorrowedFd::borrow_raw(1), BorrowedFd::borrow_raw(2)] };

/// Standard output and standard error, or only the first if they are one file, pipe or terminal.
pub(crate) fn outputs() -> &'static [BorrowedFd<'static>] {
    // A stream that is closed gets a stand-in on which writes fail, so that no new descriptor takes its number.
    while let Some(file) = File::open("/dev/null").ok().filter(|file| file.as_raw_fd() <= 2) {
        let _ = file.into_raw_fd();
    }
    let [output, errors] = OUTPUTS.map(|fd| fstat(fd).map(|file| (file.st_dev, file.st_ino)));
    if output == errors { &OUTPUTS[..1] } else { &OUTPUTS }
}

/// Writes all of `bytes`, and waits for room even if `fd` is non-blocking. It takes no lock and does not allocate.
pub(crate) fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match nix::unistd::write(fd, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EAGAIN) => _ = poll(&mut [PollFd::new(fd, PollFlags::POLLOUT)], PollTimeout::NONE),
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Writes to standard error, in one piece if it can. A signal handler may call it.
pub(crate) fn say(text: &str) {
    let _ = write_all(OUTPUTS[1], text.as_bytes());
}

/// Writes out what Rust's standard output and the C library's streams have buffered.
pub(crate) fn flush() {
    // SAFETY: null stands for every stream of the C library.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let _ = io::stdout().flush();
}

/// Whether standard output or standard error is full, so that a write would wait for its reader.
pub(crate) fn is_backed_up() -> bool {
    matches!(poll(&mut OUTPUTS.map(|fd| PollFd::new(fd, PollFlags::POLLOUT)), PollTimeout::ZERO), Ok(0 | 1))
}

/// Whether standard output or standard error is a pipe with bytes in it.
pub(super) fn is_unread() -> bool {
    OUTPUTS.into_iter().any(|fd| {
        let is_pipe = fstat(fd).is_ok_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFIFO);
        let mut bytes: libc::c_int = 0;
        // SAFETY: FIONREAD writes one `int`.
        is_pipe && unsafe { libc::ioctl(fd.as_raw_fd(), libc::FIONREAD, &mut bytes) } == 0 && bytes > 0
    })
}
