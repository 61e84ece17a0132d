//! The heap, the ordering contract, the safety rules, threads and large copies.

/// Makes tests that run `fn $check(&mut Team)` on real PEs: as they are, as on hardware that does all atomics itself, and
/// as on hardware with every restriction.
macro_rules! on_every_transport {
    ($check:ident, pes = $pes:tt) => {
        mod $check {
            use pgas::Team;

            #[pgas::test(pes = $pes, timeout = 300)]
            fn software(world: &mut Team) {
                super::$check(world);
            }

            #[pgas::test(pes = $pes, on = [mixed], timeout = 300, env = [("PGAS_NET_FORCE", "direct")])]
            fn direct(world: &mut Team) {
                super::$check(world);
            }

            #[pgas::test(pes = $pes, on = [mixed], timeout = 300, env = [(
                "PGAS_NET_FORCE",
                "nic_atomics,few_atomics,short_transfers,mr_local,mr_allocated,mr_virt_addr,mr_prov_key"
            )])]
            fn restricted(world: &mut Team) {
                super::$check(world);
            }
        }
    };
}

mod copies;
mod flags;
mod heap;
mod messages;
mod ordering;
mod reads;
mod safety;
mod threads;
mod waking;

/// The message with which `body` panics. The PE must have turned `end_job_on_panic` off.
fn panic_of<R>(body: impl FnOnce() -> R) -> String {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).err().expect("it should panic");
    panic.downcast_ref::<String>().cloned().or(panic.downcast_ref::<&str>().map(|&text| text.into())).unwrap()
}
