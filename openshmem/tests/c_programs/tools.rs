//! valgrind and the sanitizers find nothing in a correct program, and still find its own mistakes.

use crate::launching::under_open_mpi;
use crate::prefix::{build, fail, job, succeed};
use std::path::Path;

#[test]
fn valgrind_finds_nothing() {
    let program = build("oshcc", "tools", &["tools.c"], &["-g"]);
    let options =
        "-q --error-exitcode=9 --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite";
    for nodes in [1, 2] {
        assert_eq!(
            succeed(job(Path::new("valgrind"), 2, nodes).args(options.split(' ')).arg(&program)),
            "verified\n"
        );
    }
}

#[test]
fn the_sanitizers_find_nothing_but_the_programs_mistakes() {
    for sanitizer in ["address,undefined", "thread"] {
        let program = build("oshcc", sanitizer, &["tools.c"], &[&format!("-fsanitize={sanitizer}")]);
        for mut command in [job(&program, 2, 1), job(&program, 2, 2), under_open_mpi(&program)] {
            assert_eq!(succeed(&mut command), "verified\n");
        }
        if sanitizer != "thread" {
            fail(job(&program, 2, 1).arg("overrun"), 1, &["global-buffer-overflow"]);
        }
    }
}
