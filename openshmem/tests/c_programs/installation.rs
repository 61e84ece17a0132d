//! The headers, the libraries and the commands.

use crate::prefix::{PREFIX, build, fail, installed, job, limited, source, succeed};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

/// The functions that a header declares, as the compiler sees it.
fn declared(header: &str) -> BTreeSet<String> {
    let path = PREFIX.join("include").join(header);
    let text = succeed(installed("oshcc").args(["-std=c99", "-E", "-P"]).arg(path));
    let heads = text.lines().filter(|line| line.ends_with(");") && !line.contains("typedef"));
    let name = |line: &str| Some(line.rsplit_once('(')?.0.rsplit([' ', '*']).next()?.to_owned());
    heads.filter_map(name).filter(|name| !name.starts_with("__") && !name.is_empty()).collect()
}

#[test]
fn every_name_in_the_headers_links_and_no_other_is_exported() {
    let (plain, all) = (declared("shmem.h"), declared("pshmem.h"));
    assert!(plain.len() > 1500 && plain.iter().all(|name| all.contains(&format!("p{name}"))));
    let all = &all | &declared("shmemx.h");
    let table: String = all.iter().map(|name| format!("(void (*)(void)){name},\n")).collect();
    let text = format!(
        "#include <mpp/pshmem.h>\n#include <shmemx.h>\nvoid (*all[])(void) = {{{table}}};\nint main(void) {{ return !all[0]; }}\n"
    );
    let (file, program) = (PREFIX.join("names.c"), PREFIX.join("names"));
    fs::write(&file, text).unwrap();
    for flags in [&[][..], &["-static-libshmem"]] {
        succeed(installed("oshcc").arg(&file).arg("-o").arg(&program).args(flags));
        succeed(&mut limited(&program));
    }
    // The last is for the code that `--check-races` links in.
    assert_eq!(exported(), &all | &BTreeSet::from(["pgas_shmem_check_races".into()]));
}

fn exported() -> BTreeSet<String> {
    let symbols =
        succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(PREFIX.join("lib/libshmem.so")));
    symbols.lines().map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

/// The list leaves out each name's `p` form, which the test above demands.
#[test]
fn every_released_symbol_is_still_exported() {
    let exported = exported();
    let released = include_str!("released-symbols.txt").split_whitespace();
    assert_eq!(released.filter(|name| !exported.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_headers_are_clean_in_every_standard() {
    let strict = [
        "-fsyntax-only",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-include",
        "mpp/shmemx.h",
        "-include",
        "pshmem.h",
    ];
    for standard in ["c89", "c99", "c11", "c++98", "c++17"] {
        let (compiler, language) = if standard.contains("++") { ("oshc++", "c++") } else { ("oshcc", "c") };
        succeed(installed(compiler).arg(format!("-std={standard}")).args(strict).args([
            "-Wno-long-long",
            "-x",
            language,
            "/dev/null",
        ]));
    }
}

#[test]
fn globals_are_symmetric_and_a_child_has_its_own_however_the_program_is_linked() {
    let mut ways: Vec<&[&str]> =
        vec![&["-fPIE", "-pie"], &["-fno-PIE", "-no-pie", "-Wl,-z,norelro"], &["-static-libshmem", "-O2"]];
    if cfg!(target_arch = "x86_64") {
        ways.push(&["-mcmodel=medium"]);
    }
    for (index, flags) in ways.into_iter().enumerate() {
        let program = build("oshcc", &format!("globals-{index}"), &["globals.c"], flags);
        for nodes in [1, 3] {
            assert_eq!(succeed(&mut job(&program, 3, nodes)), "verified\n");
        }
    }
}

#[test]
fn cpp_has_the_generic_forms_and_may_free_in_destructors() {
    let program = build("oshc++", "overloads", &["overloads.cpp"], &["-std=c++11"]);
    assert_eq!(succeed(&mut job(&program, 3, 1)), "verified\n");
}

#[test]
fn a_profiler_replaces_routines_in_both_libraries() {
    for flags in [&[][..], &["-static-libshmem"]] {
        let program = build("oshcc", "profiler", &["profiler.c"], flags);
        assert_eq!(succeed(&mut job(&program, 2, 1)), "verified\n");
    }
}

#[test]
fn pkg_config_gives_all_that_a_build_needs() {
    // It is reached by a plain name, because the shell would split what pkg-config prints.
    let plain = PREFIX.with_file_name("openshmem-by-pkg-config");
    let _ = fs::remove_file(&plain);
    std::os::unix::fs::symlink(&*PREFIX, &plain).unwrap();
    let script = r#"eval "cc \"\$0\" $(pkg-config --cflags --libs shmem) -o \"\$1\"""#;
    let program = PREFIX.join("by-pkg-config");
    let mut command = Command::new("sh");
    succeed(
        command
            .args(["-c", script])
            .arg(source("profiler.c"))
            .arg(&program)
            .env("PKG_CONFIG_PATH", plain.join("lib/pkgconfig")),
    );
    assert_eq!(succeed(&mut job(&program, 2, 1)), "verified\n");
}

#[test]
fn oshcc_links_only_when_the_compiler_would() {
    fail(installed("oshcc").arg("-v"), 0, &["version"]);
    assert!(!succeed(installed("oshcc").args(["--showme", "-c", "a.c"])).contains("-lshmem"));
    assert!(succeed(installed("oshc++").args(["--showme", "a.o"])).contains("-lshmem"));
    fail(installed("oshcc").args(["-static", "a.c"]), 1, &["-static-libshmem"]);
}

#[test]
fn oshrun_takes_the_usual_options_and_names_a_bad_one() {
    let oshrun = |options: &str| {
        let mut command = limited(PREFIX.join("bin/oshrun"));
        command.args(options.split_whitespace());
        command
    };
    assert_eq!(succeed(&mut oshrun("-n 2 -x WORD=a=b printenv WORD")), "a=b\na=b\n");
    assert_eq!(succeed(&mut oshrun("--oversubscribe -np 3 echo -n x")), "xxx");
    assert_eq!(succeed(&mut oshrun("--np=2 -- echo")), "\n\n");
    fail(&mut oshrun("-np two true"), 2, &["-np takes a whole number", "\"two\""]);
    fail(&mut oshrun("-n 2"), 2, &["no program is named"]);
    fail(&mut oshrun("--host a true"), 2, &["there is no option --host"]);
}
