//! Allocation.

use pgas::prelude::*;
use pgas::{Error, MemoryLimit};

fn memory_is_zeroed_aligned_and_reused(world: &mut Team) {
    #[derive(Clone, Copy, Pod)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);

    for len in [1, 1000, 5 << 20] {
        let addresses = [(); 3].map(|()| {
            let mut array = world.alloc_each::<u64>(len).unwrap();
            let mine = world.enter(array.as_local());
            assert!(mine.iter().all(|&word| word == 0) && mine.as_ptr().addr().is_multiple_of(128));
            mine.fill(u64::MAX);
            let address = mine.as_ptr().addr();
            let next = (world.rank() + 1) % world.size();
            assert_eq!(world.enter(array.as_frozen()).get((next, len - 1)), u64::MAX);
            address
        });
        assert_eq!(addresses, [addresses[0]; 3]);
    }
    let (_odd, mut pages) = (world.alloc_each::<u8>(1).unwrap(), world.alloc_each::<Page>(1).unwrap());
    assert!(world.enter(pages.as_local()).as_ptr().addr().is_multiple_of(4096));
}

on_every_transport!(memory_is_zeroed_aligned_and_reused, pes = [3]);

fn all_agree(world: &mut Team, error: &Error) -> bool {
    let text = error.to_string();
    world.all_gather_varying(text.as_bytes()).iter().all(|theirs| theirs == text.as_bytes())
}

#[pgas::test(pes = [3], env = [("PGAS_HEAP_SIZE", "4M")])]
fn past_the_cap_all_get_one_error_and_can_go_on(world: &mut Team) -> pgas::Result<()> {
    let held = world.alloc::<u8>(3 << 20, Dist::On(1))?;
    let error = world.alloc_each::<u8>(2 << 20).unwrap_err();
    assert!(all_agree(world, &error));
    assert_eq!(error.to_string(), "PE 1: cannot allocate 2.0 MiB: 1.0 MiB left of PGAS_HEAP_SIZE=4.0 MiB");
    drop(held);
    let mut whole = world.alloc_each::<u8>(4 << 20)?;
    world.enter(whole.as_local()).fill(1);
    Ok(())
}

#[pgas::test(pes = [1, 3])]
fn more_than_the_machine_has_is_an_error_with_the_numbers(world: &mut Team) -> pgas::Result<()> {
    let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap();
    let total = 1024 * meminfo.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap();
    let error = world.alloc::<u8>(2 * total, Dist::Blocked).unwrap_err();
    assert!(all_agree(world, &error));
    let Error::OutOfMemory { requested, available, limit, .. } = error else { panic!("{error}") };
    assert!(matches!(limit, MemoryLimit::Node(_) | MemoryLimit::Container(_)), "{error}");
    assert!(requested == 2 * total as u64 && available <= total as u64, "{error}");

    for len in [1 << 50, usize::MAX / 8, usize::MAX] {
        assert!(world.alloc::<u64>(len, Dist::Cyclic).is_err() && world.alloc_each::<u64>(len).is_err());
    }
    world.alloc::<u8>(1 << 20, Dist::Blocked).map(drop)
}

#[pgas::test(pes = [3])]
fn a_block_is_not_reused_while_one_member_still_has_it(world: &mut Team) -> pgas::Result<()> {
    let mut old = Some(world.alloc_each::<u64>(100)?);
    let window = world.enter(old.as_mut().unwrap().as_window());
    let kept = (world.rank() == 0).then_some(window);
    let mut new = match kept {
        Some(window) => {
            let new = world.alloc_each::<u64>(100)?;
            window.fill(0, 300, 7);
            new
        }
        None => {
            drop(old.take());
            world.alloc_each::<u64>(100)?
        }
    };
    assert_eq!(world.enter(new.as_local()), [0; 100]);
    Ok(())
}

/// The bytes of shared memory that this process has resident.
fn resident_shared() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("RssShmem:")).unwrap();
    kib.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[pgas::test(pes = 3)]
fn a_member_that_drops_early_gets_its_pages_back_with_the_last(world: &mut Team) -> pgas::Result<()> {
    const LEN: usize = 128 << 20;
    let mut array = world.alloc_each::<u8>(LEN)?;
    world.enter(array.as_local()).fill(1);
    let (full, array) = (resident_shared(), Some(array).filter(|_| world.rank() > 0));
    world.barrier();
    assert!(resident_shared() >= full && full >= LEN);
    // The others would otherwise drop theirs while this PE is still in that barrier, and its pages would go there.
    world.barrier();
    drop(array);
    world.barrier();
    assert!(resident_shared() < full - LEN / 2);
    Ok(())
}
