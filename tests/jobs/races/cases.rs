//! Programs for three PEs that have one race each, or none if they are fixed.

use crate::harness::pe;
use pgas::prelude::*;
use pgas::sparse::{self, Batch, Route};
use pgas::upc::{self, IN_ALLSYNC, IN_MYSYNC, IN_NOSYNC, OUT_ALLSYNC, OUT_MYSYNC, OUT_NOSYNC};
use pgas::{Lock, RwLock, Strided};
use std::panic::Location;
use std::thread::{scope, sleep};
use std::time::Duration;

struct Case<'a> {
    name: &'static str,
    fixed: bool,
    me: usize,
    x: Window<'a, u64>,
    y: Window<'a, u64>,
    flags: Atomics<'a, u64>,
    lock: &'a Lock,
    rw_lock: &'a RwLock,
}

impl Case<'_> {
    /// Makes one side of the race, if this is PE `pe`. It must be on one line.
    #[track_caller]
    fn racy<R>(&self, pe: usize, access: impl FnOnce() -> R) {
        if self.me == pe {
            if !self.fixed {
                println!("{}|at|cases.rs:{}", self.name, Location::caller().line());
            }
            access();
        }
    }

    fn fix(&self, remedy: impl FnOnce()) {
        self.fixed.then(remedy);
    }

    /// PE `from` sets a flag that PE `to` waits for.
    fn hand_over(&self, from: usize, to: usize) {
        (self.me == from).then(|| self.flags.store((to, from), 1));
        (self.me == to).then(|| self.flags.wait_until(from, |flag| flag == 1));
    }
}

