//! Large copies within a node, on several cores.
//!
//! A PE that has cores to spare under `PGAS_COPY` uses its own threads. Otherwise, if both buffers are in the node's
//! heaps, it offers the copy to whichever PEs are waiting anyway.

mod offer;
mod policy;
mod pool;

use super::Rma;
use crate::memory::map;
use crate::memory::racy::{Sink, Source};
use crate::memory::stream::stream;
use crate::progress::Awaited;
use crate::settings::CopyPolicy;
use crate::site::Site;
use crate::sync::Mutex;
use offer::{MAX_TAKERS, Offer, SharedCopy, WORDS};
use policy::CopyLoad;
use pool::Pool;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

/// The shortest copy that is offered to other PEs, and the least that is worth a thread.
pub(crate) const WORTH_OFFERING: usize = 128 << 10;
const WORTH_A_THREAD: usize = 256 << 10;
/// From this length on, a copy would only flush the caches, so it goes past them. A shorter one is still in a usual last
/// cache when its receiver reads it.
const WORTH_STREAMING: usize = 16 << 20;
/// How much a PE copies for another before it looks at its own wait again.
const MAX_HELP: usize = 1 << 20;
/// After this many seconds, a copy counts half as much in a PE's load.
const HALF_LIFE: f64 = 0.1;

/// The offers of a node are in its first segment, after a word that has a bit for each that is taken.
const OFFERS: usize = 64;
const _: () = assert!(MAX_TAKERS == crate::settings::MAX_COPY_THREADS);
const _: () = assert!(map::OFFERS + 128 + OFFERS * 8 * WORDS <= map::SUM_LOCKS);

pub(crate) struct Copier {
    pub policy: Mutex<CopyPolicy>,
    /// The CPUs of the node's PEs, one PE's after another's, and which of those are this PE's.
    cpus: Vec<usize>,
    own: Range<usize>,
    pool: Pool,
}

impl Copier {
    /// `allowed` has the CPUs that each PE of the host may use. This PE is number `me` of the run `node` among them.
    pub fn new(policy: CopyPolicy, allowed: &[Vec<usize>], node: Range<usize>, me: usize) -> Self {
        let shares = &policy::static_shares(allowed)[node];
        let start = shares[..me].iter().map(Vec::len).sum();
        Self {
            policy: Mutex::new(policy),
            cpus: shares.concat(),
            own: start..start + shares[me].len(),
            pool: Pool::new(),
        }
    }
}

/// Copies some of the bytes.
fn copy_block(sink: Sink<'_>, source: Source<'_>, bytes: Range<usize>) {
    let (to, from) = (sink.slice(bytes.clone()), source.slice(bytes));
    if sink.len() >= WORTH_STREAMING { stream(to, from) } else { to.copy_from(from) }
}

/// The sender's side of a shared copy: opens it, calls `invite`, does its part and calls `wait`. No helper touches the
/// buffers once this has returned or unwound.
fn lead(
    offer: Offer<'_>,
    job: SharedCopy,
    sink: Sink<'_>,
    source: Source<'_>,
    invite: impl FnOnce(),
    wait: impl FnOnce(),
) {
    struct Outlast<'a>(Offer<'a>);
    impl Drop for Outlast<'_> {
        fn drop(&mut self) {
            let backoff = crossbeam_utils::Backoff::new();
            while !self.0.is_over() {
                backoff.snooze();
            }
        }
    }
    offer.open(job);
    let _outlast = Outlast(offer);
    invite();
    offer.work(job, 0, usize::MAX, |bytes| copy_block(sink, source, bytes));
    wait();
}

impl Rma {
    /// Copies between two buffers of this node, which may overlap.
    #[inline(always)]
    pub fn copy(&self, sink: Sink<'_>, source: Source<'_>) {
        if sink.len() < WORTH_OFFERING { sink.copy_from(source) } else { self.copy_large(sink, source) }
    }

