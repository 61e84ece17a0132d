//! Large copies on several cores.

use pgas::prelude::*;
use pgas_runtime::support::{CopyPolicy, set_copy_policy};
use std::fs;
use std::time::{Duration, Instant};

/// Where a copy is first offered, first threaded and first streamed.
const THRESHOLDS: [usize; 3] = [128 << 10, 512 << 10, 16 << 20];
const ROOM: usize = (16 << 20) + 200_000;

/// Puts and gets from private and from shared memory, and checks the bytes around them too.
fn check_copies(src: Frozen<'_, u8>, dst: Window<'_, u8>, target: usize, len: usize, [to, from]: [usize; 2]) {
    let (shared, mut found) = (&src.local()[from..][..len], vec![0; len + 128]);
    let expected = [&[0; 64][..to], shared, &[0; 128][to..]].concat();
    for source in [shared, &expected[to..][..len]] {
        dst.fill((target, 0), len + 128, 0);
        dst.put_slice((target, to), source);
        found.fill(0xff);
        dst.get_slice((target, 0), &mut found);
        assert!(found == expected, "{len} bytes from offset {from} to offset {to}");
    }
    dst.copy_from((target, 0), dst, (target, to), len);
    dst.get_slice((target, 0), &mut found[..len]);
    assert!(found[..len] == *shared, "{len} overlapping bytes");
}

#[pgas::test(pes = [1, 2, 5], on = [one_node], timeout = 300)]
fn every_policy_is_exact_at_odd_lengths_and_alignments(world: &mut Team) -> pgas::Result<()> {
    let (mut src, mut dst) = (world.alloc_each::<u8>(ROOM)?, world.alloc_each::<u8>(ROOM)?);
    let (me, pes) = (world.rank(), world.size());
    world
        .enter(src.as_local())
        .iter_mut()
        .zip((1..=251).cycle().skip(me))
        .for_each(|(byte, value)| *byte = value);
    let (src, dst) = world.enter((src.as_frozen(), dst.as_window()));
    let constants = [None, Some(3), Some(16)].map(CopyPolicy::Constant);
    for policy in [CopyPolicy::None, CopyPolicy::Static, CopyPolicy::Speculative].into_iter().chain(constants)
    {
        set_copy_policy(world, policy);
        for (round, len) in THRESHOLDS.into_iter().flat_map(|len| [len - 1, len, len + 100_003]).enumerate() {
            // In turn, one PE copies while the others wait and can help, and all copy at once.
            if round % 2 == 1 || me == round % pes {
                check_copies(src, dst, (me + 1) % pes, len, [round * 7 % 64, round * 13 % 64]);
            }
            world.barrier();
        }
    }
    Ok(())
}

#[pgas::test(pes = [2], on = [one_node], env = [("PGAS_COPY", "constant:2")])]
fn threads_of_one_pe_can_copy_at_once(world: &mut Team) -> pgas::Result<()> {
    let (mut src, mut dst) = (world.alloc_each::<u8>(1 << 20)?, world.alloc_each::<u8>(1 << 20)?);
    world.enter(src.as_local()).iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
    let (src, dst) = world.enter((src.as_frozen(), dst.as_window()));
    std::thread::scope(|scope| {
        for target in (0..2).filter(|_| world.rank() == 0) {
            scope.spawn(move || (0..100).for_each(|n| check_copies(src, dst, target, 900_001, [n % 64, n])));
        }
    });
    world.barrier();
    Ok(())
}

/// How long a busy machine gets to let a helper run during a copy.
const PATIENCE: Duration = Duration::from_secs(100);
const LONG: usize = 32 << 20;

/// The KiB of shared memory that this process has touched.
fn shared_kib() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != "RssShmem:").nth(1).unwrap().parse().unwrap()
}

/// PE 0 copies within its own parts, so PE 1 touches those pages only if it helps.
#[pgas::test(pes = [2], on = [one_node], timeout = 300)]
fn a_waiting_pe_does_part_of_a_copy_unless_the_policy_is_none(world: &mut Team) -> pgas::Result<()> {
    if std::thread::available_parallelism().is_ok_and(|cores| cores.get() < 2) {
        eprintln!("skipped: a PE helps only if it has a core of its own");
        return Ok(());
    }
    let (mut src, mut dst) = (world.alloc::<u8>(LONG, Dist::On(0))?, world.alloc::<u8>(LONG, Dist::On(0))?);
    world.enter(src.as_local()).iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
    let (from, to) = world.enter((src.as_frozen(), dst.as_window()));
    let (before, start) = (shared_kib(), Instant::now());
    let is_helped = |world: &mut Team, policy| {
        set_copy_policy(world, policy);
        if world.rank() == 0 {
            to.copy_from(0, from, 0, LONG);
        }
        world.barrier();
        world.broadcast(shared_kib().saturating_sub(before), 1) >= 1024
    };
    assert!(!(0..5).any(|_| is_helped(world, CopyPolicy::None)));
    // With one thread allowed, the only help is from other PEs.
    while !is_helped(world, CopyPolicy::Constant(Some(1))) {
        assert!(start.elapsed() < PATIENCE, "PE 1 never helped");
    }
    let (from, to) = world.enter((src.as_local(), dst.as_local()));
    assert!(from == to);
    Ok(())
}

/// The page faults that this process's copy threads have taken.
fn faults_of_copy_threads() -> usize {
    let faults = |stat: String| stat.split_once("(pgas-copy) ")?.1.split(' ').nth(7)?.parse::<usize>().ok();
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    threads.filter_map(|thread| faults(fs::read_to_string(thread.path().join("stat")).ok()?)).sum()
}

/// A buffer of this size is fresh from the kernel, so whichever thread writes a page first takes its fault.
#[pgas::test(pes = [1], on = [one_node], timeout = 300)]
fn a_copy_thread_does_part_of_a_copy_unless_the_policy_is_none(world: &mut Team) -> pgas::Result<()> {
    /// More than a thread takes in starting.
    const MANY: usize = 100;
    let mut src = world.alloc_each::<u8>(LONG)?;
    world.enter(src.as_local()).iter_mut().zip((1..=251).cycle()).for_each(|(byte, value)| *byte = value);
    let (src, start) = (world.enter(src.as_frozen()), Instant::now());
    let faults_in_a_copy = |policy| {
        let (before, mut fresh) = (faults_of_copy_threads(), vec![0; LONG]);
        set_copy_policy(world, policy);
        src.get_slice(0, &mut fresh);
        assert!(fresh == src.local());
        faults_of_copy_threads() - before
    };
    let mut faults = 0;
    while faults < MANY {
        assert!(start.elapsed() < PATIENCE, "no copy thread ever helped");
        faults += faults_in_a_copy(CopyPolicy::Constant(Some(2)));
    }
    assert!((0..5).map(|_| faults_in_a_copy(CopyPolicy::None)).sum::<usize>() < MANY / 10);
    Ok(())
}
