//! A kill and a full disk at each system call of a save. The victim is this test again, with `faults.c` preloaded.

use super::checkpoints::State;
use super::numpy::python;
use super::{HERE, Scratch, expect_error, list, simulate};
use pgas::grid::files::{Checkpoints, Npy};
use pgas::prelude::*;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const TEST: &str = "files::faults::no_fault_in_a_save_loses_the_previous_state";

/// Saves `step` as the only checkpoint that is kept, and then as a file. It says which of the two have returned.
fn save(world: &mut Team, directory: &Path, step: u32) {
    let report = |world: &mut Team, result: pgas::Result<()>, what: &str| match result {
        Ok(()) => println!("\nsaved the {what}"),
        Err(_) => expect_error(world, result, &[directory.to_str().unwrap(), "No space left on device"]),
    };
    let result = State::save(world, &mut Checkpoints::new(directory).keep(1).request_size(100), step);
    report(world, result, "checkpoint");
    let field = State::new(world, step).field;
    let result = Npy::new(directory.join("field.npy")).request_size(100).save(world, &field);
    report(world, result, "file");
}

/// The words that run the victim in `directory`, which is reset to step 1.
fn victim(library: &Path, directory: &Path, fault: &str, step: usize) -> Vec<String> {
    let _ = fs::remove_dir_all(directory);
    simulate(1, 0, &|world| save(world, directory, 1));
    let (library, directory, program) =
        (library.display(), directory.display(), std::env::current_exe().unwrap());
    let settings = [
        format!("LD_PRELOAD={library}"),
        format!("FAULT_UNDER={directory}"),
        format!("FAULT={fault}"),
        format!("FAULT_STEP={step}"),
    ];
    let command = [program.to_str().unwrap(), TEST, "--exact", "--nocapture"];
    [&["env".into()], &settings[..], &command.map(String::from)].concat()
}

/// The checkpoint and the file must each be wholly old or wholly new, and new if the victim was told so.
fn check_survivors(directory: &Path, printed: &str) {
    simulate(2, 0, &|world| {
        let checkpoint = Checkpoints::new(directory).newest(world).unwrap().expect("there is a checkpoint");
        assert!(checkpoint.skipped().is_empty());
        let step = State::restore(world, &checkpoint);
        assert!(step == 2 || (step == 1 && !printed.contains("saved the checkpoint")), "{printed}");

        let [mut found, old, new] = [0, 1, 2].map(|step| State::new(world, step).field);
        Npy::new(directory.join("field.npy")).load(world, &mut found).unwrap();
        let is =
            [old, new].map(|expected| world.all_reduce(u8::from(found.local() == expected.local()), u8::min));
        assert!(is[1] == 1 || (is[0] == 1 && !printed.contains("saved the file")), "{printed}");
        State::save(world, &mut Checkpoints::new(directory).keep(1), 3).unwrap();
    });
    let directories = list(directory).into_iter().filter(|name| directory.join(name).is_dir());
    assert_eq!(directories.count(), 1, "the next save has not cleared up");
}

/// What a power cut needs: all is synced before it is renamed, and a new name is before anything else is given up.
fn check_order(steps: &[(&str, &Path)]) {
    let mut unsynced: Vec<&Path> = Vec::new();
    for &(call, path) in steps {
        match call {
            "write" | "resize" => unsynced.push(path),
            "sync" => unsynced.retain(|&other| other != path),
            "rename" | "create" | "mkdir" => {
                assert!(
                    !unsynced.iter().any(|other| other.starts_with(path)),
                    "{unsynced:?} at {call} {path:?}"
                );
                let is_old = path.ends_with("checkpoint-000001");
                assert!(!is_old || unsynced.is_empty(), "{unsynced:?} when the old checkpoint goes");
                unsynced.extend(path.parent().filter(|_| !is_old));
            }
            _ => {}
        }
    }
    assert!(unsynced.is_empty(), "{unsynced:?} at the end");
}

#[test]
fn no_fault_in_a_save_loses_the_previous_state() {
    if let Some(directory) = std::env::var_os("FAULT_UNDER") {
        return simulate(3, 0, &|world| save(world, directory.as_ref(), 2));
    }
    let scratch = Scratch::new("faults");
    let (library, directory) =
        (PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("faults.so"), scratch.0.join("a"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", &format!("{HERE}/faults.c"), "-ldl", "-o"]).arg(&library);
    assert!(compiler.status().unwrap().success());
    let run = |fault: &str, step: usize| {
        let words = victim(&library, &directory, fault, step);
        let output = Command::new("timeout").arg("60").args(words).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let ended_so =
            if fault == "kill" { output.status.signal() == Some(9) } else { output.status.success() };
        assert!(ended_so, "{fault} at {step}: {}\n{printed}{}", output.status, output.stderr.escape_ascii());
        if fault == "full" {
            assert!(
                list(&directory).iter().all(|name| !name.starts_with('.')),
                "a draft is left:\n{printed}"
            );
        }
        check_survivors(&directory, &printed);
        printed
    };

    let printed = run("none", 0);
    let calls = printed.lines().filter_map(|line| line.strip_prefix("step ")?.split_once(' '));
    let steps: Vec<(&str, &Path)> = calls.map(|(call, path)| (call, path.as_ref())).collect();
    for call in ["mkdir", "create", "resize", "write", "sync", "rename", "remove"] {
        assert!(steps.iter().any(|step| step.0 == call), "no {call} was seen:\n{printed}");
    }
    check_order(&steps);
    for step in 0..steps.len() {
        run("kill", step);
        assert!(!run("full", step).contains("saved the file"));
    }

    let words = victim(&library, &directory, "slow", 0);
    let spawn = ["-c", "import pty, sys; pty.spawn(sys.argv[1:], stdin_read=lambda _: b'')"];
    let words: Vec<_> =
        spawn.into_iter().chain(words.iter().map(String::as_str)).map(AsRef::as_ref).collect();
    let shown = python(&words);
    assert!(shown.contains("#] 100%  saving field.npy, 368 B"), "a terminal shows no progress:\n{shown}");
}
