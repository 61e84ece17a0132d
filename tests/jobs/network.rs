//! When libfabric is loaded, what it listens on, and what is said when it cannot serve.

use crate::harness::Launcher::{self, *};
use crate::harness::{Program, Sandbox, Suite, example, pe, procfs};
use pgas::prelude::*;

pub const PROGRAMS: &[Program] = &[("pause", pause)];

pub fn tests(suite: &mut Suite) {
    for launcher in Launcher::KINDS {
        suite.add(
            format!("network::one_node_uses_none_and_one_host_only_loopback::{launcher:?}"),
            move |sandbox| {
                if sandbox.is_isolated() {
                // Gives libfabric an outward interface to prefer.
                sandbox.shell("ip link add out type veth; ip address add 10.77.0.1/24 dev out; ip link set out up; ip link set veth0 up");
            }
            [1, 2].into_iter().for_each(|nodes| inspect(sandbox, launcher, nodes));
            },
        );
    }
    suite.add("network::only_several_nodes_need_libfabric", |sandbox| {
        let run = |nodes| {
            let job = sandbox.job(Itself, 4).env(nodes).env("PGAS_LIBFABRIC=/nowhere/libfabric.so");
            job.args(&[&example("gups"), "12"]).run()
        };
        run("PGAS_NODES=1").verified();
        run("PGAS_NODES=2").failed().reported(1, &["/nowhere/libfabric.so", "apt install libfabric1"]);
    });
    for launcher in Launcher::ALL {
        suite.add(
            format!("network::a_misspelt_provider_gets_the_usable_ones::{launcher:?}"),
            move |sandbox| {
                // The error is longer than a launcher's longest value.
                let setting = format!("PGAS_PROVIDER={}", "verbz".repeat(120));
                let outcome =
                    sandbox.job(launcher, 2).nodes(2).env(&setting).args(&[&example("hello")]).run();
                outcome.failed().reported(1, &[&setting, "RMA and atomics", "tcp;ofi_rxm ("]);
            },
        );
    }
    suite.add("network::a_misspelt_interface_does_not_fall_back", |sandbox| {
        let outcome = sandbox.job(Itself, 2).nodes(2).env("PGAS_IFACE=eht0").args(&[&example("hello")]).run();
        outcome.failed().reported(1, &["PGAS_IFACE=eht0", "tcp;ofi_rxm ("]);
    });
}

fn inspect(sandbox: &Sandbox, launcher: Launcher, nodes: usize) {
    let job = sandbox.job(launcher, 3).nodes(nodes).program("pause").start();
    job.await_flag("paused");
    for pid in (0..3).map(|rank| job.pe(rank)) {
        let (maps, mut listening) = (procfs::read(format!("/proc/{pid}/maps")), procfs::listening(pid));
        // Hydra lets its children inherit its own socket.
        listening.retain(|address| !procfs::listening(job.launcher()).contains(address));
        assert!(maps.contains("memfd:pgas-heap") && !maps.contains("/dev/shm"), "{maps}");
        assert_eq!(maps.contains("libfabric"), nodes > 1);
        assert_eq!(listening.len(), if nodes > 1 { 2 } else { 0 }, "{listening:?}");
        assert!(listening.iter().all(|address| address.ip().is_loopback()), "{listening:?}");
        assert_eq!(procfs::abstract_sockets(pid), [""; 0]);
    }
    job.raise("resume");
    job.finish().verified();
}

/// Two threads of each PE add to every PE's counter, before and after a pause for the test.
#[pgas::main]
fn pause(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u64>(1)?;
    let counters = world.enter(array.as_atomics());
    let add = || (0..counters.len()).for_each(|pe| _ = counters.fetch_add(pe, 1));
    let add_twice = || {
        std::thread::scope(|scope| scope.spawn(add).join().unwrap());
        add();
    };
    add_twice();
    world.barrier();
    pe::raise("paused");
    pe::await_flag("resume");
    add_twice();
    assert_eq!(world.enter(array.as_local())[0], 4 * world.size() as u64);
    pe::verified(world);
    Ok(())
}
