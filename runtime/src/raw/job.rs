//! A PE's life from one call to another, with no closure around it.

use super::Space;
use super::exit::Exit;
use crate::boot::Refusal;
use crate::error::{Error, Result};
use crate::job::{Duties, become_pe, explain, leave, take_up_duties};
use crate::os::process;
use crate::pe::{Awaited, Pe, Site};
use crate::report::history::Call;
use crate::sync::Mutex;
use crate::team::{Closing, Team};
use std::ffi::{c_int, c_void};
use std::sync::Arc;

/// This process as a PE.
pub struct Job {
    space: Space,
    pe: Arc<Pe>,
    exit: Exit,
    /// Until the job has finished.
    running: Mutex<Option<(Closing, Duties)>>,
}

impl Job {
    /// Makes this process a PE, as `run` does, and its global variables symmetric. Gives the world team. Collective. If
    /// the job cannot start, it prints why.
    ///
    /// `flush` writes out the program's buffered output, on any thread, when [`end`](Self::end) is called anywhere.
    /// `exiting` is called with the status if the process exits, and must finish or end the job unless that is done.
    ///
    /// # Safety
    /// No other thread writes a global variable of the executable meanwhile, and [`guard_forks`](super::guard_forks) has
    /// been called.
    pub unsafe fn start(flush: fn(), exiting: extern "C" fn(c_int, *mut c_void)) -> Option<(Self, Team)> {
        let start = || -> Result<_, Refusal> {
            let pe = become_pe()?;
            let mut world = Team::world(&pe);
            let closing = Closing::new(&world);
            // SAFETY: the caller's promise. In a statically linked program the runtime's statics are global variables
            // too, so its threads start afterwards.
            let space = unsafe { Space::new(&mut world) };
            let space = space
                .unwrap_or_else(|error| pe.end_job(1, &format!("the global variables do not fit: {error}")));
            let running = Mutex::new(Some((closing, take_up_duties(&pe)?)));
            crate::logp::tuning::share(&mut world);
            let exit = Exit::new(&mut world, flush)?;
            // It comes after the runtime's own hook, and so runs before it.
            process::on_exit(exiting);
            Ok((Self { space, pe, exit, running }, world))
        };
        start().map_err(explain).ok()
    }

    /// Completes every operation, and leaves the job. Collective. The global variables keep their values.
    pub fn finish(&self) -> Result<()> {
        let running = self.running.lock().take();
        let (closing, duties) = running.ok_or_else(|| Error::launch("the job has finished already"))?;
        closing.close();
        self.exit.dismiss();
        leave(&self.pe, duties).map_err(|refusal| refusal.error)
    }

    /// Ends the whole job with `status`, after every PE has flushed its output. `report` may be empty. Not collective.
    pub fn end(&self, status: u8, report: &str) -> ! {
        self.exit.end(status, report)
    }

    /// The symmetric addresses.
    #[inline(always)]
    pub fn space(&self) -> &Space {
        &self.space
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
        let members = (0..size).map(|step| (start + stride * step) as u32).collect();
        let mut provisional = Team::provisional(&self.pe, members, name);
        provisional.collective(call, |_, _| ());
        Ok(provisional.split_strided(0, 1, size)?.expect("this PE is a member"))
    }

    /// The most that `PGAS_HEAP_SIZE` lets this PE allocate.
    pub fn heap_cap(&self) -> Option<u64> {
        self.pe.settings.heap_size
    }

    /// Repeats `ready` until it gives something, as every wait does.
    #[inline(always)]
    pub fn wait<R>(&self, call: &'static str, ready: impl FnMut() -> Option<R>) -> R {
        if self.spans_nodes() {
            self.flush_all(call);
        }
        self.pe.wait(Awaited::Call(Site::here(call)), ready)
    }

    /// Sends what any context holds back. A wait names no context, and its answer may depend on any of them.
    fn flush_all(&self, call: &'static str) {
        self.pe.ports(Site::here(call)).for_each(|port| port.flush());
    }

    /// For a test that has failed, and that the program will probably repeat: lets others get on.
    pub fn give_way(&self, call: &'static str) {
        if self.spans_nodes() {
            self.flush_all(call);
            self.pe.make_progress(Site::here(call));
        }
        if self.pe.crowded {
            std::thread::yield_now();
        }
    }
}
