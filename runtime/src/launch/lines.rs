//! Reading a pipe without blocking, in whole lines.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

/// The most that one call reads, so that a chatty PE cannot starve the others. No pipe holds more.
const BURST: u64 = 1 << 20;

pub(super) struct Lines {
    source: Option<File>,
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
    longest: usize,
}

impl Lines {
    pub fn new(source: OwnedFd, longest: usize) -> std::io::Result<Self> {
        fcntl(&source, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self { source: Some(source.into()), partial: Vec::new(), longest })
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(File::as_fd)
    }

    /// The lines that have been completed. A carriage return ends one too, so that progress bars move.
    pub fn read(&mut self) -> Vec<u8> {
        let Some(source) = &self.source else { return Vec::new() };
        match source.take(BURST).read_to_end(&mut self.partial) {
            Ok(read) if read as u64 == BURST => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => return self.close(),
        }
        let mut whole = self.partial.iter().rposition(|byte| b"\n\r".contains(byte)).map_or(0, |end| end + 1);
        if self.partial.len() - whole > self.longest {
            whole = self.partial.len();
        }
        self.partial.drain(..whole).collect()
    }

    /// Stops reading. A last line without an end gets one, so that another PE's line cannot join it.
    pub fn close(&mut self) -> Vec<u8> {
        self.source = None;
        if self.partial.last().is_some_and(|&last| last != b'\n') {
            self.partial.push(b'\n');
        }
        std::mem::take(&mut self.partial)
    }
}
