//! Making teams from teams.

use crate::groups::name;
use crate::library::{Library, library};
use crate::mutex::lock;
use crate::objects::{Config, Entry, NUM_CONTEXTS, TeamHandle};
use crate::routine::{Routine, status};
use pgas::{Collectives, Team};
use pgas_runtime::call;
use std::ffi::{c_int, c_long};

/// How a new team is to be configured, and where its handle goes.
#[repr(C)]
struct Wish {
    config: *const Config,
    mask: c_long,
    team: *mut TeamHandle,
}

/// A start, a stride and a size.
type Triplet = [c_int; 3];

/// Whether a triplet names different ranks of a team of `pes`.
fn is_valid([start, stride, size]: Triplet, pes: usize) -> bool {
    let ends = [start.into(), i64::from(start) + i64::from(stride) * (i64::from(size) - 1)];
    ends.iter().all(|end| (0..pes as i64).contains(end)) && (size == 1 || size > 1 && stride != 0)
}

impl Library {
    /// Part of a collective. `None` on all members if a triplet is not valid or memory is short.
    ///
    /// The specification has all members give one triplet. Programs also make several teams in one call, which has a
    /// clear meaning as long as the members of each agree.
    fn split(&self, routine: Routine, parent: &mut Team, mine: Triplet) -> Option<Option<Team>> {
        let (all, [start, stride, size]) = (parent.all_gather(mine), mine);
        if !all.iter().all(|&triplet| is_valid(triplet, all.len())) {
            return None;
        }
        let mut members = (0..size).map(|step| (start + stride * step) as usize);
        if let Some(other) = members.clone().find(|&member| all[member] != mine) {
            let theirs = all[other];
            let cause = format_args!(
                "the start, stride and size are {mine:?}, but the parent team's PE {other}, which is one of those, gave {theirs:?}"
            );
            self.fail(routine, cause);
        }
        let rank = members.position(|member| member == parent.rank());
        parent.split(rank.map(|_| start as u32), rank.unwrap_or(0) as i64).ok()
    }

    /// Gives the program the handle of `team`, or the invalid one.
    ///
    /// # Safety
    /// The wish's pointers are valid, except that its `config` may be null.
    unsafe fn grant(&self, routine: Routine, parent: TeamHandle, wish: &Wish, team: Option<Team>) {
        let handle = team.map_or(TeamHandle::INVALID, |team| {
            let config = match wish.mask & NUM_CONTEXTS {
                0 => Config::default(),
                // SAFETY: the caller's promise.
                _ => *unsafe { wish.config.as_ref() }.unwrap_or_else(|| {
                    self.fail(routine, format_args!("the mask names a parameter, but the config is NULL"))
                }),
            };
            self.teams.add(
                team,
                config,
                self.with_team(routine, parent, |parent| parent.is_apart) == Some(true),
            )
        });
        // SAFETY: the caller's promise.
        unsafe { wish.team.write(handle) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_split_strided(
    routine: Routine,
    parent: TeamHandle,
    start: c_int,
    stride: c_int,
    size: c_int,
    wish: &Wish,
) -> c_int {
    let library = library(routine);
    let split = |parent: &Entry| {
        let mut parent = lock(&parent.team);
        let _span = name(&mut parent, call!(">shmem_team_split_strided(..)"));
        library.split(routine, &mut parent, [start, stride, size])
    };
    let outcome = library.with_team(routine, parent, split).flatten();
    let succeeded = outcome.is_some();
    // SAFETY: the program's promise.
    unsafe { library.grant(routine, parent, wish, outcome.flatten()) };
    status(succeeded)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_split_2d(
    routine: Routine,
    parent: TeamHandle,
    xrange: c_int,
    row_wish: &Wish,
    column_wish: &Wish,
) -> c_int {
    let library = library(routine);
    let split = |parent: &Entry| {
        let mut parent = lock(&parent.team);
        let _span =
            name(&mut parent, call!(">shmem_team_split_2d(xrange = {xrange})", xrange: u64::cast_signed));
        (xrange > 0).then(|| parent.split_2d(xrange as usize).ok())?
    };
    let (row, column) = library.with_team(routine, parent, split).flatten().unzip();
    let succeeded = row.is_some();
    // SAFETY: the program's promise.
    unsafe {
        library.grant(routine, parent, row_wish, row);
        library.grant(routine, parent, column_wish, column);
    }
    status(succeeded)
}
