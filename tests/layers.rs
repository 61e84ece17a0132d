//! The modules of each crate import only downward, in the layers that `docs/architecture.md` lists.

mod layers {
    pub mod imports;
    pub mod table;
}

use layers::imports::Imports;
use layers::table::Table;
use std::fs;
use std::path::Path;

fn check(name: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let table = Table::of(name, &fs::read_to_string(root.join("docs/architecture.md")).unwrap());
    let imports =
        Imports::read(&Path::new(name).join("src"), &|file| fs::read_to_string(root.join(file)).ok());
    let faults = table.faults(&imports);
    assert!(faults.is_empty(), "`{name}` departs from docs/architecture.md:\n{}", faults.join("\n"));
}

#[test]
fn the_runtime_keeps_to_its_layers() {
    check("runtime");
}

#[test]
fn the_collectives_keep_to_their_layers() {
    check("collectives");
}

#[test]
fn the_grids_keep_to_their_layers() {
    check("grid");
}

#[test]
fn remote_keeps_to_its_layers() {
    check("remote");
}

#[test]
fn openshmem_keeps_to_its_layers() {
    check("openshmem");
}

const PAGE: &str = "
## Layers
### `other`
| Modules | Job |
|---|---|
| `low` | It belongs to another crate. |
### `sample`
| Modules | Job |
|---|---|
| `high` | It may use `low`. |
| `left`, `middle`, `right` | They share a layer. |
| `low` | It uses nothing. |
## Tests
| `high` | It belongs to another section. |
";

/// The faults of a crate that keeps to `PAGE`, once each of `additions` is appended to its file.
fn faults_with(additions: &[(&str, &str)]) -> Vec<String> {
    let files = [
        (
            "lib.rs",
            "mod high; mod left; mod middle; mod right; mod low; pub use high::{Top, a::B as Renamed};",
        ),
        ("high.rs", "use crate::{left::L, low::inner::I}; #[macro_export] macro_rules! shout { () => {} }"),
        ("left.rs", "use crate::middle::M;"),
        ("middle.rs", "use super::right::R;"),
        ("right.rs", "use crate::low::*;"),
        ("low/mod.rs", "pub(crate) mod inner;"),
        ("low/inner.rs", "pub(super) struct I;"),
    ];
    let read = |path: &Path| {
        let parts = files.iter().chain(additions).filter(|(name, _)| Path::new(name) == path);
        parts.map(|(_, text)| text.to_string()).reduce(|text, more| format!("{text}\n{more}"))
    };
    Table::of("sample", PAGE).faults(&Imports::read(Path::new(""), &read))
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let cases = [
        ("low/mod.rs", "use crate::high::Top;"),
        ("low/mod.rs", "use crate::{low::inner, high::{self, Top}};"),
        ("low/mod.rs", "use {crate::{{high}}, std::fmt};"),
        ("low/mod.rs", "use super::high;"),
        ("low/mod.rs", "use crate::Top;"),
        ("low/mod.rs", "use crate::Renamed as Other;"),
        ("low/mod.rs", "fn f() { let _: Vec<crate::high::Top>; }"),
        ("low/mod.rs", "fn f() { assert!(crate::high::g()); }"),
        ("low/mod.rs", "fn f() { crate::shout!(); }"),
        ("low/mod.rs", "macro_rules! m { () => { $crate::Top::new() }; }"),
        ("low/mod.rs", "impl<T> crate::Top<T> { fn f() {} }"),
        ("low/mod.rs", "use crate::Top; impl Top { fn f() {} }"),
        ("low/mod.rs", "mod nested { use super::super::high; }"),
        ("low/inner.rs", "use super::super::Top;"),
        ("low/inner.rs", "use self::super::{I, super::high};"),
    ];
    for (file, text) in cases {
        let expected = format!("{file}:2: `low` uses `high`, which is in a layer above it");
        assert_eq!(faults_with(&[(file, text)]), [expected], "{text}");
    }
}

#[test]
fn comments_strings_and_paths_within_a_module_are_no_imports() {
    let text = r#"
        /// See [`crate::high::Top`].
        // use crate::high;
        /* use crate::high; */
        const TEXT: &str = "crate::high";
        use super::{high, Top};
        use other::high::Top;
        pub(in crate::low) fn f() {}
        mod nested { use super::super::*; }
    "#;
    assert_eq!(faults_with(&[("low/inner.rs", text)]), [""; 0]);
}

#[test]
fn a_cycle_within_a_layer_is_found() {
    let cycle = [
        "modules of one layer use each other in a cycle:",
        "  left.rs:1: `left` uses `middle`",
        "  middle.rs:1: `middle` uses `right`",
        "  right.rs:2: `right` uses `left`",
    ];
    assert_eq!(faults_with(&[("right.rs", "use crate::left::L;")]), [cycle.join("\n")]);
}

#[test]
fn the_table_must_list_exactly_the_modules() {
    assert_eq!(faults_with(&[("lib.rs", "mod new;"), ("new.rs", "")]), ["`new` is in no layer"]);
    let read = |_: &Path| Some("mod high {} mod left {} mod right {} mod low {}".to_owned());
    let faults = Table::of("sample", PAGE).faults(&Imports::read(Path::new(""), &read));
    assert_eq!(faults, ["`middle` is in a layer, but is no module"]);
}

#[test]
fn a_path_that_could_hide_an_import_is_refused() {
    for text in ["use crate::*;", "use crate as root;", "use super::{self as root};", "use crate::Unknown;"] {
        let expected =
            "low/mod.rs:2: `low` uses the crate's root: name a module, or what the root re-exports";
        assert_eq!(faults_with(&[("low/mod.rs", text)]), [expected], "{text}");
    }
}
