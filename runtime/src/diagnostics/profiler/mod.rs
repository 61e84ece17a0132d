//! `PGAS_PROFILE` and `PGAS_TRACE`: recording what a PE does, and reporting on the whole job.
//!
//! Each PE [records](recorder) by itself, and nothing is sent while the program runs. At the end one PE [collects](exchange)
//! the records: PE 0, or the one that ends a job that has failed.

mod exchange;
mod log;
mod recorder;
mod region;
mod sites;
mod spans;
mod tally;
mod words;

pub use region::Region;

use crate::call;
use crate::error::{Error, Result};
use crate::local::FailureHook;
use crate::observe::Event;
use crate::os::{process, thread};
use crate::profile::{file, merge::merge};
use crate::settings::Settings;
use crate::team::{Runtime, Team};
use crate::whole_file::check_writable;
use exchange::Exchange;
use recorder::Recorder;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

/// How long a job that has failed waits for records, and then for clocks. Writing must fit in the rest of [`FailureHook::TIME`].
const FOR_RECORDS: Duration = Duration::from_secs(3);
const FOR_CLOCKS: Duration = Duration::from_secs(1);

pub(crate) struct Profiler {
    recorder: Arc<Recorder>,
    exchange: Arc<Exchange>,
    is_reported: AtomicBool,
}

/// On PE 0, before the job starts: refuses a trace that could not be written.
pub(crate) fn check_trace(settings: &Settings) -> Result<()> {
    let Some(path) = &settings.trace else { return Ok(()) };
    check_writable(path)
        .map_err(|cause| Error::launch(format!("PGAS_TRACE: cannot write {}: {cause}", path.display())))
}

impl Profiler {
    /// Starts recording, if the settings ask for it. Collective.
    pub fn start(world: &mut Team) -> Option<Arc<Self>> {
        let pe = world.as_ref().0.pe.clone();
        pe.settings.is_profiled().then_some(())?;
        let recorder = Arc::new(Recorder::new(&pe));
        let exchange = Exchange::register(&pe, recorder.clone());
        world.collective(call!("!started"), |comm, _| {
            comm.synchronise_now();
            if pe.rank == 0 {
                exchange.read_first_clocks(&pe);
            }
            comm.synchronise_now();
        });
        recorder.start();
        let (this, observer) =
            (Arc::new(Self { recorder: recorder.clone(), exchange, is_reported: false.into() }), recorder);
        pe.attach(Arc::new(move |pe, event: &Event<'_>| observer.observe(pe, event)));
        let (profiler, weak) = (this.clone(), Arc::downgrade(&pe));
        let hook =
            move |report: &str| weak.upgrade().into_iter().for_each(|pe| profiler.report_failure(pe, report));
        pe.ending.hook.get_or_init(|| FailureHook(Box::new(hook)));
        Some(this)
    }

    /// Reports on a job that has gone well. Collective, and all operations are complete.
    pub fn finish(&self, pe: &Runtime) {
        self.recorder.switch(false);
        self.is_reported.store(true, Relaxed);
        if pe.rank != 0 {
            return self.exchange.await_dismissal(pe);
        }
        self.exchange.collect(pe, None);
        self.exchange.dismiss(pe);
        self.report(pe, "");
    }

    /// Takes back [`finish`](Self::finish). The next report covers all that the last did too.
    pub fn resume(&self) {
        self.recorder.switch(true);
        self.is_reported.store(false, Relaxed);
    }

    /// Reports what it can of a job that `report` is about to end.
    fn report_failure(&self, pe: Arc<Runtime>, report: &str) {
        if self.is_reported.swap(true, Relaxed) {
            return;
        }
        self.recorder.switch(false);
        // This thread may hold a lock that messages need, so another one sends them.
        let (exchange, asker, (asking, done)) = (self.exchange.clone(), pe.clone(), mpsc::channel::<()>());
        let now = Instant::now();
        let _ = thread::spawn("pgas-profile", move || {
            exchange.collect(&asker, Some([now + FOR_RECORDS, now + FOR_RECORDS + FOR_CLOCKS]));
            drop(asking);
        });
        let _ = done.recv_timeout(FOR_RECORDS + FOR_CLOCKS);
        self.report(&pe, report.lines().next().unwrap_or_default());
    }

    fn report(&self, pe: &Runtime, failure: &str) {
        let (mut records, clocks) = self.exchange.take_collected(pe);
        let mut profile = merge(&mut records, pe.size(), exchange::node_of(pe, pe.rank), &clocks);
        profile.failure = failure.into();
        let mut text = if pe.settings.profile { format!("pgas: {profile}") } else { String::new() };
        if let Some(path) = &pe.settings.trace {
            match file::write(path, &profile, &records) {
                Err(cause) => {
                    text += &format!("pgas: PGAS_TRACE: cannot write {}: {cause}\n", path.display())
                }
                Ok(()) if failure.is_empty() => {}
                Ok(()) => {
                    text +=
                        &format!("pgas: PE {} has written the trace so far to {}\n", pe.rank, path.display())
                }
            }
        }
        profile.omissions().iter().for_each(|omission| text += &format!("pgas: {omission}\n"));
        process::say(&text);
    }
}
