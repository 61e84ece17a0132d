//! What a scalar put or get on a node compiles to. `--nocapture` shows the instructions.
#![cfg(target_arch = "x86_64")]

use crate::compiler::{OUT, rustc};

#[test]
fn a_scalar_access_has_no_call_lock_thread_local_or_division() {
    let mut compile = rustc("tests/arrays/inlining/scalars.rs", "lib");
    assert!(compile.args(["--emit=asm", "-Copt-level=3"]).status().unwrap().success());
    let assembly = std::fs::read_to_string(format!("{OUT}/scalars.s")).unwrap();
    for name in ["put_by_pair", "put_by_index", "get_by_pair", "get_by_index", "get_by_pointer"] {
        // Panics and the network are cold, so they come after the first return.
        let (_, function) = assembly.split_once(&format!("\n{name}:\n")).unwrap();
        let (hot, _) = function.split_once("\tretq").unwrap();
        let lines: Vec<&str> = hot.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect();
        println!("{name}, {} instructions:\n{}\n", lines.len(), lines.join("\n"));
        for banned in ["call", "jmp", "lock", "xchg", "fence", "%fs:", "TLS", "div"] {
            assert!(!lines.iter().any(|line| line.contains(banned)), "{name} has {banned}");
        }
    }
}
