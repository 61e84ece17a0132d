//! Our own launcher: it starts the PEs of one host, serves them PMI-1, and reaps them.

mod child;
mod lines;
mod server;

use crate::error::{Error, OrCannot, Result};
use crate::os::{cpus, process, signals};
use crate::settings::MAX_LAUNCHED_PES;
use child::Child;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use server::{Demand, Server};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// How often every PE is looked at, whether or not it has written anything.
const ROUND: Duration = Duration::from_millis(100);
/// How long PEs that handle SIGINT or SIGTERM have to end by themselves.
const NOTICE: Duration = Duration::from_secs(2);

/// A job to start.
#[derive(Default)]
pub struct Launch {
    /// The program, searched for on `PATH`.
    pub program: OsString,
    /// Its arguments.
    pub args: Vec<OsString>,
    /// Variables to set for it.
    pub env: Vec<(String, String)>,
    /// How many PEs run it.
    pub pes: usize,
    /// Whether each PE gets its own cores, when they fit.
    pub bind: bool,
    /// When to end a job that is still running.
    pub deadline: Option<Duration>,
}

/// Where a line of output belongs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// Takes whole lines that a PE wrote. `false` means that nobody is reading any more.
pub(crate) type Output<'a> = dyn FnMut(usize, Stream, &[u8]) -> bool + 'a;

/// How a job ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Every process exited with 0. This many of them ran as PEs from start to end.
    Finished(usize),
    /// A PE ended the job with this status, and has said why.
    Aborted(u8),
    /// A PE died, and could not say so.
    Died { status: u8, report: String },
    /// The deadline passed.
    TimedOut,
}

impl Launch {
    /// Runs the job with its output on ours, and gives the status to exit with.
    ///
    /// SIGINT and SIGTERM are passed on to the PEs, and end this process once they are gone.
    pub fn run(&self) -> Result<u8> {
        signals::catch_interruptions();
        let ending = self.supervise(&mut |_, stream, lines| match stream {
            Stream::Stdout => {
                std::io::stdout().write_all(lines).and_then(|()| std::io::stdout().flush()).is_ok()
            }
            Stream::Stderr => std::io::stderr().write_all(lines).is_ok(),
        })?;
        if let Some((signal, _)) = signals::interruption() {
            process::say(&format!("pgas: the launcher got {signal}, and has ended the job\n"));
            signals::die_by(signal);
        }
        Ok(match ending {
            Ending::Finished(_) => 0,
            Ending::Aborted(status) => status,
            Ending::TimedOut => 124,
            Ending::Died { status, report } => {
                process::say(&format!("pgas: {report}\n"));
                status
            }
        })
    }

    /// Runs the job to its end. No PE is left when this returns.
    pub(crate) fn supervise(&self, output: &mut Output<'_>) -> Result<Ending> {
        if !(1..=MAX_LAUNCHED_PES).contains(&self.pes) {
            return Err(Error::launch(format!(
                "cannot start {} PEs: the range is 1 to {MAX_LAUNCHED_PES}",
                self.pes
            )));
        }
        // Each PE takes four descriptors here, and the usual soft limit is 1024.
        if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(5 * self.pes as u64 + 64).min(hard), hard);
        }
        let shares = self.bind.then(|| cpus::deal(&cpus::cores(), self.pes)).flatten();
        let share = |pe: usize| shares.as_ref().map_or(&[][..], |shares| &shares[pe]);
        let mut children =
            (0..self.pes).map(|pe| Child::spawn(self, pe, share(pe))).collect::<Result<Vec<_>>>()?;

        let ending = self.watch(&mut children, output);
        children.iter_mut().for_each(Child::kill);
        children.iter_mut().for_each(|child| child.finish(output));
        ending
    }

    fn watch(&self, children: &mut [Child], output: &mut Output<'_>) -> Result<Ending> {
        let mut server = Server::new(self.pes);
        let mut deadline = self.deadline.and_then(|time| Instant::now().checked_add(time));
        let (mut last_round, mut interrupted) = (Instant::now(), false);
        loop {
            if let Some((signal, from_terminal)) = signals::interruption().filter(|_| !interrupted) {
                (interrupted, deadline) = (true, Some(Instant::now() + NOTICE));
                children.iter().filter(|_| !from_terminal).for_each(|child| child.signal(signal));
            }
            // A dying PE closes its socket an instant before it can be reaped.
            let timeout: u8 =
                if children.iter().any(Child::is_exiting) { 1 } else { ROUND.as_millis() as u8 };
            let (owners, mut fds): (Vec<usize>, Vec<PollFd<'_>>) = (children.iter().enumerate())
                .flat_map(|(pe, child)| {
                    child.descriptors().map(move |fd| (pe, PollFd::new(fd, PollFlags::POLLIN)))
                })
                .unzip();
            let ready = match poll(&mut fds, timeout) {
                Err(nix::Error::EINTR) => continue,
                ready => ready.or_cannot("wait for the PEs")?,
            };
            // A PE's children may keep its pipes open when it dies.
            let everybody = ready == 0 || last_round.elapsed() > ROUND;
            if everybody {
                last_round = Instant::now();
            }
            let mut active = vec![everybody; self.pes];
            owners.iter().zip(&fds).for_each(|(&pe, fd)| active[pe] |= fd.any() != Some(false));

            for pe in (0..self.pes).filter(|&pe| active[pe]) {
                let exited = children[pe].reap();
                children[pe].forward(output);
                for request in children[pe].requests() {
                    match server.serve(pe, &request, &mut |to, reply| children[to].reply(reply)) {
                        Some(Demand::Abort(status)) => return Ok(Ending::Aborted(status)),
                        Some(Demand::Say(line)) => {
                            children[pe].forward(output);
                            output(pe, Stream::Stderr, line.as_bytes());
                        }
                        None => {}
                    }
                }
                if let Some(status) = exited.filter(|status| !status.success()) {
                    return Ok(death(pe, status));
                }
            }
            // A program that never speaks PMI may exit as it likes. A PE that leaves would hang the others.
            let deserter = (0..self.pes).find(|&pe| children[pe].has_exited() && !server.has_finished(pe));
            if let Some(pe) = deserter.filter(|_| server.is_in_use()) {
                let report = format!("PE {pe} exited with status 0 before the job had ended");
                return Ok(Ending::Died { status: 1, report });
            }
            if children.iter().all(Child::has_exited) {
                return Ok(Ending::Finished((0..self.pes).filter(|&pe| server.has_finished(pe)).count()));
            }
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                return Ok(Ending::TimedOut);
            }
        }
    }
}

fn death(pe: usize, status: ExitStatus) -> Ending {
    let Some(number) = status.signal() else {
        let status = status.code().unwrap_or(1) as u8;
        return Ending::Died { status, report: format!("PE {pe} exited with status {status}") };
    };
    let name = Signal::try_from(number).map_or("unnamed", Signal::as_str);
    Ending::Died {
        status: 128 + number as u8,
        report: format!("PE {pe} was killed by signal {number} ({name})"),
    }
}