/// Its name, words of its report, and its code.
type Entry = (&'static str, &'static str, fn(&mut Team, &Case<'_>));

const EVERY_OTHER: Strided = Strided { count: 2, block: 1, local_stride: 1, remote_stride: 2 };

const CASES: &[Entry] = &[
    ("put and get", "element 10 of ", |world, c| {
        c.racy(0, || c.x.put((1, 2), 1));
        c.fix(|| world.barrier());
        c.racy(2, || c.x.get((1, 2)));
    }),
    ("two slices", "elements 10 to 11 of ", |_, c| {
        c.racy(0, || c.x.put_slice((1, 0), &[1; 4]));
        c.racy(2, || c.x.fill((1, 2 + 2 * usize::from(c.fixed)), 4, 1));
    }),
    ("two strides", "Nothing orders them", |_, c| {
        c.racy(0, || c.x.put_strided((1, 0), &[1; 2], EVERY_OTHER));
        c.racy(2, || c.x.get_strided((1, c.fixed.into()), &mut [0; 2], EVERY_OTHER));
    }),
    ("scatter and gather", "gather at ", |world, c| {
        c.racy(0, || c.x.scatter(&[3, 20], &[1, 1]));
        c.fix(|| world.barrier());
        c.racy(1, || c.x.gather(&[20, 9], &mut [0; 2]));
    }),
    ("a copy between two others", "copy_from at ", |world, c| {
        c.racy(0, || c.x.copy_from((1, 0), c.y, (2, 0), 4));
        c.fix(|| world.barrier());
        c.racy(2, || c.y.put((2, 3), 1));
    }),
    ("accumulations and a get", "accumulate at ", |world, c| {
        (0..3).for_each(|pe| c.racy(pe, || c.x.accumulate((1, 0), &[1; 4])));
        c.fix(|| world.barrier());
        c.racy(2, || c.x.get((1, 3)));
    }),
    ("a flag with no quiet", "PE 0's put is not complete: call quiet before the flag", |_, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.fix(|| c.x.quiet());
        c.hand_over(0, 1);
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a fence after the flag", "before the flag", |_, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.fix(|| c.x.fence());
        c.hand_over(0, 2);
        c.x.fence();
        c.racy(2, || c.x.get((1, 0)));
    }),
    ("a quiet toward another PE", "is not complete", |_, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.x.quiet_toward(if c.fixed { 1 } else { 2 });
        c.hand_over(0, 2);
        c.racy(2, || c.x.get((1, 0)));
    }),
    ("order that is passed on", "Nothing orders them", |_, c| {
        c.racy(0, || c.x.put((2, 0), 1));
        c.x.quiet();
        c.fix(|| c.hand_over(0, 1));
        c.hand_over(1, 2);
        c.racy(2, || c.x.get((2, 0)));
    }),
    ("a signal after another put", "before the flag", |_, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.fix(|| c.x.fence());
        (c.me == 0).then(|| c.y.put_signal((1, 0), &[1], c.flags, (1, 0), Signal::Set(1)));
        (c.me == 1).then(|| (c.flags.wait_until(0, |flag| flag == 1), c.y.get((1, 0))));
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("an answer before the buffer is read", "put_signal at ", |_, c| {
        for round in 1..=3 {
            c.racy(0, || c.x.put_signal((1, 0), &[1], c.flags, (1, 0), Signal::Set(round)));
            (c.me == 1).then(|| c.flags.wait_until(0, |flag| flag >= round));
            (c.me == 1 && !c.fixed).then(|| c.flags.add((0, 0), 1));
            c.racy(1, || c.x.get((1, 0)));
            (c.me == 1 && c.fixed).then(|| c.flags.add((0, 0), 1));
            (c.me == 0).then(|| c.flags.wait_until(0, |flag| flag == round));
        }
    }),
    ("a pause in place of a test", "Nothing orders them", |_, c| {
        c.racy(0, || c.x.put_signal((1, 0), &[1], c.flags, (1, 0), Signal::Add(1)));
        sleep(Duration::from_millis(20));
        while c.me == 1 && c.fixed && c.flags.test_any(0..3, |_, flag| flag == 1).is_none() {}
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a spin lock", "call quiet before the flag", |_, c| {
        while c.flags.compare_exchange(0, 0, 1).is_err() {}
        c.racy(c.me, || c.x.put(0, c.x.get(0) + 1));
        c.fix(|| c.x.fence());
        c.flags.store(0, 0);
    }),
    ("a lock that one side does not take", "Nothing orders them", |_, c| {
        let locks = c.me == 0 || c.fixed;
        locks.then(|| c.lock.lock());
        c.racy(0, || c.x.put((1, 0), 1));
        c.racy(2, || c.x.get((1, 0)));
        locks.then(|| c.lock.unlock());
    }),
    ("writers that share a lock", "Nothing orders them", |_, c| {
        let is_alone = c.fixed && c.me != 2;
        if is_alone {
            c.rw_lock.lock()
        } else {
            c.rw_lock.lock_shared()
        }
        c.racy(c.me, || c.x.put((1, 0), 1));
        if is_alone { c.rw_lock.unlock() } else { c.rw_lock.unlock_shared() }
    }),
    ("a read before the split barrier ends", "get at ", |world, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        let mut barrier = Some(world.notify(None));
        c.fix(|| barrier.take().unwrap().wait(None));
        c.racy(1, || c.x.get((1, 0)));
        barrier.into_iter().for_each(|barrier| barrier.wait(None));
    }),
    ("a flag before a get is complete", "wait for its request", |_, c| {
        let mut into = [0; 4];
        pgas::nonblocking(|requests| {
            let (mut request, into) = (None, &mut into);
            c.racy(0, || request = Some(requests.get_slice(c.x, (1, 0), into)));
            c.fix(|| _ = request.map(|request| request.wait()));
            c.hand_over(0, 1);
        });
        c.racy(1, || c.x.put((1, 0), 1));
    }),
    ("a quiet on another context", "another thread or context issued it", |world, c| {
        let context = world.context();
        c.racy(0, || context.run(|| c.x.put((1, 0), 1)));
        if c.fixed {
            context.run(|| c.x.quiet())
        } else {
            c.x.quiet()
        }
        c.hand_over(0, 1);
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a quiet after a parallel loop", "call quiet_all_threads before the flag", |_, c| {
        let put = |k: usize| c.racy(0, || c.x.put((1, k), 1));
        scope(|threads| (0..4).for_each(|k| _ = threads.spawn(move || put(k))));
        if c.fixed {
            c.x.quiet_all_threads()
        } else {
            c.x.quiet()
        }
        c.hand_over(0, 1);
        c.racy(1, || c.x.get_slice((1, 0), &mut [0; 4]));
    }),
    ("a join completes nothing", "another thread or context issued it", |_, c| {
        let put = || c.racy(0, || c.x.put((1, 0), 1));
        scope(|threads| _ = threads.spawn(|| (put(), c.fix(|| c.x.quiet()))));
        c.racy(0, || c.x.get((1, 0)));
    }),
    ("a barrier of a team without the reader", "Nothing orders them", |world, c| {
        let team = world.split_strided(0, if c.fixed { 1 } else { 2 }, 2).unwrap();
        c.racy(0, || c.x.put((1, 0), 1));
        team.into_iter().for_each(|mut team| team.barrier());
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a reduction completes nothing", "call quiet before the collective", |world, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.fix(|| c.x.quiet());
        world.all_reduce(1, u8::max);
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a broadcast from another root", "Nothing orders them", |world, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.x.quiet();
        world.broadcast(1, if c.fixed { 0 } else { 2 });
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("a pending reduction", "Nothing orders them", |world, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        c.x.quiet();
        let sum = world.start_all_reduce(1, u8::max);
        c.fix(|| _ = sum.wait());
        c.racy(1, || c.x.get((1, 0)));
    }),
    ("an item that overtakes a put", "call quiet before the message", |world, c| {
        let handler = |_: Batch<'_, u8>| c.racy(1, || c.x.get((2, 0)));
        sparse::aggregate(world, Route::Direct, handler, |items| {
            c.racy(0, || c.x.put((2, 0), 1));
            c.fix(|| c.x.quiet());
            (c.me == 0).then(|| items.push(1, 0));
        });
    }),
    ("IN_NOSYNC", "Under IN_NOSYNC any member may begin", |world, c| {
        c.racy(1, || c.x.put((1, 0), 1));
        let mode = if c.fixed { IN_MYSYNC } else { IN_NOSYNC } | OUT_ALLSYNC;
        c.racy(c.me, || upc::gather_all(world, (c.y, 0), (c.x, 0), 1, mode));
    }),
    ("IN_MYSYNC", "which reads it", |world, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        let mode = if c.fixed { IN_ALLSYNC } else { IN_MYSYNC } | OUT_ALLSYNC;
        c.racy(c.me, || upc::gather_all(world, (c.y, 0), (c.x, 0), 1, mode));
    }),
    ("OUT_NOSYNC", "is OUT_NOSYNC: wait for the team's next barrier", |world, c| {
        let mode = IN_ALLSYNC | if c.fixed { OUT_MYSYNC } else { OUT_NOSYNC };
        c.racy(c.me, || upc::exchange(world, (c.y, 0), (c.x, 0), 1, mode));
        c.racy(1, || c.y.get((1, 0)));
    }),
    ("OUT_MYSYNC", "which writes it", |world, c| {
        let mode = IN_ALLSYNC | if c.fixed { OUT_ALLSYNC } else { OUT_MYSYNC };
        c.racy(c.me, || upc::exchange(world, (c.y, 0), (c.x, 0), 1, mode));
        c.racy(0, || c.y.get((1, 0)));
    }),
    ("a race that is intended", "Nothing orders them", |_, c| {
        c.racy(0, || c.x.put((1, 0), 1));
        let read = || c.racy(1, || c.x.get((1, 0)));
        if c.fixed { pgas::allow_races(read) } else { read() }
    }),
];

pub const COUNT: usize = CASES.len();

/// Runs every case, and prints the lines that must be reported.
#[pgas::main]
pub fn all(world: &mut Team) -> pgas::Result<()> {
    let (fixed, me, lock, rw_lock) =
        (pe::argument() == "fixed", world.rank(), world.new_lock()?, world.new_rw_lock()?);
    for &(name, words, run) in CASES {
        let (mut x, mut y, mut flags) = (world.alloc_each(8)?, world.alloc_each(8)?, world.alloc_each(3)?);
        let (x, y, flags) = world.enter((x.as_window(), y.as_window(), flags.as_atomics()));
        (me == 0 && !fixed).then(|| println!("{name}|says|{words}"));
        run(world, &Case { name, fixed, me, x, y, flags, lock: &lock, rw_lock: &rw_lock });
        world.barrier();
    }
    println!("finished");
    Ok(())
}
