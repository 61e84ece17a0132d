//! Adding to many scattered elements of an array, through the aggregator.

use super::aggregator::{self, Batch, Route};
use super::part::{List, Part, Update, pack};
use super::scattered::locate;
use bytemuck::Pod;
use pgas_runtime::support::{Call, longest_part, one, wrapping_sum};
use pgas_runtime::{AtomicInteger, AtomicNumber, Shared, Team, call};
use std::cell::RefCell;
use std::panic::Location;

/// The bytes in which an offset travels, if they are enough for the longest part.
const NARROW: usize = 3;
/// And if not. No PE has the memory for a part that needs more.
const WIDE: usize = 6;

/// Adds each of `values` to the element of `array` at the matching one of the global `indices`. Collective.
///
/// The members' lists may differ in length, and may repeat an index. Integers wrap, and floats are added in no fixed
/// order. It [enters](Team::enter) the local phase, in which each owner does the adding without atomics, and all is
/// added on every member when it returns. Panics if the lists differ in length, if an index is out of range, or if
/// another team allocated the array.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut counts = world.alloc::<usize>(100, Dist::Cyclic)?;
///     sparse::add(world, &mut counts, &[7, 99, 7], &[1, 5, 1]);
///     assert_eq!(world.enter(counts.as_frozen()).get(7), 2 * world.size());
///     Ok(())
/// }
/// ```
#[track_caller]
pub fn add<T: AtomicNumber>(team: &mut Team, array: &mut Shared<T>, indices: &[usize], values: &[T]) {
    assert!(indices.len() == values.len(), "there are {} indices but {} values", indices.len(), values.len());
    update(team, call!(<T> "sparse::add::<{T}>(..)"), array, (indices, values), wrapping_sum);
}

/// Adds 1 to the element of `array` at each of the global `indices`: a histogram. Collective.
///
/// It is [`add`] with every value 1, and faster, since no values travel.
///
/// ```
/// use pgas::prelude::*;
/// use pgas::sparse;
///
/// #[pgas::main]
/// fn main(world: &mut Team) -> pgas::Result<()> {
///     let mut counts = world.alloc::<usize>(100, Dist::Cyclic)?;
///     sparse::count(world, &mut counts, &[7, 99, 7]);
///     assert_eq!(world.enter(counts.as_frozen()).get(7), 2 * world.size());
///     Ok(())
/// }
/// ```
#[doc(alias = "histogram")]
#[track_caller]
pub fn count<T: AtomicInteger>(team: &mut Team, array: &mut Shared<T>, indices: &[usize]) {
    let (call, nothing) = (call!(<T> "sparse::count::<{T}>(..)"), vec![(); indices.len()]);
    update(team, call, array, (indices, &nothing), |n, ()| wrapping_sum(n, one()));
}

/// Replaces the element at each index with `op` of it and the matching value.
#[track_caller]
fn update<T: Pod, V: Pod, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    array: &mut Shared<T>,
    list: List<'_, V>,
    op: impl Fn(T, V) -> T,
) {
    if longest_part(&array.layout()) <= 1 << (8 * NARROW) {
        update_in::<NARROW, T, V, N>(team, call, array, list, op);
    } else {
        update_in::<WIDE, T, V, N>(team, call, array, list, op);
    }
}

#[track_caller]
fn update_in<const WIDTH: usize, T: Pod, V: Pod, const N: usize>(
    team: &mut Team,
    call: Call<N>,
    array: &mut Shared<T>,
    (indices, values): List<'_, V>,
    op: impl Fn(T, V) -> T,
) {
    let (layout, caller) = (array.layout(), Location::caller());
    let part = RefCell::new(Part { elements: team.enter(array.as_local()), op });
    let handler = |batch: Batch<'_, Update<WIDTH, V>>| {
        let mut part = part.borrow_mut();
        part.expect(batch.items());
        part.apply(batch.items());
    };
    aggregator::run(team, call, Route::Auto, handler, |aggregator| {
        let mut next = 0;
        while next < indices.len() {
            aggregator.take_turn(|mut arrived, mut outbox| {
                let mut part = part.borrow_mut();
                // Pushing as many as are applied keeps the two in step.
                let share = if arrived.is_empty() { outbox.batch_len() } else { arrived.len() };
                let end = indices.len().min(next + share);
                part.expect(arrived);
                while next < end {
                    if let Some(lanes) = outbox.lanes() {
                        let list = (&indices[next..end], &values[next..end]);
                        next += part.apply_and_push(&mut arrived, &layout, list, lanes);
                    }
                    if next < end {
                        let (pe, offset) = locate(&layout, indices[next], caller);
                        outbox.push(pe, pack(offset, values[next]));
                        next += 1;
                    }
                }
                part.apply(arrived);
            });
        }
    });
}
