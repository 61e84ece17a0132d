//! `pgas logp`, and the files that `pgas bench` writes.

use crate::{SHM, TCP};
use pgas::logp::Model;
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

const PGAS: &str = env!("CARGO_BIN_EXE_pgas");

/// An empty directory, in which commands run.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path =
            PathBuf::from(format!("{}/logp-{name}-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id()));
        fs::create_dir_all(&path).unwrap();
        fs::copy(TCP, path.join("tcp")).unwrap();
        fs::copy(SHM, path.join("shm")).unwrap();
        Self(path)
    }

    /// Runs a line of the shell, in which `$P` is the command. Gives its output, or if it fails its errors.
    fn run(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new("timeout");
        let output =
            command.args(["120", "sh", "-c", line]).env("P", PGAS).current_dir(&self.0).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap()
    }

    fn csv(&self, name: &str) -> Vec<Vec<String>> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(self.0.join(name)).unwrap();
        reader.records().map(|record| record.unwrap().iter().map(Into::into).collect()).collect()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The texts of a plot, and the number of its points.
    fn svg(&self, name: &str) -> (Vec<String>, usize) {
        let text = self.read(name);
        let document = roxmltree::Document::parse(&text).unwrap();
        let all = |tag| document.descendants().filter(move |node| node.has_tag_name(tag));
        (
            all("text").flat_map(|node| node.text()).map(|text| text.trim().into()).collect(),
            all("circle").count(),
        )
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

const QUICK: &str = "logp measure --min-size 512 --max-size 2K --max-its 3 --eps 0.3";

#[test]
fn measure_writes_a_file_that_loads_and_checks_it() {
    let folder = Folder::new("measure");
    let output =
        folder.run(&format!("PGAS_PES=3 PGAS_NODES=2 $P {QUICK} --ssend --irecv --check -o m")).unwrap();
    let model = Model::load(folder.0.join("m")).unwrap();
    assert_eq!((model.description(), model.rows()[0].bytes), ("pgas.Ssend.Irecv", 0));
    assert!(output.starts_with(&folder.run("$P logp show m").unwrap()), "{output}");
    assert!(output.contains("from PE 0 to PE 2") && output.contains("predicted us"), "{output}");

    let silent = format!("PGAS_PES=2 $P {QUICK} --silent --description 'rack 3' --from 1 -o link 2>&1");
    assert_eq!(folder.run(&format!("ln -s m link && {silent}")).unwrap(), "");
    assert_eq!(Model::load(folder.0.join("m")).unwrap().description(), "rack 3");
    assert_eq!(folder.run("ls -A").unwrap(), "link\nm\nshm\ntcp\n");
}

#[test]
fn a_command_that_fails_says_why_and_leaves_files_as_they_were() {
    let folder = Folder::new("fails");
    for (line, cause) in [
        ("$P logp measure -o tcp", "needs 2 PEs"),
        (
            "PGAS_PES=2 $P logp measure -o tcp --conf-int 90",
            "the confidence must be above 0 and below 1, not 90",
        ),
        ("PGAS_PES=2 $P logp measure -o tcp --to 2", "cannot measure from PE 0 to PE 2"),
        ("PGAS_PES=2 $P logp measure -o nowhere/m", "cannot write nowhere/m"),
        ("PGAS_PES=2 $P bench yardstick --csv .", "cannot write .: is a directory"),
        ("$P logp plot shm tcp -o ./tcp", "would be overwritten"),
        ("$P logp show tcp --csv tcp", "would be overwritten"),
        ("trap '' XFSZ; ulimit -f 1; $P logp plot shm -o tcp", "cannot write tcp: File too large"),
        ("$P logp show absent", "cannot read absent"),
        ("head -c 500 tcp | $P logp show /dev/stdin", "/dev/stdin: line 7: the file is cut short"),
        ("$P logp predict tcp --size 8 --pes 4 --nodes 5", "every node needs a PE"),
        ("$P logp predict tcp --size 8 --pes 1048577", "1..=1048576"),
        ("$P logp predict tcp --size 2T", "at most 1.0 TiB"),
    ] {
        let error = folder.run(line).unwrap_err();
        assert!(error.contains(cause), "{line}: {error}");
    }
    assert_eq!(folder.read("tcp"), fs::read_to_string(TCP).unwrap());
    assert_eq!(folder.run("ls -A").unwrap(), "shm\ntcp\n");
}

#[test]
fn show_and_predict_print_the_figures_of_the_file() {
    let folder = Folder::new("show");
    let shown = folder.run("$P logp show tcp").unwrap();
    assert!(
        shown
            .contains("\nL = 2.000 us\nLogGP: L = -0.300 us, o = 3.600 us, g = 4.900 us, G = 0.2000 ns/byte")
    );
    let last: Vec<_> = shown.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(last, ["1048576", "190.500", "150.200", "60.300", "180.400", "160.100", "40.600", "209.700"]);

    // Halfway between 5.0 us and 5.3 us, and L.
    assert!(folder.run("$P logp predict tcp --size 384").unwrap().starts_with("7.150 us\n"));
    let predicted = folder.run("$P logp predict tcp --size 8 --pes 1000000 --nodes 10000").unwrap();
    assert!(predicted.contains("A prediction, not a measurement, for 1000000 PEs on 10000 nodes"));
    let broadcast: Vec<_> =
        predicted.lines().find(|line| line.starts_with("broadcast")).unwrap().split_whitespace().collect();
    // 14 hops over the network, of L + g(8) each, and 7 much shorter ones within a node.
    assert_eq!(broadcast[1], "tree");
    assert!((14.0 * 6.8..17.0 * 6.8).contains(&broadcast[2].parse::<f64>().unwrap()), "{predicted}");
}

#[test]
fn a_description_stays_text_in_every_format() {
    let (folder, description) = (Folder::new("text"), r#"=1+1, "<b>" & 'x' </text><script>"#);
    fs::write(folder.0.join("odd"), folder.read("tcp").replace("logp_test.Send.Recv", description)).unwrap();
    folder
        .run("$P logp show odd --csv c --json j && $P logp plot odd -o one && $P logp plot odd shm -o two")
        .unwrap();
    assert_eq!(folder.csv("c")[1][..4], [&format!("'{description}"), "0.000002", "1700000000", "0"]);
    assert_eq!(folder.json("j")[9]["description"], description);
    assert_eq!(folder.json("j")[9]["os_cnfint"], 0.0000603);
    let label = format!("odd: {description}, L = 2.000 µs");
    assert!(folder.svg("one").0.contains(&label) && folder.svg("two").0.contains(&label));
    assert_eq!(folder.svg("one").1, 3 * 10);
}

#[test]
fn a_benchmark_writes_the_same_rows_in_every_format() {
    let folder = Folder::new("bench");
    let bench = "$P bench collectives broadcast gather --sizes 8,1K --modes my-my";
    folder.run(&format!("PGAS_PES=2 {bench} --csv c --json j --svg s")).unwrap();
    let (csv, json, (texts, points)) = (folder.csv("c"), folder.json("j"), folder.svg("s"));
    assert_eq!(csv[0], ["operation", "mode", "bytes", "ns"]);
    assert_eq!(csv[4][..3], ["gather", "my-my", "1024"]);
    assert_eq!((csv.len(), json.as_array().unwrap().len(), points), (5, 4, 4));
    assert_eq!(json[3]["bytes"], 1024);
    crate::assert_within(
        1e-12,
        json[3]["ns"].as_f64().unwrap(),
        csv[4][3].parse().unwrap(),
        "the time in JSON",
    );
    for text in ["pgas bench collectives, 2 PEs: my-my", "broadcast", "gather", "bytes", "1K"] {
        assert!(texts.iter().any(|found| found == text), "{text} is not among {texts:?}");
    }
}

#[test]
fn a_plot_puts_rivals_in_one_panel_and_joins_the_points_of_a_series() {
    let folder = Folder::new("panels");
    folder.run("PGAS_PES=2 $P bench copy --sizes 1K,2K --svg copy").unwrap();
    let count = |texts: &[String], start: &str| texts.iter().filter(|text| text.starts_with(start)).count();
    assert_eq!(count(&folder.svg("copy").0, "GB/s"), 2, "one panel for each source");

    folder.run("PGAS_PES=2 $P bench rma-mt lat -o put -s flush -m 8 -i 10 --svg rma").unwrap();
    let (texts, points) = folder.svg("rma");
    assert_eq!((points, count(&texts, "BxT")), (4, 0), "one series, with no legend");
}

#[test]
fn only_pe_0_needs_the_tuning_file() {
    let folder = Folder::new("tuning");
    let bench = "exec $P bench collectives all_reduce exchange --sizes 1K --modes my-my";
    for elsewhere in ["cd /", "unset PGAS_TUNING"] {
        let line = format!(
            "PGAS_TUNING=tcp $P run -n 3 --nodes 2 sh -c '[ $PMI_RANK = 0 ] || {elsewhere}; {bench}'"
        );
        assert_eq!(folder.run(&line).unwrap().lines().count(), 3);
    }
}
