//! Memory stays bounded, and idle members stay quiet.

use pgas::prelude::*;
use pgas::remote::__private::serve_by;
use pgas::remote::{self, Calls, DistMap};
use pgas::sparse::Route;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{compute_until, now, wait_for_time};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

struct Relay<'a> {
    team: pgas::Handle,
    arrived: &'a AtomicUsize,
}

/// Each call ends on member 0, which is slow.
fn next(rank: usize, left: u8) -> usize {
    if left == 0 { 0 } else { rank % 3 + 1 }
}

#[pgas::service]
impl Relay<'_> {
    fn pass(&self, all: &Calls<Self>, left: u8, bytes: &[u8]) {
        match left.checked_sub(1) {
            Some(left) => all.on(next(all.rank(), left)).pass(left, bytes),
            None if self.arrived.fetch_add(1, Relaxed).is_multiple_of(4) => {
                wait_for_time(&self.team, now(&self.team) + Duration::from_millis(1));
            }
            None => {}
        }
    }
}

/// The most calls of 4000 bytes that are ever made and have not arrived.
fn most_in_flight(route: Route, relays: u8, flushes: bool) -> usize {
    const EACH: usize = 1200;
    let [made, arrived, most] = [0; 3].map(AtomicUsize::new);
    let flood = |world: &mut Team, _: &_| {
        let mut relay = Relay { team: world.handle(), arrived: &arrived };
        serve_by(world, route, &mut relay, |all| {
            for _ in 0..EACH {
                most.fetch_max(made.fetch_add(1, Relaxed) + 1 - arrived.load(Relaxed), Relaxed);
                all.on(next(all.rank(), relays)).pass(relays, &[0; 4000]);
                flushes.then(|| all.poll());
            }
        });
    };
    Sim::new(4, 2, relays.into()).run(flood).unwrap();
    assert_eq!(arrived.into_inner(), 4 * EACH);
    most.into_inner()
}

#[test]
fn a_slow_member_holds_up_all_who_call_it_directly_or_through_handlers() {
    // Each of 4 members has a batch open, one waiting and four in flight, of 4 calls each.
    assert!(most_in_flight(Route::Direct, 0, false) <= 4 * 6 * 4 + 4);
    // A relay is congested at 36 batches, and has a few windows of them on their way.
    for (route, relays, flushes) in
        [(Route::Direct, 1, true), (Route::Direct, 5, false), (Route::TwoHops, 2, false)]
    {
        let most = most_in_flight(route, relays, flushes);
        assert!(most <= 1200, "{most} of 4800 calls were in flight, with {relays} relays and {route:?}");
    }
}

#[test]
fn a_hot_key_is_merged_at_its_senders() {
    let bytes = Sim::new(3, 1, 0).run(|world, probe| {
        let mut map = DistMap::<u64, u64>::new(world);
        let add = |count: &mut u64, more| *count += more;
        map.combine(world, add, |map| {
            (0..50_000).for_each(|n| map.combine(if n % 100 == 0 { n } else { 1 }, 1))
        });
        map.access(world, |map| (0..50_000).for_each(|n| map.insert(2, n)));
        assert_eq!(map.get_many(world, &[1, 2, 100]), [Some(3 * 49_500), Some(49_999), Some(3)]);
        probe.traffic().bytes
    });
    // The 500 other keys take 16 bytes each. Unmerged, a member would send over a megabyte.
    assert!(bytes.unwrap().iter().all(|&bytes| bytes < 12_000));
}

#[test]
fn idle_thieves_send_nothing_and_are_woken_for_new_tasks() {
    let run = |steps: u32| {
        let sim = Sim { network: Network::ROUNDS, sleeps: true, ..Sim::new(9, 1, 0) };
        let outcomes = sim.run(|world, probe| {
            // A chain, which cannot be shared, ends in many tasks.
            let (team, mut leaves) = (world.handle(), 0);
            remote::run_pool(world, (team.rank() == 0).then_some(steps), |left, pool| {
                compute_until(&team, now(&team) + Duration::from_micros(100));
                match left {
                    0 => leaves += 1,
                    1 => pool.extend([0; 900]),
                    _ => pool.push(left - 1),
                }
            });
            (leaves, probe.traffic().messages)
        });
        let (leaves, messages): (Vec<u32>, Vec<u64>) = outcomes.unwrap().into_iter().unzip();
        assert!(leaves.iter().sum::<u32>() == 900 && leaves.iter().all(|&mine| mine >= 80), "{leaves:?}");
        messages.iter().sum::<u64>()
    };
    let (short, long) = (run(10), run(2000));
    assert!(long < short + 200, "{short} messages with a short chain, and {long} with a long one");
}

#[test]
fn long_tasks_are_shared_out_before_any_runs() {
    for (pes, per_node) in [(2, 2), (3, 1), (8, 4)] {
        let starts = Sim::new(pes, per_node, 0).run(|world, _| {
            let (team, mut starts) = (world.handle(), Vec::new());
            remote::run_pool(world, 0..if team.rank() == 0 { 2 * pes } else { 0 }, |_, _| {
                starts.push(now(&team));
                wait_for_time(&team, now(&team) + Duration::from_millis(100));
            });
            starts
        });
        let starts = starts.unwrap();
        assert_eq!(starts.concat().len(), 2 * pes);
        let starts_at_once = |mine: &Vec<Duration>| mine.first().is_some_and(|first| first.as_millis() < 10);
        assert!(starts.iter().all(starts_at_once), "{starts:?}");
    }
}

#[derive(Default)]
struct Worker {
    has_stopped: bool,
}

#[pgas::service]
impl Worker {
    fn work(&self, all: &Calls<Self>) {
        if !self.has_stopped {
            all.on(all.rank()).work();
        }
    }

    fn stop(&mut self) {
        self.has_stopped = true;
    }

    fn stop_all(&self, all: &Calls<Self>) {
        all.on_all().stop();
    }
}

/// A call that nobody flushes has to get through, whatever the members on its way are doing. Otherwise this never ends.
#[pgas::test(pes = 4, on = mixed)]
fn no_call_is_held_up_for_ever(world: &mut Team) {
    for route in [Route::Direct, Route::TwoHops] {
        // The relays only poll.
        serve_by(world, route, &mut Worker::default(), |all| match all.rank() {
            0 => all.on_all().stop(),
            _ => {
                while !all.local(|worker| worker.has_stopped) {
                    all.poll();
                    std::thread::yield_now();
                }
            }
        });
        // Each member has a call of its own to run at all times.
        serve_by(world, route, &mut Worker::default(), |all| {
            all.on(all.rank()).work();
            if all.rank() == 0 {
                all.on(3).stop_all();
            }
            all.wait_until(|worker| worker.has_stopped);
        });
    }
}

struct Bell(mpsc::Sender<()>);

#[pgas::service]
impl Bell {
    fn ring(&self, all: &Calls<Self>) {
        self.0.send(()).unwrap();
        if all.caller() == 0 {
            all.on(3 - all.rank()).ring();
        }
    }
}

#[pgas::test(pes = 3, on = mixed)]
fn a_member_whose_threads_wait_sends_what_its_handlers_call(world: &mut Team) {
    let (bell, rung) = mpsc::channel();
    remote::serve(world, &mut Bell(bell), |all| match all.rank() {
        0 => (1..3).for_each(|rank| all.on(rank).ring()),
        _ => {
            all.with_sender(move |_| (0..2).for_each(|_| rung.recv_timeout(Duration::from_secs(30)).unwrap()))
        }
    });
}
