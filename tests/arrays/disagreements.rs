//! Random programs in which one PE skips, repeats or changes calls. The job may end with a report, or hang, but no PE's
//! slice may change under it before that.

use crate::model::Random;
use pgas::prelude::*;
use pgas::upc::{self, IN_NOSYNC, OUT_NOSYNC};
use pgas_runtime::sim::Sim;
use pgas_runtime::support::{now, wait_for_time};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const KINDS: usize = 14;

struct Array {
    array: Shared<u64>,
    /// Which team it is of, and which phase it is in.
    team: usize,
    phase: Phase,
}

enum Phase {
    /// Local or frozen, with what this PE's part must hold.
    Still(Vec<u64>),
    Window,
    Atomics,
}

fn step(teams: &mut [&mut Team; 2], arrays: &mut [Option<Array>; 3], [kind, slot, choice]: [usize; 3]) {
    let (team, slot) = (choice % 2, &mut arrays[slot]);
    match (kind, slot.as_mut()) {
        (0, _) => teams[team].barrier(),
        (1, _) => _ = teams[team].broadcast(choice, choice % teams[team].size()),
        (2, _) => _ = teams[team].all_gather(choice),
        (3, _) => std::mem::forget(teams[team].notify(None)),
        (4, _) if choice < 2 => std::mem::forget(slot.take()),
        (4, _) => *slot = None,
        (5, _) | (_, None) => {
            let len = 4 << (3 * (choice / 2));
            let array = match choice % 3 {
                0 => teams[team].alloc_parts(len),
                _ => teams[team].alloc_each(len),
            };
            *slot = Some(Array { array: array.unwrap(), team, phase: Phase::Still(vec![0; len]) });
        }
        (6..=10, Some(Array { array, team, phase })) => {
            let team = &mut *teams[*team];
            *phase = match choice {
                0 => Phase::Still(team.enter(array.as_frozen()).local().to_vec()),
                1 | 2 => Phase::Still(team.enter(array.as_local()).to_vec()),
                3 => (team.enter(array.as_atomics()), Phase::Atomics).1,
                _ => (team.enter(array.as_window()), Phase::Window).1,
            };
        }
        (11, Some(Array { array, team, phase: Phase::Window }))
            if choice % 3 != 0 && array.layout().part_len(0) > 4 =>
        {
            upc::broadcast(
                teams[*team],
                (array.window(), 2),
                (array.window(), 0),
                2,
                0,
                IN_NOSYNC | OUT_NOSYNC,
            );
        }
        _ => {}
    }
}

/// Writes everywhere that this PE may, and leaves that incomplete.
fn scribble(teams: &[&mut Team; 2], arrays: &[Option<Array>], value: u64) {
    for Array { array, team, phase } in arrays.iter().flatten() {
        for pe in 0..teams[*team].size() {
            match phase {
                Phase::Window => array.window().put_slice((pe, 0), &vec![value; array.layout().part_len(pe)]),
                Phase::Atomics => array.atomics().add((pe, 1), value),
                Phase::Still(_) => {}
            }
        }
    }
}

#[test]
fn no_disagreement_changes_a_borrowed_slice() {
    let (changed, checked, mut reported) = (AtomicUsize::new(0), AtomicUsize::new(0), 0);
    for seed in 0..240 {
        let outcome = Sim::new(3, 1 + seed as usize / 6 % 3, seed).run(|world, _| {
            let (mut common, mut own) = (Random(seed), Random(!seed));
            let strays = world.rank() == seed as usize / 18 % 3;
            let mut half = world.split(Some(u32::from(world.rank() == 1)), 0).unwrap().unwrap();
            let (mut teams, mut arrays) = ([world, &mut half], [None, None, None]);
            for number in 1..40 {
                let mut call = [KINDS, 3, 6].map(|bound| common.below(bound));
                let mut times = 1;
                match own.below(60) {
                    _ if !strays => {}
                    0 | 1 => times = 2 * own.below(2),
                    2 => call[0] = own.below(KINDS),
                    3 => call[1] = own.below(3),
                    4 | 5 => call[2] = own.below(6),
                    _ => {}
                }
                (0..times).for_each(|_| step(&mut teams, &mut arrays, call));
                scribble(&teams, &arrays, number);
                wait_for_time(teams[0], now(teams[0]) + Duration::from_nanos(own.below(3000) as u64));
                for Array { array, phase, .. } in arrays.iter().flatten() {
                    if let Phase::Still(contents) = phase {
                        checked.fetch_add(1, Relaxed);
                        changed.fetch_add(usize::from(array.local() != contents), Relaxed);
                    }
                }
            }
        });
        assert_eq!(changed.load(Relaxed), 0, "with seed {seed}");
        reported += usize::from(outcome.is_err_and(|failure| failure.cause.contains("mismatch")));
    }
    assert!(reported > 50 && checked.load(Relaxed) > 5000, "{reported} reports, {checked:?} checks");
}
