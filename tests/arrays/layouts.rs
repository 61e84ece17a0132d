//! Layouts and pointer arithmetic, against elements dealt out by hand.

use crate::model::{assert_holds, deal, for_seeds, numbered};
use pgas::prelude::*;

everywhere! {
    pes = [1, 4];
    every_formula_equals_the_model,
    pointer_arithmetic_equals_upcs,
    pointers_survive_shared_memory_and_atomics,
    a_frozen_array_iterates_in_global_order,
    parts_are_aligned_for_their_elements,
}

fn every_formula_equals_the_model(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 24, |world, random| {
        let (len, dist) = (random.size(700), random.dist(world.size()));
        let (mut array, parts) = (numbered(world, len, dist)?, deal(len, dist, world.size()));
        let (node, frozen) = (world.split_by_node()?, world.enter(array.as_frozen()));
        let layout = frozen.layout();
        assert_eq!((layout.len(), layout.is_empty(), layout.dist()), (len, len == 0, dist));
        assert!(layout.owned().eq(parts[world.rank()].iter().copied().zip(0..)));
        for (pe, part) in parts.iter().enumerate() {
            assert_eq!(layout.part_len(pe), part.len());
            for (offset, &index) in part.iter().enumerate() {
                assert_eq!((layout.locate(index), layout.owner(index)), ((pe, offset), pe));
                assert_eq!(layout.global_index(pe, offset), index);
                assert_eq!(frozen.ptr((pe, offset)), frozen.ptr(index));
            }
            let values: Vec<u64> = part.iter().map(|&index| index as u64).collect();
            assert_eq!(frozen.part(pe), world.translate(pe, &node).map(|_| &values[..]));
        }
        Ok(())
    })
}

/// A pointer as UPC 1.3 defines it: a thread, a phase and a local offset.
fn upc_add([thread, phase, local]: [isize; 3], step: isize, block: isize, threads: isize) -> [isize; 3] {
    let (blocks, new_phase) = ((phase + step).div_euclid(block), (phase + step).rem_euclid(block));
    let courses = (thread + blocks).div_euclid(threads);
    [(thread + blocks).rem_euclid(threads), new_phase, local + courses * block + new_phase - phase]
}

fn pointer_arithmetic_equals_upcs(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 8, |world, random| {
        let (len, block) = (1 + random.size(500), 1 + random.size(40));
        let mut array = numbered(world, len, Dist::BlockCyclic(block))?;
        let frozen = world.enter(array.as_frozen());
        let (layout, mut pointer, mut index, mut model) = (frozen.layout(), frozen.ptr(0), 0, [0; 3]);
        for _ in 0..20 {
            let (before, target) = (pointer, random.below(len));
            let step = target as isize - index as isize;
            if step < 0 {
                pointer -= index - target
            } else {
                pointer += target - index
            }
            model = upc_add(model, step, block as isize, world.size() as isize);
            assert_eq!((before.offset(step), pointer.offset_from(before)), (pointer, step));
            assert_eq!(pointer.cmp(&before), step.cmp(&0));

            index = frozen.index_of(pointer).unwrap();
            let (pe, offset) = layout.locate(index);
            assert_eq!([pe, layout.phase(index), offset].map(|n| n as isize), model);
            assert_eq!(frozen.get(pointer), target as u64);
        }
        assert_eq!(frozen.ptr(len), frozen.ptr(0) + len);
        assert_eq!([frozen.ptr(len), frozen.ptr(0) - 1].map(|outside| frozen.index_of(outside)), [None; 2]);
        Ok(())
    })
}

fn pointers_survive_shared_memory_and_atomics(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut values = world.alloc::<u64>(pes, Dist::Cyclic)?;
    let mut pointers = world.alloc::<GlobalPtr<u64>>(pes, Dist::Blocked)?;
    let (window, slots) = world.enter((values.as_window(), pointers.as_atomics()));
    let null = GlobalPtr::default();
    assert!(null.is_null() && !window.ptr(0).is_null());
    assert_eq!(slots.compare_exchange((me + 1) % pes, null, window.ptr(me)), Ok(null));
    world.barrier();
    window.put(slots.swap(me, null), me as u64);
    let expected: Vec<u64> = (0..pes).map(|pe| ((pe + 1) % pes) as u64).collect();
    assert_holds(world, &mut values, &expected);
    Ok(())
}

fn a_frozen_array_iterates_in_global_order(world: &mut Team) -> pgas::Result<()> {
    // Longer than two of the iterator's fetches.
    let len = 70_000;
    let mut array = numbered(world, len, Dist::BlockCyclic(7))?;
    let frozen = world.enter(array.as_frozen());
    assert!(frozen.into_iter().eq(0..len as u64));

    let mut rest = frozen.iter();
    assert_eq!((rest.nth(40_000), rest.next(), rest.nth(5)), (Some(40_000), Some(40_001), Some(40_007)));
    assert_eq!(rest.len(), len - 40_008);
    assert_eq!(rest.clone().sum::<u64>(), (40_008..len as u64).sum::<u64>());
    assert_eq!((rest.nth(usize::MAX), rest.next(), rest.len()), (None, None, 0));
    Ok(())
}

fn parts_are_aligned_for_their_elements(world: &mut Team) -> pgas::Result<()> {
    #[derive(Clone, Copy, Pod)]
    #[repr(C, align(8192))]
    struct Pages([u8; 8192]);

    let (mut bytes, mut pages) = (world.alloc_each::<u8>(1)?, world.alloc_each::<Pages>(1)?);
    let (bytes, pages) = world.enter((bytes.as_local(), pages.as_local()));
    assert_eq!((bytes.as_ptr().addr() % 128, pages.as_ptr().addr() % 8192), (0, 0));
    Ok(())
}
