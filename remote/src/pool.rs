//! Tasks that make tasks, balanced by work stealing with lifelines, as in X10's global load balancer.
//!
//! Each member runs tasks from a private stack, a *slice* of them at a time, and answers steal requests between slices.
//! One that runs out asks a few random members in turn. If they have nothing, it asks its *lifelines*, the members at
//! distances 1, 2, 4 and so on, and sleeps. A lifeline remembers the request until it has tasks to spare. So an idle
//! member sends nothing, and the termination detection of the scope ends the pool.
//!
//! A task may run for long, and no request is answered meanwhile. So the members that start with no task send their
//! requests before any task runs. Likewise a thief first shares what it has stolen with the members that wait for it,
//! and then runs the rest.

use crate::codec::{Reader, Undecodable, Value};
use crate::record::Site;
use crate::reply::Port;
use crate::service::{Calls, Handlers, serve_as};
use crate::target::Outlet;
use foldhash::quality::FixedState;
use pgas_collectives::batching::Route;
use pgas_runtime::support::now;
use pgas_runtime::{Handle, Team, call};
use std::hash::BuildHasher;
use std::panic::Location;
use std::time::Duration;

/// How many members a thief asks at random.
const RANDOM_THEFTS: u32 = 2;
/// The most tasks that one theft takes, and that one slice runs.
const MOST_STOLEN: usize = 1024;
const LONGEST_SLICE: u32 = 512;
/// How long a slice should last on one node, and where looking for requests takes a system call.
const SLICE_TIMES: [Duration; 2] = [Duration::from_micros(20), Duration::from_micros(60)];

/// The methods. A request says whether it is to a lifeline, and so does the answer, which may have no tasks.
const REQUEST: u16 = 0;
const TASK: u16 = 1;
const ANSWER: u16 = 2;

/// Runs `run` once on each of the members' `tasks`, and on each task that those push. Collective.
///
/// A member runs its newest task first, and an idle one steals about half of another's. So any task may run on any
/// member, and results are best gathered in what `run` borrows, and reduced afterwards. It returns when no task is left
/// anywhere. A member that has found nothing to steal sleeps until it is given tasks.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     // The 20th Fibonacci number is the number of ones that its recursion ends in.
///     let (first, mut ones) = ((world.rank() == 0).then_some(20u32), 0u64);
///     pgas::remote::run_pool(world, first, |n, pool| match n {
///         0 | 1 => ones += u64::from(n),
///         _ => pool.extend([n - 1, n - 2]),
///     });
///     assert_eq!(world.all_reduce(ones, |a, b| a + b), 6765);
/// }
/// ```
#[doc(alias = "steal")]
#[track_caller]
pub fn run_pool<T: Value>(
    team: &mut Team,
    tasks: impl IntoIterator<Item = T>,
    run: impl FnMut(T, &mut Pool<T>),
) {
    let mut worker = Worker {
        pool: Pool(tasks.into_iter().collect()),
        run,
        team: team.handle(),
        at: Location::caller(),
        has_started: false,
        slice: 1,
        thieves: Vec::new(),
        asked: Vec::new(),
        is_asking: false,
        thefts_left: 0,
        requests: 0,
    };
    serve_as(team, call!(<T> "remote::run_pool::<{T}>(..)"), Route::Auto, &mut worker, |all| {
        all.local(|worker| worker.steal(all));
        all.quiesce();
        all.local(|worker| worker.has_started = true);
    });
}

/// Takes the tasks that a task makes, in [`run_pool`]. No call on it is collective.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::remote::{self, Pool};
///
/// #[pgas::main]
/// fn main(world: &mut Team) {
///     let mut words = 0;
///     remote::run_pool(world, [String::new()], |word, pool: &mut Pool<String>| match word.len() {
///         3 => words += 1,
///         _ => "ACGT".chars().for_each(|letter| pool.push(format!("{word}{letter}"))),
///     });
///     assert_eq!(world.all_reduce(words, |a, b| a + b), 64 * world.size());
/// }
/// ```
#[derive(Debug)]
pub struct Pool<T>(Vec<T>);

impl<T> Pool<T> {
    /// Adds a task, which runs later, here or on another member.
    #[inline]
    pub fn push(&mut self, task: T) {
        self.0.push(task);
    }
}

impl<T> Extend<T> for Pool<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, tasks: I) {
        self.0.extend(tasks);
    }
}

