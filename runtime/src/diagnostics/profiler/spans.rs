//! Where one thread's time goes: a stack of open spans, of which the innermost is charged.

use super::log::{Budget, Log};
use super::sites::Sites;
use super::tally::Counted;
use super::words::Words;
use crate::local::Local;
use crate::observe::span::{Cause, Span};
use crate::os::clock;
use crate::profile::record::{NOBODY, Record, Track, What};
use crate::profile::{Activity, Layer, Times};
use crate::site::{Origin, Site};
use std::sync::Arc;

/// A region that is begun inside so many spans is ignored. Only leaked ones pile up so far.
const MAX_DEPTH: usize = 256;
/// A thread that repeats a test within so many nanoseconds has been waiting in between too.
const POLLING: u64 = 1000;

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// By the clock. While profiling is off, it is when that began.
    pub time: u64,
    /// By one that stands still while profiling is off.
    pub active: u64,
    pub is_on: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The library works for the site. Its first span counts as a call.
    Library,
    Handler,
    /// The program computes, and what the library sends meanwhile is the site's.
    Body,
    Region,
    Unrecorded,
}

#[derive(Clone, Copy)]
struct Frame {
    role: Role,
    site: usize,
    start: Moment,
    /// The thread's times then.
    before: Times,
    /// Whether the timeline may show it as one with its like just before it.
    may_merge: bool,
}

#[derive(Clone)]
pub(super) struct SpanStack {
    pub sites: Sites,
    pub times: Times,
    /// How many spans have ended, not counting transfers.
    pub epoch: u64,
    /// For the open span or the next test: what ends its waits. Then how long it has waited for a message, and from whom
    /// the last came.
    pub cause: Option<Cause>,
    for_message: u64,
    last_sender: Option<usize>,
    stack: Vec<Frame>,
    /// Time is charged up to here.
    charged: Moment,
    /// The site of the test that has failed at that moment, if one has.
    polled: Option<usize>,
    words: Words,
    log: Log,
}

impl SpanStack {
    pub fn new(budget: Option<Arc<Budget>>) -> Self {
        let (sites, times, epoch, cause, for_message, last_sender, stack, charged, polled, words) =
            Default::default();
        Self {
            sites,
            times,
            epoch,
            cause,
            for_message,
            last_sender,
            stack,
            charged,
            polled,
            words,
            log: Log::new(budget),
        }
    }

    /// The innermost span that is no region.
    fn innermost(&self) -> Option<Frame> {
        self.stack.iter().rev().find(|frame| frame.role != Role::Region).copied()
    }

    pub fn library_site(&self) -> Option<usize> {
        self.innermost().filter(|frame| frame.role == Role::Library).map(|frame| frame.site)
    }

    pub fn site_of(&mut self, counted: &Counted) -> usize {
        let own = counted.site.filter(|_| counted.layer == Layer::OneSided);
        let open = self.innermost().filter(|frame| frame.role == Role::Library || own.is_none());
        // A handler's counts are those of the calls that it runs.
        let open = open
            .and_then(|_| self.stack.iter().rfind(|frame| matches!(frame.role, Role::Library | Role::Body)));
        open.map(|frame| frame.site).unwrap_or_else(|| match own {
            Some(site) => self.sites.of_call(Activity::Transfer, site),
            None => self.sites.of_span(&Span::Rest(Site::here(Site::COLLECTIVE).at)),
        })
    }

    pub fn count_at_current_site(&mut self, transfers: usize, bytes: usize, is_far: bool) {
        if let Some(frame) = self.innermost().filter(|frame| frame.role != Role::Unrecorded) {
            self.sites.add(frame.site, transfers as u64, bytes as u64, is_far);
        }
    }

