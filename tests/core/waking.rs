//! Whatever a PE sleeps for wakes it.
//!
//! In these simulated jobs a waiting PE never looks again by itself, except after a timeout of 16 ms. A late PE acts at a
//! known time, so one that was not woken returns later than that.

use pgas::prelude::*;
use pgas_runtime::sim::{Network, Sim};
use pgas_runtime::support::{compute_until, now, wait_for_time};
use std::time::Duration;

const LATE: Duration = Duration::from_secs(2);
/// Far more than the few messages take.
const SOON: Duration = Duration::from_micros(100);

struct Things<'a> {
    data: Window<'a, u64>,
    flags: Atomics<'a, u64>,
    lock: &'a pgas::Lock,
    rw_lock: &'a pgas::RwLock,
    /// Whether a PE must go on waiting in order to answer others, since the simulator has no service thread.
    spans_nodes: bool,
}

/// Runs `body` on five PEs, of which PE 0 holds the locks and is late. Each must return soon after that.
fn all_return_soon(body: impl Fn(&mut Team, &Things<'_>) + Sync) {
    for per_node in [5, 3] {
        let sim = Sim { network: Network::ROUNDS, sleeps: true, ..Sim::new(5, per_node, 0) };
        let times = sim.run(|world, _| {
            let (mut data, mut flags) = (world.alloc_each(1).unwrap(), world.alloc_each(2).unwrap());
            let (lock, rw_lock) = (&world.new_lock().unwrap(), &world.new_rw_lock().unwrap());
            if world.rank() == 0 {
                lock.lock();
                rw_lock.lock_shared();
            }
            let (data, flags) = world.enter((data.as_window(), flags.as_atomics()));
            wait_for_time(world, if world.rank() == 0 { LATE } else { LATE / 2 });
            body(world, &Things { data, flags, lock, rw_lock, spans_nodes: per_node < 5 });
            let time = now(world);
            // Computing wakes nobody, as waiting would.
            compute_until(world, 2 * LATE);
            time
        });
        let times = times.unwrap();
        assert!(
            times.iter().all(|time| (LATE..LATE + SOON).contains(time)),
            "{times:?}, {per_node} to a node"
        );
    }
}

#[test]
fn a_barrier_wakes_its_members() {
    all_return_soon(|world, _| world.barrier());
}

#[test]
fn a_pending_collective_wakes_whoever_waits_for_it() {
    all_return_soon(|world, _| assert_eq!(world.start_all_reduce(1, |a, b| a + b).wait(), 5));
}

#[test]
fn a_message_wakes_its_receiver() {
    all_return_soon(|world, _| world.broadcast_slice(&mut [0u8; 1000], 0));
}

#[test]
fn a_receiver_wakes_the_senders_that_lack_credit_or_room() {
    all_return_soon(|world, _| {
        let mut all = vec![0u8; if world.rank() == 0 { 5 << 20 } else { 0 }];
        world.gather_slice(&mut all, &vec![1; 1 << 20], 0);
    });
}

#[test]
fn a_signal_wakes_its_target() {
    all_return_soon(|world, &Things { data, flags, .. }| {
        let next = world.rank() + 1;
        flags.wait_until(0, |flag| flag == 1 || world.rank() == 0);
        if next < world.size() {
            data.put_signal((next, 0), &[1], flags, (next, 0), Signal::Set(1));
        }
    });
}

#[test]
fn a_bare_store_wakes_its_target_once_its_pe_waits() {
    for words in [0..1, 0..2] {
        all_return_soon(|world, Things { flags, .. }| {
            let (me, pes) = (world.rank(), world.size());
            // A token goes round twice, and its last hop is a PE's last act, so it is followed by a wait of its own.
            for lap in 1..=2 {
                let awaited = lap - u64::from(me == 0);
                match words.len() {
                    1 => _ = flags.wait_until(0, |flag| flag >= awaited),
                    _ => _ = flags.wait_until_any(words.clone(), |_, flag| flag >= awaited),
                }
                flags.store(((me + 1) % pes, 0), lap);
            }
            wait_for_time(world, now(world) + Duration::from_micros(1));
        });
    }
}

#[test]
fn a_lock_wakes_its_next_holder() {
    all_return_soon(|world, Things { lock, spans_nodes, .. }| {
        if world.rank() > 0 {
            lock.lock();
        }
        lock.unlock();
        spans_nodes.then(|| world.barrier());
    });
}

#[test]
fn the_last_reader_wakes_the_writer() {
    all_return_soon(|world, Things { rw_lock, spans_nodes, .. }| {
        if world.rank() == 0 {
            rw_lock.unlock_shared();
        } else {
            rw_lock.lock();
            rw_lock.unlock();
        }
        spans_nodes.then(|| world.barrier());
    });
}
