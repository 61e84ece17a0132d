//! Waiting for words of this PE's own part.

use super::index::Position;
use super::words::{atomic, from_bits, to_bits};
use super::{AtomicValue, Atomics};
use crate::memory::atomic::Op;
use crate::observe::Event;
use crate::observe::order::{Order, Reading};
use crate::observe::span::Cause;
use crate::profile::Activity;
use crate::progress::Awaited;
use crate::site::Site;

/// Waits and tests take offsets in this PE's own part, and acquire. A test also makes progress, so it can be called in
/// a loop. On several words, the condition is given each one's offset and value.
///
/// ```
/// use pgas::prelude::*;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut flags = world.alloc_each::<u32>(world.size())?;
///     let flags = world.enter(flags.as_atomics());
///     flags.store((0, world.rank()), 1);
///     if world.rank() == 0 {
///         flags.wait_until_all(0..world.size(), |_, flag| flag == 1);
///     }
///     Ok(())
/// }
/// ```
impl<T: AtomicValue> Atomics<'_, T> {
    /// A way to read one word again and again. Reading is safe for the CPU even where the network does the atomics.
    #[inline(always)]
    #[track_caller]
    fn watch(&self, offset: usize) -> impl Fn() -> T {
        let (array, rank) = (self.0.array, self.0.array.members.rank);
        array.check(Position::InPart(rank, offset), 1);
        let start = array.place(rank, offset).offset;
        let word = array.pe().segments.own(start..start + size_of::<T>());
        move || from_bits(atomic(Op::Load, T::zeroed()).apply(word))
    }

    #[track_caller]
    fn watch_all(&self, offsets: impl IntoIterator<Item = usize>) -> Vec<(usize, impl Fn() -> T)> {
        let mut words = Vec::new();
        for offset in offsets {
            words.push((offset, self.watch(offset)));
        }
        words
    }

    /// Where even atomics on this PE go through the network, reading by the CPU could overtake the thread's own.
    #[inline(always)]
    #[track_caller]
    fn follow_own_atomics(&self, call: &'static str) {
        let pe = self.0.array.pe();
        if !pe.has_cpu_atomics() {
            pe.quiet(Site::here(call), Some(pe.rank));
        }
    }

    /// Tells observers which words are waited for: those from the lowest offset to the highest.
    #[inline(always)]
    fn tell_awaited(&self, [lowest, highest]: [usize; 2]) {
        let array = self.0.array;
        let start = |offset| array.place(array.members.rank, offset).offset;
        array.pe().tell(|| Event::Awaits(Cause::Words(start(lowest)..start(highest) + size_of::<T>())));
    }

    #[inline(always)]
    #[track_caller]
    fn wait<R>(&self, call: &'static str, words: [usize; 2], mut ready: impl FnMut() -> Option<R>) -> R {
        let (array, site) = (self.0.array, Site::here(call));
        let _span = array.pe().call_span(Activity::Wait, site);
        self.follow_own_atomics(call);
        self.tell_awaited(words);
        if let Some(result) =
            array.pe().own_endpoint().and_then(|own| array.pe().skip_wait([own], &mut ready))
        {
            return result;
        }
        let offset = (words[0] == words[1]).then(|| array.place(array.members.rank, words[0]).offset);
        array.pe().wait(Awaited::Store(site, offset), ready)
    }

    #[track_caller]
    fn test_as<R>(
        &self,
        call: &'static str,
        words: [usize; 2],
        ready: impl FnOnce() -> Option<R>,
    ) -> Option<R> {
        self.follow_own_atomics(call);
        self.tell_awaited(words);
        self.0.array.pe().test(Site::here(call), ready)
    }

    /// Tells observers that the word at `offset` has been seen to hold `value`.
    #[inline(always)]
    fn tell_seen(&self, offset: usize, value: T) {
        let array = self.0.array;
        array.pe().tell_order(move || {
            let word = array.place(array.members.rank, offset);
            Order::Read(Reading::of(Site::here("a wait"), word, size_of::<T>(), to_bits(value)))
        });
    }

    /// As `tell_seen`, for those of the `words` that a call has `found`, or for all if it has found none. A word may have
    /// changed since, which only shows more of its writer's operations to be complete.
    #[inline(always)]
    fn tell_found(&self, words: &[(usize, impl Fn() -> T)], found: &[usize]) {
        if self.0.array.pe().observers.any() {
            let all = words.iter().map(|word| word.0).filter(|_| found.is_empty());
            all.chain(found.iter().copied()).for_each(|offset| self.tell_seen(offset, self.watch(offset)()));
        }
    }

    /// Waits until a word meets `condition`, and gives the value that did.
    #[inline]
    #[track_caller]
    pub fn wait_until(&self, offset: usize, condition: impl FnMut(T) -> bool) -> T {
        self.wait_as("wait_until", offset, condition)
    }

    /// `wait_until`, on behalf of `call`.
    #[inline(always)]
    #[track_caller]
    pub(super) fn wait_as(
        &self,
        call: &'static str,
        offset: usize,
        mut condition: impl FnMut(T) -> bool,
    ) -> T {
        let read = self.watch(offset);
        let value = self.wait(call, [offset; 2], || Some(read()).filter(|&value| condition(value)));
        self.tell_seen(offset, value);
        value
    }

    /// Waits until each of the words has met `condition`, not necessarily at the same time.
    #[track_caller]
    pub fn wait_until_all(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        mut condition: impl FnMut(usize, T) -> bool,
    ) {
        let mut words = self.watch_all(offsets);
        self.wait("wait_until_all", extent(&words), || {
            words.retain(|&(offset, ref read)| {
                let value = read();
                condition(offset, value).then(|| self.tell_seen(offset, value)).is_none()
            });
            words.is_empty().then_some(())
        });
    }

    /// Waits until one of the words meets `condition`, and gives the first such offset. `None` if there are no words.
    #[track_caller]
    pub fn wait_until_any(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        mut condition: impl FnMut(usize, T) -> bool,
    ) -> Option<usize> {
        let words = self.watch_all(offsets);
        let found = self.wait("wait_until_any", extent(&words), || {
            let found = meeting(&words, &mut condition).next();
            (found.is_some() || words.is_empty()).then_some(found)
        });
        self.tell_found(&words, found.as_slice());
        found
    }

    /// Waits until one of the words meets `condition`, and gives all such offsets. Empty if there are no words.
    #[track_caller]
    pub fn wait_until_some(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        mut condition: impl FnMut(usize, T) -> bool,
    ) -> Vec<usize> {
        let words = self.watch_all(offsets);
        let found = self.wait("wait_until_some", extent(&words), || {
            Some(meeting(&words, &mut condition).collect::<Vec<_>>())
                .filter(|found| !found.is_empty() || words.is_empty())
        });
        self.tell_found(&words, &found);
        found
    }

    /// A word's value, if it meets `condition` now.
    #[track_caller]
    pub fn test(&self, offset: usize, condition: impl FnOnce(T) -> bool) -> Option<T> {
        let read = self.watch(offset);
        self.test_as("test", [offset; 2], || {
            Some(read()).inspect(|&value| self.tell_seen(offset, value)).filter(|&value| condition(value))
        })
    }

    /// Whether all of the words meet `condition` now.
    #[track_caller]
    pub fn test_all(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        mut condition: impl FnMut(usize, T) -> bool,
    ) -> bool {
        let words = self.watch_all(offsets);
        let found = self.test_as("test_all", extent(&words), || {
            words.iter().all(|(offset, read)| condition(*offset, read())).then_some(())
        });
        self.tell_found(&words, &[]);
        found.is_some()
    }

    /// The first offset whose word meets `condition` now.
    #[track_caller]
    pub fn test_any(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        condition: impl FnMut(usize, T) -> bool,
    ) -> Option<usize> {
        let words = self.watch_all(offsets);
        let found = self.test_as("test_any", extent(&words), || meeting(&words, condition).next());
        self.tell_found(&words, found.as_slice());
        found
    }

    /// All offsets whose words meet `condition` now.
    #[track_caller]
    pub fn test_some(
        &self,
        offsets: impl IntoIterator<Item = usize>,
        condition: impl FnMut(usize, T) -> bool,
    ) -> Vec<usize> {
        let words = self.watch_all(offsets);
        let some = || Some(meeting(&words, condition).collect::<Vec<_>>()).filter(|found| !found.is_empty());
        let found = self.test_as("test_some", extent(&words), some).unwrap_or_default();
        self.tell_found(&words, &found);
        found
    }
}

/// The lowest offset and the highest.
fn extent<F>(words: &[(usize, F)]) -> [usize; 2] {
    let offsets = words.iter().map(|word| word.0);
    [offsets.clone().min().unwrap_or(0), offsets.max().unwrap_or(0)]
}

fn meeting<T>(
    words: &[(usize, impl Fn() -> T)],
    mut condition: impl FnMut(usize, T) -> bool,
) -> impl Iterator<Item = usize> {
    words.iter().filter(move |(offset, read)| condition(*offset, read())).map(|word| word.0)
}
