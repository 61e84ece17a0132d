//! Starting and finishing a PE by separate calls, as C needs, in place of `run` and its closure.

use super::Space;
use super::exit::Exit;
use crate::boot::Refusal;
use crate::diagnostics::profiler::Profiler;
use crate::error::{Error, Result};
use crate::job::{Pe, Services, become_pe, explain, retire, start_services, stop_services};
use crate::message::OpenSpan;
use crate::observe::Event;
use crate::observe::span::Cause;
use crate::os::process;
use crate::profile::Activity;
use crate::progress::Awaited;
use crate::races::{self, Races};
use crate::settings::Language;
use crate::site::Site;
use crate::sync::Mutex;
use crate::team::Team;
use crate::team::history::Call;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// This process as a PE.
pub struct Job {
    space: Space,
    pe: Pe,
    exit: Exit,
    profiler: Option<Arc<Profiler>>,
    /// `None` while the job is finished.
    services: Mutex<Option<Services>>,
}

impl Job {
    /// Makes this process a PE, as `run` does, and its global variables symmetric. Gives the world team. Collective. If
    /// the job cannot start, it prints why.
    ///
    /// `flush` writes out the program's buffered output, on any thread, when [`end`](Self::end) is called anywhere.
    /// `exiting` is called with the status if the process exits, and must end the job, or see that it is finished and
    /// then call [`retire`](Self::retire).
    ///
    /// A program that was built to be checked for races gives `plain_accesses`, which has the calling thread tell of those.
    ///
    /// # Safety
    /// No other thread writes a global variable of the executable meanwhile, and [`guard_forks`](super::guard_forks) has
    /// been called.
    pub unsafe fn start(
        flush: fn(),
        exiting: extern "C" fn(c_int, *mut c_void),
        plain_accesses: Option<extern "C" fn()>,
    ) -> Option<(Self, Team)> {
        let start = || -> Result<_, Refusal> {
            let pe = become_pe(|mut settings| {
                (settings.races, settings.language) =
                    (settings.races || plain_accesses.is_some(), Language::C);
                settings
            })?;
            let mut world = Team::world(&pe);
            // SAFETY: the caller's promise. In a statically linked program the runtime's statics are global variables
            // too, so its threads start afterwards.
            let space = unsafe { Space::new(&mut world) };
            let space = space.unwrap_or_else(|error| {
                pe.end_job(1, &format!("no place for the global variables: {error}"))
            });
            pe.races().inspect(|races| space.show(races, plain_accesses));
            let services = Mutex::new(Some(start_services(&pe)?));
            crate::team::tuning::share(&mut world);
            let exit = Exit::new(&mut world, flush)?;
            let profiler = Profiler::start(&mut world);
            // It comes after the runtime's own hook, and so runs before it.
            process::on_exit(exiting);
            Ok((Self { space, pe, exit, profiler, services }, world))
        };
        start().map_err(explain).ok()
    }

    /// Checks that the members of every team have made the same last calls on it. A barrier of the world must follow, and
    /// then [`finish`](Self::finish).
    pub fn check_teams(&self) {
        self.pe.races().inspect(|races| races.pause());
        self.pe.check_last_tags(Site::here(Site::COLLECTIVE));
    }

    /// Stops the runtime's threads and signs off from the launcher. Collective, and comes straight after a barrier of the
    /// world. Symmetric memory keeps its contents.
    pub fn finish(&self) -> Result<()> {
        let services =
            self.services.lock().take().ok_or_else(|| Error::launch("the job has finished already"))?;
        self.profiler.iter().for_each(|profiler| profiler.finish(&self.pe));
        self.pe.races().inspect(|races| races.conclude(&self.pe));
        stop_services(&self.pe, services)?;
        self.exit.dismiss();
        if self.pe.boot.is_foreign() {
            self.retire();
        }
        self.pe.boot.finish()
    }

    /// Takes back [`finish`](Self::finish). Collective, and a collective of the world must come straight after it.
    pub fn resume(&self) -> Result<()> {
        if self.pe.finished.load(Relaxed) {
            let reason = match self.pe.boot.is_foreign() {
                true => "this launcher lets a process join a job only once, unlike oshrun and PGAS_PES",
                false => "the process is exiting",
            };
            return Err(Error::launch(reason));
        }
        self.pe.boot.rejoin()?;
        *self.services.lock() = Some(start_services(&self.pe)?);
        self.profiler.iter().for_each(|profiler| profiler.resume());
        self.pe.races().inspect(|races| races.resume());
        self.exit.watch()
    }