    /// Charges the time up to `now` to the innermost span.
    fn charge(&mut self, now: Moment, is_idle: bool) {
        let (time, mut times) = (now.active.saturating_sub(self.charged.active), Times::default());
        (self.charged, self.polled) = (Moment { active: self.charged.active + time, ..now }, None);
        let frame = self.innermost().filter(|frame| matches!(frame.role, Role::Library | Role::Handler));
        match frame.map(|frame| self.sites.all[frame.site].activity) {
            None | Some(Activity::Handler) => times.computing = time,
            Some(_) if is_idle => times.waiting = time,
            Some(Activity::File) => times.files = time,
            Some(_) => times.communicating = time,
        }
        self.times += times;
        frame.into_iter().for_each(|frame| self.sites.all[frame.site].times += times);
    }

    fn push(&mut self, role: Role, site: usize, is_call: bool, may_merge: bool, now: Moment) {
        self.charge(now, false);
        self.sites.all[site].counts.timed += u64::from(is_call && now.is_on);
        self.stack.push(Frame { role, site, start: now, before: self.times, may_merge });
    }

    pub fn begin(&mut self, span: &Span<'_>, now: Moment) {
        let site = self.sites.of_span(span);
        let (role, is_call, may_merge) = match span {
            Span::Body(_) => (Role::Body, false, false),
            Span::Remote(_) | Span::Call(Activity::Handler, _) => (Role::Handler, true, true),
            Span::Rest(_) => (Role::Library, false, true),
            _ => (Role::Library, true, matches!(span, Span::Call(Activity::Transfer, _))),
        };
        if role == Role::Library && is_call {
            self.cause = None;
        }
        self.push(role, site, is_call, may_merge, now);
    }

    pub fn begin_unrecorded(&mut self) {
        let (start, before) = (self.charged, self.times);
        self.stack.push(Frame { role: Role::Unrecorded, site: 0, start, before, may_merge: false });
    }

    pub fn end(&mut self, now: Moment) {
        let Some(position) = self.stack.iter().rposition(|frame| frame.role != Role::Region) else { return };
        if let Some(Cause::Words(words)) = self.cause.as_ref().filter(|_| now.is_on) {
            let (offset, len) = (words.start as u64, words.len().try_into().unwrap_or(u32::MAX));
            self.log.add_instant(now.time, What::Wakeup { offset, len });
        }
        self.close(position, now);
    }

    pub fn begin_region(&mut self, name: &str, at: Origin, now: Moment) {
        if self.stack.len() < MAX_DEPTH {
            let site = self.sites.of_region(name, at);
            self.push(Role::Region, site, true, false, now);
        }
    }

    pub fn end_region(&mut self, name: &str, now: Moment) {
        let site = self.sites.known_region(name);
        let position =
            self.stack.iter().rposition(|frame| frame.role == Role::Region && Some(frame.site) == site);
        position.into_iter().for_each(|position| self.close(position, now));
    }

    /// Regions need not end in order. The spans inside one that ends are cut in two there.
    fn close(&mut self, position: usize, now: Moment) {
        let inner = self.stack[position + 1..].to_vec();
        (position..self.stack.len()).for_each(|_| self.pop(now));
        self.stack.extend(inner.into_iter().map(|frame| Frame { start: now, before: self.times, ..frame }));
    }

    fn pop(&mut self, now: Moment) {
        self.charge(now, false);
        let Some(Frame { role, site, start, before, may_merge }) = self.stack.pop() else { return };
        match role {
            Role::Unrecorded => return,
            // A region inside itself is counted once.
            Role::Region if self.stack.iter().all(|outer| outer.role != role || outer.site != site) => {
                self.sites.all[site].times += self.times - before
            }
            Role::Library => {
                let waited = self.last_sender.take().zip(Some(std::mem::take(&mut self.for_message)));
                waited.filter(|waited| waited.1 > 0).inspect(|&(pe, time)| self.blame(site, pe, time));
                self.epoch += u64::from(self.sites.all[site].activity != Activity::Transfer);
                self.cause = None;
            }
            _ => {}
        }
        if now.active > start.active || start.is_on {
            let since = may_merge.then(|| self.stack.last().map_or(0, |outer| outer.start.time));
            let what =
                if role == Role::Body { What::Body } else { What::Calls { site: site as u32, count: 1 } };
            self.log.add_slice(start.time, now.time.max(start.time), what, since);
        }
    }

