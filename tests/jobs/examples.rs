//! Every example verifies its answer, across nodes and with far more PEs than cores, and has no race.

use crate::harness::Launcher::PgasRun;
use crate::harness::{Sandbox, Suite, example, procfs};

/// Arguments that keep an example short without optimisation.
const SMALL: &[(&str, &[&str])] = &[
    ("gups", &["16"]),
    ("histogram", &["3000", "100"]),
    ("kmers", &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/data/reads.fastq"), "5"]),
    ("summa", &["75", "8"]),
    ("uts", &["--binomial", "2000", "0.12", "8", "--seed", "42"]),
];

pub fn tests(suite: &mut Suite) {
    let mut files = procfs::list(concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
    files.sort();
    assert!(files.iter().any(|file| file == "hello.rs"), "the examples were not found");
    // `uts` holds its counts to the published ones.
    for (tree, pes, nodes) in [("T1", 2, 1), ("T3", 3, 2)] {
        suite.add_heavy(format!("examples::uts::{tree}"), move |sandbox: &Sandbox| {
            sandbox.job(PgasRun, pes).nodes(nodes).args(&[&example("uts"), tree]).run().verified();
        });
    }
    for file in files {
        let name = file.trim_end_matches(".rs").to_owned();
        let test = |pes, nodes, check| {
            let name = name.clone();
            move |sandbox: &Sandbox| {
                let output = sandbox.new_directory().join("out.npy").display().to_string();
                let arguments = match SMALL.iter().find(|small| small.0 == name) {
                    _ if name == "heat" => &[crate::heat::INPUT, &output, "10"],
                    small => small.map_or(&[][..], |small| small.1),
                };
                sandbox
                    .job(PgasRun, pes)
                    .nodes(nodes)
                    .env(check)
                    .args(&[&example(&name)])
                    .args(arguments)
                    .run()
                    .verified();
            }
        };
        suite.add_heavy(format!("examples::{name}::3_pes_2_nodes"), test(3, 2, "PGAS_CHECK=none"));
        suite.add_heavy(format!("examples::{name}::has_no_race"), test(3, 1, "PGAS_CHECK=races"));
        suite.add_heavy(format!("examples::{name}::64_pes"), test(64, 1, "PGAS_CHECK=none"));
    }
}
