//! Puts, gets and atomics on libfabric's software providers, as they are and restricted as hardware is.

use crate::harness::Launcher::PgasRun;
use crate::harness::{Need, Program, Suite, pe};
use pgas::prelude::*;

pub const PROGRAMS: &[Program] = &[("operations", operations)];

const RESTRICTIONS: [(&str, &str); 4] = [
    ("as_it_is", ""),
    ("direct", "direct"),
    ("virtual_addresses_and_provider_keys", "direct,mr_virt_addr,mr_prov_key"),
    (
        "like_hardware",
        "nic_atomics,few_atomics,short_transfers,mr_local,mr_allocated,mr_virt_addr,mr_prov_key",
    ),
];

pub fn tests(suite: &mut Suite) {
    for provider in ["tcp", "sockets", "shm"] {
        for (name, forced) in RESTRICTIONS {
            suite.add(format!("providers::operations_are_exact::{provider}::{name}"), move |sandbox| {
                sandbox.require(Need::Provider(provider));
                let job = sandbox.job(PgasRun, 3).nodes(2).env(&format!("PGAS_PROVIDER={provider}"));
                job.env(&format!("PGAS_NET_FORCE={forced}")).program("operations").run().verified();
            });
        }
    }
    suite.add("providers::one_that_crashes_is_refused", |sandbox| {
        let outcome = sandbox.job(PgasRun, 2).nodes(2).env("PGAS_PROVIDER=udp").program("operations").run();
        outcome.has_status(1).reported(1, &["no PGAS_PROVIDER=udp", "tcp;ofi_rxm ("]);
    });
}

#[pgas::main]
fn operations(world: &mut Team) -> pgas::Result<()> {
    transfers(world)?;
    atomics(world)?;
    pe::verified(world);
    Ok(())
}

/// Lengths on both sides of those at which providers change protocol, across the border of two registered regions.
pub fn transfers(world: &mut Team) -> pgas::Result<()> {
    const START: usize = (30 << 20) - 50_001;
    let (me, pes) = (world.rank(), world.size());
    let (next, previous) = ((me + 1) % pes, (me + pes - 1) % pes);
    let (mut array, mut signals) = (world.alloc_each::<u8>(START + (1 << 20))?, world.alloc_each::<u64>(1)?);
    let (window, signals) = world.enter((array.as_window(), signals.as_atomics()));
    for (len, round) in
        [0, 1, 8, 65, 256, 1300, 4097, 16_384, 16_385, 140_000, 1_000_000].into_iter().zip(1..)
    {
        let bytes = |from: usize| -> Vec<u8> { (0..len).map(|at| (at % 251 + from + len) as u8).collect() };
        let get = |pe| {
            let mut found = vec![0xff; len + 1];
            window.get_slice((pe, START), &mut found);
            assert_eq!(found.pop(), Some(0), "the put of {len} bytes went too far");
            found
        };
        // A signal comes after its data, and a get after the same thread's put.
        window.put_signal((next, START), &bytes(me), signals, (next, 0), Signal::Set(round));
        assert!(get(next) == bytes(me), "{len} bytes");
        signals.wait_until(0, |signal| signal == round);
        assert!(get(me) == bytes(previous), "{len} bytes");
        world.barrier();
        // A put is complete for a third PE after a barrier.
        window.put_slice((previous, START), &bytes(me + 100));
        world.barrier();
        assert!(get(next) == bytes((next + 1) % pes + 100), "{len} bytes");
        world.barrier();
    }
    Ok(())
}

/// The owner, its neighbour and a PE on another node, with two threads each, work on the same words.
pub fn atomics(world: &mut Team) -> pgas::Result<()> {
    const ROUNDS: u64 = 5;
    let (me, pes) = (world.rank() as u64, world.size() as u64);
    let mut words = world.alloc::<u64>(5, Dist::On(0))?;
    let (mut small, mut real) = (world.alloc::<i32>(2, Dist::On(0))?, world.alloc::<f64>(1, Dist::On(0))?);
    let (words, small, real) = world.enter((words.as_atomics(), small.as_atomics(), real.as_atomics()));
    let work = |id: u64| {
        let (mut tickets, mut swapped) = (0, 0);
        for round in 0..ROUNDS {
            words.add(0, 1);
            words.fetch_add(0, 1 << 20);
            let mut seen = words.load(0);
            while let Err(found) = words.compare_exchange(0, seen, seen + (1 << 40)) {
                seen = found;
            }
            tickets += words.fetch_add(1, 1);
            swapped += words.swap(2, id * ROUNDS + round + 1);
            words.xor(3, 1 << id);
            words.max(4, id * ROUNDS + round);
            small.min(0, -(id as i32));
            small.add(1, -3);
            real.fetch_add(0, 0.5);
        }
        [tickets, swapped]
    };
    let add = |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1] + b[1]];
    let mine = std::thread::scope(|scope| {
        let worker = scope.spawn(|| work(2 * me + 1));
        add(work(2 * me), worker.join().unwrap())
    });
    world.barrier();
    let ([tickets, swapped], all) = (world.all_reduce(mine, add), 2 * pes * ROUNDS);
    assert_eq!(words.load(0), all * (1 + (1 << 20) + (1 << 40)));
    assert_eq!([tickets, swapped + words.load(2)], [all * (all - 1) / 2, all * (all + 1) / 2]);
    assert_eq!([words.load(3), words.load(4)], [(1 << (2 * pes)) - 1, all - 1]);
    assert_eq!([small.load(0), small.load(1)], [1 - 2 * pes as i32, -3 * all as i32]);
    assert_eq!(real.load(0), all as f64 / 2.0);
    Ok(())
}
