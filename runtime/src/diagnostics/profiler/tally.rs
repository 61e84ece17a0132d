//! Counting a thread's transfers without a lock or a reading of the clock.
//!
//! A small cache holds a count for each recent combination of call site, peer and length. Only its own thread writes to
//! it, and takes the span stack's lock only to replace a slot. So whoever holds that lock can read the cache.
//!
//! A write of one word may be a flag, and then its time is needed to tell who has waited for whom. A slot reads the
//! clock for the first such write after each span. While writes keep coming quickly, it samples fewer and fewer of
//! them.

use super::spans::SpanStack;
use crate::hash::fold;
use crate::local::Local;
use crate::os::clock;
use crate::profile::Layer;
use crate::site::Site;
use crate::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SLOTS: usize = 512;
/// Writes that are fewer nanoseconds apart come quickly, and at least one in so many is timed.
const QUICK: u64 = 1000;
const MAX_STRIDE: u64 = 1024;
/// In a slot's shape, the length is above the peer, and that above two flags.
const PEER_BITS: u32 = 24;

/// One transfer. With no `site`, it belongs to the span that is open.
pub(super) struct Counted {
    pub site: Option<Site>,
    pub layer: Layer,
    pub pe: usize,
    pub bytes: usize,
    pub is_read: bool,
    pub offset: usize,
}

#[derive(Default)]
struct Slot {
    /// Two words that tell the site, and the shape.
    key: [AtomicU64; 3],
    site: AtomicU64,
    count: AtomicU64,
    /// Since a write was last timed: how many more are skipped, of how many, and the epoch and the time then.
    to_skip: AtomicU64,
    skipping: AtomicU64,
    epoch: AtomicU64,
    timed_at: AtomicU64,
}

pub(super) struct Tally {
    slots: Box<[Slot; SLOTS]>,
    /// Copies of the span stack's. The first is 0, or one more than the site of the library's open span.
    inside: AtomicU64,
    epoch: AtomicU64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { slots: Box::new(std::array::from_fn(|_| Slot::default())), inside: 0.into(), epoch: 0.into() }
    }
}

impl Tally {
    pub fn follow(&self, spans: &SpanStack) {
        self.inside.store(spans.library_site().map_or(0, |site| site as u64 + 1), Relaxed);
        self.epoch.store(spans.epoch, Relaxed);
    }

    #[inline(always)]
    pub fn count(&self, pe: &Local, counted: &Counted, spans: &Mutex<SpanStack>) {
        let flags = u64::from(counted.layer == Layer::Collective) << 1 | u64::from(counted.is_read);
        let shape = ((counted.bytes as u64) << PEER_BITS | counted.pe as u64) << 2 | flags;
        let [first, second] = match (self.inside.load(Relaxed), counted.site) {
            (0, Some(site)) if counted.layer == Layer::OneSided => super::sites::identify(site.caller()),
            (0, _) => return Self::count_in_spans(pe, counted, spans),
            (inside, _) => [0, inside],
        };
        let slot = &self.slots[(fold(first ^ second.rotate_left(32), shape) >> 32) as usize % SLOTS];
        if slot.key.each_ref().map(|word| word.load(Relaxed)) != [first, second, shape] {
            slot.replace(pe, [first, second, shape], counted, &mut spans.lock());
        }
        slot.count.store(slot.count.load(Relaxed) + 1, Relaxed);
        if flags == 0 && counted.bytes <= 8 && counted.pe != pe.rank {
            match (slot.to_skip.load(Relaxed), self.epoch.load(Relaxed)) {
                (left @ 1.., epoch) if epoch == slot.epoch.load(Relaxed) => {
                    slot.to_skip.store(left - 1, Relaxed)
                }
                (_, epoch) => slot.time(epoch, counted, spans),
            }
        }
    }

    #[cold]
    fn count_in_spans(pe: &Local, counted: &Counted, spans: &Mutex<SpanStack>) {
        let mut spans = spans.lock();
        let site = spans.site_of(counted);
        spans.sites.count(pe, site, counted, 1);
    }

    /// A copy of the span stack, with all that is in the cache.
    pub fn settled(&self, pe: &Local, spans: &Mutex<SpanStack>) -> SpanStack {
        let spans = spans.lock();
        let mut copy = spans.clone();
        self.slots.iter().for_each(|slot| slot.add_to(pe, &mut copy));
        copy
    }
}

impl Slot {
    fn add_to(&self, pe: &Local, spans: &mut SpanStack) {
        let (shape, count) = (self.key[2].load(Relaxed) as usize, self.count.load(Relaxed));
        let layer = if shape & 2 == 0 { Layer::OneSided } else { Layer::Collective };
        let (peer, bytes) = (shape >> 2 & ((1 << PEER_BITS) - 1), shape >> (PEER_BITS + 2));
        if count > 0 {
            let counted = Counted { site: None, layer, pe: peer, bytes, is_read: shape & 1 == 1, offset: 0 };
            spans.sites.count(pe, self.site.load(Relaxed) as usize, &counted, count);
        }
    }

    #[cold]
    fn replace(&self, pe: &Local, key: [u64; 3], counted: &Counted, spans: &mut SpanStack) {
        self.add_to(pe, spans);
        self.key.iter().zip(key).for_each(|(word, value)| word.store(value, Relaxed));
        self.site.store(spans.site_of(counted) as u64, Relaxed);
        self.count.store(0, Relaxed);
    }

    #[cold]
    fn time(&self, epoch: u64, counted: &Counted, spans: &Mutex<SpanStack>) {
        let (now, skipping) = (clock::now(), self.skipping.load(Relaxed));
        let writes = 1 + skipping - self.to_skip.load(Relaxed);
        let is_alone = writes == 1 && epoch != self.epoch.load(Relaxed);
        let is_quick = !is_alone && now - self.timed_at.load(Relaxed) < writes * QUICK;
        let skipping = if is_quick { (2 * skipping + 1).min(MAX_STRIDE - 1) } else { 0 };
        let fields = [
            (&self.to_skip, skipping),
            (&self.skipping, skipping),
            (&self.epoch, epoch),
            (&self.timed_at, now),
        ];
        fields.iter().for_each(|(field, value)| field.store(*value, Relaxed));
        spans.lock().signal(counted.pe, counted.offset, now);
    }
}
