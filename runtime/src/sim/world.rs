//! Simulated time, and whose turn it is.
//!
//! Everything that is to happen is in one queue, by time. A PE that pauses works through the queue itself, until it
//! comes to a PE's turn, and hands over to that thread.

use super::endpoint::Arrival;
use super::{Network, Sim, Traffic};
use crate::hash::fold;
use crate::memory::racy::Sink;
use crate::memory::segments::Segments;
use crate::sync::Mutex;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Barrier, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How often all PEs are woken in vain before that counts as a deadlock.
const LAST_CHANCES: u32 = 8;
/// In nanoseconds: how long a sleep lasts that nobody ends.
const SLEEP: u64 = 16_000_000;
/// A job that polls forever never deadlocks, so real time bounds it.
const DEADLINE: Duration = Duration::from_secs(300);

/// The payload with which PEs unwind once the job has failed.
pub(super) struct Stopped;

pub(super) enum Happening {
    Turn(usize),
    Wake(usize),
    Action(Box<dyn FnOnce(&mut State) + Send>),
}

#[derive(Default)]
pub(super) struct SimPe {
    /// The PEs of its node. The first keeps the times of their adapter.
    pub node: Arc<[usize]>,
    pub requests: usize,
    pub clock: u64,
    /// When its link is free again, outwards and inwards, and likewise its node's adapter.
    pub link_free: u64,
    pub intake_free: u64,
    pub adapter_free: [u64; 2],
    pub traffic: Traffic,
    /// Whether it is running, has its turn in the queue, or has left.
    awake: bool,
    /// What it has exposed, by key. The segment has the key 0.
    pub memory: BTreeMap<u64, Sink<'static>>,
    /// Its writes that have not landed, by target and ticket.
    pub writes: BTreeSet<(usize, u64)>,
    pub arrivals: VecDeque<Arrival>,
}

pub(super) struct State {
    pub pes: Vec<SimPe>,
    pub network: Network,
    pub time: u64,
    pub failure: Option<String>,
    /// By time, and then by chance.
    queue: BTreeMap<(u64, u64), Happening>,
    random: u64,
    running: Option<usize>,
    finished: usize,
    left: usize,
    chances: u32,
    sleeps: bool,
}

impl State {
    /// A number below `bound`.
    pub fn random(&mut self, bound: u64) -> u64 {
        self.random = self.random.wrapping_add(1);
        fold(fold(fold(0, self.random), 1), 2) % bound
    }

    pub fn schedule(&mut self, time: u64, happening: Happening) {
        let tie = self.random(u64::MAX);
        self.queue.insert((time.max(self.time), tie), happening);
    }

    pub fn wake_at(&mut self, pe: usize, time: u64) {
        self.schedule(time, Happening::Wake(pe));
    }

    pub fn wake(&mut self, pe: usize) {
        if !std::mem::replace(&mut self.pes[pe].awake, true) {
            self.schedule(self.pes[pe].clock, Happening::Turn(pe));
        }
    }

    /// Has `pe` wake the PE with this index on its node.
    pub fn wake_sleeper(&mut self, pe: usize, index: usize) {
        let node = self.pes[pe].node.get(index).copied();
        node.filter(|&other| self.sleeps && other != pe)
            .inspect(|&other| self.wake_at(other, self.pes[pe].clock));
    }

    /// Wakes every PE that spins on `pe`'s memory, at `time`.
    fn wake_neighbours(&mut self, pe: usize, time: u64) {
        for &other in &*self.pes[pe].node.clone() {
            if !self.sleeps && other != pe {
                self.wake_at(other, time);
            }
        }
    }

    /// Works through the queue until it is a PE's turn.
    fn next_turn(&mut self) -> Option<usize> {
        loop {
            match self.queue.pop_first() {
                Some(((time, _), happening)) => {
                    self.time = time;
                    match happening {
                        Happening::Turn(pe) => return Some(pe),
                        Happening::Wake(pe) => self.wake(pe),
                        Happening::Action(action) => action(self),
                    }
                }
                None if self.chances == 0 => return None,
                None => {
                    self.chances -= 1;
                    self.time += if self.sleeps { SLEEP } else { 0 };
                    (0..self.pes.len()).for_each(|pe| self.wake(pe));
                }
            }
        }
    }
}

