//! Happens-before: what each thread knows to be complete.
//!
//! A thread has a component of the clocks, which covers its accesses that are complete on return. Its other operations
//! belong to *streams*, one for each context and target. A stream has two components: the time up to which its operations
//! are complete, and the time up to which they are fenced. A quiet or a fence raises those to what the calling thread knows
//! of the stream's thread. So it covers another thread's operations exactly if they came before it, and an access is ordered
//! after an earlier one if one component of its clock has reached that one's time.

use super::clock::{Clock, Component, Components, Time};
use crate::hash::Table;
use crate::races::entry::{Access, Completion, Covered, Means, NONE};
use crate::settings::Language;
use std::collections::VecDeque;
use std::sync::Arc;

/// Further tokens share components, which can only hide a race.
const MAX_TOKENS: usize = 1024;
/// How many of a thread's releases are kept for the reports.
const RELEASES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ThreadId {
    pub pe: u32,
    pub number: u32,
}

pub(super) struct Thread {
    pub component: Component,
    /// It may lag in the thread's own component, so that accesses can share it.
    pub clock: Arc<Clock>,
    /// That of its latest access, and whether the next needs a later one.
    pub time: Time,
    has_ticked: bool,
    pub is_idle: bool,
    /// The time, the means and the context of its latest releases.
    pub releases: VecDeque<(Time, Means, u32)>,
}

impl Thread {
    #[inline]
    pub fn knows(&self, component: Component) -> Time {
        if component == self.component { self.time } else { self.clock.get(component) }
    }

    pub fn whole_clock(&self) -> Clock {
        let mut clock = Clock::clone(&self.clock);
        clock.raise(self.component, self.time);
        clock
    }

    fn raise(&mut self, component: Component, time: Time) {
        if self.clock.get(component) < time {
            Arc::make_mut(&mut self.clock).raise(component, time);
        }
    }

