//! Every family of routines, on heap and static data. One job runs them all.

use crate::prefix::{build, job, succeed};
use std::path::PathBuf;
use std::sync::LazyLock;

static SUITE: LazyLock<PathBuf> = LazyLock::new(|| suite("suite", &["-std=gnu11"]));

fn suite(name: &str, flags: &[&str]) -> PathBuf {
    let families = [
        "transfers.c",
        "atomics.c",
        "waits.c",
        "collectives.c",
        "reductions.c",
        "teams.c",
        "memory.c",
        "threads.c",
    ];
    build("oshcc", name, &[&["suite.c"], &families[..]].concat(), flags)
}

#[test]
fn the_suite_has_no_race() {
    let program = suite("suite-checked", &["-std=gnu11", "--check-races"]);
    assert_eq!(succeed(job(&program, 3, 1).arg("multiple")), "verified\n");
}

fn passes(pes: usize, nodes: usize, forced: &str, level: &str) {
    let output = succeed(job(&SUITE, pes, nodes).arg(level).env("PGAS_NET_FORCE", forced));
    assert_eq!(output, "verified\n");
}

macro_rules! jobs {
    ($($name:ident: $pes:literal, $nodes:literal, $forced:literal, $level:literal;)*) => {$(
        #[test]
        fn $name() {
            passes($pes, $nodes, $forced, $level);
        }
    )*};
}

jobs! {
    one_pe: 1, 1, "", "multiple";
    two_pes_on_one_node: 2, 1, "", "single";
    three_pes_on_one_node: 3, 1, "", "multiple";
    four_pes_on_one_node: 4, 1, "", "single";
    two_pes_over_libfabric: 2, 2, "", "multiple";
    three_pes_over_libfabric: 3, 3, "", "single";
    four_pes_over_libfabric: 4, 4, "", "single";
    four_pes_on_two_nodes: 4, 2, "", "multiple";
    three_pes_as_on_a_hardware_provider: 3, 2, "direct,nic_atomics,mr_allocated,mr_virt_addr,mr_prov_key", "single";
}
