//! Our own launcher: it starts the PEs of one host, serves them PMI-1, carries their output, and reaps them.

mod child;
mod inlet;
mod merge;
mod relay;
mod server;
mod supervisor;

pub(crate) use supervisor::Ending;

use crate::error::{Error, OrCannot, Result};
use crate::limits::{self, Limit};
use crate::os::{cpus, forwarding, signals, stdio};
use crate::settings::MAX_LAUNCHED_PES;
use child::Child;
use inlet::Inlet;
use relay::{Relay, Writer};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::thread::Scope;
use std::time::{Duration, Instant};
use supervisor::{ROUND, supervise};

/// How long an interrupted launcher waits for the reader of one stream.
const LINGER: Duration = Duration::from_secs(1);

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

impl Launch {
    /// Runs the job with its output on ours, and gives the status to exit with.
    ///
    /// Signals are passed on to the PEs. SIGINT and SIGTERM also end this process once the PEs are gone.
    pub fn run(&self) -> Result<u8> {
        forwarding::catch();
        let destination = |fd| Box::new(move |_, bytes: &[u8]| stdio::write_all(fd, bytes)) as Writer<'_>;
        let destinations = stdio::outputs().iter().copied().map(destination).collect();
        std::thread::scope(|scope| {
            let (children, relays) = self.start(scope, destinations)?;
            forwarding::unblock();
            Ok(conclude(supervise(children, &relays, self.deadline)?, &relays))
        })
    }

    /// Runs the job to its end, and gives `output` what each PE writes on either stream.
    pub(crate) fn supervise(&self, output: &mut (dyn FnMut(usize, &[u8]) + Send)) -> Result<Ending> {
        let destination = Box::new(|pe, bytes: &[u8]| {
            output(pe, bytes);
            Ok(())
        });
        std::thread::scope(|scope| {
            let (children, relays) = self.start(scope, vec![destination])?;
            supervise(children, &relays, self.deadline)
        })
    }

    /// Starts the PEs, and a relay to each destination: one for standard output and one for standard error, or one for
    /// both.
    fn start<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        destinations: Vec<Writer<'scope>>,
    ) -> Result<(Vec<Child>, Vec<Relay>)> {
        if !(1..=MAX_LAUNCHED_PES).contains(&self.pes) {
            return Err(Error::launch(format!(
                "cannot start {} PEs: the range is 1 to {MAX_LAUNCHED_PES}",
                self.pes
            )));
        }
        [Limit::OpenFiles, Limit::Processes].into_iter().for_each(Limit::raise);
        let shares = self.bind.then(|| cpus::Cores::read().deal(self.pes)).flatten();
        let mut pipes: Vec<Vec<Inlet>> = destinations.iter().map(|_| Vec::new()).collect();
        let spawn = |pe: usize| {
            let mut outputs = Vec::new();
            for pipes in &mut pipes {
                let (reader, writer) = io::pipe()?;
                pipes.push(Inlet::new(reader)?);
                outputs.push(writer);
            }
            Child::spawn(self, pe, shares.as_ref().map_or(&[], |shares| &shares[pe]), &outputs)
        };
        let children = (0..self.pes).map(spawn).collect::<io::Result<_>>();
        let children = children.or_cannot(&format!("start {:?}", self.program))?;
        let relays = pipes.into_iter().zip(destinations).map(|(pipes, to)| Relay::start(scope, pipes, to));
        Ok((children, relays.collect::<Result<_>>()?))
    }
}

/// Reports how the job has ended, waits for the readers to take its output, and gives its status.
fn conclude(ending: Ending, relays: &[Relay]) -> u8 {
    let errors = &relays[relays.len() - 1];
    let say = |report: &str| errors.say(&format!("pgas: {report}\n"));
    let mut status = match ending {
        Ending::Finished(_) => 0,
        Ending::Aborted(status) => status,
        Ending::TimedOut if relays.iter().any(|relay| relay.failure().is_some()) => 0,
        Ending::TimedOut => 124,
        Ending::Died { status, report } => {
            say(&report);
            status
        }
    };
    if let Some(signal) = forwarding::interruption() {
        say(&format!("the launcher got {signal}, and has ended the job"));
    }
    for relay in relays {
        let start = Instant::now();
        while !relay.finish(ROUND) && (forwarding::interruption().is_none() || start.elapsed() < LINGER) {
            forwarding::pass_on(std::iter::empty());
        }
        let Some(error) = relay.failure() else { continue };
        if !std::ptr::eq(relay, errors) {
            let advice = limits::advice(error.raw_os_error().unwrap_or(0));
            say(&format!("cannot write the job's standard output: {error}{advice}"));
        }
        if status == 0 {
            // A shell gives this status to a program whose reader has left.
            status = if error.kind() == ErrorKind::BrokenPipe { 128 + libc::SIGPIPE as u8 } else { 1 };
        }
    }
    forwarding::interruption().into_iter().for_each(signals::act_by_default);
    status
}
