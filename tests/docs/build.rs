//! Finds the pages, so that a new one is tested without being listed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The page with every line blanked but its `rust` blocks. Rustdoc would take an indented or unlabelled one for Rust.
fn rust_blocks(page: &str) -> String {
    let (mut kept, mut indent) = (String::new(), None);
    for line in page.lines() {
        let text = line.trim_start();
        if text.starts_with("```rust") {
            indent = Some(line.len() - text.len());
        }
        kept += indent.and_then(|indent| line.get(indent..)).unwrap_or_default();
        kept.push('\n');
        if text.trim_end() == "```" {
            indent = None;
        }
    }
    kept
}

fn main() -> io::Result<()> {
    let paths @ [readme, docs, releases] = ["../../README.md", "../../docs", "releases"].map(Path::new);
    paths.iter().for_each(|path| println!("cargo::rerun-if-changed={}", path.display()));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let entries = docs.read_dir()?.chain(releases.read_dir()?);
    let mut pages = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    pages.push(readme.into());

    let mut modules = String::new();
    for page in pages.iter().filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let name = page.file_name().expect("it has an extension").to_string_lossy();
        fs::write(out.join(&*name), rust_blocks(&fs::read_to_string(page)?))?;
        let module = name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        modules += &format!("#[doc = include_str!({name:?})]\nmod page_{module} {{}}\n");
    }
    fs::write(out.join("pages.rs"), modules)
}
