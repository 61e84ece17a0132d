//! Every atomic on every type, against Rust's own arithmetic.

use crate::model::assert_holds;
use pgas::prelude::*;
use pgas::{AtomicInteger, AtomicNumber};
use std::fmt::Debug;

everywhere! {
    pes = [1, 3];
    every_operation_equals_serial_arithmetic,
    floats_compare_by_their_bits,
    owner_neighbour_and_stranger_count_exactly,
    contended_floats_and_extremes_are_exact,
}
under_restrictions!();

/// One operation: as it is done without fetching, fetching, and without blocking, and what it should leave.
struct Forms<T> {
    plain: fn(Atomics<'_, T>, usize, T),
    fetching: fn(Atomics<'_, T>, usize, T) -> T,
    started: fn(Atomics<'_, T>, usize, T) -> T,
    result: fn(T, T) -> T,
}

macro_rules! forms {
    ($plain:ident, $fetching:ident, $result:expr) => {
        Forms {
            plain: |view, at, value| view.$plain(at, value),
            fetching: |view, at, value| view.$fetching(at, value),
            started: |view, at, value| {
                let mut old = value;
                pgas::nonblocking(|scope| *scope.$fetching(view, at, value, &mut old).wait())
            },
            result: $result,
        }
    };
}

fn of_numbers<T: AtomicNumber + PartialOrd>(add: fn(T, T) -> T, sub: fn(T, T) -> T) -> Vec<Forms<T>> {
    vec![
        forms!(store, swap, |_, new| new),
        forms!(add, fetch_add, add),
        forms!(sub, fetch_sub, sub),
        forms!(min, fetch_min, |old, new| if new < old { new } else { old }),
        forms!(max, fetch_max, |old, new| if new > old { new } else { old }),
    ]
}

fn of_bits<T: AtomicInteger>([and, or, xor]: [fn(T, T) -> T; 3]) -> [Forms<T>; 3] {
    [forms!(and, fetch_and, and), forms!(or, fetch_or, or), forms!(xor, fetch_xor, xor)]
}

/// Each PE works on the middle one of three words on the next PE, so a write that is too wide shows.
fn check<T>(world: &mut Team, values: [T; 3], operations: Vec<Forms<T>>) -> pgas::Result<()>
where
    T: AtomicNumber + PartialEq + Debug,
{
    let (mut array, [a, b, c]) = (world.alloc_each::<T>(3)?, values);
    world.enter(array.as_local()).fill(b);
    let (view, at) = (world.enter(array.as_atomics()), (world.rank() + 1) % world.size() * 3 + 1);
    for (number, Forms { plain, fetching, started, result }) in operations.into_iter().enumerate() {
        for (old, new) in [(a, b), (b, a), (b, c), (c, c)] {
            let case = format!("operation {number} on {old:?} and {new:?}");
            view.store(at, old);
            plain(view, at, new);
            for form in [fetching, started] {
                assert_eq!(view.swap(at, old), result(old, new), "{case}");
                assert_eq!(form(view, at, new), old, "{case}");
            }
            assert_eq!(view.load(at), result(old, new), "{case}");
        }
    }
    view.store(at, a);
    assert_eq!([view.compare_exchange(at, b, c), view.compare_exchange(at, a, c)], [Err(a), Ok(a)]);
    let mut found = [b; 3];
    pgas::nonblocking(|scope| {
        let [failed, swapped, loaded] = &mut found;
        scope.compare_exchange(view, at, a, b, failed);
        scope.compare_exchange(view, at, c, a, swapped);
        scope.load(view, at, loaded);
    });
    assert_eq!(found, [c, c, a]);
    assert_holds(world, &mut array, &[b, a, b].repeat(world.size()));
    Ok(())
}

fn every_operation_equals_serial_arithmetic(world: &mut Team) -> pgas::Result<()> {
    macro_rules! integers {
        ($($type:ty),*) => {$(
            let mut operations = of_numbers(<$type>::wrapping_add, <$type>::wrapping_sub);
            operations.extend(of_bits([|a, b| a & b, |a, b| a | b, |a, b| a ^ b]));
            // Signed and unsigned order disagree on the first two, and the third overflows.
            check(world, [12, !9, <$type>::MAX / 2 + 1 | <$type>::MIN], operations)?;
        )*};
    }
    integers!(u32, i32, u64, i64);
    check::<f32>(world, [-1.5, -0.1, 3e20], of_numbers(|a, b| a + b, |a, b| a - b))?;
    check::<f64>(world, [-1.5, -0.1, 3e200], of_numbers(|a, b| a + b, |a, b| a - b))?;

    let (mut signed, mut unsigned) = (world.alloc_each::<isize>(1)?, world.alloc_each::<usize>(1)?);
    let (signed, unsigned) = world.enter((signed.as_atomics(), unsigned.as_atomics()));
    signed.min(0, -1);
    unsigned.max(0, usize::MAX);
    assert_eq!((signed.load(0), unsigned.load(0)), (-1, usize::MAX));
    Ok(())
}

fn floats_compare_by_their_bits(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<f64>(1)?;
    let (view, at) = (world.enter(array.as_atomics()), (world.rank() + 1) % world.size());
    assert!(view.compare_exchange(at, -0.0, 1.0).is_err());
    view.min(at, f64::NAN);
    view.max(at, f64::NAN);
    assert_eq!(view.swap(at, f64::NAN), 0.0);
    view.add(at, 1.0);
    assert!(view.compare_exchange(at, view.load(at), 2.0).is_ok_and(f64::is_nan));
    assert_eq!(view.load(at), 2.0);
    Ok(())
}

/// In a mixed job, PE 0 owns the word, PE 1 shares its node, and the last PE does not. Each goes on until all have
/// done their share, so that the fast ones still contend with the slow ones.
fn owner_neighbour_and_stranger_count_exactly(world: &mut Team) -> pgas::Result<()> {
    const SHARE: u64 = 60;
    let mut words = world.alloc::<u64>(2, Dist::On(0))?;
    let (words, mut added, mut last) = (world.enter(words.as_atomics()), 0, 0);
    for round in 1.. {
        words.add(0, 1);
        let seen = words.fetch_add(0, 100);
        assert!(seen > last, "a thread's operations on one word are in order");
        added += if words.compare_exchange(0, seen + 100, seen + 10_100).is_ok() { 10_101 } else { 101 };
        last = seen + 100;
        if words.fetch_add(1, (round == SHARE).into()) == world.size() as u64 {
            break;
        }
        // Lets the simulator run another PE.
        words.test_any([], |_, _| true);
    }
    world.barrier();
    assert_eq!(words.load(0), world.all_reduce(added, |a, b| a + b));
    Ok(())
}

fn contended_floats_and_extremes_are_exact(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut array = world.alloc::<f32>(3, Dist::On(0))?;
    let view = world.enter(array.as_atomics());
    for step in 1..=50 {
        view.add(0, 0.25);
        view.min(1, -((step * pes + me) as f32));
        view.max(2, (step * pes - me) as f32);
    }
    assert_holds(world, &mut array, &[12.5 * pes as f32, 1.0 - (51 * pes) as f32, (50 * pes) as f32]);
    Ok(())
}
