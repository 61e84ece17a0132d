//! Bytes that never change, of which the PEs of a host share one copy.
#![allow(unsafe_code)]

use super::segments::Segments;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;

const SEALS: SealFlag = SealFlag::F_SEAL_WRITE.union(SealFlag::F_SEAL_SHRINK);

pub(crate) struct SharedTable(&'static [u8]);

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
        // SAFETY: a new mapping, wherever the kernel likes. The seals keep its bytes from changing or going away, and
        // the slice is lent out only for as long as this value lives.
        unsafe {
            match libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ, libc::MAP_PRIVATE, fd, 0) {
                libc::MAP_FAILED => Err(io::Error::last_os_error()),
                start => Ok(Self(std::slice::from_raw_parts(start.cast(), len))),
            }
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.0
    }
}

impl Drop for SharedTable {
    fn drop(&mut self) {
        let bytes = std::ptr::from_ref(std::mem::take(&mut self.0));
        // SAFETY: the mapping is this value's, and nothing refers to it.
        unsafe { libc::munmap(bytes.cast_mut().cast(), bytes.len()) };
    }
}
