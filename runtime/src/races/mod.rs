//! The race detector.
//!
//! Each PE turns what it [observes](crate::observe) into a [log](log) of accesses and of the events that order them. PE 0
//! [merges](merger) the logs, and replays them on vector clocks. It goes by what the calls promise, and not by when the bytes
//! arrive, so the verdict does not depend on the network or on where the PEs are.

mod checker;
mod collectives;
mod entry;
mod foreign;
mod library;
mod listener;
mod log;
mod merger;
mod words;

pub(crate) use foreign::{MappedRange, Program};
pub use library::Races;

use crate::memory::atomic::{Atomic, Kind, Op};
use crate::memory::{Place, map};
use crate::message::{Fault, Handler};
use crate::os::process;
use crate::progress::Awaited;
use crate::settings::Language;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Runtime;
use merger::Merger;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

/// Runs `body`, and has `PGAS_CHECK=races` pass over the puts and gets that the calling thread makes in it. Not collective.
///
/// It is for a race that the program intends. One of the two sides is enough. What `body` synchronises still counts.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut progress = world.alloc_each::<u32>(1)?;
///     let progress = world.enter(progress.as_window());
///     progress.put((world.rank(), 0), 50);
///     println!("PE 0 is at about {}%", pgas::allow_races(|| progress.get((0, 0))));
///     Ok(())
/// }
/// ```
#[inline]
pub fn allow_races<R>(body: impl FnOnce() -> R) -> R {
    let _allowed = IS_IN_USE.load(Relaxed).then(Races::allow);
    body()
}

/// Whether any PE of this process is checked.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// The exit status of a job that has had a race, and no other failure.
pub(crate) const STATUS: u8 = 66;
/// How long a failing PE waits for PE 0 to report the races that may be the cause.
const PATIENCE: Duration = Duration::from_millis(1500);

/// The words that PE 0 keeps for all: the next ticket, the first that has not been replayed, and the number of races.
const TICKETS: usize = map::RACES;
const REPLAYED: usize = map::RACES + 128;
const FOUND: usize = REPLAYED + 8;
/// This bit of a ticket says that PE 0 has stopped checking.
const STOPPED: u64 = 1 << 63;

pub(crate) struct Detector {
    pe: Weak<Runtime>,
    rank: usize,
    language: Language,
    log: log::Log,
    /// Only on PE 0.
    merger: Option<Merger>,
    listener: Mutex<listener::ListenerState>,
    /// Only in a C program.
    program: OnceLock<Program>,
}

fn ask(pe: &Runtime, offset: usize, op: Op) -> u64 {
    pe.fetch(Site::here(Site::REPORT), Place { pe: 0, offset }, Atomic::new(op, Kind::U64, 1))
}

impl Detector {
    /// Starts checking, if the settings ask for it.
    pub fn start(pe: &Arc<Runtime>) -> Option<Arc<Self>> {
        let this = pe.settings.races.then(|| {
            let (log, listener, program) = Default::default();
            let (rank, language, merger) =
                (pe.rank, pe.settings.language, (pe.rank == 0).then(|| Merger::new(pe)));
            Arc::new(Self { pe: Arc::downgrade(pe), rank, language, log, merger, listener, program })
        })?;
        let (listener, receiver) = (this.clone(), this.clone());
        pe.attach(Arc::new(move |_, event| listener.hear(event)));
        pe.register(Handler::Races, move |pe, message| {
            let merger = receiver.merger.as_ref();
            merger
                .and_then(|merger| merger.receive(pe, message.from.pe(), &message.body))
                .ok_or(Fault::Damaged)
        });
        IS_IN_USE.store(true, Relaxed);
        this.resume();
        Some(this)
    }

    pub fn resume(&self) {
        self.log.is_open.store(true, Relaxed);
    }

    /// Sends the rest of the log. The job's last barrier follows, and then [`conclude`](Self::conclude).
    pub fn pause(&self) {
        self.take_plain_accesses();
        self.publish();
        self.log.is_open.store(false, Relaxed);
    }

    /// On PE 0, replays what is left, and makes the process fail when it exits if there has been a race.
    pub fn conclude(&self, pe: &Runtime) {
        let Some(merger) = &self.merger else { return };
        let tickets = ask(pe, TICKETS, Op::Load);
        pe.wait(Awaited::Call(Site::here(Site::REPORT)), || merger.has_replayed(tickets).then_some(()));
        match merger.summary() {
            None => {}
            Some(summary) if pe.boot.scheduler().is_some() => pe.end_job(STATUS, &summary),
            Some(summary) => {
                process::say(&format!("pgas: {summary}\n"));
                process::fail_at_exit::<STATUS>();
            }
        }
    }

    /// For a PE that ends the job: has PE 0 replay its log, and gives whether there has been a race.
    pub fn settle(&self, pe: &Runtime) -> bool {
        let (ticket, start) = (self.publish(), Instant::now());
        while ticket.is_some_and(|ticket| ask(pe, REPLAYED, Op::Load) <= ticket) && start.elapsed() < PATIENCE
        {
            pe.poll_node(true);
            std::thread::sleep(Duration::from_millis(1));
        }
        ask(pe, FOUND, Op::Load) > 0
    }
}