    #[inline(never)]
    fn copy_large(&self, sink: Sink<'_>, source: Source<'_>) {
        let (copier, len, policy) = (&self.copier, sink.len(), *self.copier.policy.lock());
        let overlap = sink.as_ptr().addr().abs_diff(source.as_ptr().addr()) < len;
        if policy == CopyPolicy::None || overlap || source.len() != len || self.boot.scheduler().is_some() {
            return sink.copy_from(source);
        }
        let started = (policy == CopyPolicy::Speculative).then(Instant::now);
        let cpus = &copier.cpus[match policy {
            CopyPolicy::Speculative => {
                let loads: Vec<CopyLoad> = (0..self.segments.count()).map(|index| self.load(index)).collect();
                policy::speculative_share(copier.cpus.len(), &loads, self.segments.own_index())
            }
            CopyPolicy::Constant(_) => 0..copier.cpus.len(),
            _ => copier.own.clone(),
        }];
        let wanted = if let CopyPolicy::Constant(Some(count)) = policy { count } else { cpus.len() };
        let threads = wanted.min(len / WORTH_A_THREAD).min(MAX_TAKERS);
        let threaded = threads > 1 && !cpus.is_empty() && copier.pool.copy(sink, source, threads, cpus);
        if !threaded && self.copy_with_neighbours(sink, source).is_none() {
            copy_block(sink, source, 0..len);
        }
        started.into_iter().for_each(|started| self.add_load(started.elapsed().as_secs_f64(), len as f64));
    }

    fn offers_taken(&self) -> &AtomicU64 {
        &self.segments.words::<1>(0, map::OFFERS)[0]
    }

    fn offer(&self, number: usize) -> Offer<'_> {
        Offer(self.segments.words::<WORDS>(0, map::OFFERS + 128 + number * 8 * WORDS))
    }

    /// `None` if the copy cannot be offered. On an oversubscribed host a helper would take the core of a PE that has work.
    fn copy_with_neighbours(&self, sink: Sink<'_>, source: Source<'_>) -> Option<()> {
        let (to, from) = (self.segments.position_of(sink.source())?, self.segments.position_of(source)?);
        let takers = self.segments.count().min(2 * sink.len() / WORTH_OFFERING).min(MAX_TAKERS);
        let number = self.segments.own_index() % OFFERS;
        // The Acquire and the Release below pass the offer from one sender to the next.
        if takers < 2
            || self.oversubscribed
            || self.offers_taken().fetch_or(1 << number, Ordering::Acquire) >> number & 1 == 1
        {
            return None;
        }
        let offer = self.offer(number);
        let wait = || self.wait(Awaited::Call(Site::here("a large copy")), || offer.is_over().then_some(()));
        lead(offer, SharedCopy { to, from, len: sink.len(), takers }, sink, source, || (), wait);
        self.offers_taken().fetch_and(!(1 << number), Ordering::Release);
        Some(())
    }

    /// For a thread that is waiting anyway: does part of another PE's copy. `true` if there was one.
    #[inline]
    pub fn help_with_copies(&self) -> bool {
        let taken = self.offers_taken().load(Ordering::Relaxed);
        taken != 0 && {
            let (me, count) = (self.segments.own_index(), self.segments.count());
            let copy = |job: SharedCopy, bytes| {
                let [to, from] =
                    [job.to, job.from].map(|position| self.segments.at_position(position, job.len));
                copy_block(to, from.source(), bytes);
            };
            let help =
                |number: &usize| self.offer(*number).help((me + count - number) % count, MAX_HELP, copy);
            let helped = (0..OFFERS.min(count)).filter(|number| taken >> number & 1 == 1).find(help);
            // The sender waits for its helpers.
            helped
                .inspect(|&number| (number..count).step_by(OFFERS).for_each(|index| self.wake(index)))
                .is_some()
        }
    }

    /// The seconds and the bytes of a PE's load, and the time at which they were right, as floats.
    fn load_words(&self, index: usize) -> &[AtomicU64; 3] {
        self.segments.words(index, map::COPY_LOAD)
    }

    /// A read that meets a write gives a mix of two loads, which only shifts cores for one copy.
    fn load(&self, index: usize) -> CopyLoad {
        let [seconds, bytes, time] =
            self.load_words(index).each_ref().map(|word| f64::from_bits(word.load(Ordering::Relaxed)));
        let fading = ((time - clock()).min(0.0) / HALF_LIFE).exp2();
        CopyLoad { seconds: seconds * fading, bytes: bytes * fading }
    }

    fn add_load(&self, seconds: f64, bytes: f64) {
        let (words, load) =
            (self.load_words(self.segments.own_index()), self.load(self.segments.own_index()));
        for (word, value) in words.iter().zip([load.seconds + seconds, load.bytes + bytes, clock()]) {
            word.store(value.to_bits(), Ordering::Relaxed);
        }
    }
}

/// Seconds on a clock that all processes of a host share.
fn clock() -> f64 {
    crate::os::clock::now() as f64 * 1e-9
}
