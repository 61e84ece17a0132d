//! Reading a pipe or a socket without blocking.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;

/// The most that one call reads, so that a chatty PE cannot starve the others. No pipe holds more.
const BURST: u64 = 1 << 20;

pub(super) struct Inlet(Option<File>);

impl Inlet {
    pub fn new(source: impl Into<OwnedFd>) -> io::Result<Self> {
        let source = source.into();
        fcntl(&source, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self(Some(source.into())))
    }

    /// `None` once its end has been read.
    pub fn file(&self) -> Option<&File> {
        self.0.as_ref()
    }

    /// The bytes that have come.
    pub fn read(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self.file().map(|file| file.take(BURST).read_to_end(&mut bytes)) {
            Some(Ok(read)) if read as u64 == BURST => {}
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.0 = None,
        }
        bytes
    }
}
