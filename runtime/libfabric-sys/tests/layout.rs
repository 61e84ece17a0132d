//! The declarations agree with the installed C headers.

use pgas_libfabric_sys::*;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

/// Whether the C compiler accepts `checks` after libfabric's headers, and what it said.
fn compile(checks: &str) -> (bool, String) {
    let headers = ["fabric", "fi_atomic", "fi_cm", "fi_domain", "fi_endpoint", "fi_eq", "fi_rma"];
    let source = headers.map(|header| format!("#include <rdma/{header}.h>\n")).concat() + checks;
    let mut cc = Command::new("cc")
        .args(["-fsyntax-only", "-w", "-xc", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = cc.wait_with_output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
fn fields_and_constants_match_the_headers() {
    if !compile("").0 && std::env::var_os("PGAS_TEST_STRICT").is_none() {
        return eprintln!("skipped: libfabric's headers are not installed");
    }
    let mut facts: Vec<String> =
        CONSTANTS.iter().map(|(name, value)| format!("{name} == {value}ull")).collect();
    for Field { of, name, offset, size } in DATA_FIELDS.iter().chain(OBJECT_FIELDS) {
        let name = name.trim_start_matches("r#");
        facts.push(format!("offsetof(struct {of}, {name}) == {offset}"));
        facts.push(format!("sizeof(((struct {of} *)0)->{name}) == {size}"));
    }
    // The library reads or writes these whole, in memory of ours.
    macro_rules! whole {
        ($($name:ident)*) => { $(facts.push(format!("sizeof(struct {}) == {}", stringify!($name), size_of::<$name>()));)* };
    }
    whole!(fi_av_attr fi_cq_attr fi_atomic_attr fi_context2 fi_msg fi_msg_rma fi_msg_atomic fi_cq_msg_entry);

    let mut checks = String::new();
    for fact in facts {
        writeln!(checks, "_Static_assert({fact}, \"{fact}\");").unwrap();
    }
    let (agrees, complaints) = compile(&checks);
    assert!(agrees, "{complaints}");
}