    /// Ends what a thread has left open, where it was last seen.
    pub fn close_all(&mut self) {
        self.close_all_at(self.charged);
    }

    pub fn close_all_at(&mut self, now: Moment) {
        (0..self.stack.len()).for_each(|_| self.pop(now));
    }

    fn blame(&mut self, site: usize, pe: usize, time: u64) {
        *self.sites.awaited.entry((site, pe)).or_default() += time;
    }

    pub fn idle(&mut self, since: u64, until: u64, blocked_on: Option<usize>) {
        let (charged, since) = (self.charged, since.max(self.charged.time));
        let Some(site) = self.library_site().filter(|_| since < until && charged.is_on) else { return };
        let at = |time| Moment { time, active: charged.active + (time - charged.time), is_on: true };
        self.charge(at(since), false);
        self.charge(at(until), true);
        let pe = self.blame_cause(site, until - since, blocked_on);
        let start = self.stack.last().map_or(0, |frame| frame.start.time);
        self.log.add_slice(since, until, What::Idle { pe: pe.map_or(NOBODY, |pe| pe as u32) }, Some(start));
    }

    /// Gives the PE that was waited for, if that is known now.
    fn blame_cause(&mut self, site: usize, time: u64, blocked_on: Option<usize>) -> Option<usize> {
        match self.cause.clone() {
            Some(Cause::Words(words)) => self.words.add_wait(site, words, time),
            Some(Cause::Message) => self.for_message += time,
            Some(Cause::Pe(pe)) => return Some(pe).inspect(|&pe| self.blame(site, pe, time)),
            None => return blocked_on.inspect(|&pe| self.blame(site, pe, time)),
        }
        None
    }

    /// A test that took `time` has found nothing.
    pub fn failed_test(&mut self, site: Site, time: u64, now: Moment) {
        let start = now.time.saturating_sub(time).max(self.charged.time);
        if self.library_site().is_some() {
            return self.idle(start, now.time, None);
        }
        let site = self.sites.of_call(Activity::Wait, site);
        let is_polling = self.polled == Some(site) && start - self.charged.time < POLLING;
        let start = if is_polling { self.charged.time } else { start };
        let start = Moment { time: start, active: now.active.saturating_sub(now.time - start), ..now };
        self.push(Role::Library, site, true, true, start);
        self.charge(now, true);
        self.blame_cause(site, now.time - start.time, None);
        self.pop(now);
        self.polled = Some(site);
    }

    pub fn signal(&mut self, pe: usize, offset: usize, time: u64) {
        self.words.add_write(pe, offset, time);
        self.log.add_instant(time, What::Signal { offset: offset as u64, pe: pe as u32 });
    }

    pub fn departure(&mut self, pe: usize, id: u64, time: u64) {
        self.log.add_instant(time, What::Departure { id, pe: pe as u32 });
    }

    pub fn arrival(&mut self, pe: usize, id: u64) {
        self.last_sender = Some(pe);
        if self.log.is_kept() {
            self.log.add_instant(clock::now(), What::Arrival { id, pe: pe as u32 });
        }
    }

    /// Adds a thread whose spans are all closed to its PE's record.
    pub fn add_to(self, record: &mut Record, name: &str, pe: &Local) {
        let (first_site, is_traced) = (record.profile.sites.len(), pe.settings.trace.is_some());
        self.sites.add_to(&mut record.profile, is_traced);
        self.words.add_to(record, first_site);
        record.profile.dropped += self.log.dropped;
        let entries = self.log.into_entries(first_site as u32);
        if is_traced && (record.tracks.is_empty() || !entries.is_empty()) {
            record.tracks.push(Track { name: name.into(), entries });
        }
    }
}