    pub fn acquire(&mut self, clock: &Clock) {
        Arc::make_mut(&mut self.clock).join(clock);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stream {
    thread: u32,
    pub context: u32,
    pub target: u32,
    pub completion: Completion,
    pub complete: Component,
    pub fenced: Component,
    latest: Time,
}

#[derive(Default)]
pub(super) struct PeState {
    pub threads: Vec<Thread>,
    pub streams: Vec<Stream>,
}

pub(super) struct Threads {
    pub language: Language,
    pub pes: Vec<PeState>,
    now: Time,
    components: Components,
    tokens: Table<(ThreadId, u64), Component>,
}

impl std::ops::Index<ThreadId> for Threads {
    type Output = Thread;

    fn index(&self, id: ThreadId) -> &Thread {
        &self.pes[id.pe as usize].threads[id.number as usize]
    }
}

impl std::ops::IndexMut<ThreadId> for Threads {
    fn index_mut(&mut self, id: ThreadId) -> &mut Thread {
        &mut self.pes[id.pe as usize].threads[id.number as usize]
    }
}

impl Threads {
    pub fn new(language: Language, pes: usize) -> Self {
        let (components, tokens) = Default::default();
        let mut this = Self {
            language,
            pes: (0..pes).map(|_| PeState::default()).collect(),
            now: 0,
            components,
            tokens,
        };
        (0..pes as u32).for_each(|pe| this.wake(ThreadId { pe, number: 0 }));
        this
    }

    /// Makes the thread if it is new.
    pub fn wake(&mut self, id: ThreadId) {
        let threads = &mut self.pes[id.pe as usize].threads;
        while threads.len() <= id.number as usize {
            let (component, (clock, releases)) = (self.components.take(), Default::default());
            // A component that is reused has old times in other clocks, but none as late as this thread's will be.
            threads.push(Thread { component, clock, time: 0, has_ticked: true, is_idle: true, releases });
        }
        self[id].is_idle = false;
    }

    /// The time of an access that the thread makes now, which no other thread knows of.
    pub fn stamp(&mut self, id: ThreadId) -> Time {
        if std::mem::take(&mut self[id].has_ticked) {
            self.now += 1;
            self[id].time = self.now;
        }
        self[id].time
    }

    /// Notes that others may now learn of all that the thread has done.
    pub fn tick(&mut self, id: ThreadId, means: Means, context: u32) {
        let thread = &mut self[id];
        if !std::mem::replace(&mut thread.has_ticked, true) {
            if thread.releases.len() == RELEASES {
                thread.releases.pop_front();
            }
            thread.releases.push_back((thread.time, means, context));
        }
    }

    /// The stream of an access that is made now. `None` if it is complete on return.
    pub fn stream(&mut self, id: ThreadId, access: &Access) -> Option<Stream> {
        let Access { context, target, completion, .. } = *access;
        if completion == Completion::Return {
            return None;
        }
        let (latest, thread, streams) = (self[id].time, id.number, &mut self.pes[id.pe as usize].streams);
        let key = (thread, context, target, completion);
        let found =
            streams.iter().position(|its| (its.thread, its.context, its.target, its.completion) == key);
        let index = found.unwrap_or_else(|| {
            let (complete, fenced) = (self.components.take(), self.components.take());
            streams.push(Stream { thread, context, target, completion, complete, fenced, latest });
            streams.len() - 1
        });
        streams[index].latest = latest;
        Some(streams[index])
    }

    /// Raises the `component` of each of the PE's streams that has one to what the thread knows of the stream.
    fn cover(&mut self, id: ThreadId, component: impl Fn(&Stream) -> Option<Component>) {
        let PeState { threads, streams } = &mut self.pes[id.pe as usize];
        for stream in streams {
            let Some(component) = component(stream) else { continue };
            let issuer = threads[stream.thread as usize].component;
            let thread = &mut threads[id.number as usize];
            thread.raise(component, thread.knows(issuer).min(stream.latest));
        }
        threads[id.number as usize].has_ticked = true;
    }

    pub fn quiet(&mut self, id: ThreadId, covered: Covered) {
        self.cover(id, |stream| {
            let is_covered = match (covered, stream.completion) {
                (Covered::Collectives, completion) => completion == Completion::Collective,
                (_, Completion::Collective) => false,
                (Covered::AllContexts, _) => true,
                (Covered::Scopes, completion) => completion == Completion::Scope,
                (Covered::Context { context, target }, _) => {
                    stream.context == context && [NONE, stream.target].contains(&target)
                }
            };
            is_covered.then_some(stream.complete)
        });
    }

    pub fn fence(&mut self, id: ThreadId, context: u32) {
        let is_fenced =
            |completion| matches!(completion, Completion::Quiet { is_fenced: true } | Completion::Scope);
        self.cover(id, |its| (its.context == context && is_fenced(its.completion)).then_some(its.fenced));
    }

    /// Whether a fence puts the stream's operations before a write to `target` on `context`.
    pub fn is_ahead(&self, stream: &Stream, context: u32, target: u32) -> bool {
        stream.context == context && (self.language == Language::Rust || stream.target == target)
    }

    /// Adds to a clock of PE `pe` what is complete once a write to `target` on `context` has taken effect.
    pub fn obey_fences(&self, clock: &mut Clock, pe: u32, context: u32, target: u32) {
        for stream in self.pes[pe as usize].streams.iter().filter(|its| self.is_ahead(its, context, target)) {
            clock.raise(stream.complete, clock.get(stream.fenced));
        }
    }

    /// The thread has seen a write of its own take effect, and so all that was fenced before that.
    pub fn confirm_fences(&mut self, id: ThreadId, context: u32, target: u32) {
        for index in 0..self.pes[id.pe as usize].streams.len() {
            let stream = self.pes[id.pe as usize].streams[index];
            if self.is_ahead(&stream, context, target) {
                let fenced = self[id].clock.get(stream.fenced);
                self[id].raise(stream.complete, fenced);
            }
        }
    }

    /// The clock of whoever sees the thread's write to `target` on `context`.
    pub fn release(&mut self, id: ThreadId, means: Means, context: u32, target: u32) -> Clock {
        self.stamp(id);
        self.tick(id, means, context);
        let mut clock = self[id].whole_clock();
        self.obey_fences(&mut clock, id.pe, context, target);
        clock
    }

    pub fn follow_all(&mut self, id: ThreadId) {
        for number in 0..self.pes[id.pe as usize].threads.len() as u32 {
            let clock = self.release(ThreadId { number, ..id }, Means::Thread, NONE, NONE);
            self[id].acquire(&clock);
        }
    }

    /// The component that covers the thread's operations with this token.
    pub fn token(&mut self, id: ThreadId, token: u64) -> Component {
        let key = self.token_key(id, token);
        *self.tokens.entry(key).or_insert_with(|| self.components.take())
    }

    pub fn find_token(&self, id: ThreadId, token: u64) -> Option<Component> {
        self.tokens.get(&self.token_key(id, token)).copied()
    }

    fn token_key(&self, id: ThreadId, token: u64) -> (ThreadId, u64) {
        let has_own = self.tokens.len() < MAX_TOKENS || self.tokens.contains_key(&(id, token));
        (id, if has_own { token } else { 0 })
    }

    pub fn finish(&mut self, id: ThreadId, token: u64) {
        if let Some(component) = self.find_token(id, token) {
            let thread = &mut self[id];
            thread.raise(component, thread.time);
            thread.has_ticked = true;
        }
    }

    /// Drops the streams that are not `in_use`, and keeps their components for others.
    pub fn retain_streams(&mut self, in_use: impl Fn(&Stream) -> bool) {
        for PeState { threads, streams } in &mut self.pes {
            let unused = streams.extract_if(.., |stream| !in_use(stream));
            unused.flat_map(|its| [its.complete, its.fenced]).for_each(|its| self.components.give_back(its));
            threads.iter_mut().for_each(|thread| thread.has_ticked = true);
        }
    }
}