struct Worker<T, F> {
    pool: Pool<T>,
    run: F,
    team: Handle,
    at: &'static Location<'static>,
    /// Whether the first tasks have been shared out.
    has_started: bool,
    /// How many tasks the next slice runs.
    slice: u32,
    /// The members whose lifeline this is and who wait for tasks, and the lifelines that this one waits for.
    thieves: Vec<usize>,
    asked: Vec<usize>,
    /// Whether a request to a random member is unanswered, and how many more may follow.
    is_asking: bool,
    thefts_left: u32,
    /// How many there have been, from which the next victim is drawn.
    requests: u64,
}

impl<T: Value, F: FnMut(T, &mut Pool<T>)> Worker<T, F> {
    fn send<V: Value>(&self, all: &Calls<'_, Self>, target: usize, method: u16, value: &V) {
        all.send(target, Site { method, at: self.at }, None, |writer| writer.put(value));
    }

    fn run_slice(&mut self, all: &Calls<'_, Self>) {
        let start = now(&self.team);
        for _ in 0..self.slice {
            let Some(task) = self.pool.0.pop() else { return };
            (self.run)(task, &mut self.pool);
        }
        let (time, wanted) =
            (now(&self.team) - start, SLICE_TIMES[usize::from(all.comm().nodes().count() > 1)]);
        // It shrinks at once and grows slowly, since a slice that is too long keeps thieves waiting.
        let fitting = u128::from(self.slice) * wanted.as_nanos() / time.as_nanos().max(1);
        self.slice = fitting.clamp(1, LONGEST_SLICE.min(2 * self.slice).into()) as u32;
        self.share_with_thieves(all);
    }

    fn share_with_thieves(&mut self, all: &Calls<'_, Self>) {
        while self.pool.0.len() > 1
            && let Some(thief) = self.thieves.pop()
        {
            self.share(all, thief, true);
        }
    }

    /// Gives away every other one of the oldest tasks. Those are the likeliest to be large, and both get some of them.
    fn share(&mut self, all: &Calls<'_, Self>, thief: usize, is_lifeline: bool) {
        let mut tasks = std::mem::take(&mut self.pool.0);
        let (oldest, mut is_stolen) = (..(tasks.len() & !1).min(2 * MOST_STOLEN), false);
        let every_other = |_: &mut T| {
            is_stolen = !is_stolen;
            is_stolen
        };
        tasks.extract_if(oldest, every_other).for_each(|task| self.send(all, thief, TASK, &task));
        self.pool.0 = tasks;
        self.send(all, thief, ANSWER, &is_lifeline);
    }

    /// Takes the next step in looking for tasks.
    fn steal(&mut self, all: &Calls<'_, Self>) {
        let (rank, size) = (all.rank(), all.size());
        if self.is_asking || !self.pool.0.is_empty() {
            return;
        }
        // On a team of up to three, every other member is a lifeline.
        if self.thefts_left > 0 && size > 3 {
            (self.is_asking, self.thefts_left, self.requests) =
                (true, self.thefts_left - 1, self.requests + 1);
            let distance = FixedState::default().hash_one((rank, self.requests)) as usize % (size - 1) + 1;
            return self.send(all, (rank + distance) % size, REQUEST, &false);
        }
        for lifeline in (0..size.next_power_of_two().ilog2()).map(|power| (rank + (1 << power)) % size) {
            if !self.asked.contains(&lifeline) {
                self.asked.push(lifeline);
                self.send(all, lifeline, REQUEST, &true);
            }
        }
    }
}

impl<T: Value, F: FnMut(T, &mut Pool<T>)> Handlers for Worker<T, F> {
    const METHODS: &'static [&'static str] = &["run_pool"; 3];

    fn dispatch(
        &mut self,
        all: &Calls<'_, Self>,
        method: u16,
        mut calls: Reader<'_>,
    ) -> Result<usize, Undecodable> {
        let caller = all.caller();
        let mut count = 0;
        while calls.has_more() {
            count += 1;
            match method {
                TASK => self.pool.push(calls.get()?),
                REQUEST => match calls.get()? {
                    true if self.pool.0.len() < 2 => self.thieves.push(caller),
                    is_lifeline => self.share(all, caller, is_lifeline),
                },
                _ => {
                    match calls.get()? {
                        true => self.asked.retain(|&lifeline| lifeline != caller),
                        false => self.is_asking = false,
                    }
                    self.share_with_thieves(all);
                    self.steal(all);
                }
            }
        }
        Ok(count)
    }

    fn has_work(&self) -> bool {
        self.has_started && !self.pool.0.is_empty()
    }

    fn work(all: &Calls<'_, Self>) {
        loop {
            let has_more = all.local(|worker| {
                worker.run_slice(all);
                worker.thefts_left = RANDOM_THEFTS;
                worker.steal(all);
                worker.has_work()
            });
            all.poll();
            if !has_more {
                return;
            }
        }
    }
}
