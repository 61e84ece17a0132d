//! Measuring one size.

use super::crew::{Meeting, pin};
use super::epoch::Epochs;
use super::options::{RmaMt, Sync, Test};
use super::traffic::Lane;
use pgas::prelude::*;
use std::time::{Duration, Instant};

pub(super) const WARM_UP: u64 = 32;

pub(super) struct Row<'a> {
    pub options: &'a RmaMt,
    /// One for each window, and one for each thread.
    pub windows: &'a [Epochs<'a>],
    pub lanes: &'a [Lane<'a>],
    /// The CPUs to pin to, if any.
    pub cpus: &'a [usize],
    /// How many epochs earlier rows have had.
    pub epochs_before: u64,
}

/// What one thread has measured.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    /// From the call that made the thread until it ran.
    pub start: Duration,
    /// All the timed epochs, less a barrier among origins.
    pub whole: Duration,
    /// Issuing, and, if this thread does that, opening and closing.
    pub issuing: Duration,
    pub syncing: Duration,
}

/// The teams, which thread 0 has.
pub(super) struct Teams<'a> {
    pub world: &'a mut Team,
    pub origins: &'a mut Team,
}

impl RmaMt {
    /// How many epochs warm up, how many are timed, and a thread's operations in one of each.
    fn plan(&self) -> [(u64, u64); 2] {
        [WARM_UP, self.iterations].map(|count| if self.test == Test::Lat { (count, 1) } else { (1, count) })
    }

    pub(super) fn epochs(&self) -> u64 {
        self.plan().iter().map(|(epochs, _)| epochs).sum()
    }

    /// Whether each thread opens and closes its own window, without meeting the others.
    pub(super) fn threads_are_apart(&self) -> bool {
        self.win_per_thread && self.sync != Sync::Fence
    }
}

/// Waits for the other origins, and completes nothing.
fn meet(origins: &mut Team) {
    origins.all_reduce(0u8, |a, _| a);
}

impl Row<'_> {
    /// What a PE that is only a target does.
    pub fn serve(&self, world: &mut Team) {
        for number in (self.epochs_before + 1..).take(self.options.epochs() as usize) {
            match self.options.sync {
                Sync::Fence => world.barrier(),
                Sync::Pscw => {
                    self.windows.iter().for_each(|window| window.post(number));
                    self.windows.iter().for_each(|window| window.wait(number));
                }
                _ => return,
            }
        }
    }

    /// What an origin does. Gives each thread's times.
    pub fn originate(&self, teams: Teams<'_>) -> Vec<Times> {
        let (meeting, mut teams) = (&Meeting::new(self.lanes.len()), Some(teams));
        std::thread::scope(|scope| {
            let spawn = |thread: usize| {
                let (teams, called) = (teams.take(), Instant::now());
                scope.spawn(move || Times { start: called.elapsed(), ..self.work(thread, meeting, teams) })
            };
            let threads: Vec<_> = (0..self.lanes.len()).map(spawn).collect();
            threads.into_iter().map(|thread| thread.join().expect("a panic ends the job")).collect()
        })
    }

    fn work(&self, thread: usize, meeting: &Meeting, mut teams: Option<Teams<'_>>) -> Times {
        self.cpus.iter().cycle().nth(thread).into_iter().for_each(|&cpu| pin(cpu));
        let (options, window) = (self.options, &self.windows[thread % self.windows.len()]);
        let (opens, also_target) =
            (thread < self.windows.len(), options.test == Test::Bibw && options.sync == Sync::Pscw);
        let together = || (!options.threads_are_apart()).then(|| meeting.wait());
        let (mut origin, mut number, mut times) =
            (self.lanes[thread].origin(), self.epochs_before, Times::default());

        for (epochs, count) in options.plan() {
            let start = Instant::now();
            teams.iter_mut().for_each(|teams| (0..100).for_each(|_| meet(teams.origins)));
            meeting.wait();
            let (barrier, start) = (start.elapsed() / 100, Instant::now());
            times = Times::default();
            for _ in 0..epochs {
                number += 1;
                let opening = Instant::now();
                (opens && also_target).then(|| window.post(number));
                opens.then(|| window.open(number));
                let opened = opening.elapsed();
                together();
                let issuing = Instant::now();
                window.run(|| origin.issue(count));
                times.issuing += issuing.elapsed();
                together();
                let closing = Instant::now();
                (opens || options.sync == Sync::AllFlush).then(|| window.close(number));
                (opens && also_target).then(|| window.wait(number));
                teams
                    .iter_mut()
                    .filter(|_| options.sync == Sync::Fence)
                    .for_each(|teams| teams.world.barrier());
                times.syncing += opened + closing.elapsed();
            }
            meeting.wait();
            let alone = start.elapsed();
            teams.iter_mut().for_each(|teams| meet(teams.origins));
            meeting.wait();
            times.whole = alone.max(start.elapsed().saturating_sub(barrier));
        }
        origin.check();
        times
    }
}
