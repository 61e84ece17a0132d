//! Time, which the simulator replaces with its own.

use crate::Handle;
use crate::progress::Awaited;
use crate::site::Site;
use std::time::Duration;

/// The time since some fixed moment: real, or in the simulator simulated.
pub fn now(team: &impl AsRef<Handle>) -> Duration {
    team.as_ref().0.pe.boot.now()
}

/// Waits until [`now`] has reached `time`, making progress meanwhile.
#[track_caller]
pub fn wait_for_time(team: &impl AsRef<Handle>, time: Duration) {
    let pe = &team.as_ref().0.pe;
    pe.boot.scheduler().into_iter().for_each(|scheduler| scheduler.set_alarm(time));
    pe.wait(Awaited::Call(Site::here("wait_for_time")), || (now(team) >= time).then_some(()));
}

/// Lets [`now`] reach `time` without making progress, as a program that computes does.
pub fn compute_until(team: &impl AsRef<Handle>, time: Duration) {
    let pe = &team.as_ref().0.pe;
    pe.boot.scheduler().into_iter().for_each(|scheduler| scheduler.set_alarm(time));
    while now(team) < time {
        match pe.boot.scheduler() {
            Some(scheduler) => scheduler.pause(true),
            None if pe.oversubscribed => std::thread::yield_now(),
            None => {}
        }
    }
}
