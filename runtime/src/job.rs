//! Starting a process as a PE, running the program's `main`, and shutting down.

mod hooks;
mod pe;
mod start;

pub(crate) use pe::Pe;
pub(crate) use start::{StartUp, start};

use crate::array::statics;
use crate::boot::{Boot, Host, Launcher, Refusal, mpi};
use crate::diagnostics::counters::Counter;
use crate::diagnostics::profiler::{self, Profiler};
use crate::diagnostics::startup;
use crate::error::{Error, OrCannot, Result};
use crate::launch::Launch;
use crate::limits::Limit;
use crate::local::GRACE;
use crate::memory::segments::Segments;
use crate::memory::share;
use crate::os::{beginning, descriptors, identity, process, signals, stdio, thread};
use crate::profile::Activity;
use crate::settings::Settings;
use crate::site::Site;
use crate::team::{Closing, Team};
use crate::transport::fabric::{self, Fabric};
use crate::transport::{Locality, Transport};
use std::fmt::Debug;
use std::io::ErrorKind;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The least that libfabric allocates once the job runs.
const NETWORK_BUFFERS: u64 = 40 << 20;

/// The connection to the launcher, by which a start-up that has failed ends the job.
static BOOT: OnceLock<Arc<dyn Boot>> = OnceLock::new();

mod sealed {
    pub trait Sealed {
        /// What went wrong, if anything did.
        fn failure(self) -> Option<String>;
    }
}

/// What `main` may return: `()`, or `Result<(), E>` for any `E: Debug`. An `Err` ends the job.
#[diagnostic::on_unimplemented(
    message = "a PE's main function must return `()` or `Result<(), E>`, not `{Self}`"
)]
pub trait Outcome: sealed::Sealed {}

impl Outcome for () {}
impl sealed::Sealed for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<E: Debug> Outcome for Result<(), E> {}
impl<E: Debug> sealed::Sealed for Result<(), E> {
    fn failure(self) -> Option<String> {
        self.err().map(|error| format!("{error:?}"))
    }
}

/// Makes this process a PE, runs `main` with the world team, and returns when every PE has finished. This is what
/// `#[pgas::main]` does. Collective over the whole job, and allowed once in a process.
///
/// An error means that the job could not start. If `main` panics or returns an error, the whole job ends with a
/// report, and this does not return.
///
/// With `PGAS_PES=N` and no launcher, the calling process becomes the launcher: it runs the program again N times,
/// from its start, and exits with the job's status. So whatever comes before this call runs once more than there are
/// PEs.
///
/// Under Open MPI and `srun --mpi=pmix`, the PMIx library calls `setenv` during start-up. A thread that was started before
/// this call must not read the environment until `main` has begun.
///
/// ```
/// let mut size = 0;
/// pgas::run(|world| size = world.size())?;
/// assert!(size >= 1);
/// # Ok::<(), pgas::Error>(())
/// ```
pub fn run<R: Outcome>(main: impl FnOnce(&mut Team) -> R) -> Result<()> {
    run_or_refuse(main).map_err(|refusal| refusal.error)
}

/// As [`run`], but prints an error once for the whole job.
pub fn run_main<R: Outcome>(main: impl FnOnce(&mut Team) -> R) -> ExitCode {
    let Err(refusal) = run_or_refuse(main) else { return ExitCode::SUCCESS };
    explain(refusal);
    ExitCode::FAILURE
}

/// Prints why the job cannot run, and ends it. If this returns, the process should exit next.
pub(crate) fn explain(Refusal { error, echo }: Refusal) {
    // PEs that run into the same limit each have an error of their own. Only one on a host gets a socket of this name.
    let claim = BOOT.get().filter(|_| !echo).map(|boot| share::listen(!boot.local_job()));
    let is_echo = echo || matches!(&claim, Some(Err(error)) if error.kind() == ErrorKind::AddrInUse);
    await_launcher(if is_echo { GRACE } else { Duration::ZERO });
    let report = format!("pgas: {error}\n");
    match BOOT.get() {
        Some(boot) => boot.abort(1, &report),
        None => process::final_report(&report),
    }
}

