//! `pgas report`, on a trace of version 1 that was written by `version-1.c`.

use crate::harness::{Suite, pgas_command};
use std::fs;
use std::path::Path;
use std::process::Command;

const TRACE: &[u8] = include_bytes!("version-1.pftrace");
const REGION: &str = "</td><script>alert(\"&amp;\")</script>";
const FILE: &str = "<img src=x onerror='alert(1)'>.c";

/// Prints the text of a page as a browser reads it, and fails on anything that would run or load.
const TEXT_OF_PAGE: &str = "
import html.parser, sys
class Page(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ('script', 'img', 'link', 'iframe'), tag
        assert not any(name in ('src', 'href') or name.startswith('on') for name, _ in attributes), attributes
    def handle_data(self, text):
        assert 'url(' not in text and '@import' not in text
        print(text)
Page().feed(open(sys.argv[1]).read())
";

/// What it prints, on standard output if it succeeds and on standard error if not.
fn report(directory: &Path, trace: &[u8], options: &[&str]) -> Result<String, String> {
    fs::write(directory.join("trace"), trace).unwrap();
    let mut command = Command::new(pgas_command());
    let output = command.args(["report", "trace"]).args(options).current_dir(directory).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

pub fn tests(suite: &mut Suite) {
    suite.add("profiles::a_trace_of_version_1_gives_a_page_in_which_names_stay_text", |sandbox| {
        let directory = sandbox.new_directory();
        assert!(
            report(&directory, TRACE, &[]).unwrap().starts_with("profile of version-1: 3 PEs on 2 nodes, ")
        );
        assert_eq!(report(&directory, TRACE, &["-o", "page.html"]).as_deref(), Ok(""));
        let mut python = Command::new("/usr/bin/python3");
        let output = python.args(["-c", TEXT_OF_PAGE, "page.html"]).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let blame = format!("{FILE}:7, mostly for PE 1 (shmem_barrier_all");
        for part in [REGION, &blame, "PE 2 to PE 0: 2.9 KiB (3000 B)", "Time of each PE", "Message sizes"] {
            assert!(text.contains(part), "{part:?} is not in {text}");
        }
    });
    suite.add("profiles::a_cut_or_foreign_file_is_refused_and_the_old_page_stays", |sandbox| {
        let directory = sandbox.new_directory();
        fs::write(directory.join("page.html"), "old").unwrap();
        let refuse = |trace: &[u8], cause: &str| {
            let error = report(&directory, trace, &["-o", "page.html"]).unwrap_err();
            assert!(error.starts_with("pgas: cannot read trace: ") && error.contains(cause), "{error}");
        };
        (30..TRACE.len())
            .step_by(TRACE.len() / 20)
            .chain([TRACE.len() - 1])
            .for_each(|len| refuse(&TRACE[..len], "cut short"));
        let changed = |at: usize, byte| [&TRACE[..at], &[byte], &TRACE[at + 1..]].concat();
        refuse(&changed(TRACE.len() - 30, !TRACE[TRACE.len() - 30]), "damaged");
        refuse(&changed(26, b'2'), "has version 2");
        refuse(b"", "empty");
        // Perfetto's own format, its JSON, and a length that has no end.
        for foreign in [&TRACE[27..], b"\n{\"traceEvents\": []}", &[b'\n', 255, 255, 255, 255, 255, 255, 127]]
        {
            refuse(foreign, "not a trace that PGAS_TRACE has written");
        }
        assert_eq!(fs::read(directory.join("page.html")).unwrap(), b"old");
        assert!(
            report(&directory, TRACE, &["-o", "./trace"]).unwrap_err().contains("it is the trace itself")
        );
    });
}
