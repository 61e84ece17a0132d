//! The benchmark's threads on one PE: their CPUs, and their barrier.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use pgas::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The CPUs for this PE's threads: those that it may use, divided among the `active` PEs of its node that may use the
/// same. Collective.
pub(super) fn share_of_cpus(world: &mut Team, active: bool) -> Result<Vec<usize>, super::Failure> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    let cpus: Vec<usize> = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect();
    let mut node = world.split_by_node()?;
    let all = node.all_gather_varying(if active { &cpus } else { &[] });
    let alike = |pes: &[Vec<usize>]| pes.iter().filter(|&theirs| *theirs == cpus).count();
    let share = (cpus.len() / alike(&all).max(1)).max(1);
    Ok(cpus.iter().copied().cycle().skip(alike(&all[..node.rank()]) * share).take(share).collect())
}

/// Pins the calling thread.
pub(super) fn pin(cpu: usize) {
    let mut set = CpuSet::new();
    set.set(cpu)
        .and_then(|()| sched_setaffinity(Pid::from_raw(0), &set))
        .expect("the CPU is one of this PE's");
}

/// A barrier that never sleeps, since waking would take longer than what is measured.
pub(super) struct Meeting {
    threads: usize,
    arrivals: AtomicUsize,
}

impl Meeting {
    pub fn new(threads: usize) -> Self {
        Self { threads, arrivals: 0.into() }
    }

    pub fn wait(&self) {
        let end = (self.arrivals.fetch_add(1, Ordering::AcqRel) + 1).next_multiple_of(self.threads);
        for spins in (0u64..).take_while(|_| self.arrivals.load(Ordering::Acquire) < end) {
            if spins < 100 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
    }
}