/// Waits for `time`, and exits in silence if the launcher has ended the job. It kills only the processes that it has
/// started, which may be wrappers.
fn await_launcher(time: Duration) {
    let start = Instant::now();
    while !BOOT.get().and_then(|boot| boot.lifeline()).is_some_and(process::has_hung_up) {
        if start.elapsed() >= time {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    process::exit_now(1);
}

fn run_or_refuse<R: Outcome>(main: impl FnOnce(&mut Team) -> R) -> Result<(), Refusal> {
    let pe = become_pe(|settings| settings)?;
    let services = start_services(&pe)?;
    live(&pe, main);
    leave(&pe, services)
}

/// What runs beside the program.
pub(crate) struct Services {
    service: JoinHandle<()>,
    counter: Option<Counter>,
}

pub(crate) fn start_services(pe: &Pe) -> Result<Services> {
    refuse_mpi(pe);
    Ok(Services { service: pe.start_service()?, counter: pe.settings.stats.then(|| Counter::new(pe)) })
}

/// Ends the job if the program has started an MPI library that the launcher does not serve.
fn refuse_mpi(pe: &Pe) {
    if let Some(report) = mpi::conflict(pe.size()) {
        pe.end_job(1, report);
    }
}

/// Leaves a job that has been closed.
pub(crate) fn leave(pe: &Pe, services: Services) -> Result<(), Refusal> {
    stop_services(pe, services)?;
    retire(pe);
    Ok(pe.boot.finish()?)
}

/// Stops the services, once no PE needs them. All operations are complete.
pub(crate) fn stop_services(pe: &Pe, Services { service, counter }: Services) -> Result<()> {
    refuse_mpi(pe);
    if let Some(counter) = counter {
        process::say(&counter.stats().report(pe.rank));
    }
    if pe.net.is_some() {
        // Another PE's last message may still need this one's endpoint.
        pe.boot.barrier()?;
    }
    pe.service.stop(service);
    Ok(())
}

/// `amend` has the last word on the settings.
pub(crate) fn become_pe(amend: impl FnOnce(Settings) -> Settings) -> Result<Pe, Refusal> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Ordering::Relaxed) {
        let reason =
            "a process can be a PE only once. For tests, use #[pgas::test], which gives each its own.";
        return Err(Error::launch(reason).into());
    }
    let launcher = Launcher::detect()?;
    let settings = Settings::from_env().map(amend);
    if let (Launcher::None, Some(pes @ 2..)) =
        (&launcher, settings.as_ref().ok().and_then(|settings| settings.pes))
    {
        let program = std::env::current_exe().or_cannot("find this program")?.into();
        stdio::flush();
        let launch = Launch { program, args: beginning::restore()?, pes, bind: true, ..Launch::default() };
        // The program's exit handlers are for the PEs to run.
        process::exit_now(launch.run()?);
    }
    Limit::ALL.into_iter().for_each(Limit::raise);
    let pe = descriptors::hiding_from_children(|| join(&launcher, settings))?;
    // A provider that has no memory for a connection's buffers tries again for ever.
    if let Some(limit) = Limit::on_memory(NETWORK_BUFFERS).filter(|_| pe.net.is_some()) {
        let reason = format!("too little memory is left for the network's buffers{}", limit.advice());
        return Err(Error::network(reason).into());
    }
    hooks::install(&pe);
    Ok(pe)
}

fn join(launcher: &Launcher, settings: Result<Settings>) -> Result<Pe, Refusal> {
    // A PE with a bad setting connects too, or the others would wait for it.
    let usable = settings.clone().unwrap_or_default();
    let boot = launcher.connect(&usable).map_err(|error| settings.clone().err().unwrap_or(error))?;
    let (boot, rank) = (BOOT.get_or_init(|| boot.clone()), boot.rank());
    if boot.is_foreign() {
        signals::announce_crashes(|signal| {
            format!("pgas: PE {rank} got signal {} ({signal})\n", signal as i32)
        });
    }
    if rank == 0 {
        usable.warn_of_unknown();
    }
    let connect = |locality: &Locality| {
        fabric::size_queues(boot.size());
        let fabric = thread::without_signals(|| Fabric::new(&usable, locality))?;
        if let Some(warning) = fabric.route().fallback.filter(|_| rank == 0) {
            process::say(&format!("pgas: warning: {warning}\n"));
        }
        Ok(Box::new(fabric) as Box<dyn Transport>)
    };
    let check =
        |settings| if rank == 0 { profiler::check_trace(&settings).map(|()| settings) } else { Ok(settings) };
    let settings = settings.and_then(check);
    startup::watching(&**boot, &usable, || match settings {
        Ok(settings) => {
            let (boot, host) = (boot.clone(), identity::host());
            start(StartUp {
                boot,
                settings,
                host,
                max_segment: usize::MAX,
                map: &Segments::map,
                connect: &connect,
            })
        }
        Err(error) => {
            let survey =
                Host::meet(&**boot, identity::host())?.survey(start::CONFIGURATIONS, Err(error.clone()), &[]);
            Err(survey.err().unwrap_or(error.into()))
        }
    })
}

/// Runs `main`, and returns when all PEs have.
pub(crate) fn live<R: Outcome>(pe: &Pe, main: impl FnOnce(&mut Team) -> R) {
    let mut world = Team::world(pe);
    let closing = Closing::new(&world);
    // Counters take the collectives of start-up for none of the program's.
    let starting = pe.call_span(Activity::Wait, Site::here(Site::REPORT));
    crate::team::tuning::share(&mut world);
    if let Err(error) = statics::allocate(&mut world) {
        pe.end_job(1, &format!("the #[shared] statics do not fit: {error}"));
    }
    let profiler = Profiler::start(&mut world);
    drop(starting);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| main(&mut world).failure()));
    match outcome {
        Ok(None) => drop(world),
        Ok(Some(error)) => pe.end_job(1, &format!("PE {} returned an error from main: {error}", pe.rank)),
        Err(panic) if pe.boot.scheduler().is_some() => std::panic::resume_unwind(panic),
        Err(_) => pe.end_job(101, &format!("PE {} panicked", pe.rank)),
    }
    pe.races().inspect(|races| races.pause());
    closing.close();
    profiler.inspect(|profiler| profiler.finish(pe));
    pe.races().inspect(|races| races.conclude(pe));
}

/// Cuts a PE off from the others. Its memory stays mapped for as long as anything refers to it.
pub(crate) fn retire(pe: &Pe) {
    pe.net.iter().for_each(|net| net.close());
    // Pairs with the Acquire in `without_unwinding`: the network has let go of every buffer.
    pe.finished.store(true, Ordering::Release);
    pe.refresh_tables();
}
