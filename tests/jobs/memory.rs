//! The heap under each kind of limit, and transfers too long for 32 bits.

use crate::harness::Launcher::*;
use crate::harness::{Need, Program, Suite, pe, procfs};
use pgas::prelude::*;
use pgas::{Error, MemoryLimit};

pub const PROGRAMS: &[Program] =
    &[("gibibyte", gibibyte), ("exhaust", exhaust), ("overreach", overreach), ("huge", huge)];

const LIMIT: u64 = 256 << 20;
/// Stands in for the kernel's count of a container's memory. Most containers may not make real control groups.
const USAGE: &str = "/sys/fs/cgroup/memory.current";

pub fn tests(suite: &mut Suite) {
    suite.add("memory::the_heap_does_not_depend_on_dev_shm", |sandbox| {
        sandbox.require(Need::Root);
        sandbox.shell("mount -t tmpfs -o size=64m tmpfs /dev/shm");
        sandbox.job(Itself, 2).program("gibibyte").run().verified();
    });
    for nodes in [1, 2] {
        suite.add(format!("memory::a_containers_limit_gives_all_one_error::{nodes}_nodes"), move |sandbox| {
            sandbox.require(Need::Root);
            sandbox.shell(&format!(
                "mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup; ln -s . memory; echo {LIMIT} >memory.max"
            ));
            let outcome = sandbox.job(Itself, 3).nodes(nodes).program("exhaust").run();
            outcome.verified().printed("left of the container's (cgroup's) memory limit of 256.0 MiB");
        });
        suite.add(format!("memory::every_other_limit_is_named::{nodes}_nodes"), move |sandbox| {
            let run = |commands, bytes: u64| {
                let job = sandbox.job(Itself, 3).nodes(nodes).prepare(commands);
                job.program("overreach").args(&[&bytes.to_string()]).run()
            };
            let outcome = run("export PGAS_HEAP_SIZE=64M", 65 << 20);
            outcome.verified().printed("cannot allocate 65.0 MiB: 64.0 MiB left of PGAS_HEAP_SIZE=64.0 MiB");
            // Each part would fit. If the tests run in a container, its limit may be the tighter one.
            run("true", procfs::memory("MemTotal:") / 2).verified().printed(" memory");
            // An allocator's arenas take addresses too, a lot of them for each thread.
            run("ulimit -v 2000000; export MALLOC_ARENA_MAX=1", 1 << 30).verified().printed("`ulimit -v`");
        });
        suite.add_heavy(
            format!("memory::a_put_and_a_get_past_4_gib_are_exact::{nodes}_nodes"),
            move |sandbox| {
                sandbox.require(Need::GiBOfMemory(10));
                sandbox.job(Itself, 2).nodes(nodes).program("huge").run().verified();
            },
        );
    }
}

#[pgas::main]
fn gibibyte(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc::<u8>(1 << 30, Dist::Blocked)?;
    world.enter(array.as_local()).fill(1);
    assert_eq!(world.enter(array.as_frozen()).get((1 << 30) - 1), 1);
    assert_eq!(procfs::list("/dev/shm"), [""; 0]);
    pe::verified(world);
    Ok(())
}

/// Checks that every PE has the same error, which has the numbers. Gives its limit.
fn compare(world: &mut Team, error: Error) -> MemoryLimit {
    let Error::OutOfMemory { pe, requested, available, limit, .. } = error else { panic!("{error}") };
    let numbers = [pe as u64, requested, available];
    assert!(available < requested && world.all_gather(numbers).iter().all(|&theirs| theirs == numbers));
    println!("{error}");
    limit
}

/// Asks for as many bytes on each PE as the argument says, which is too many, and then goes on.
#[pgas::main]
fn overreach(world: &mut Team) -> pgas::Result<()> {
    let error = world.alloc_each::<u8>(pe::argument().parse().unwrap()).unwrap_err();
    compare(world, error);
    let mut array = world.alloc_each::<u8>(8 << 20)?;
    world.enter(array.as_local()).fill(1);
    assert_eq!(world.enter(array.as_frozen()).get((24 << 20) - 1), 1);
    pe::verified(world);
    Ok(())
}

/// Asks for too much at once, then fills the container bit by bit, and goes on when there is room again.
#[pgas::main]
fn exhaust(world: &mut Team) -> pgas::Result<()> {
    const PIECE: usize = 12 << 20;
    let account = |world: &mut Team, bytes: usize| {
        if world.rank() == 0 {
            std::fs::write(USAGE, bytes.to_string()).unwrap();
        }
        world.barrier();
    };
    let error = world.alloc::<u8>(LIMIT as usize, Dist::Blocked).unwrap_err();
    assert_eq!(compare(world, error), MemoryLimit::Container(LIMIT));

    let mut arrays = Vec::new();
    let error = loop {
        match world.alloc::<u8>(PIECE, Dist::Blocked) {
            Ok(array) => arrays.push(array),
            Err(error) => break error,
        }
        world.enter(arrays.last_mut().unwrap().as_local()).fill(1);
        account(world, arrays.len() * PIECE);
    };
    assert_eq!(compare(world, error), MemoryLimit::Container(LIMIT));
    let taken = arrays.len() * PIECE;
    assert!((LIMIT / 8 * 7..LIMIT).contains(&(taken as u64)), "{taken} bytes could be had");

    drop(arrays);
    account(world, 0);
    let mut again = world.alloc::<u8>(taken, Dist::Blocked)?;
    assert!(world.enter(again.as_local()).iter().all(|&byte| byte == 0));
    pe::verified(world);
    Ok(())
}

/// PE 0 puts 4 GiB and a bit to PE 1, which checks and changes every word. Then PE 0 gets them back.
#[pgas::main]
fn huge(world: &mut Team) -> pgas::Result<()> {
    const WORDS: usize = (1 << 29) + 1025;
    let word = |index: usize| (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut array = world.alloc::<u64>(WORDS + 2, Dist::On(1))?;
    let mut buffer: Vec<u64> = (0..if world.rank() == 0 { WORDS } else { 0 }).map(word).collect();

    world.enter(array.as_window()).put_slice(1, &buffer);
    if let [before, words @ .., after] = world.enter(array.as_local()) {
        assert_eq!((*before, *after), (0, 0));
        for (index, found) in words.iter_mut().enumerate() {
            assert!(*found == word(index), "word {index} was put wrongly");
            *found = !*found;
        }
    }
    let window = world.enter(array.as_window());
    window.get_slice(1, &mut buffer);
    assert_eq!(buffer.iter().enumerate().position(|(index, &found)| found != !word(index)), None);
    assert_eq!(window.get(WORDS), !word(WORDS - 1));
    pe::verified(world);
    Ok(())
}
