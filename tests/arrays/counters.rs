//! The counts of operations and bytes, and what they show: that transfers are as few as the layout allows.

use crate::model::{deal, dists, numbered};
use pgas::prelude::*;
use std::process::Command;

everywhere! {
    pes = [1, 3];
    every_kind_of_operation_is_counted,
    a_slice_takes_one_transfer_for_each_pe,
    iterating_fetches_in_bulk,
    blocks_that_touch_take_one_transfer,
}

/// Puts and their bytes, gets and their bytes, and atomics.
fn count<R>(world: &Team, work: impl FnOnce() -> R) -> [u64; 5] {
    let counter = world.counter();
    work();
    let stats = counter.stats();
    [stats.puts, stats.bytes_put, stats.gets, stats.bytes_got, stats.atomics]
}

fn every_kind_of_operation_is_counted(world: &mut Team) -> pgas::Result<()> {
    let (mut data, mut words) = (world.alloc_each::<u32>(10)?, world.alloc_each::<u64>(1)?);
    let (node, at) = (world.split_by_node()?, ((world.rank() + 1) % world.size(), 0));
    let (data, words) = world.enter((data.as_window(), words.as_atomics()));
    let (shape, mut four) = (Strided { count: 2, block: 2, local_stride: 2, remote_stride: 3 }, [0; 4]);
    assert_eq!(count(world, || data.put(at, 1)), [1, 4, 0, 0, 0]);
    assert_eq!(count(world, || data.get(at)), [0, 0, 1, 4, 0]);
    assert_eq!(count(world, || data.fill(at, 10, 1)), [1, 40, 0, 0, 0]);
    assert_eq!(count(world, || data.get_strided(at, &mut four, shape)), [0, 0, 2, 16, 0]);
    assert_eq!(count(world, || data.gather(&[at; 4], &mut four)), [0, 0, 4, 16, 0]);
    assert_eq!(count(world, || data.put_signal(at, &four, words, at, Signal::Add(1))), [1, 16, 0, 0, 1]);
    assert_eq!(count(world, || (words.add(at, 1), words.load(at))), [0, 0, 0, 0, 2]);
    let started = || pgas::nonblocking(|scope| _ = scope.put_slice(data, at, &four));
    assert_eq!(count(world, started), [1, 16, 0, 0, 0]);

    let outer = world.counter();
    assert_eq!(
        count(world, || (0..world.size()).for_each(|pe| data.put((pe, 0), 1)))[0],
        world.size() as u64
    );
    data.put((world.rank(), 0), 1);
    world.barrier();
    assert_eq!(outer.stats().puts, world.size() as u64 + 1, "counters nest, and collectives are not counted");
    assert_eq!(outer.stats().off_node, (world.size() - node.size()) as u64);
    Ok(())
}

fn a_slice_takes_one_transfer_for_each_pe(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let (mut array, parts) = (numbered(world, 1000, dist)?, deal(1000, dist, world.size()));
        let window = world.enter(array.as_window());
        for run in [0..1000, 1..3, 2..4, 400..711] {
            let pes = parts.iter().filter(|part| part.iter().any(|index| run.contains(index))).count() as u64;
            let (mut values, bytes) = (vec![0; run.len()], 8 * run.len() as u64);
            assert_eq!(count(world, || window.get_slice(run.start, &mut values)), [0, 0, pes, bytes, 0]);
            assert_eq!(count(world, || window.put_slice(run.start, &values)), [pes, bytes, 0, 0, 0]);
        }
    }
    Ok(())
}

fn iterating_fetches_in_bulk(world: &mut Team) -> pgas::Result<()> {
    for dist in dists(world) {
        let mut array = numbered(world, 50_000, dist)?;
        let frozen = world.enter(array.as_frozen());
        let [_, _, gets, bytes, _] = count(world, || assert!(frozen.iter().eq(0..50_000)));
        assert!(gets <= 2 * world.size() as u64 && bytes == 400_000, "{gets} gets of {bytes} bytes");
        let [_, _, _, bytes, _] = count(world, || assert_eq!(frozen.iter().nth(49_990), Some(49_990)));
        assert_eq!(bytes, 80, "what is skipped is not fetched");
    }
    Ok(())
}

fn blocks_that_touch_take_one_transfer(world: &mut Team) -> pgas::Result<()> {
    let mut array = numbered(world, 100, Dist::On(0))?;
    let (frozen, mut values) = (world.enter(array.as_frozen()), [0; 7]);
    let shape = Strided { count: 3, block: 2, local_stride: 2, remote_stride: 2 };
    assert_eq!(count(world, || frozen.get_strided(10, &mut values, shape)), [0, 0, 1, 48, 0]);
    assert_eq!(values, [10, 11, 12, 13, 14, 15, 0]);
    Ok(())
}

#[pgas::test(pes = 3, on = one_node, env = [("PGAS_STATS", "1")])]
fn a_job_with_pgas_stats(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc::<u64>(3, Dist::On(0))?;
    let window = world.enter(array.as_window());
    window.put_slice(0, &[1; 3][..world.rank()]);
    window.get(0);
    world.enter(array.as_atomics()).add(0, 1);
    Ok(())
}

#[test]
fn pgas_stats_prints_each_pes_counts() {
    let arguments = ["--exact", "--nocapture", "counters::a_job_with_pgas_stats::pes_3_one_node"];
    let output = Command::new(std::env::current_exe().unwrap()).args(arguments).output().unwrap();
    let [printed, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    for line in [
        "pgas: PE 0: 0 puts (0 B), 1 gets (8 B), 1 atomics; 0 off the node\n",
        "pgas: PE 1: 1 puts (8 B), 1 gets (8 B), 1 atomics; 0 off the node\n",
        "pgas: PE 2: 1 puts (16 B), 1 gets (8 B), 1 atomics; 0 off the node\n",
    ] {
        assert!(printed.contains(line), "{line} is not in {printed}{notes}");
    }
}
