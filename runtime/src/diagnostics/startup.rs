//! Reporting a start-up that does not finish.
//!
//! The PEs cannot talk to each other yet, and the main thread is blocked on the launcher. So another thread keeps the
//! time, and the PE that has waited longest on each host reports.

use super::stall::outlook;
use crate::boot::Boot;
use crate::memory::share;
use crate::os::{process, thread};
use crate::settings::Settings;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
/// Starting processes and loading libraries takes time, however short the waits that the user expects later.
const LEAST: Duration = Duration::from_secs(10);

/// Runs `start`, and meanwhile watches for a stall, a lost PE and a lost launcher.
pub(crate) fn watching<R>(boot: &dyn Boot, settings: &Settings, start: impl FnOnce() -> R) -> R {
    std::thread::scope(|scope| {
        let (_starting, started) = channel();
        if boot.size() > 1 {
            let watcher = std::thread::Builder::new().name("pgas-start".into());
            let _ = thread::without_signals(|| {
                watcher.spawn_scoped(scope, move || watch(boot, settings, &started))
            });
        }
        start()
    })
}

fn watch(boot: &dyn Boot, settings: &Settings, started: &Receiver<()>) {
    let since = Instant::now();
    let mut due = [(Some(settings.stall_time()), false), (settings.timeout, true)];
    let (mut claim, mut ticks_lost) = (None, 0);
    while started.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if boot.lifeline().is_some_and(process::has_hung_up) {
            process::exit_now(1);
        }
        let lost = boot.lost_pe();
        ticks_lost = if lost.is_some() { ticks_lost + 1 } else { 0 };
        // The PE that is gone may have reported and ended the job, and then the launcher is about to kill this one.
        if let Some(pe) = lost.filter(|_| ticks_lost > 5) {
            boot.abort(1, &format!("pgas: {pe} died or exited before it had joined the job\n"));
        }
        let waited = since.elapsed();
        if waited < LEAST / 2 {
            continue;
        }
        // Only one of a host's PEs can have a socket of this name. It is taken well ahead of
        // any report, so that no PE can take it over from one that has reported and exited, and report again.
        let claim = claim.get_or_insert_with(|| share::listen(boot.local_job()));
        if claim.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse) {
            continue;
        }
        // Of two reports that fall due together, the last says it all.
        let passed = due
            .iter_mut()
            .filter_map(|(time, fatal)| time.take_if(|time| waited >= LEAST.max(*time)).map(|_| *fatal));
        let Some(fatal) = passed.reduce(|first, second| first | second) else { continue };
        process::say(&format!(
            "pgas: stall: PE {} has waited for {:.1} s in start-up, for every PE to reach `#[pgas::main]` or \
             `pgas::run`.\n  {}\n",
            boot.rank(),
            waited.as_secs_f64(),
            outlook(settings, fatal)
        ));
        boot.name_absentees();
        if fatal {
            boot.abort(1, "");
        }
    }
}