    /// Closes the network of a finished job, for good.
    pub fn retire(&self) {
        retire(&self.pe);
    }

    /// Ends the whole job with `status`, after every PE has flushed its output. `report` may be empty. Not collective.
    pub fn end(&self, status: u8, report: &str) -> ! {
        let races = self.pe.races().inspect(|races| races.take_plain_accesses());
        if status == 0 && races.is_some_and(|races| races.settle(&self.pe)) {
            self.exit.end(races::STATUS, "races were found");
        }
        self.exit.end(status, report)
    }

    /// The race detector, if the job is checked.
    pub fn races(&self) -> Option<Races> {
        self.pe.races().cloned().map(Races)
    }

    /// The symmetric addresses.
    #[inline(always)]
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Whether a tool wants every routine to say where it was [called from](super::called_from).
    pub fn wants_callers(&self) -> bool {
        self.pe.observers.any_attached()
    }

    /// Whether some PEs are on another node.
    #[inline]
    pub fn spans_nodes(&self) -> bool {
        self.pe.net.is_some()
    }

    /// Makes a team of the world's `size` PEs `start`, `start + stride` and so on, which include this one. Collective
    /// over those alone, as part of `call`. They may use each `name` once.
    pub fn team<const N: usize>(
        &self,
        call: Call<N>,
        [start, stride, size]: [usize; 3],
        name: u64,
    ) -> Result<Team> {
        assert!(size > 0 && start + stride * (size - 1) < self.pe.size());
        let members = (0..size).map(|step| start + stride * step).collect();
        let mut provisional = Team::provisional(&self.pe, members, name);
        provisional.collective(call, |_, _| ());
        Ok(provisional.split_strided(0, 1, size)?.expect("this PE is a member"))
    }

    /// The most that `PGAS_HEAP_SIZE` lets this PE allocate.
    pub fn heap_cap(&self) -> Option<u64> {
        self.pe.settings.heap_size
    }

    /// Has observers take what follows for the routine `call`, which is a wait.
    #[inline(always)]
    pub fn wait_span(&self, call: &'static str) -> OpenSpan<'_> {
        self.pe.call_span(Activity::Wait, Site::here(call))
    }

    /// Tells them that the wait, or else the next test, is for these symmetric bytes.
    #[inline(always)]
    pub fn tell_awaited(&self, words: *const u8, len: usize) {
        let start = || self.space.offset(words, len).unwrap_or(0);
        self.pe.tell(|| Event::Awaits(Cause::Words(start()..start() + len)));
    }

    /// Repeats `ready` until it gives something, as every wait does. It waits for a store: to `word`, unless several
    /// words matter.
    #[inline(always)]
    pub fn wait<R>(
        &self,
        call: &'static str,
        word: Option<*const u8>,
        mut ready: impl FnMut() -> Option<R>,
    ) -> R {
        if let Some(result) =
            self.pe.net.as_ref().and_then(|net| self.pe.skip_wait(net.endpoints(), &mut ready))
        {
            return result;
        }
        let offset = word.and_then(|word| self.space.offset(word, 1));
        self.pe.wait(Awaited::Store(Site::here(call), offset), ready)
    }

    /// Sends what any context holds back. A wait names no context, and its answer may depend on any of them.
    pub fn send_all_that_is_held(&self) {
        self.pe.net.iter().flat_map(|net| net.endpoints()).for_each(|endpoint| self.pe.flush(endpoint));
    }

    /// For a test that has failed, and that the program will probably repeat: lets others get on.
    pub fn give_way(&self, call: &'static str) {
        let start = std::time::Instant::now();
        if self.spans_nodes() {
            self.send_all_that_is_held();
            self.pe.make_progress_for_test(Site::here(call), start);
        }
        if self.pe.oversubscribed {
            std::thread::yield_now();
        }
        self.pe.note_test(Some((Site::here(call), start)));
    }

    /// For a test that has succeeded.
    pub fn note_success(&self) {
        self.pe.note_test(None);
    }
}