pub(super) struct World {
    state: Mutex<State>,
    turns: Vec<Condvar>,
    started: Instant,
    /// For start-up, during which the threads run freely.
    pub meeting: Barrier,
    /// What PEs have put in the launcher's store, and each node's segments.
    pub store: Mutex<BTreeMap<(usize, String), Vec<u8>>>,
    pub mappings: Mutex<BTreeMap<u64, Segments>>,
}

impl World {
    pub fn new(sim: &Sim) -> Self {
        let pes = sim.nodes.len();
        let mut nodes: BTreeMap<usize, Arc<[usize]>> = BTreeMap::new();
        let mut on_node = |node: usize| {
            let members = || (0..pes).filter(|&pe| sim.nodes[pe] == node).collect();
            SimPe { node: nodes.entry(node).or_insert_with(members).clone(), ..SimPe::default() }
        };
        let state = State {
            pes: sim.nodes.iter().map(|&node| on_node(node)).collect(),
            network: sim.network,
            time: 0,
            failure: None,
            queue: BTreeMap::new(),
            random: fold(1, sim.seed),
            running: None,
            finished: 0,
            left: 0,
            chances: LAST_CHANCES,
            sleeps: sim.sleeps,
        };
        let (turns, (store, mappings)) = ((0..pes).map(|_| Condvar::new()).collect(), Default::default());
        Self {
            state: Mutex::new(state),
            turns,
            started: Instant::now(),
            meeting: Barrier::new(pes),
            store,
            mappings,
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Ends start-up, and waits for this PE's first turn.
    pub fn arrive(&self, rank: usize) {
        let starts = self.meeting.wait().is_leader();
        let mut state = self.lock();
        if starts {
            (0..self.turns.len()).for_each(|pe| state.wake(pe));
            self.hand_over(&mut state);
        }
        self.await_turn(state, rank);
    }

    pub fn pause(&self, rank: usize, progressed: bool) {
        let mut state = self.lock();
        if progressed {
            let time = state.pes[rank].clock;
            state.wake_neighbours(rank, time);
            state.chances = LAST_CHANCES;
        }
        state.pes[rank].awake = false;
        self.hand_over(&mut state);
        self.await_turn(state, rank);
    }

    fn hand_over(&self, state: &mut State) {
        if self.started.elapsed() > DEADLINE {
            state.failure.get_or_insert(format!("it was still running after {DEADLINE:?}"));
        }
        state.running = if state.failure.is_none() { state.next_turn() } else { None };
        match state.running {
            Some(pe) => self.turns[pe].notify_one(),
            None if state.left == state.pes.len() => {}
            None => {
                state.failure.get_or_insert("deadlock: every PE is waiting, and nothing is in flight".into());
                self.turns.iter().for_each(Condvar::notify_one);
            }
        }
    }

    fn await_turn(&self, state: MutexGuard<'_, State>, rank: usize) {
        let waits = |state: &mut State| state.running != Some(rank) && state.failure.is_none();
        let mut state = self.turns[rank].wait_while(state, waits).unwrap_or_else(PoisonError::into_inner);
        state.pes[rank].clock = state.pes[rank].clock.max(state.time);
        if state.failure.is_some() && !std::thread::panicking() {
            drop(state);
            std::panic::resume_unwind(Box::new(Stopped));
        }
    }

    pub fn fail(&self, cause: String) {
        let mut state = self.lock();
        state.failure.get_or_insert(cause);
        self.hand_over(&mut state);
    }

    pub fn finish(&self) {
        let mut state = self.lock();
        state.finished += 1;
        if state.finished == state.pes.len() {
            (0..self.turns.len()).for_each(|pe| state.wake(pe));
        }
    }

    pub fn all_finished(&self) -> bool {
        self.lock().finished == self.turns.len()
    }

    /// The PE takes no more turns, and nothing may touch its memory.
    pub fn leave(&self, rank: usize, failure: Option<String>) {
        let mut state = self.lock();
        (state.pes[rank].awake, state.pes[rank].memory) = (true, BTreeMap::new());
        state.left += 1;
        state.failure = state.failure.take().or(failure);
        self.hand_over(&mut state);
    }
}
