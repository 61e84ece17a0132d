//! Waiting for and testing words of this PE.

use crate::library::{Library, library};
use crate::routine::{Operation, Routine};
use pgas_runtime::raw::Alike;
use std::cell::Cell;
use std::cmp::Ordering::{Equal, Greater, Less};
use std::ffi::c_int;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, Ordering::Acquire};

/// An array of words, and what is asked of them.
#[repr(C)]
struct Watch {
    words: *const u8,
    count: usize,
    /// Null, or for each word whether it is left out.
    status: *const c_int,
    /// What to compare with: one value for each word if `is_vector`, or else one for all.
    values: *const u8,
    comparison: c_int,
    is_vector: bool,
}

/// The zero-extended bits of a word. It pairs with the releasing write of another PE.
///
/// # Safety
/// The word is valid and aligned.
#[inline(always)]
pub unsafe fn load(word: *const u8, size: usize) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            8 => (*word.cast::<AtomicU64>()).load(Acquire),
            4 => (*word.cast::<AtomicU32>()).load(Acquire).into(),
            _ => (*word.cast::<AtomicU16>()).load(Acquire).into(),
        }
    }
}

/// Checks `count` words and a `SHMEM_CMP_*` constant. Gives the comparison, on bits.
#[inline(always)]
fn check(
    library: &Library,
    routine: Routine,
    words: *const u8,
    count: usize,
    code: c_int,
) -> impl Fn(u64, u64) -> bool {
    if count > 0 {
        library.words(routine, "ivar", words, routine.size(), count);
    }
    // Whether it holds of a word that is less, equal and greater.
    let outcomes = match code {
        1 => [false, true, false],
        2 => [true, false, true],
        3 => [false, false, true],
        4 => [false, true, true],
        5 => [true, false, false],
        6 => [true, true, false],
        _ => library.fail(routine, format_args!("cmp is {code}, which is no SHMEM_CMP constant")),
    };
    move |word, value| outcomes[(routine.rank_of(word).cmp(&routine.rank_of(value)) as isize + 1) as usize]
}

/// Tells the race detector that a word has been seen to hold `found`. With a `comparison`, which is a `SHMEM_CMP_*` constant and
/// a value, the program learns only how that came out.
#[inline(always)]
fn tell_seen(
    library: &Library,
    routine: Routine,
    word: *const u8,
    found: u64,
    comparison: Option<(c_int, u64)>,
) {
    #[cold]
    fn alike(routine: Routine, found: u64, (code, value): (c_int, u64)) -> Alike {
        let lowest = routine.rank_of(0);
        let (below, above, highest) = (value.wrapping_sub(1), value.wrapping_add(1), lowest.wrapping_sub(1));
        // The codes are those of EQ and NE, GT and LE, and GE and LT.
        let (first, last) = match (code, routine.rank_of(found).cmp(&routine.rank_of(value))) {
            (1 | 2, Equal) => (value, value),
            (1 | 2, _) => (above, below),
            (3 | 6, Greater) => (above, highest),
            (3 | 6, _) => (lowest, value),
            (_, Less) => (lowest, below),
            _ => (value, highest),
        };
        Alike { first, last }
    }
    if let Some(races) = &library.races {
        let alike = comparison.map_or(Alike { first: found, last: found }, |its| alike(routine, found, its));
        races.wait(word.addr()..word.addr() + routine.size(), found, alike);
    }
}

impl Watch {
    /// Tells the race detector that the words at these indices have been read, unless they are left out. One that has
    /// changed since counts as seen with its new value.
    ///
    /// # Safety
    /// The arrays are valid, and have been checked.
    #[inline(always)]
    unsafe fn tell_seen(&self, library: &Library, routine: Routine, indices: impl Iterator<Item = usize>) {
        for index in indices.take_while(|_| library.races.is_some()) {
            // SAFETY: the caller's promise.
            unsafe {
                if self.status.is_null() || self.status.add(index).read() == 0 {
                    let word = self.words.add(index * routine.size());
                    tell_seen(library, routine, word, load(word, routine.size()), None);
                }
            }
        }
    }

    /// Checks the arguments. Gives, for an index, whether its word meets the condition, or `None` if it is left out.
    ///
    /// # Safety
    /// The arrays are valid for as long as the result is used.
    unsafe fn probe(&self, library: &Library, routine: Routine) -> impl Fn(usize) -> Option<bool> {
        let (holds, size) =
            (check(library, routine, self.words, self.count, self.comparison), routine.size());
        // SAFETY: the caller's promise, and the index is below the count.
        move |index| unsafe {
            assert!(index < self.count);
            let value = self.values.add(if self.is_vector { index * size } else { 0 });
            let is_in = self.status.is_null() || self.status.add(index).read() == 0;
            is_in.then(|| holds(load(self.words.add(index * size), size), load(value, size)))
        }
    }
}

