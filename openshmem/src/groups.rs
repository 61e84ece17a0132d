//! Who takes part in a collective: a team, or an active set.
//!
//! An active set becomes a team of the runtime the first time that it is used, and stays one. So `pSync` and `pWrk` are
//! never touched, and a program that reuses them too early comes to no harm.

use crate::library::{Library, library};
use crate::mutex::lock;
use crate::objects::{SetKey, TeamHandle};
use crate::routine::{Routine, status};
use pgas::Team;
use pgas_runtime::raw::Races;
use pgas_runtime::support::{self, Activity, Call, TeamSpan};
use std::ffi::c_int;
use std::sync::Mutex;

#[repr(C)]
pub struct Group {
    team: TeamHandle,
    sync: *const u8,
    start: c_int,
    log_stride: c_int,
    size: c_int,
    pub is_active_set: bool,
}

/// Has members compare the program's call, and reports show it for the runtime's collectives that follow. Its text
/// starts with `>`. A profile takes all for that call until the result is dropped.
#[inline(always)]
pub fn name<const N: usize>(team: &mut Team, call: Call<N>) -> TeamSpan {
    let span = support::enclose(team, call, Activity::Collective);
    support::collective(team, call, |_| ());
    span
}

impl Group {
    /// Runs `body` as the collective `call`, and gives what the routine returns. The invalid team is a failure.
    #[inline(always)]
    pub fn run<const N: usize>(
        &self,
        routine: Routine,
        call: Call<N>,
        body: impl FnOnce(&Library, &mut Team),
    ) -> c_int {
        let library = library(routine);
        let on = |team: &Mutex<Team>| {
            let mut team = lock(team);
            let _checked = library.races.as_ref().map(|races| races.arrive(&team, call));
            let _span = name(&mut team, call);
            body(library, &mut team);
        };
        let team = match self.is_active_set.then(|| self.key(library, routine)) {
            None => self.team,
            Some(key) if key == ([0, 1, library.teams.world.handle.size()], 0) => TeamHandle::WORLD,
            Some(key @ (triplet, name)) => {
                let set = library.active_sets.team(key);
                on(set.get_or_init(|| {
                    let _internal = library.races.as_ref().map(Races::internally);
                    match library.job.team(call, triplet, name as u64) {
                        Ok(team) => Mutex::new(team),
                        Err(error) => library.fail(routine, format_args!("{error}")),
                    }
                }));
                return status(true);
            }
        };
        status(library.with_team(routine, team, |entry| on(&entry.team)).is_some())
    }

    /// Checks an active set.
    fn key(&self, library: &Library, routine: Routine) -> SetKey {
        let Self { start, log_stride, size, .. } = *self;
        let refuse = |why: &str| -> ! {
            let set = format!("PE_start = {start}, logPE_stride = {log_stride}, PE_size = {size}");
            library.fail(routine, format_args!("the active set ({set}) {why}"))
        };
        let (pes, shift) = (library.teams.world.handle.size(), if size == 1 { 0 } else { log_stride });
        if start < 0
            || size < 1
            || !(0..32).contains(&shift)
            || start as usize + ((size as usize - 1) << shift) >= pes
        {
            refuse(&format!("is out of range: the job's PEs are 0 to {}", pes - 1));
        }
        let (start, stride, size) = (start as usize, 1 << shift, size as usize);
        let distance = library.rank.wrapping_sub(start);
        if distance >> shift >= size || distance & (stride - 1) != 0 {
            refuse("does not include this PE");
        }
        let concurrent = library.active_sets.are_concurrent() && size > 1;
        ([start, stride, size], if concurrent { library.offset(routine, "pSync", self.sync, 1) } else { 0 })
    }
}
