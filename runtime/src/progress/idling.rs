//! Telling observers of the parts of a wait in which there is nothing to do. The rest of it is communication.

use super::{Awaited, Progress};
use crate::message::OpenSpan;
use crate::observe::Event;
use crate::os::clock;
use crate::profile::Activity;

/// A longer stretch is told in pieces, so that little is missing if the job ends in the middle of it.
const LONGEST: u64 = 10_000_000;

pub(super) struct Idling<'a> {
    progress: &'a Progress,
    awaited: Awaited<'a>,
    /// The stretch that has not been told, and how the wait has stood all through it.
    since: u64,
    until: u64,
    state: State,
    _span: Option<OpenSpan<'a>>,
}

/// For a collective: its steps, and the PE that it is blocked on.
type State = Option<(u64, usize)>;

fn state(awaited: Awaited<'_>) -> State {
    let Awaited::Collective(collective) = awaited else { return None };
    Some((collective.steps(), collective.blocked_on()))
}

impl<'a> Idling<'a> {
    pub fn new(progress: &'a Progress, awaited: Awaited<'a>) -> Self {
        let span = match awaited {
            Awaited::Collective(_) => None,
            Awaited::Network(site, ..) => Some(progress.call_span(Activity::Transfer, site)),
            Awaited::Store(site, _) | Awaited::Call(site) => Some(progress.call_span(Activity::Wait, site)),
        };
        let now = clock::now();
        Self { progress, awaited, since: now, until: now, state: state(awaited), _span: span }
    }

    pub fn before_pause(&mut self) {
        if state(self.awaited) != self.state {
            self.restart(clock::now());
        }
    }

    pub fn after_pause(&mut self, has_worked: bool) {
        let now = clock::now();
        if !has_worked {
            self.until = now;
        }
        if has_worked || now - self.since > LONGEST {
            self.restart(now);
        }
    }

    fn restart(&mut self, now: u64) {
        let (since, until) = (self.since, self.until);
        // No PE has to act for the network to finish.
        if since < until && !matches!(self.awaited, Awaited::Network(..)) {
            let pe = self.state.map(|state| state.1).filter(|&pe| pe != self.progress.rank);
            self.progress.tell(|| Event::Idle { since, until, pe });
        }
        (self.since, self.until, self.state) = (now, now, state(self.awaited));
    }
}

impl Drop for Idling<'_> {
    fn drop(&mut self) {
        self.restart(self.until);
    }
}
