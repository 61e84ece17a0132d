//! Watching over a running job: serving its PEs, passing on signals, and deciding when and how it has ended.

use super::child::Child;
use super::relay::Relay;
use super::server::{Demand, Server};
use crate::boot::mpi;
use crate::error::{OrCannot, Result};
use crate::os::forwarding;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::Signal;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

/// How often every PE is looked at, whether or not it has asked for anything.
pub(super) const ROUND: Duration = Duration::from_millis(100);
/// How long PEs that handle SIGINT or SIGTERM have to end by themselves.
const NOTICE: Duration = Duration::from_secs(2);

/// How a job ended.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Every process exited with 0. This many of them ran as PEs from start to end.
    Finished(usize),
    /// A PE ended the job with this status, and has said why.
    Aborted(u8),
    /// A PE died, and could not say so.
    Died { status: u8, report: String },
    /// The deadline passed, the launcher was interrupted, or output could not be written.
    TimedOut,
}

/// Runs the job to its end. No PE is left when this returns. The last of `relays` is that of standard error.
pub(super) fn supervise(
    mut children: Vec<Child>,
    relays: &[Relay],
    time: Option<Duration>,
) -> Result<Ending> {
    let ending = watch(&mut children, relays, time.and_then(|time| Instant::now().checked_add(time)));
    children.iter_mut().for_each(Child::kill);
    // The sockets then close all at once, which ends any PEs that the processes were wrappers for.
    children.iter_mut().for_each(Child::wait);
    ending
}

fn watch(children: &mut [Child], relays: &[Relay], mut deadline: Option<Instant>) -> Result<Ending> {
    let pes = 0..children.len();
    let mut server = Server::new(children.len());
    let (mut last_round, mut interrupted, mut late_failure) = (Instant::now(), false, None);
    loop {
        forwarding::pass_on(children.iter().filter_map(Child::id));
        let active = await_activity(children, &mut last_round)?;
        if !interrupted && forwarding::interruption().is_some() {
            (interrupted, deadline) = (true, Some(Instant::now() + NOTICE));
        }
        let mut ending = None;
        for pe in active {
            let exited = children[pe].reap();
            for request in children[pe].requests() {
                match server.serve(pe, &request, &mut |to, reply| children[to].reply(reply)) {
                    Some(Demand::Abort(status)) => _ = ending.get_or_insert(Ending::Aborted(status)),
                    Some(Demand::Mpi) => {
                        _ = ending.get_or_insert(Ending::Died { status: 1, report: mpi::CONFLICT.into() })
                    }
                    Some(Demand::Say(line)) => relays[relays.len() - 1].say(&line),
                    None => {}
                }
            }
            if let Some(status) = exited.filter(|status| !status.success()) {
                // Nobody waits for a PE that has finished, and the others may still be writing their results.
                let slot = if server.has_finished(pe) { &mut late_failure } else { &mut ending };
                slot.get_or_insert(death(pe, status));
            }
        }
        // A program that never speaks PMI may exit as it likes. A PE that leaves would hang the others.
        let deserter =
            pes.clone().find_map(|pe| Some((pe, children[pe].status().filter(|_| server.awaits(pe))?)));
        // After an interruption each PE has its time to act, whatever becomes of the others.
        if let Some(ending) =
            ending.or(deserter.map(|(pe, status)| death(pe, status))).filter(|_| !interrupted)
        {
            return Ok(ending);
        }
        if children.iter().all(|child| child.status().is_some()) {
            return Ok(
                late_failure.unwrap_or(Ending::Finished(pes.filter(|&pe| server.has_finished(pe)).count()))
            );
        }
        let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
        if is_late || !interrupted && relays.iter().any(|relay| relay.failure().is_some()) {
            return Ok(Ending::TimedOut);
        }
    }
}

/// Waits for up to a round, and gives the PEs to look at.
fn await_activity(children: &[Child], last_round: &mut Instant) -> Result<Vec<usize>> {
    // A dying PE closes its socket an instant before it can be reaped.
    let timeout: u8 = if children.iter().any(Child::is_exiting) { 1 } else { ROUND.as_millis() as u8 };
    let (pes, mut fds): (Vec<usize>, Vec<PollFd<'_>>) = (children.iter().enumerate())
        .filter_map(|(pe, child)| Some((pe, PollFd::new(child.descriptor()?, PollFlags::POLLIN))))
        .unzip();
    let ready = match poll(&mut fds, timeout) {
        Err(nix::Error::EINTR) => 0,
        ready => ready.or_cannot("wait for the PEs")?,
    };
    // A PE's children may keep its socket open when it dies.
    if ready == 0 || last_round.elapsed() > ROUND {
        *last_round = Instant::now();
        return Ok((0..children.len()).collect());
    }
    Ok(pes.into_iter().zip(&fds).filter(|(_, fd)| fd.any() != Some(false)).map(|(pe, _)| pe).collect())
}

fn death(pe: usize, status: ExitStatus) -> Ending {
    let (status, how) = match (status.signal(), status.code().unwrap_or(1) as u8) {
        (Some(number), _) => {
            let name = Signal::try_from(number).map_or("unnamed", Signal::as_str);
            (128 + number as u8, format!("was killed by signal {number} ({name})"))
        }
        (None, 0) => (1, "exited with status 0 before the job had ended".into()),
        (None, status) => (status, format!("exited with status {status}")),
    };
    Ending::Died { status, report: format!("PE {pe} {how}") }
}
