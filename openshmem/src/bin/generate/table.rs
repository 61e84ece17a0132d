//! Reading `types.txt` and `routines.txt`, which explain their own formats, into a list of all routines.

const ROUTINES: &str = include_str!("../../../api/routines.txt");

/// A row of `types.txt`.
#[derive(Clone, Copy)]
pub struct Type {
    name: &'static str,
    pub c: &'static str,
    /// The C type with any typedef resolved.
    pub base: &'static str,
    pub number: &'static str,
    groups: &'static str,
}

/// For routines that are not repeated for types.
const WORD: Type = Type { name: "", c: "uint64_t", base: "", number: "UNSIGNED", groups: "" };

/// One C function.
pub struct Routine {
    pub heading: &'static str,
    pub result: String,
    pub name: String,
    pub parameters: String,
    pub body: String,
    pub element: Type,
    pub has_context: bool,
    /// The generic form that can stand for it.
    pub generic: Option<String>,
}

/// A routine of `routines.txt`, with nothing filled in.
struct Template {
    heading: &'static str,
    signature: &'static str,
    body: String,
    /// The line with brackets that it comes under.
    repeats: &'static str,
}

impl Type {
    /// The size of an element, in C.
    pub fn size(self) -> String {
        match self.c {
            "void" => (self.name.parse().unwrap_or(8u32) / 8).to_string(),
            c => format!("sizeof({c})"),
        }
    }

    fn is_in(self, groups: &str) -> bool {
        groups.split('&').all(|wanted| self.groups.split(' ').any(|group| group == wanted))
    }
}

fn types() -> Vec<Type> {
    let rows = include_str!("../../../api/types.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    rows.map(|row| match row.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [name, c, base, number, groups] => {
            Type { name, c, base: if base.is_empty() { c } else { base }, number, groups }
        }
        _ => panic!("types.txt: this row does not have five columns: {row}"),
    })
    .collect()
}

fn templates() -> Vec<Template> {
    let (mut templates, mut heading, mut repeats) = (Vec::<Template>::new(), "", "[]");
    for line in ROUTINES.lines() {
        match line.as_bytes() {
            [b'#', b'#', ..] => heading = &line[3..],
            [] | [b'#' | b'=', ..] => {}
            [b'[', ..] => repeats = line,
            [b' ', ..] => templates.last_mut().expect("a body has a signature").body += &format!("{line}\n"),
            _ => templates.push(Template { heading, signature: line, body: String::new(), repeats }),
        }
    }
    templates
}

/// The deprecated generic names, each with the one that replaced it.
pub fn renamed() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROUTINES.lines().filter_map(|line| line.strip_prefix("= ")?.split_once(' '))
}

/// Every routine, in the order of `routines.txt`.
pub fn routines() -> Vec<Routine> {
    let (types, mut routines) = (types(), Vec::new());
    for template in templates() {
        for repeat in template.repeats.trim_matches(['[', ']']).split("] [") {
            let (flags, words): (Vec<&str>, _) =
                repeat.split_whitespace().partition(|word| word.starts_with('+'));
            let (operations, groups): (Vec<&str>, _) = words.into_iter().partition(|word| word.contains('='));
            let operations = if operations.is_empty() { vec!["="] } else { operations };
            let chosen: Vec<Type> = match groups[..] {
                [] => vec![WORD],
                _ => {
                    types.iter().copied().filter(|row| groups.iter().any(|group| row.is_in(group))).collect()
                }
            };
            assert!(!chosen.is_empty(), "routines.txt: no type is in [{repeat}]");
            for operation in operations.iter().filter_map(|operation| operation.split_once('=')) {
                for &has_context in &[false, true][..1 + usize::from(flags.contains(&"+context"))] {
                    let is_generic = flags.contains(&"+generic");
                    routines.extend(
                        chosen.iter().map(|&row| template.fill(row, operation, has_context, is_generic)),
                    );
                }
            }
        }
    }
    routines
}

impl Template {
    fn fill(&self, element: Type, (op, code): (&str, &str), has_context: bool, is_generic: bool) -> Routine {
        let fill = |text: &str| {
            let context = if has_context { "ctx" } else { "SHMEM_CTX_DEFAULT" };
            text.replace("{op}", op)
                .replace("{code}", code)
                .replace("TYPE", element.c)
                .replace("CTX", context)
        };
        let signature = fill(self.signature);
        let (head, parameters) =
            signature.trim_end_matches(')').split_once('(').expect("a signature has parameters");
        let (result, pattern) = head.split_at(head.rfind([' ', '*']).expect("a signature has a result") + 1);
        let name = |context, prefix: &str, suffix| {
            pattern.replace("{ctx}", context).replace("{type}", prefix).replace("{bits}", suffix)
        };
        let (context, is_typed) = (if has_context { "ctx_" } else { "" }, element.c != "void");
        Routine {
            heading: self.heading,
            result: result.to_owned(),
            name: if is_typed {
                name(context, &format!("{}_", element.name), "")
            } else {
                name(context, "", element.name)
            },
            parameters: match (has_context, parameters) {
                (false, _) => parameters.to_owned(),
                (true, "void") => "shmem_ctx_t ctx".to_owned(),
                (true, _) => format!("shmem_ctx_t ctx, {parameters}"),
            },
            body: fill(&self.body),
            element,
            has_context,
            generic: (is_generic && is_typed).then(|| name("", "", "")),
        }
    }
}
