//! Keeping a simulation's threads on one CPU.
//!
//! Only one of them runs at a time, and a hand-over costs far less on one CPU than between two.
#![allow(unsafe_code)]

use crate::os::cpus;
use std::sync::{Mutex, PoisonError};

/// The CPU of each simulation that is running in this process.
static IN_USE: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub(super) struct SharedCpu(usize);

impl SharedCpu {
    /// The allowed CPU with the fewest simulations.
    pub fn least_used() -> Self {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let users = |cpu: &usize| in_use.iter().filter(|&other| other == cpu).count();
        let cpu = cpus::allowed().into_iter().min_by_key(users).unwrap_or(0);
        in_use.push(cpu);
        Self(cpu)
    }

    /// Moves the calling thread there. When it is woken, it lets its waker go to sleep first.
    pub fn enter(&self) {
        cpus::allow(&[self.0]);
        // SAFETY: the parameter is valid for the call.
        unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 }) };
    }
}

impl Drop for SharedCpu {
    fn drop(&mut self) {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.iter().position(|&cpu| cpu == self.0).map(|index| in_use.swap_remove(index));
    }
}
