//! The text and the span of each error that a macro writes. After changing one, run this with `TRYBUILD=overwrite`.

#[test]
fn each_macro_says_how_to_fix_its_misuse() {
    trybuild::TestCases::new().compile_fail("misuse.rs");
}
