//! Where the checks run.

use pgas::Team;
use pgas_runtime::sim::Sim;

/// Runs `check` on the hostile network. Each shape, of PEs and PEs to a node, is run as software and as hardware.
pub fn simulate(check: fn(&mut Team) -> pgas::Result<()>) {
    for (shape, (pes, per_node)) in [(2, 1), (5, 2), (7, 3)].into_iter().enumerate() {
        for seed in [0, 1].map(|kind| 2 * shape as u64 + kind) {
            Sim::new(pes, per_node, seed).run(|world, _| check(world).unwrap()).unwrap();
        }
    }
}

/// Makes a simulated test of each check. Real jobs are slow to start, so each of those runs all the checks.
macro_rules! everywhere {
    (pes = $pes:tt; $($check:ident),* $(,)?) => {
        #[pgas::test(pes = $pes)]
        fn on_real_pes(world: &mut pgas::Team) -> pgas::Result<()> {
            $($check(world)?;)*
            Ok(())
        }

        mod simulated {$(
            #[test]
            fn $check() {
                crate::jobs::simulate(super::$check);
            }
        )*}
    };
}

/// Runs the checks of `everywhere!` again, under what hardware providers demand.
macro_rules! under_restrictions {
    () => {
        under_restrictions!(with_direct_operations, "direct,short_transfers");
        under_restrictions!(with_the_adapters_atomics, "nic_atomics,mr_local,mr_prov_key");
        under_restrictions!(
            with_every_restriction,
            "direct,nic_atomics,few_atomics,short_transfers,mr_local,mr_allocated,mr_virt_addr,mr_prov_key"
        );
    };
    ($name:ident, $forced:literal) => {
        #[pgas::test(pes = 3, on = mixed, env = [("PGAS_NET_FORCE", $forced)])]
        fn $name(world: &mut pgas::Team) -> pgas::Result<()> {
            on_real_pes(world)
        }
    };
}

#[pgas::test(pes = 3, on = mixed, check = races, fails_with = "race on element 0 of")]
fn a_test_that_asks_for_the_check_fails_on_a_race(world: &mut Team) -> pgas::Result<()> {
    let mut array = world.alloc_each::<u8>(1)?;
    world.enter(array.as_window()).put(0, 1);
    Ok(())
}
