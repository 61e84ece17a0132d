//! A PE's observer. Each thread records by itself, and the threads are added up at the end.

use super::log::Budget;
use super::spans::{Moment, SpanStack};
use super::tally::{Counted, Tally};
use crate::local::Local;
use crate::observe::Event;
use crate::observe::span::Span;
use crate::os::clock;
use crate::profile::record::Record;
use crate::profile::{Layer, PeProfile, Times};
use crate::site::Site;
use crate::sync::Mutex;
use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

thread_local! {
    /// A process is one PE, wherever a profile is taken.
    static THREAD: OnceCell<ThreadLease> = const { OnceCell::new() };
}

pub(super) struct Recorder {
    /// The first is the one that started the job.
    threads: Mutex<Vec<Arc<Thread>>>,
    budget: Option<Arc<Budget>>,
    began: AtomicU64,
    /// When it was switched off, or 0 while it is on, and how long it had been off before. They change under `threads`.
    off_since: AtomicU64,
    time_off: AtomicU64,
}

struct Thread {
    name: String,
    tally: Tally,
    spans: Mutex<SpanStack>,
    /// Once its thread has ended, a later one of the same name goes on with it.
    is_free: AtomicBool,
}

struct ThreadLease(Arc<Thread>);

impl Drop for ThreadLease {
    fn drop(&mut self) {
        self.0.spans.lock().close_all();
        self.0.is_free.store(true, Relaxed);
    }
}

impl Recorder {
    pub fn new(pe: &Local) -> Self {
        let budget =
            pe.settings.trace.as_ref().map(|_| Arc::new(Budget::new(pe.settings.trace_size(pe.size()))));
        let (threads, began, off_since, time_off) = Default::default();
        Self { threads, budget, began, off_since, time_off }
    }

    /// On the thread that has started the job.
    pub fn start(&self) {
        self.with_thread(|_| ());
        self.began.store(clock::now(), Relaxed);
    }

    pub fn switch(&self, on: bool) {
        let (_threads, now) = (self.threads.lock(), clock::now());
        match self.off_since.load(Relaxed) {
            0 if !on => self.off_since.store(now, Relaxed),
            since @ 1.. if on => {
                self.time_off.fetch_add(now - since, Relaxed);
                self.off_since.store(0, Relaxed);
            }
            _ => {}
        }
    }

    #[inline]
    fn is_on(&self) -> bool {
        self.off_since.load(Relaxed) == 0
    }

    fn now(&self) -> Moment {
        let (time, off_since) = (clock::now(), self.off_since.load(Relaxed));
        let until = if off_since == 0 { time } else { off_since };
        Moment {
            time: until,
            active: until.saturating_sub(self.time_off.load(Relaxed)),
            is_on: off_since == 0,
        }
    }

    #[inline(always)]
    fn with_thread(&self, work: impl FnOnce(&Thread)) {
        // A thread that is ending has let go of it.
        let _ = THREAD.try_with(|lease| work(&lease.get_or_init(|| self.lease()).0));
    }

    #[cold]
    fn lease(&self) -> ThreadLease {
        let (current, mut threads) = (std::thread::current(), self.threads.lock());
        let name = current.name().unwrap_or(if threads.is_empty() { "main" } else { "thread" });
        let is_free = |thread: &&Arc<Thread>| thread.is_free.load(Relaxed);
        let free = threads.iter().filter(is_free).find(|thread| thread.name == name);
        // A program may give each of its many threads a new name.
        let free = free.or_else(|| threads.iter().skip(1024).find(is_free)).cloned();
        let thread = free.unwrap_or_else(|| {
            let (tally, spans) = (Tally::default(), Mutex::new(SpanStack::new(self.budget.clone())));
            threads.push(Arc::new(Thread { name: name.into(), tally, spans, is_free: false.into() }));
            threads[threads.len() - 1].clone()
        });
        thread.is_free.store(false, Relaxed);
        ThreadLease(thread)
    }

