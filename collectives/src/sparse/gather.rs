//! Reading many scattered elements of an array, through the aggregator.

use super::aggregator::{self, Aggregator, Batch, Route};
use super::scattered::{LOOK_AHEAD, ask, locate};
use bytemuck::Pod;
use pgas_runtime::support::{Sink, Source, array_id};
use pgas_runtime::{Frozen, Team, call};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::Location;

const WORD: usize = size_of::<u64>();

/// Fills `into` with the elements of `array` at the global `indices`. Collective.
///
/// The members' lists may differ in length. Elements on this node are read at once, and the others are asked of their
/// owners in batches. It is complete when it returns. Panics if `into` and `indices` differ in length, if an index is
/// out of range, or if another team allocated the array.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut squares = world.alloc::<usize>(100, Dist::Cyclic)?;
///     let (layout, mine) = (squares.layout(), world.enter(squares.as_local()));
///     forall!((i, k) in layout => { mine[k] = i * i });
///
///     let (squares, mut found) = (world.enter(squares.as_frozen()), [0; 3]);
///     sparse::gather(world, squares, &[9, 2, 9], &mut found);
///     assert_eq!(found, [81, 4, 81]);
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn gather<T: Pod>(team: &mut Team, array: Frozen<'_, T>, indices: &[usize], into: &mut [T]) {
    let (layout, caller) = (array.layout(), Location::caller());
    assert!(indices.len() == into.len(), "there are {} indices but room for {}", indices.len(), into.len());
    let id = array_id(array, team.as_ref());
    let id = id.expect("`sparse::gather` was called on another team than the one that allocated the array");
    let parts: Vec<Option<&[T]>> = (0..team.size()).map(|pe| array.part(pe)).collect();
    let (mine, into) = (array.local(), Sink::new(into));

    // An element comes back as words. Replies keep their order, so each owner has a queue of the places for them.
    let places = RefCell::new(vec![VecDeque::<usize>::new(); team.size()]);
    let handler = |mut batch: Batch<'_, u64>| {
        if batch.is_reply() {
            let (size, words) = sizes::<T>();
            let places = &mut places.borrow_mut()[batch.source()];
            for (word, place) in batch.items().iter().zip(places.drain(..batch.items().len())) {
                let (element, skipped) = (place / words * size, place % words * WORD);
                let len = WORD.min(size - skipped);
                into.slice(element + skipped..element + skipped + len)
                    .copy_from(Source::of(word).slice(0..len));
            }
            return;
        }
        for (n, &offset) in batch.items().iter().enumerate() {
            batch.items().get(n + LOOK_AHEAD).into_iter().for_each(|&later| ask(mine, later as usize));
            for bytes in bytemuck::bytes_of(&mine[offset as usize]).chunks(WORD) {
                batch.push(batch.source(), word_of(bytes));
            }
        }
    };
    let body = |requests: &mut Aggregator<'_, u64>| {
        let (size, words) = sizes::<T>();
        for (slot, &index) in indices.iter().enumerate() {
            if let Some(&later) = indices.get(slot + LOOK_AHEAD)
                && let (pe, offset) = locate(&layout, later, caller)
                && let Some(part) = parts[pe]
            {
                ask(part, offset);
            }
            let (pe, offset) = locate(&layout, index, caller);
            if let Some(part) = parts[pe] {
                into.slice(slot * size..(slot + 1) * size).copy_from(Source::of(&part[offset]));
            } else {
                (0..words).for_each(|word| places.borrow_mut()[pe].push_back(slot * words + word));
                requests.push(pe, offset as u64);
            }
        }
    };
    aggregator::run(team, call!(<T> "sparse::gather::<{T}>(..)").and(id), Route::Auto, handler, body);
}

/// The size of an element, in bytes and in words.
const fn sizes<T>() -> (usize, usize) {
    (size_of::<T>(), size_of::<T>().div_ceil(WORD))
}

/// Up to a word of bytes, padded with zeros.
#[inline(always)]
fn word_of(bytes: &[u8]) -> u64 {
    let mut word = [0; WORD];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}
