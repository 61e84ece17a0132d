//! The benchmarks run, pass their own checks of the data, and print what they should. Their speed is not tested.

use std::process::{Command, Output};

fn bench(pes: usize, nodes: usize, arguments: &str) -> Output {
    let mut command = Command::new("timeout");
    command.args(["-k", "5", "300", env!("CARGO_BIN_EXE_pgas"), "bench"]).args(arguments.split(' '));
    command.env("PGAS_PES", pes.to_string()).env("PGAS_NODES", nodes.to_string()).output().unwrap()
}

/// The lines that are no comments, in words.
fn rows(pes: usize, nodes: usize, arguments: &str) -> Vec<Vec<String>> {
    let output = bench(pes, nodes, arguments);
    assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_whitespace().map(Into::into).collect())
        .collect()
}

const MODES: [&str; 9] = [
    "lock_all",
    "lock",
    "flush",
    "all_flush",
    "flush_all",
    "flush_local",
    "flush_local_all",
    "fence",
    "pscw",
];

fn check_rma_mt(nodes: usize, test: &str, operation: &str, mode: &str, options: &str) {
    let pes = if test == "lat" || nodes > 1 { 2 } else { 4 };
    let arguments =
        format!("rma-mt {test} -o {operation} -s {mode} -t 2 -i 20 -l 16K -m {}K {options}", 16 * pes);
    let rows = rows(pes, nodes, &arguments);
    let figures =
        if test == "lat" { &["Latency(us)"][..] } else { &["Bandwidth(MiB/s)", "Message_Rate(M/s)"] };
    assert_eq!(rows[0], [&["BpT(2)", "BxT(2)"], figures].concat());
    let sizes: Vec<_> = rows[1..].iter().map(|row| row[..2].join(" ")).collect();
    assert_eq!(sizes, if operation == "fetch_add" { &["8 16"][..] } else { &["8192 16384", "16384 32768"] });
    assert!(
        rows[1..].iter().flat_map(|row| &row[2..]).all(|figure| figure.parse::<f64>().unwrap().is_normal())
    );
}

#[test]
fn every_rma_mt_mode_works_in_every_test() {
    for (index, (mode, test)) in
        MODES.iter().flat_map(|mode| ["bw", "bibw", "lat"].map(|test| (mode, test))).enumerate()
    {
        let choose = |among: [&'static str; 3], shift: usize| among[(index + index / 3 + shift) % 3];
        for (shift, options) in ["-w", "-b -z 1000", "--contend -x"].into_iter().enumerate() {
            check_rma_mt(1, test, choose(["put", "GET", "fetch_add"], shift), mode, options);
        }
        check_rma_mt(2, test, choose(["put", "get", "fetch_add"], 0), mode, ["-w", "-b"][index % 2]);
    }
}

#[test]
fn rma_mt_writes_its_rows_to_a_file_with_commas() {
    let path = format!("{}/rma-mt.csv", env!("CARGO_TARGET_TMPDIR"));
    let printed = rows(2, 1, &format!("rma-mt bw -o put -s flush -m 2 -r {path}"));
    let file = std::fs::read_to_string(path).unwrap();
    assert!(file.contains("\n# Sync: flush\n"));
    assert!(file.lines().filter(|line| !line.starts_with('#')).eq(printed.iter().map(|row| row.join(","))));
}

#[test]
fn bad_options_are_explained() {
    for (pes, arguments, message) in [
        (3, "rma-mt bw -o put -s flush", "bw needs an even number of PEs, not 3"),
        (4, "rma-mt lat -o put -s flush", "lat needs 2 PEs, not 4"),
        (2, "rma-mt bw -o put -s flush -l 2K -m 1K", "is more than the most"),
        (2, "rma-mt bw -o put -s flush -t 0", "0 is not in 1..=512"),
        (3, "yardstick", "runs on 2 PEs, not 3"),
    ] {
        let output = bench(pes, 1, arguments);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(message),
            "{output:?}"
        );
    }
}

#[test]
fn the_other_benchmarks_print_a_row_for_each_case() {
    assert_eq!(rows(2, 1, "yardstick").len(), 17);
    assert_eq!(rows(2, 2, "yardstick put_8 sum_1m handoff_1k handoff_8m").len(), 4);
    assert_eq!(rows(3, 2, "collectives --sizes 1K --modes my-my,no-no").len(), 1 + 9 * 2);
    assert_eq!(rows(2, 2, "remote --keys 5000 --rounds 1").len(), 1 + 3);
    assert_eq!(rows(2, 1, "copy --sizes 600001").len(), 1 + 1 + 4 * 2);
}
