//! The `kmers` example, against a count by strings.

#[path = "../../examples/kmers/count.rs"]
mod count;
#[path = "../../examples/kmers/sequences.rs"]
mod sequences;

use crate::mix;
use crate::text::{save, variants};
use pgas_runtime::sim::Sim;
use std::collections::HashMap;

/// Overlapping reads of both strands of a small genome, with a few unknown bases and some in lower case.
fn reads() -> Vec<String> {
    let genome: String = (0..400).map(|n| b"ACGTACGTACGTacgt"[mix(n) as usize % 16] as char).collect();
    let read = |n: u64| {
        let (start, len) = (mix(n) as usize % 300, if n == 5 { 0 } else { mix(!n) as usize % 100 });
        let read = genome[start..start + len].replacen("GAT", "GNT", 1);
        if n.is_multiple_of(2) { read } else { reverse_complement(&read.to_uppercase()) }
    };
    (0..40).map(read).collect()
}

fn reverse_complement(bases: &str) -> String {
    bases.chars().rev().map(|base| "ACGT".find(base).map_or(base, |n| b"TGCA"[n] as char)).collect()
}

fn model(k: usize) -> [u64; 3] {
    let mut counts = HashMap::<String, u64>::new();
    for read in reads().iter().map(|read| read.to_uppercase()) {
        for kmer in (k..=read.len()).map(|end| &read[end - k..end]).filter(|kmer| !kmer.contains('N')) {
            *counts.entry(reverse_complement(kmer).min(kmer.to_owned())).or_default() += 1;
        }
    }
    [counts.values().sum(), counts.len() as u64, counts.values().filter(|&&count| count == 1).count() as u64]
}

fn run(name: &str, bytes: &[u8], pes: usize, k: usize) -> Result<[u64; 3], String> {
    let path = save(name, bytes);
    let outcomes = Sim::new(pes, pes, 0).run(|world, _| count::count(world, &path, k as u32).unwrap());
    outcomes.map(|counts| counts[0]).map_err(|failure| failure.cause)
}

fn wrap(text: &str, width: usize, ending: &str) -> String {
    text.as_bytes().chunks(width).map(|line| String::from_utf8_lossy(line).into_owned() + ending).collect()
}

#[test]
fn every_way_to_write_the_reads_gives_the_same_counts() {
    // Qualities that look like the other lines of a record.
    let qualities =
        |read: &str| "@+>IA".chars().cycle().skip(read.len()).take(read.len()).collect::<String>();
    let formats: [&dyn Fn(&str) -> String; 5] = [
        &|read| format!(">ACGT read\n{read}\n"),
        &|read| format!("\n;a comment\n>r\n{}\n", wrap(&wrap(read, 10, " "), 33, "\t\n")),
        &|read| format!("@r\n{read}\n+\n{}\n", qualities(read)),
        &|read| format!("@r 1\n{read}\n+r 1\n{}\n\n", qualities(read)),
        &|read| format!("@r\n{}+\n{}", wrap(read, 7, "\n"), wrap(&qualities(read), 7, "\n")),
    ];
    let mut cases = [(1, 21), (2, 1), (3, 31), (5, 4), (4, 16), (7, 11)].into_iter().cycle();
    for format in formats {
        for (bytes, _) in variants(&reads().iter().map(|read| format(read)).collect::<String>()) {
            let (pes, k) = cases.next().unwrap();
            assert_eq!(run("reads", &bytes, pes, k), Ok(model(k)), "{:?} on {pes} PEs", format("ACGT"));
        }
    }
    assert_eq!(run("reads", b"", 2, 3), Ok([0; 3]));
}

#[test]
fn a_damaged_file_is_refused_with_its_line() {
    for (text, pes, reason) in [
        ("ACGT\n", 3, "damaged:1: expected a record"),
        ("@a\nAC\n+\nII\n@b\nAC\n+\nII\n@c\nACGT\n+\nII\n", 3, "damaged:12: this record is cut short"),
        ("@a\nAC\n+\nIII\n", 3, "damaged:4: this record's qualities are not as many as its bases"),
        ("@a\nAC\n@b\nAC\n+\nII\n", 1, "damaged:3: expected bases"),
        // The second record is another member's.
        ("@a\nAC\n@b\nAC\n+\nII\n", 3, "damaged:2: this record is cut short"),
    ] {
        let cause = run("damaged", text.as_bytes(), pes, 2).unwrap_err();
        assert!(cause.contains(reason), "{cause}");
    }
}
