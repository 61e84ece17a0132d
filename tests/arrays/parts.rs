//! Arrays whose members each give their own length, against the parts laid end to end.

use crate::model::{Random, for_seeds};
use crate::refusal::refused;
use pgas::prelude::*;
use pgas::sparse;
use pgas::upc::{self, Mode};

everywhere! {
    pes = [1, 4];
    indices_pointers_and_slices_run_in_rank_order,
    the_sparse_calls_find_each_owner,
    the_upc_reductions_keep_index_order,
}

/// An array whose elements hold their indices, and every member's length. Some parts are empty.
fn uneven(world: &mut Team, random: &mut Random) -> pgas::Result<(Shared<u64>, Vec<usize>)> {
    let mut lens: Vec<usize> = (0..world.size()).map(|_| random.below(3) * random.size(400)).collect();
    lens[random.below(world.size())] += 1;
    let mut array = world.alloc_parts::<u64>(lens[world.rank()])?;
    let before: usize = lens[..world.rank()].iter().sum();
    array.local_mut().iter_mut().zip(before as u64..).for_each(|(slot, index)| *slot = index);
    Ok((array, lens))
}

fn run_in(len: usize, random: &mut Random) -> std::ops::Range<usize> {
    let start = random.below(len);
    start..start + 1 + random.below(len - start)
}

fn indices_pointers_and_slices_run_in_rank_order(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 6, |world, random| {
        let (mut array, lens) = uneven(world, random)?;
        let (layout, len) = (array.layout(), lens.iter().sum());
        assert_eq!((array.len(), array.local().len()), (len, lens[world.rank()]));
        forall!((i, k) in layout => { assert_eq!(array.local()[k], i as u64) });
        assert_eq!(layout.owned().count(), lens[world.rank()]);

        let (window, mut before) = (world.enter(array.as_window()), 0);
        for (pe, &part) in lens.iter().enumerate() {
            assert_eq!(layout.part_range(pe), before..before + part);
            for offset in [0, part.saturating_sub(1)].into_iter().filter(|_| part > 0) {
                let (index, pointer) = (before + offset, window.ptr((pe, offset)));
                assert_eq!(
                    [window.get(index), window.get((pe, offset)), window.get(pointer)],
                    [index as u64; 3]
                );
            }
            before += part;
        }
        world.barrier();
        let (run, mut expected) = (run_in(len, random), Vec::from_iter(0..len as u64));
        expected[run.clone()].reverse();
        if world.rank() == 0 {
            window.put_slice(run.start, &expected[run]);
        }
        assert!(world.enter(array.as_frozen()).iter().eq(expected));
        assert_eq!(world.alloc::<u8>(len, layout.dist())?.layout(), layout);
        Ok(())
    })
}

fn the_sparse_calls_find_each_owner(world: &mut Team) -> pgas::Result<()> {
    for_seeds(world, 2, |world, random| {
        let (mut array, _) = uneven(world, random)?;
        let indices: Vec<usize> = (0..3000).map(|_| random.below(array.len())).collect();
        let mut expected = Vec::from_iter(0..array.len() as u64);
        indices.iter().for_each(|&index| expected[index] += world.size() as u64);
        sparse::count(world, &mut array, &indices);
        let (frozen, mut found) = (world.enter(array.as_frozen()), vec![0; indices.len()]);
        sparse::gather(world, frozen, &indices, &mut found);
        assert!(found.into_iter().eq(indices.iter().map(|&index| expected[index])));
        Ok(())
    })
}

fn the_upc_reductions_keep_index_order(world: &mut Team) -> pgas::Result<()> {
    // Composes the maps `x -> a x + b` that are packed in words, which does not commute.
    fn compose(f: u64, g: u64) -> u64 {
        let [a, b, c, d] = [f >> 32, f, g >> 32, g].map(|half| half as u32);
        u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
    }
    let (map, op) =
        (|index: u64| (2 * index + 3) << 32 | index, || upc::NonCommFunc(compose as fn(_, _) -> _));
    for_seeds(world, 4, |world, random| {
        let (mut array, _) = uneven(world, random)?;
        array.local_mut().iter_mut().for_each(|slot| *slot = map(*slot));
        let (mut scans, mut total) =
            (world.alloc(array.len(), array.layout().dist())?, world.alloc(1, Dist::On(0))?);
        let run = run_in(array.len(), random);
        let (src, scans, total) = world.enter((array.as_window(), scans.as_window(), total.as_window()));
        upc::reduce(world, (total, 0), (src, run.start), run.len(), op(), Mode::default());
        upc::prefix_reduce(world, (scans, run.start), (src, run.start), run.len(), op(), Mode::default());

        let (mut found, mut running) = (vec![0; run.len()], 1 << 32);
        scans.get_slice(run.start, &mut found);
        for (found, index) in found.into_iter().zip(run) {
            running = compose(running, map(index as u64));
            assert_eq!(found, running);
        }
        assert_eq!(total.get(0), running);
        Ok(())
    })
}

#[pgas::test(pes = 3, on = mixed)]
fn what_does_not_fit_the_parts_is_refused(world: &mut Team) -> pgas::Result<()> {
    world.end_job_on_panic(false);
    let (mut array, mut even) =
        (world.alloc_parts::<u64>([5, 0, 1][world.rank()])?, world.alloc_each::<u64>(2)?);
    let (window, even) = world.enter((array.as_window(), even.as_window()));
    refused("index 6 is out of range for an array of length 6", || window.get(6));
    refused("offset 0 is out of range for PE 1's part, of length 0", || window.put((1, 0), 1));
    refused("offset 1 is out of range for PE 2's part, of length 1", || window.get((2, 1)));
    refused("PE 3 is out of range for a team of 3 PEs", || window.get((3, 0)));
    let message = "the Dist::Parts is for 6 elements on 3 PEs, and not for 7 on 3";
    refused(message, || world.alloc::<u64>(7, window.layout().dist()));
    let message = "`dst` is too short: 1 elements from offset 0 are needed on rank 1, whose part has 0";
    refused(message, || upc::broadcast(world, (window, 0), (even, 0), 1, 0, Mode::default()));
    let message = "`dst` must have the layout of `src`, and start on the same PE and at the same phase";
    refused(message, || upc::prefix_reduce(world, (even, 0), (window, 0), 3, upc::Add, Mode::default()));
    refused(message, || upc::prefix_reduce(world, (window, 0), (even, 0), 3, upc::Add, Mode::default()));

    let too_long = world.alloc_parts::<u64>([1, usize::MAX, usize::MAX][world.rank()]);
    assert!(matches!(too_long, Err(pgas::Error::OutOfMemory { .. })), "{too_long:?}");
    Ok(())
}

#[test]
fn members_that_give_different_parts_are_a_mismatch() {
    let failure = pgas_runtime::sim::Sim::new(2, 1, 0).run(|world, _| {
        let me = world.rank();
        let dists = [me, 1 - me].map(|len| world.alloc_parts::<u8>(len).unwrap().layout().dist());
        world.alloc::<u8>(1, dists[me]).unwrap();
    });
    let cause = failure.unwrap_err().cause;
    assert!(cause.contains("mismatch") && cause.contains("Dist::Parts(..)"), "{cause}");
}
