//! What RDMA hardware demands, on a stand-in for libfabric. `scripts/test-rdma` runs the same programs on `verbs`.

mod programs;

use crate::harness::Launcher::PgasRun;
use crate::harness::{Job, Need, Program, Sandbox, Suite, pgas_command};
use std::process::Command;
use std::sync::LazyLock;

pub const PROGRAMS: &[Program] = &[
    ("whole_runtime", programs::whole_runtime),
    ("little_locked_memory", programs::little_locked_memory),
    ("killed_in_traffic", programs::killed_in_traffic),
];

static STAND_IN: LazyLock<String> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jobs/hardware/stand_in");
    let library = concat!(env!("CARGO_TARGET_TMPDIR"), "/libfabric-stand-in.so");
    let mut cc = Command::new("cc");
    cc.args(["-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-o", library, &format!("{source}.c"), "-ldl"]);
    assert!(cc.args(["-Xlinker", &format!("--version-script={source}.map")]).status().unwrap().success());
    library.into()
});

fn job<'a>(sandbox: &'a Sandbox, hardware: &str, pes: usize) -> Job<'a> {
    sandbox.require(Need::Provider("tcp"));
    sandbox
        .job(PgasRun, pes)
        .env(&format!("STAND_IN={hardware}"))
        .env(&format!("PGAS_LIBFABRIC={}", *STAND_IN))
}

pub fn tests(suite: &mut Suite) {
    for (hardware, facts) in [
        ("cxi", &["1 of the", "also within a node", "with FI_FENCE", "FI_MR_ENDPOINT"][..]),
        ("efa", &["applied by the target's CPU", "wait for their data", "the provider's own sizes"]),
        ("opx", &["polls", "FI_ASYNC_IOV"]),
        ("verbs", &["confirmed by a read", "follow their data at once, in order", "pinned, 32 MiB"]),
    ] {
        suite.add(format!("hardware::its_demands_are_met::{hardware}"), move |sandbox| {
            job(sandbox, hardware, 3).nodes(2).program("whole_runtime").run().verified();
        });
        suite.add(format!("hardware::info_shows_how_it_is_used::{hardware}"), move |sandbox| {
            let outcome = job(sandbox, hardware, 1).args(&[&pgas_command(), "info"]).run();
            facts.iter().for_each(|fact| _ = outcome.printed(fact));
        });
    }
    suite.add("hardware::an_error_of_no_operation_ends_the_job", |sandbox| {
        let outcome = job(sandbox, "broken", 2).nodes(2).program("operations").run();
        outcome
            .has_status(1)
            .reported(1, &["Input/output error (the provider's error 12: too many retries)"]);
    });
    suite.add("hardware::check_advises_on_a_low_limit", |sandbox| {
        let job = job(sandbox, "verbs", 5).nodes(3).prepare("ulimit -l 4096");
        let outcome = job.args(&[&pgas_command(), "check"]).run();
        outcome
            .verified()
            .printed("right on 5 PEs")
            .printed("advice: on node 0-2, the adapter pins the heap, and a PE may lock only 4.0 MiB");
        outcome.check(
            outcome.stdout.matches(" verbs;ofi_rxm lo ").count() == 3,
            "there is not a row for each node",
        );
    });
    for pes in [1, 3] {
        suite.add(format!("hardware::check_says_that_one_node_shows_little::{pes}_pes"), move |sandbox| {
            let outcome = sandbox.job(PgasRun, pes).args(&[&pgas_command(), "check"]).run();
            outcome.verified().printed("advice: there is only one node");
        });
    }
}
