//! Bytes that never change, of which the PEs of a host share one copy.
#![allow(unsafe_code)]

use super::segments::Segments;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

const SEALS: SealFlag = SealFlag::F_SEAL_WRITE.union(SealFlag::F_SEAL_SHRINK);

pub(crate) struct SharedTable(*const [u8]);

// SAFETY: it owns the mapping, which nobody can write.
unsafe impl Send for SharedTable {}
// SAFETY: as above.
unsafe impl Sync for SharedTable {}

impl SharedTable {
    /// A file that holds `bytes` for good.
    pub fn create(bytes: &[u8]) -> io::Result<File> {
        // The kernel would answer with SIGXFSZ.
        if bytes.len() as u64 > Segments::longest() {
            return Err(nix::Error::EFBIG.into());
        }
        let flags = MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING;
        let mut file = File::from(memfd_create(c"pgas-table", flags)?);
        file.write_all(bytes)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SEALS))?;
        Ok(file)
    }

    /// Maps a file from `create`, which is not empty.
    pub fn map(file: &File) -> io::Result<Self> {
        if !SealFlag::from_bits_truncate(fcntl(file, FcntlArg::F_GET_SEALS)?).contains(SEALS) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let (len, fd) = (file.metadata()?.len() as usize, file.as_raw_fd());
        // SAFETY: a new mapping, wherever the kernel likes.
        match unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ, libc::MAP_PRIVATE, fd, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self(std::ptr::slice_from_raw_parts(start.cast(), len))),
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are mapped for as long as `self` lives, and the seals keep them from changing or going away.
        unsafe { &*self.0 }
    }
}

impl Drop for SharedTable {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and nothing refers to it.
        unsafe { libc::munmap(self.0.cast_mut().cast(), self.0.len()) };
    }
}
