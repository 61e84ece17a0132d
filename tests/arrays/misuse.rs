//! Programs that must not compile.
//!
//! The compiler's wording changes from release to release, so only an error's line, its code and any text of ours are
//! compared. The errors that a macro writes whole are pinned by trybuild, in `tests/syntax`.

use crate::compiler::{rustc, rustc_in};

#[test]
fn what_is_not_plain_data_is_no_element() {
    assert_fails_as_marked("elements.rs");
}

/// Before the 2024 edition, a value of type `!` is taken for a `()` wherever its type is left open.
#[test]
fn a_field_of_the_never_type_is_not_plain_data() {
    assert_fails_as_marked_in("2021", "never.rs");
}

#[test]
fn a_call_that_makes_no_sense_is_a_type_error() {
    assert_fails_as_marked("calls.rs");
}

#[test]
fn no_view_or_buffer_outlives_its_phase_or_scope() {
    assert_fails_as_marked("borrows.rs");
}

#[test]
fn another_macro_cannot_slip_a_field_past_the_derive() {
    let mut compile = rustc("tests/arrays/misuse/rewriter.rs", "proc-macro");
    assert!(compile.status().unwrap().success());
    assert_fails_as_marked("rewritten.rs");
}

#[test]
fn the_macros_hidden_items_give_no_way_round_the_phases() {
    assert_fails_as_marked("hidden.rs");
}

fn assert_fails_as_marked(name: &str) {
    assert_fails_as_marked_in("2024", name);
}

/// A line that ends in `//~ CODE text` must get an error with that code and that text. No other line may get any.
fn assert_fails_as_marked_in(edition: &str, name: &str) {
    let file = format!("tests/arrays/misuse/{name}");
    let output =
        rustc_in(edition, &file, "lib").args(["--emit=metadata", "--error-format=short"]).output().unwrap();
    let (errors, source) =
        (String::from_utf8(output.stderr).unwrap(), std::fs::read_to_string(&file).unwrap());
    assert!(!output.status.success(), "{file} compiles");
    for (line, number) in source.lines().zip(1..) {
        let mut here = errors.lines().filter(|error| error.starts_with(&format!("{file}:{number}:")));
        let as_marked = match line.split_once("//~ ").map(|(_, mark)| mark.split_at(5)) {
            Some((code, text)) => here.any(|error| error.contains(code) && error.contains(text.trim())),
            None => here.next().is_none(),
        };
        assert!(as_marked, "line {number} is not as marked:\n{line}\n\n{errors}");
    }
}
