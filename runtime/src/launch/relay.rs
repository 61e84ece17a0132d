//! A thread that carries the PEs' output to one destination.
//!
//! It blocks when the reader is slow. The PEs' pipes then fill, as they would with no launcher in between, while the
//! other destination and the supervision of the job go on. The launcher's own reports reach it on a socket, whose end
//! tells it to finish.

use super::inlet::Inlet;
use super::merge::Merge;
use crate::error::{OrCannot, Result};
use crate::os::thread::without_signals;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::thread::{Builder, Scope};
use std::time::Duration;

/// Takes bytes that a PE wrote. The launcher's own count as PE 0's.
pub(super) type Writer<'a> = Box<dyn FnMut(usize, &[u8]) -> io::Result<()> + Send + 'a>;

pub(super) struct Relay {
    reports: UnixStream,
    failure: Arc<OnceLock<io::Error>>,
}

impl Relay {
    /// `pipes` has one for each PE.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        pipes: Vec<Inlet>,
        mut destination: Writer<'scope>,
    ) -> Result<Self> {
        let start = || -> io::Result<Self> {
            let (reports, theirs) = UnixStream::pair()?;
            let relay = Self { reports, failure: Arc::default() };
            let (failure, open_until_done) = (relay.failure.clone(), theirs.try_clone()?);
            let reports = Inlet::new(theirs)?;
            // After a failure the pipes are still emptied, so that no PE adds a complaint of its own.
            let mut write = move |pe: usize, bytes: &[u8]| {
                if failure.get().is_none() {
                    destination(pe, bytes).unwrap_or_else(|error| _ = failure.set(error));
                }
            };
            let body = move || {
                carry(pipes, reports, &mut write);
                drop(open_until_done);
            };
            // With SIGPIPE and SIGXFSZ blocked, a write that fails gives an error.
            without_signals(|| Builder::new().name("pgas-output".into()).spawn_scoped(scope, body))?;
            Ok(relay)
        };
        start().or_cannot("pass on the PEs' output")
    }

    /// Adds lines of the launcher's own, after all that the PEs have written so far.
    pub fn say(&self, lines: &str) {
        let _ = (&self.reports).write_all(lines.as_bytes());
    }

    /// Why a write has failed, if one has.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }

    /// Has the thread write what is left and end, and waits for that for up to `patience`. `true` if it has ended.
    pub fn finish(&self, patience: Duration) -> bool {
        let _ = self.reports.shutdown(Shutdown::Write);
        poll(&mut [PollFd::new(self.reports.as_fd(), PollFlags::POLLIN)], timeout(Some(patience))) == Ok(1)
    }
}

fn timeout(time: Option<Duration>) -> PollTimeout {
    time.map(|time| time.as_millis() as u16).into()
}

fn carry(mut pipes: Vec<Inlet>, mut reports: Inlet, write: &mut dyn FnMut(usize, &[u8])) {
    let (mut merge, mut next_look, mut in_line) = (Merge::new(pipes.len()), None, false);
    while let Some(socket) = reports.file() {
        let wanted = (0..pipes.len()).filter(|&pe| merge.has_room(pe));
        let (pes, mut fds): (Vec<usize>, Vec<PollFd<'_>>) = wanted
            .filter_map(|pe| Some((pe, PollFd::new(pipes[pe].file()?.as_fd(), PollFlags::POLLIN))))
            .unzip();
        fds.push(PollFd::new(socket.as_fd(), PollFlags::POLLIN));
        let _ = poll(&mut fds, timeout(next_look));
        let is_called = fds.pop().is_some_and(|fd| fd.any() != Some(false));
        let ready: Vec<usize> = match is_called {
            true => (0..pipes.len()).collect(),
            false => pes
                .into_iter()
                .zip(&fds)
                .filter(|(_, fd)| fd.any() != Some(false))
                .map(|(pe, _)| pe)
                .collect(),
        };

        // This is read first, so that whatever a PE wrote before it is in a pipe by now.
        let report = if is_called { reports.read() } else { Vec::new() };
        for pe in ready {
            merge.add(pe, &pipes[pe].read(), pipes[pe].file().is_none());
        }
        let everything = is_called || pipes.iter().all(|pipe| pipe.file().is_none());
        next_look = merge.pass(everything, &mut |pe, bytes| {
            in_line = !bytes.ends_with(b"\n");
            write(pe, bytes);
        });
        if !report.is_empty() {
            let line_break: &[u8] = if std::mem::take(&mut in_line) { b"\n" } else { b"" };
            write(0, &[line_break, &report].concat());
        }
    }
}
