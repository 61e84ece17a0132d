//! Programs that use the network in the ways in which RDMA differs from TCP.

use crate::harness::pe;
use crate::providers;
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route};
use std::os::unix::process::CommandExt;
use std::process::Command;

#[pgas::main]
pub fn whole_runtime(world: &mut Team) -> pgas::Result<()> {
    providers::transfers(world)?;
    providers::atomics(world)?;
    visibility(world)?;
    kinds_of_memory(world)?;
    growing_heap(world)?;
    collectives(world);
    pe::verified(world);
    Ok(())
}

/// A barrier completes a put, although its sender is not the PE that speaks for its node.
fn visibility(world: &mut Team) -> pgas::Result<()> {
    let (mut array, [owner, writer]) = (world.alloc_each::<u64>(1)?, [world.size() - 1, world.size() - 2]);
    for round in 1..5 {
        let window = world.enter(array.as_window());
        if world.rank() == writer {
            window.put((owner, 0), round);
        }
        let found = world.enter(array.as_local())[0];
        assert!(world.rank() != owner || found == round);
    }
    Ok(())
}

fn kinds_of_memory(world: &mut Team) -> pgas::Result<()> {
    const LEN: usize = 600_000;
    static CONSTANT: [u8; LEN] = [7; LEN];
    let (mut array, next) = (world.alloc_each::<u8>(LEN)?, (world.rank() + world.size() - 1) % world.size());
    let mut own = world.alloc_each::<u8>(2 * LEN)?;
    let (window, own) = world.enter((array.as_window(), own.as_local()));
    let round_trip = |source: &[u8], sink: &mut [u8]| {
        window.put_slice((next, 0), source);
        window.get_slice((next, 0), sink);
        assert!(source == sink, "{} bytes of {}", source.len(), source[0]);
    };
    for len in [1, 5000, 65_536, LEN] {
        round_trip(&CONSTANT[..len], &mut vec![0; len]);
        let (source, sink) = own.split_at_mut(LEN);
        source.fill(len as u8 | 1);
        round_trip(&source[..len], &mut sink[..len]);
    }
    round_trip(&[9; 100_000], &mut [0; 100_000]);

    // The allocator maps and unmaps a block of this size, so the same addresses come back with other pages.
    let mut addresses = Vec::new();
    for value in 1..4 {
        let mut block = vec![0u8; 40 << 20];
        addresses.push(block.as_ptr());
        let (source, sink) = block.split_at_mut(LEN);
        source.fill(value);
        round_trip(source, &mut sink[..LEN]);
    }
    assert!(addresses.windows(2).any(|pair| pair[0] == pair[1]), "no address was used again");

    // A fork makes pages copy-on-write. Setting the user makes `Command` call `fork`.
    let (mut source, mut sink) = (vec![20; LEN], vec![0; LEN]);
    round_trip(&source, &mut sink);
    assert!(Command::new("true").uid(nix::unistd::getuid().as_raw()).status().unwrap().success());
    source.fill(21);
    round_trip(&source, &mut sink);
    Ok(())
}

/// Arrays that reach into new regions, and one that takes the place of another.
fn growing_heap(world: &mut Team) -> pgas::Result<()> {
    const LEN: usize = 3 << 20;
    let (me, pes, mut arrays) = (world.rank(), world.size(), Vec::new());
    for round in 1..5 {
        let mut array = world.alloc_each::<usize>(LEN)?;
        let window = world.enter(array.as_window());
        (0..pes).for_each(|pe| window.put((pe, LEN - 1 - me), round * me));
        let mine = world.enter(array.as_local());
        assert!((0..pes).all(|pe| mine[LEN - 1 - pe] == round * pe));
        arrays.extend((round != 2).then_some(array));
    }
    Ok(())
}

fn collectives(world: &mut Team) {
    let (me, pes) = (world.rank(), world.size());
    for len in [1, 3000, 100_000] {
        let parts = world.all_gather_varying(&vec![me; len + me]);
        assert!(parts.iter().enumerate().all(|(pe, part)| *part == vec![pe; len + pe]), "{len} words");
    }
    let mut sum = 0;
    let handler = |batch: Batch<usize>| sum += batch.items().iter().sum::<usize>();
    sparse::aggregate(world, Route::Auto, handler, |items| {
        (0..30_000).for_each(|item| items.push(item % pes, item))
    });
    assert_eq!(sum, pes * (me..30_000).step_by(pes).sum::<usize>());
}

/// For `ulimit -l 81920`, which covers the first region of the heap and the provider's buffers, and little more.
#[pgas::main]
pub fn little_locked_memory(world: &mut Team) -> pgas::Result<()> {
    let error = world.alloc_each::<u8>(100 << 20).unwrap_err().to_string();
    assert!(error.contains("ulimit -l"), "{error}");
    let (mut array, next) = (world.alloc_each::<u8>(20 << 20)?, (world.rank() + 1) % world.size());
    world.enter(array.as_window()).put_slice((next, 0), &vec![5; 20 << 20]);
    assert!(*world.enter(array.as_local()) == *vec![5; 20 << 20]);
    pe::verified(world);
    Ok(())
}

#[pgas::main]
pub fn killed_in_traffic(world: &mut Team) -> pgas::Result<()> {
    let (mut array, next) = (world.alloc_each::<u8>(100_000)?, (world.rank() + 1) % world.size());
    let window = world.enter(array.as_window());
    for round in 0.. {
        window.put_slice((next, 0), &[1; 100_000]);
        if round == 5 && world.rank() == 1 {
            nix::sys::signal::raise(nix::sys::signal::SIGKILL).unwrap();
        }
    }
    Ok(())
}
