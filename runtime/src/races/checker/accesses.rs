//! Comparing an access with the earlier ones, and what a read learns from them.

use super::Checker;
use super::clock::Clock;
use super::history::{Accessor, Extra, Record, Series};
use super::report::Race;
use super::threads::ThreadId;
use crate::races::entry::{Access, Bytes, Completion, Kind, Means, NONE, Read};
use crate::settings::Language;
use std::sync::Arc;

impl Checker {
    pub(super) fn access(&mut self, by: Accessor, access: &Access) {
        let (id, time) = (by.thread, self.threads[by.thread].time);
        self.compare(&by, access).into_iter().for_each(|race| self.found(race));
        let token = (access.token != 0).then(|| self.threads.token(id, access.token));
        if self.threads.language == Language::Rust {
            self.follow_program_order(&by, access, token);
        }
        // A wait may see a put, or a store through `shmem_ptr`, as it would an atomic.
        let may_be_flag = self.threads.language != Language::Rust
            && (access.kind == Kind::Put || access.kind == Kind::Store && access.bytes.pe != id.pe);
        let clock = may_be_flag.then(|| self.threads[id].clock.clone());
        let witnesses = token.map(|token| (token, time)).into_iter().collect();
        let extra = (may_be_flag || token.is_some()).then(|| Arc::new(Extra { witnesses, clock }));
        self.history.add(by, access.bytes, Record { time, extra });
        if may_be_flag {
            self.threads.tick(id, Means::Flag, access.context);
        }
    }

    /// The races of a new access: one for each series that it has any with.
    fn compare(&self, new: &Accessor, access: &Access) -> Vec<Race> {
        let (thread, bytes, mut races) = (&self.threads[new.thread], access.bytes, Vec::new());
        let early = new.meeting.as_ref().filter(|meeting| meeting.any);
        for Series { by: old, latest, records, .. } in self.history.near(bytes) {
            let is_own = old.thread.pe == new.thread.pe;
            if early.is_none() && thread.knows(old.complete) >= *latest
                || !old.kind.conflicts_with(new.kind, is_own)
                || old.meeting.as_ref().zip(new.meeting.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
                || old.meeting.as_ref().is_some_and(|meeting| meeting.awaits(new.thread, thread.time))
                || early.is_none() && is_own && self.is_in_program_order(old, new, bytes)
                || self.reports.has(old.site, new.site)
            {
                continue;
            }
            let is_behind = is_own && new.kind.obeys_fences() && !matches!(old.kind, Kind::Buffer { .. });
            let ahead = old
                .stream
                .filter(|its| is_behind && self.threads.is_ahead(its, access.context, access.target));
            let fenced = ahead.map_or(0, |stream| thread.knows(stream.fenced));
            let race = |range: std::ops::Range<usize>, record: &Record| Race {
                earlier: old.clone(),
                later: Accessor { meeting: None, ..new.clone() },
                bytes: Bytes { start: range.start, end: range.end, ..bytes },
                time: record.time,
                known: thread.knows(self.threads[old.thread].component),
                is_early: early.is_some(),
            };
            let overlapping = records.overlapping(bytes.start..bytes.end);
            let mut found = overlapping.filter_map(|(range, record)| match (early, &new.meeting) {
                (Some(meeting), _) => meeting.suspect(race(range, record), record.clone()),
                (_, Some(meeting)) if meeting.awaits(old.thread, record.time) => None,
                _ if record.time <= fenced || record.is_complete(old, |its| thread.knows(its)) => None,
                _ => Some(race(range, record)),
            });
            races.extend(found.next());
        }
        races
    }

    /// In Rust, one context's operations on one element take effect in order. On a PE's own part they are loads and stores,
    /// which the program's joins and locks may order between any threads.
    fn is_in_program_order(&self, old: &Accessor, new: &Accessor, bytes: Bytes) -> bool {
        let is_operation = |by: &Accessor| !matches!(by.kind, Kind::Collective { .. });
        self.threads.language == Language::Rust
            && (old.context == new.context || bytes.pe == new.thread.pe)
            && is_operation(old)
            && is_operation(new)
    }

    /// Whatever shows an operation to be complete shows that of its context's earlier ones on the same bytes too.
    fn follow_program_order(
        &mut self,
        new: &Accessor,
        access: &Access,
        token: Option<super::clock::Component>,
    ) {
        let (thread, mut has_followed) = (&self.threads[new.thread], false);
        let is_open = |Series { by: old, latest, .. }: &Series| {
            (old.thread, old.context) == (new.thread, new.context)
                && old.stream.is_some_and(|stream| stream.completion != Completion::Collective)
                && (old.complete != new.complete
                    && new.stream.is_none_or(|its| its.completion == Completion::Scope)
                    || token.is_some())
                && thread.knows(old.complete) < *latest
        };
        self.history.amend(access.bytes, is_open, |_, record| {
            has_followed = true;
            token.into_iter().chain([new.complete]).all(|witness| record.add_witness(witness, thread.time))
        });
        if has_followed && access.completion == Completion::Return {
            self.threads.confirm_fences(new.thread, access.context, access.target);
        }
    }

    pub(super) fn read(&mut self, id: ThreadId, read: &Read) {
        if read.context != NONE {
            self.threads.confirm_fences(id, read.context, read.word.pe);
        }
        let known = |writer| self.threads[id].knows(self.threads[writer].component);
        let (clock, seen) =
            self.flags.read(read, known).map_or((Clock::default(), 0), |(a, b)| (a.clone(), b));
        self.threads[id].acquire(&clock);
        if self.threads.language == Language::Rust {
            return;
        }
        // The writes that it has seen are complete, and one that is no atomic has its clock in its record.
        let (time, mut puts) = (self.threads.stamp(id), Vec::new());
        let thread = &self.threads[id];
        let is_write = |series: &Series| {
            matches!(
                series.by.kind,
                Kind::Put | Kind::Store | Kind::Signal { .. } | Kind::Atomic { writes: true, .. }
            ) && thread.knows(series.by.complete) < series.latest
        };
        self.history.amend(read.word, is_write, |by, record| {
            let clock = record.extra.as_ref().and_then(|extra| extra.clock.clone());
            if record.is_complete(by, |its| thread.knows(its)) || clock.is_none() && record.time > seen {
                return true;
            }
            puts.extend(clock.map(|clock| (by.thread, by.context, record.time, clock)));
            by.kind == Kind::Store || record.add_witness(thread.component, time)
        });
        for (writer, context, time, clock) in puts {
            let mut clock = Arc::unwrap_or_clone(clock);
            clock.raise(self.threads[writer].component, time);
            self.threads.obey_fences(&mut clock, writer.pe, context, read.word.pe);
            self.threads[id].acquire(&clock);
        }
    }
}
