//! The programs that are profiled. Tests find their lines by the comments at the ends.

use crate::harness::pe;
use pgas::grid::files::Npy;
use pgas::grid::{Edge, Ghosts, Grid, Layout};
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route};
use std::thread::sleep;
use std::time::Duration;

pub const LATE: Duration = Duration::from_millis(300);
pub const LATE_PE: usize = 3;

/// The place of the line with this comment, as profiles show it.
pub fn line(comment: &str) -> String {
    let index =
        include_str!("programs.rs").lines().position(|line| line.ends_with(&format!("; // {comment}")));
    format!("{}:{}", file!(), index.expect("a line has that comment") + 1)
}

/// Each PE puts `10 * from + to + 1` words to each other in slices, and 1000 to the next one by one, half of those on
/// another thread. It gets 300 from the one before, and sends the next 20,000 in a collective.
#[pgas::main]
pub fn pattern(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let mut array = world.alloc_each::<u64>(1000)?;
    let (window, next) = (world.enter(array.as_window()), (me + 1) % pes);
    world.set_profiling(false);
    window.put_slice((next, 0), &[0; 999]);
    world.set_profiling(true);
    for to in (0..pes).filter(|&to| to != me) {
        window.put_slice((to, 0), &vec![1; 10 * me + to + 1]); // slices
    }
    let words = || (0..500).for_each(|n| window.put((next, n), 1)); // words
    std::thread::scope(|scope| (scope.spawn(words).join().unwrap(), words()));
    window.get_slice(((me + pes - 1) % pes, 0), &mut [0; 300]); // get
    let data = vec![1u64; 20_000];
    sparse::exchange_varying(world, [(next, &data)], Default::default()); // exchange
    Ok(())
}

/// One PE is late for one call, which the argument chooses.
#[pgas::main]
pub fn tardy(world: &mut Team) -> pgas::Result<()> {
    let (me, pes) = (world.rank(), world.size());
    let (mut flags, lock) = (world.alloc_each::<u64>(1)?, world.new_lock()?);
    let mut grid =
        Grid::<f64, 1>::with_ghosts(world, &Layout::blocks(world, [50]), Ghosts::new(1, Edge::Periodic))?;
    let flags = world.enter(flags.as_atomics());
    let dawdle = || (me == LATE_PE).then(|| sleep(LATE));
    match &*pe::argument() {
        "barrier" => (0..2).for_each(|_| {
            dawdle();
            world.barrier(); // barrier
        }),
        "update_ghosts" => (0..3).for_each(|_| {
            dawdle();
            grid.update_ghosts(world); // update_ghosts
        }),
        "wait_until" => {
            dawdle();
            (0..pes).for_each(|pe| flags.add((pe, 0), 1));
            flags.wait_until(0, |count| count == pes as u64); // wait_until
        }
        "lock" => {
            (me == LATE_PE).then(|| lock.lock());
            world.barrier();
            dawdle().inspect(|()| lock.unlock());
            lock.lock(); // lock
            lock.unlock();
        }
        _ => _ = dawdle(),
    }
    Ok(())
}

struct Adder(u64);

#[pgas::service]
impl Adder {
    fn add(&mut self, number: u64) -> u64 {
        self.0 += number;
        self.0
    }
}

/// Uses every part of the library, in a ring.
#[pgas::main]
pub fn everything(world: &mut Team) -> pgas::Result<()> {
    let (me, next) = (world.rank(), (world.rank() + 1) % world.size());
    let (mut data, mut flags) = (world.alloc_each::<u64>(1000)?, world.alloc_each::<u64>(1)?);
    let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
    let (outer, inner) = (world.region("outer"), world.region("inner"));
    for round in 1..=5 {
        data.put_signal((next, 0), &[round; 1000], flags, (next, 0), Signal::Set(round)); // put_signal
        flags.wait_until(0, |seen| seen == round); // wait
        world.barrier(); // ring
    }
    drop(outer);
    let worker = std::thread::Builder::new().name("worker".into());
    std::thread::scope(|scope| {
        worker.spawn_scoped(scope, || data.get_slice((next, 0), &mut [0; 1000])).map(drop)
    })
    .unwrap();
    drop(inner);
    let sum = world.start_all_reduce(me, |a, b| a + b); // start
    sum.wait(); // pending
    let push = |items: &mut sparse::Aggregator<'_, u32>| (0..10_000).for_each(|n| items.push(next, n));
    sparse::aggregate(world, Route::Direct, |_: Batch<'_, u32>| sleep(Duration::from_millis(2)), push); // aggregate
    pgas::remote::serve(world, &mut Adder(0), |all| {
        let replies: Vec<_> = (0..100).map(|n| all.on(next).add(n)).collect(); // call
        replies.into_iter().for_each(|reply| _ = reply.wait());
    });
    let layout = Layout::blocks(world, [30 * world.size()]);
    let mut grid = Grid::<f64, 1>::with_ghosts(world, &layout, Ghosts::new(2, Edge::Periodic))?;
    grid.update_ghosts(world); // ghosts
    Npy::new("../grid.npy").save(world, &grid)?; // save
    Ok(())
}

#[pgas::main]
pub fn barriers(world: &mut Team) {
    for round in 0..pe::argument().parse().unwrap() {
        if round % world.size() == world.rank() {
            sleep(Duration::from_micros(300));
        }
        world.barrier(); // barriers
    }
}

#[pgas::main]
pub fn small_gets(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1000)?;
    let (frozen, next) = (world.enter(array.as_frozen()), (world.rank() + 1) % world.size());
    (0..1000).for_each(|n| _ = frozen.get((next, n))); // small gets
    Ok(())
}

/// The last PE fails in the way that the argument names, while the others are in a barrier.
#[pgas::main]
pub fn failing(world: &mut Team) {
    let _region = world.region("doomed");
    world.all_reduce(1, |a, b| a + b); // before
    if world.rank() + 1 == world.size() {
        sleep(LATE);
        match &*pe::argument() {
            "panic" => panic!("on purpose"),
            "mismatch" => _ = world.broadcast(1, 0),
            _ => pe::linger(),
        }
    }
    world.barrier(); // last
}