/// Repeats `look` until it gives something if the routine is a wait, or tries it once if it is a test.
fn settle<R>(
    library: &Library,
    routine: Routine,
    (words, count): (*const u8, usize),
    mut look: impl FnMut() -> Option<R>,
) -> Option<R> {
    let _span = (routine.operation == Operation::Wait).then(|| library.job.wait_span(routine.into()));
    library.job.tell_awaited(words, routine.bytes(count));
    match routine.operation {
        Operation::Wait => Some(library.job.wait(routine.into(), None, look)),
        _ => look().inspect(|_| library.job.note_success()).or_else(|| {
            library.job.give_way(routine.into());
            None
        }),
    }
}

/// Where a search of `count` words starts. It is random, so that repeated searches find every word that qualifies.
fn random_start(count: usize) -> usize {
    thread_local!(static STATE: Cell<u64> = const { Cell::new(0) });
    STATE.set(STATE.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    ((u128::from(STATE.get()) * count as u128) >> 64) as usize
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_fetch_signal(routine: Routine, word: *const u8) -> u64 {
    let library = library(routine);
    library.words(routine, "sig_addr", word, 8, 1);
    library.job.tell_awaited(word, 8);
    // Programs call this in a loop, as they would a test.
    library.job.give_way(routine.into());
    // SAFETY: the word has been checked.
    let value = unsafe { load(word, 8) };
    tell_seen(library, routine, word, value, None);
    // A loop that sees a word change is getting somewhere.
    thread_local!(static SEEN: Cell<(usize, u64)> = const { Cell::new((0, 0)) });
    if SEEN.replace((word.addr(), value)) != (word.addr(), value) {
        library.job.note_success();
    }
    value
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_wait(routine: Routine, word: *const u8, comparison: c_int, value: u64) -> u64 {
    let library = library(routine);
    let holds = check(library, routine, word, 1, comparison);
    // SAFETY: the word has been checked.
    let read = || unsafe { load(word, routine.size()) };
    let _span = library.job.wait_span(routine.into());
    library.job.tell_awaited(word, routine.size());
    let found =
        library.job.wait(routine.into(), Some(word), || Some(read()).filter(|&bits| holds(bits, value)));
    tell_seen(
        library,
        routine,
        word,
        found,
        (routine.operation != Operation::Load).then_some((comparison, value)),
    );
    found
}

#[unsafe(no_mangle)]
extern "C" fn pgas_shmem_test(routine: Routine, word: *const u8, comparison: c_int, value: u64) -> bool {
    let library = library(routine);
    let holds = check(library, routine, word, 1, comparison);
    // SAFETY: the word has been checked.
    let read = || unsafe { load(word, routine.size()) };
    let look = || {
        let found = read();
        tell_seen(library, routine, word, found, Some((comparison, value)));
        holds(found, value).then_some(())
    };
    settle(library, routine, (word, 1), look).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_all(routine: Routine, watch: &Watch) -> bool {
    let library = library(routine);
    // SAFETY: the program's promise.
    let (probe, mut next) = (unsafe { watch.probe(library, routine) }, 0);
    let look = || {
        next = (next..watch.count).find(|&index| probe(index) == Some(false)).unwrap_or(watch.count);
        (next == watch.count).then_some(())
    };
    let found = settle(library, routine, (watch.words, watch.count), look).is_some();
    // SAFETY: as above.
    unsafe { watch.tell_seen(library, routine, 0..watch.count) };
    found
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_any(routine: Routine, watch: &Watch) -> usize {
    let library = library(routine);
    // SAFETY: the program's promise.
    let (probe, start) = (unsafe { watch.probe(library, routine) }, random_start(watch.count));
    let look = || (start..watch.count).chain(0..start).find(|&index| probe(index) == Some(true));
    let is_empty = (0..watch.count).all(|index| probe(index).is_none());
    let found = if is_empty { None } else { settle(library, routine, (watch.words, watch.count), look) };
    // SAFETY: as above.
    unsafe { watch.tell_seen(library, routine, found.map_or(0..watch.count, |index| index..index + 1)) };
    found.unwrap_or(usize::MAX)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pgas_shmem_some(routine: Routine, watch: &Watch, indices: *mut usize) -> usize {
    let library = library(routine);
    // SAFETY: the program's promise.
    let probe = unsafe { watch.probe(library, routine) };
    let look = || {
        let found = (0..watch.count).filter(|&index| probe(index) == Some(true)).enumerate();
        // SAFETY: the program has given room for every index.
        Some(found.inspect(|&(slot, index)| unsafe { indices.add(slot).write(index) }).count())
            .filter(|&n| n > 0)
    };
    let is_empty = (0..watch.count).all(|index| probe(index).is_none());
    let found = if is_empty { None } else { settle(library, routine, (watch.words, watch.count), look) };
    // SAFETY: as above, and that many indices have been written.
    unsafe {
        match found {
            Some(count) => watch.tell_seen(library, routine, (0..count).map(|slot| indices.add(slot).read())),
            None => watch.tell_seen(library, routine, 0..watch.count),
        }
    }
    found.unwrap_or(0)
}
