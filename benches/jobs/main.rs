//! Jobs for `peers/compare-jobs`, which has the same for MPI in `peers/jobs.c`. Each prints `name value unit`.
//!
//! - `empty` starts and ends.
//! - `barriers` times a barrier of all PEs.
//! - `idle` has the last PE wait for the first, and reports what it uses once it has waited for a second.

use pgas::prelude::*;
use std::error::Error;
use std::time::{Duration, Instant};
use std::{fs, thread};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

fn barriers(world: &mut Team) {
    const REPEATS: u32 = 2000;
    let mut times = [(); 7].map(|()| {
        world.barrier();
        let start = Instant::now();
        (0..REPEATS).for_each(|_| world.barrier());
        start.elapsed() / REPEATS
    });
    times.sort_unstable();
    if world.rank() == 0 {
        println!("barrier {} ns", times[times.len() / 2].as_nanos());
    }
}

/// The time that the threads of this process have spent on a CPU.
fn cpu_time() -> Outcome<Duration> {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| -> Outcome<Duration> {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(Duration::from_nanos(counts.split(' ').next().ok_or("schedstat is empty")?.parse()?))
    };
    fs::read_dir("/proc/self/task")?.map(of_thread).sum()
}

fn resident_mib() -> Outcome<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib =
        status.split_whitespace().skip_while(|&word| word != "VmRSS:").nth(1).ok_or("there is no VmRSS")?;
    Ok(kib.parse::<f64>()? / 1024.0)
}

fn idle(world: &mut Team) -> Outcome<()> {
    const SECOND: Duration = Duration::from_secs(1);
    world.barrier();
    let watch = || {
        thread::sleep(SECOND);
        let before = cpu_time()?;
        thread::sleep(SECOND);
        println!("cpu {:.2} %", 100.0 * (cpu_time()? - before).div_duration_f64(SECOND));
        println!("resident {:.1} MiB", resident_mib()?);
        Ok(())
    };
    let watcher = (world.rank() == world.size() - 1).then(|| thread::spawn(watch));
    if world.rank() == 0 {
        thread::sleep(SECOND.mul_f64(2.5));
    }
    world.barrier();
    watcher.map_or(Ok(()), |watcher| watcher.join().expect("the watcher does not panic"))
}

#[pgas::main]
fn main(world: &mut Team) -> Outcome<()> {
    match std::env::args().nth(1).as_deref() {
        Some("empty") => {}
        Some("barriers") => barriers(world),
        Some("idle") => idle(world)?,
        _ => return Err("usage: jobs empty|barriers|idle".into()),
    }
    Ok(())
}
