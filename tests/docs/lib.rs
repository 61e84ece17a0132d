//! A module for each page of the manual, whose doctests are the page's `rust` blocks: `cargo test -p pgas-test-docs`.
//!
//! `releases` has a page of the programs of each release. A test's name gives the page and the line.
#![cfg(doctest)]

include!(concat!(env!("OUT_DIR"), "/pages.rs"));
