//! The C that goes in each place of the templates.

use crate::table::{Routine, renamed};
use std::collections::BTreeMap;

impl Routine {
    fn signature(&self, name: &str) -> String {
        format!("{}{name}({})", self.result, self.parameters)
    }

    /// What a declaration needs before it.
    fn marks(&self) -> &'static str {
        match self.element.c {
            c if c.contains("_Complex") || c.contains("long long") => "PGAS_SHMEM_EXTENSION ",
            _ if self.name == "shmem_global_exit" => "PGAS_SHMEM_NORETURN ",
            _ => "",
        }
    }
}

/// Declares every routine, with `prefix` before its name.
pub fn declarations(routines: &[Routine], prefix: &str) -> String {
    let mut text = String::new();
    for section in routines.chunk_by(|a, b| a.heading == b.heading) {
        text += &format!("\n/* {} */\n", section[0].heading);
        for routine in section {
            text +=
                &format!("{}{};\n", routine.marks(), routine.signature(&format!("{prefix}{}", routine.name)));
        }
    }
    text
}

/// The routines behind each generic name: one for each distinct type, without and with a context.
fn forms(routines: &[Routine]) -> BTreeMap<&str, [Vec<&Routine>; 2]> {
    let mut forms: BTreeMap<&str, [Vec<&Routine>; 2]> = BTreeMap::new();
    for routine in routines {
        let Some(generic) = &routine.generic else { continue };
        let choices = &mut forms.entry(generic).or_default()[usize::from(routine.has_context)];
        if choices.iter().all(|other| other.element.base != routine.element.base) {
            choices.push(routine);
        }
    }
    for (old, new) in renamed() {
        forms.insert(old, [forms[new][0].clone(), Vec::new()]);
    }
    forms
}

/// The generic forms for C11.
pub fn generics(routines: &[Routine]) -> String {
    let select = |choices: &[&Routine]| {
        let cases =
            choices.iter().map(|routine| format!(", \\\n        {}: {}", routine.element.base, routine.name));
        format!("_Generic(PGAS_SHMEM_ELEMENT(__VA_ARGS__){})", cases.collect::<String>())
    };
    let define = |(name, [plain, on_context]): (&str, [Vec<&Routine>; 2])| {
        let function = match on_context[..] {
            [] => select(&plain),
            _ => format!(
                "PGAS_SHMEM_IF(shmem_ctx_t, {}, \\\n    {}, __VA_ARGS__)",
                select(&on_context),
                select(&plain)
            ),
        };
        format!("\n#define {name}(...) \\\n    {function}(__VA_ARGS__)\n")
    };
    forms(routines).into_iter().map(define).collect()
}

/// The generic forms for C++.
pub fn overloads(routines: &[Routine]) -> String {
    let mut text = String::new();
    for (name, choices) in forms(routines) {
        // A deprecated routine may be one of the overloads already.
        let existing =
            routines.iter().find(|routine| routine.name == name).map(|routine| &routine.parameters);
        for routine in choices.into_iter().flatten().filter(|routine| Some(&routine.parameters) != existing) {
            let arguments: Vec<&str> = routine
                .parameters
                .split(", ")
                .filter_map(|parameter| parameter.rsplit([' ', '*']).next())
                .collect();
            let (marks, signature, arguments) =
                (routine.marks(), routine.signature(name), arguments.join(", "));
            text += &format!("{marks}inline {signature} {{ return {}({arguments}); }}\n", routine.name);
        }
    }
    text
}

/// A string of all names.
pub fn names(routines: &[Routine]) -> String {
    routines.iter().map(|routine| format!("    \"{}\"", routine.name)).collect::<Vec<_>>().join("\n")
}

/// Defines every routine under both of its names.
pub fn definitions(routines: &[Routine]) -> String {
    let (mut text, mut offset) = (String::new(), 0);
    for routine @ Routine { name, element, .. } in routines {
        let (place, deferred) = (offset << 8 | name.len(), name.ends_with("_nbi"));
        let facts = format!("ROUTINE({place:#x}, {}, {}, {deferred}, ", element.size(), element.number);
        let (signature, body) =
            (routine.signature(&format!("p{name}")), routine.body.replace("ROUTINE(", &facts));
        text += &format!("{signature} {{\n{body}}}\n");
        text += &format!("{} __attribute__((weak, alias(\"p{name}\")));\n\n", routine.signature(name));
        offset += name.len();
    }
    text
}
