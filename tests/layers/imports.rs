//! Which top-level modules of a crate use which.
//!
//! A module can name another only by a path that starts with `crate` or `super`. So this reads tokens and not syntax
//! trees, which finds such paths inside macros too. Comments are no tokens, and doc comments are strings. An inherent
//! `impl` of another module's type has to name that type, and so counts as a use of that module.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use syn::{Item, UseTree};

/// Gives the text of a file, if there is one.
pub type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// The top-level modules of a crate, and their uses of each other.
pub struct Imports {
    pub modules: BTreeSet<String>,
    pub uses: Vec<Use>,
}

pub struct Use {
    /// The file and the line.
    pub place: String,
    pub user: String,
    /// `None` for the root itself, or for an item that the root defines.
    pub used: Option<String>,
}

impl Imports {
    /// Reads the library whose `lib.rs` is in `directory`.
    pub fn read(directory: &Path, read: Read<'_>) -> Self {
        let file = directory.join("lib.rs");
        let text = read(&file).expect("a library has a lib.rs");
        let mut scanner =
            Scanner { directory, read, modules: BTreeSet::new(), origins: BTreeMap::new(), uses: Vec::new() };
        for item in syn::parse_file(&text).unwrap().items {
            if let Item::Use(item) = item {
                record_origins(&item.tree, None, &mut scanner.origins);
            }
        }
        scanner.scan(&file, &[], text.parse().unwrap());

        let Scanner { modules, origins, mut uses, .. } = scanner;
        uses.retain_mut(|Use { user, used, .. }| {
            let Some(name) = used.take() else { return true };
            *used = if modules.contains(&name) { Some(name) } else { origins.get(&name).cloned() };
            // The root may also re-export from another crate.
            used.as_ref().is_none_or(|used| used != user && modules.contains(used))
        });
        Self { modules, uses }
    }
}

/// For each name that `tree` brings into the root, records the first segment of its path.
fn record_origins(tree: &UseTree, first: Option<&Ident>, origins: &mut BTreeMap<String, String>) {
    let mut record = |name: &Ident, original: &Ident| {
        origins.insert(name.to_string(), first.unwrap_or(original).to_string());
    };
    match tree {
        UseTree::Name(name) => record(&name.ident, &name.ident),
        UseTree::Rename(name) => record(&name.rename, &name.ident),
        UseTree::Glob(_) => {}
        UseTree::Group(group) => group.items.iter().for_each(|tree| record_origins(tree, first, origins)),
        UseTree::Path(path) => {
            let segment = Some(&path.ident).filter(|&ident| ident != "crate" && ident != "self");
            record_origins(&path.tree, first.or(segment), origins);
        }
    }
}

struct Scanner<'a> {
    directory: &'a Path,
    read: Read<'a>,
    modules: BTreeSet<String>,
    /// Where each other name of the root comes from.
    origins: BTreeMap<String, String>,
    /// Here `used` is a name of the root, which need not be a module yet.
    uses: Vec<Use>,
}

impl Scanner<'_> {
    /// Reads tokens of `file` that belong to the module at `path`.
    fn scan(&mut self, file: &Path, path: &[String], tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let (mut rest, mut is_exported) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            rest = after;
            match (first.to_string().as_str(), after) {
                ("mod", [TokenTree::Ident(name), body, after @ ..]) => {
                    self.scan_module(file, &[path, &[name.to_string()]].concat(), body);
                    rest = after;
                }
                ("[macro_export]", _) => is_exported = true,
                ("macro_rules", [_, name, ..]) if is_exported => {
                    self.origins.extend(path.first().map(|module| (name.to_string(), module.clone())));
                    is_exported = false;
                }
                (start @ ("crate" | "super"), _) if !path.is_empty() => {
                    let (depth, mut names) = (if start == "crate" { 0 } else { path.len() - 1 }, Vec::new());
                    rest = follow(depth, after, &mut names);
                    let place = format!("{}:{}", file.display(), first.span().start().line);
                    let to_use = |used| Use { place: place.clone(), user: path[0].clone(), used };
                    self.uses.extend(names.into_iter().map(to_use));
                }
                _ => {
                    if let TokenTree::Group(group) = first {
                        self.scan(file, path, group.stream());
                    }
                }
            }
        }
    }

    /// `body` is the module's block, or the semicolon that stands for its file.
    fn scan_module(&mut self, file: &Path, path: &[String], body: &TokenTree) {
        self.modules.insert(path[0].clone());
        if let TokenTree::Group(block) = body {
            return self.scan(file, path, block.stream());
        }
        let stem = self.directory.join(path.join("/"));
        let (file, text) = [stem.with_extension("rs"), stem.join("mod.rs")]
            .into_iter()
            .find_map(|file| (self.read)(&file).map(|text| (file, text)))
            .unwrap_or_else(|| panic!("the module {} has no file in the usual places", stem.display()));
        self.scan(&file, path, text.parse().unwrap());
    }
}

/// Follows a path that has reached a module `depth` levels below the root, and goes on with `tokens`. Collects the names
/// that it takes from the root, with `None` for the whole root. Gives the tokens that it has not read.
fn follow<'a>(depth: usize, tokens: &'a [TokenTree], names: &mut Vec<Option<String>>) -> &'a [TokenTree] {
    match tokens {
        [first, second, rest @ ..] if is(first, ":") && is(second, ":") => segment(depth, rest, names),
        [first, rest @ ..] if is(first, "as") && depth == 0 => {
            names.push(None);
            rest
        }
        _ => tokens,
    }
}

/// As `follow`, just after a `::`.
fn segment<'a>(depth: usize, tokens: &'a [TokenTree], names: &mut Vec<Option<String>>) -> &'a [TokenTree] {
    let [first, rest @ ..] = tokens else { return tokens };
    match first {
        TokenTree::Ident(name) if name == "super" => return follow(depth - 1, rest, names),
        TokenTree::Ident(name) if name == "self" => return follow(depth, rest, names),
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            let inside: Vec<TokenTree> = group.stream().into_iter().collect();
            for branch in inside.split(|token| is(token, ",")) {
                segment(depth, branch, names);
            }
        }
        TokenTree::Ident(name) if depth == 0 => names.push(Some(name.to_string())),
        _ if depth == 0 => names.push(None),
        _ => {}
    }
    rest
}

fn is(token: &TokenTree, text: &str) -> bool {
    token.to_string() == text
}
