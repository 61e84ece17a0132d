//! Allocating and freeing without the other PEs.

use crate::model::{Random, dists};
use crate::refusal::refused;
use pgas::prelude::*;

everywhere! {
    pes = [1, 3];
    one_pe_takes_every_slot_once_and_freed_ones_again,
    a_list_built_by_all_is_walked_and_freed_by_one,
    contending_pes_never_share_a_slot,
    a_free_slot_is_always_found,
    a_bad_free_panics_and_does_no_harm,
}

fn one_pe_takes_every_slot_once_and_freed_ones_again(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let array = world.alloc::<u64>(11, dist)?;
        let arena = world.new_arena(&array)?;
        for _ in (0..2).filter(|_| world.rank() == 0) {
            let mut taken = Vec::new();
            for pe in 0..world.size() {
                while let Some(slot) = arena.alloc_on(pe) {
                    assert_eq!(array.layout().owner(array.index_of(slot).unwrap()), pe);
                    taken.push(slot);
                }
            }
            taken.sort();
            assert_eq!(taken, Vec::from_iter((0..11).map(|index| array.ptr(index))));
            taken.into_iter().for_each(|slot| arena.free(slot));
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Pod)]
#[repr(C)]
struct Node {
    value: usize,
    next: GlobalPtr<Node>,
}

fn a_list_built_by_all_is_walked_and_freed_by_one(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let (mut nodes, mut head) = (world.alloc_each::<Node>(10)?, world.alloc(1, Dist::On(0))?);
    let arena = world.new_arena(&nodes)?;
    let (nodes, head) = world.enter((nodes.as_window(), head.as_atomics()));
    for value in 10 * me..10 * (me + 1) {
        let node = arena.alloc_on(value % pes).unwrap();
        nodes.put(node, Node { value, next: head.swap(0, node) });
    }
    world.barrier();
    assert_eq!(arena.alloc(), None);
    world.barrier();
    if me == pes - 1 {
        let (mut node, mut values) = (head.load(0), Vec::new());
        while !node.is_null() {
            let Node { value, next } = nodes.get(node);
            arena.free(std::mem::replace(&mut node, next));
            values.push(value);
        }
        values.sort();
        assert!(values.into_iter().eq(0..10 * pes));
    }
    world.barrier();
    assert_eq!(std::iter::from_fn(|| arena.alloc()).count(), 10);
    Ok(())
}

/// A holder marks its slot, so a second holder would find the mark.
fn contending_pes_never_share_a_slot(world: &mut Team) -> pgas::Result<()> {
    let mut marks = world.alloc::<u64>(4, Dist::On(0))?;
    let arena = world.new_arena(&marks)?;
    let (marks, mut held) = (world.enter(marks.as_atomics()), Vec::new());
    let mut random = Random(world.rank() as u64);
    for step in 0..64 {
        if step < 60 && random.below(2) == 0 {
            held.extend(arena.alloc_on(0).inspect(|&slot| assert_eq!(marks.swap(slot, 1), 0)));
        } else if let Some(slot) = held.pop() {
            // `free` completes this.
            marks.store(slot, 0);
            arena.free(slot);
        }
    }
    world.barrier();
    let left = std::iter::from_fn(|| arena.alloc_on(0)).count();
    assert_eq!(world.all_reduce(left, |a, b| a + b), 4);
    Ok(())
}

/// There is a slot for each PE, and none holds more than one.
fn a_free_slot_is_always_found(world: &mut Team) -> pgas::Result<()> {
    let array = world.alloc::<u64>(world.size(), Dist::On(0))?;
    for _ in 0..5 {
        let arena = world.new_arena(&array)?;
        (0..4).for_each(|_| arena.free(arena.alloc_on(0).expect("a slot is free")));
    }
    Ok(())
}

fn a_bad_free_panics_and_does_no_harm(world: &mut Team) -> pgas::Result<()> {
    let (array, other) = (world.alloc_each::<u64>(2)?, world.alloc_each::<u64>(2)?);
    let (arena, pes) = (world.new_arena(&array)?, world.size());
    let right = (world.rank() + 1) % pes;
    let slot = arena.alloc_on(right).unwrap();
    arena.free(slot);
    arena.free(GlobalPtr::null());

    let not_taken = |index: usize| format!("double free: slot {index} of the arena is not allocated");
    refused(&not_taken(2 * right), || arena.free(slot));
    refused(&not_taken(2 * right + 1), || arena.free(slot + 1));
    for pointer in [other.ptr(0), array.ptr(0) - 1, array.ptr(2 * pes)] {
        refused("the GlobalPtr does not point into this arena's array", || arena.free(pointer));
    }
    refused(&format!("PE {pes} is out of range for a team of {pes} PEs"), || arena.alloc_on(pes));
    let mut twin = world.split(Some(0), 0)?.unwrap();
    refused("another team allocated the arena's array", || twin.new_arena(&array));
    assert_eq!([(); 3].map(|()| arena.alloc_on(right)), [Some(slot), Some(slot + 1), None]);
    Ok(())
}
