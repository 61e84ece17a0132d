//! Jobs for `peers/compare-jobs`, which has the same for MPI in `peers/jobs.c`. Each prints `name value unit`.
//!
//! - `empty` starts and ends.
//! - `barriers` times a barrier of all PEs.
//! - `idle` has the last PE wait for the first, and reports what it uses once it has waited for a second.
//! - `token signal` and `token put` pass a token round all PEs, by a put with a signal or by a bare store to the word that
//!   the next PE waits on. They give the time of a hop before PE 0 pauses for 100 ms, in the first lap after the pause,
//!   and in the laps after it as a whole.
//! - `late` has PE 0 come to a barrier 2 s late. It gives the time from the last arrival to the last departure, and the
//!   CPU use of the busiest PE that waited. All PEs must be on one host, since it compares their clocks.
//! - `memory THREADS` has every PE talk to every other, PE 0 on so many threads, and gives PE 0's private memory.

mod usage;

use pgas::prelude::*;
use std::error::Error;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant, SystemTime};
use usage::{cpu_time, mebibytes};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn median<const N: usize>(mut times: [Duration; N]) -> Duration {
    times.sort_unstable();
    times[N / 2]
}

fn barriers(world: &mut Team) {
    const REPEATS: u32 = 2000;
    let times = [(); 7].map(|()| {
        world.barrier();
        let start = Instant::now();
        (0..REPEATS).for_each(|_| world.barrier());
        start.elapsed() / REPEATS
    });
    if world.rank() == 0 {
        println!("barrier {} ns", median(times).as_nanos());
    }
}

fn idle(world: &mut Team) -> Outcome<()> {
    const SECOND: Duration = Duration::from_secs(1);
    world.barrier();
    let watch = || {
        thread::sleep(SECOND);
        let before = cpu_time()?;
        thread::sleep(SECOND);
        println!("cpu {:.2} %", 100.0 * (cpu_time()? - before).div_duration_f64(SECOND));
        println!("resident {:.1} MiB", mebibytes("VmRSS")?);
        Ok(())
    };
    let watcher = (world.rank() == world.size() - 1).then(|| thread::spawn(watch));
    if world.rank() == 0 {
        thread::sleep(SECOND.mul_f64(2.5));
    }
    world.barrier();
    watcher.map_or(Ok(()), |watcher| watcher.join().expect("the watcher does not panic"))
}

fn token(world: &mut Team, by_signal: bool) -> Outcome<()> {
    const LAPS: usize = 15;
    let (mut inbox, mut flags) = (world.alloc_each::<u64>(1)?, world.alloc_each::<u64>(1)?);
    let (inbox, flags) = world.enter((inbox.as_window(), flags.as_atomics()));
    let (me, size, mut lap) = (world.rank(), world.size(), 0);
    let next = ((me + 1) % size, 0);
    let receive = |lap: u64| {
        flags.wait_until(0, |flag| flag == lap);
        assert!(!by_signal || inbox.get((me, 0)) == lap, "the token is wrong");
    };
    // Only on PE 0 does the time span exactly one lap.
    let mut hop_of_a_lap = |()| {
        let start = Instant::now();
        lap += 1;
        if me > 0 {
            receive(lap);
        }
        match by_signal {
            true => inbox.put_signal(next, &[lap], flags, next, Signal::Set(lap)),
            false => flags.store(next, lap),
        }
        if me == 0 {
            receive(lap);
        }
        start.elapsed() / size as u32
    };
    let before = [(); LAPS].map(&mut hop_of_a_lap);
    if me == 0 {
        thread::sleep(Duration::from_millis(100));
    }
    let after = [(); LAPS].map(&mut hop_of_a_lap);
    if me == 0 {
        for (name, hop) in [("before", median(before)), ("first", after[0]), ("after", median(after))] {
            println!("{name} {} ns", hop.as_nanos());
        }
    }
    Ok(())
}

fn late(world: &mut Team) -> Outcome<()> {
    // An `Instant` cannot be compared with that of another process.
    let now = || SystemTime::UNIX_EPOCH.elapsed().map(|time| time.as_nanos() as u64);
    world.barrier();
    let (cpu, start) = (cpu_time()?, Instant::now());
    if world.rank() == 0 {
        thread::sleep(Duration::from_secs(2));
    }
    let arrived = now()?;
    world.barrier();
    let mut times = [arrived, now()?];
    // Reading /proc comes after this, so that it takes no core from a PE that is still in the barrier.
    world.all_reduce_slice(&mut times, u64::max);
    let share = 100.0 * (cpu_time()? - cpu).div_duration_f64(start.elapsed());
    let busiest = world.all_reduce(if world.rank() == 0 { 0.0 } else { share }, f64::max);
    if world.rank() == 0 {
        println!("delay {} ns\ncpu {busiest:.2} %", times[1] - times[0]);
    }
    Ok(())
}

fn memory(world: &mut Team, threads: usize) -> Outcome<()> {
    let (mut words, mut counts) = (world.alloc_each::<usize>(1)?, world.alloc_each::<u64>(1)?);
    let (words, counts) = world.enter((words.as_window(), counts.as_atomics()));
    let (me, size) = (world.rank(), world.size());
    let talk = || {
        for pe in (1..size).map(|step| (me + step) % size) {
            words.put((pe, 0), pe);
            assert!(words.get((pe, 0)) == pe, "a put was lost");
            counts.fetch_add((pe, 0), 1);
        }
    };
    talk();
    world.barrier();
    if me == 0 {
        // The threads live until the memory has been measured, so none hands its context on to another.
        let measuring = Barrier::new(threads);
        let private = thread::scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|| {
                    talk();
                    measuring.wait();
                    measuring.wait();
                });
            }
            measuring.wait();
            let private = mebibytes("RssAnon");
            measuring.wait();
            private
        });
        println!("private {:.1} MiB", private?);
    }
    world.barrier();
    Ok(())
}

#[pgas::main]
fn main(world: &mut Team) -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["empty"] => {}
        ["barriers"] => barriers(world),
        ["idle"] => idle(world)?,
        ["token", way @ ("signal" | "put")] => token(world, way == "signal")?,
        ["late"] => late(world)?,
        ["memory", threads] => memory(world, threads.parse::<std::num::NonZeroUsize>()?.get())?,
        _ => {
            return Err(
                "usage: jobs empty | barriers | idle | token signal|put | late | memory THREADS".into()
            );
        }
    }
    Ok(())
}