    #[inline]
    pub fn observe(&self, pe: &Local, event: &Event<'_>) {
        let counted = match *event {
            Event::Operation(ref operation) if operation.site.call != Site::REPORT => Counted {
                site: Some(operation.site),
                layer: if operation.site.call == Site::COLLECTIVE {
                    Layer::Collective
                } else {
                    Layer::OneSided
                },
                pe: operation.pe,
                bytes: operation.range.len(),
                is_read: !operation.writes,
                offset: operation.range.start,
            },
            Event::Transfer(transfer) => {
                let (pe, bytes, is_read) = (transfer.pe, transfer.bytes, transfer.is_read);
                Counted { site: None, layer: Layer::Collective, pe, bytes, is_read, offset: 0 }
            }
            _ => return self.observe_rare(pe, event),
        };
        if self.is_on() {
            self.with_thread(|thread| thread.tally.count(pe, &counted, &thread.spans));
        }
    }

    #[inline(never)]
    fn observe_rare(&self, pe: &Local, event: &Event<'_>) {
        if let Event::Switch { on } = *event {
            return self.switch(on);
        }
        self.with_thread(|thread| {
            let mut spans = thread.spans.lock();
            match *event {
                Event::Begin(Span::Call(_, Site { call: Site::REPORT, .. })) => spans.begin_unrecorded(),
                Event::Begin(span) => spans.begin(&span, self.now()),
                Event::End => spans.end(self.now()),
                Event::BeginRegion { name, at } => spans.begin_region(name, at, self.now()),
                Event::EndRegion { name } => spans.end_region(name, self.now()),
                _ if !self.is_on() => {}
                Event::Awaits(ref cause) => spans.cause = Some(cause.clone()),
                Event::Idle { since, until, pe } => spans.idle(since, until, pe),
                Event::FailedTest { site, time } => spans.failed_test(site, time, self.now()),
                Event::Departure { pe, id, time } => spans.departure(pe, id, time),
                Event::Arrival { pe, id } => spans.arrival(pe, id),
                Event::Handled { pe: from, calls, bytes } => {
                    spans.count_at_current_site(calls, bytes, pe.neighbour(from).is_none())
                }
                Event::File { bytes } => spans.count_at_current_site(0, bytes, false),
                _ => {}
            }
            thread.tally.follow(&spans);
        });
    }

    /// All that has been recorded so far. Spans that are open end now.
    pub fn record(&self, pe: &Local) -> Record {
        let (threads, now, began) = (self.threads.lock().clone(), self.now(), self.began.load(Relaxed));
        let profile = PeProfile { rank: pe.rank, oversubscribed: pe.oversubscribed, ..PeProfile::default() };
        let mut record = Record { profile, began, ended: now.time, ..Record::default() };
        let (mut times, mut of_workers, mut workers) = (Times::default(), Times::default(), 0);
        for (number, thread) in threads.iter().enumerate() {
            let mut spans = thread.tally.settled(pe, &thread.spans);
            spans.close_all_at(now);
            let in_library = Times { computing: 0, ..spans.times };
            if number == 0 {
                times = in_library;
            } else if !thread.name.starts_with("pgas-") {
                (workers, of_workers) = (workers + 1, sum(of_workers, in_library));
            }
            spans.add_to(&mut record, &thread.name, pe);
        }
        // The first thread is usually waiting for the others to end, which nobody sees.
        times += of_workers.map(|time| time / workers.max(1));
        let elapsed = now.active.saturating_sub(began);
        let scale = (elapsed as f64 / times.total().max(1) as f64).min(1.0);
        let times = times.map(|time| (time as f64 * scale) as u64);
        record.profile.times = Times { computing: elapsed.saturating_sub(times.total()), ..times };
        record
    }
}

fn sum(mut first: Times, second: Times) -> Times {
    first += second;
    first
}
