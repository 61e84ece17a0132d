//! The C that goes in each place of the templates.

use crate::table::{Routine, renamed};
use std::collections::BTreeMap;

impl Routine {
    fn signature(&self, name: &str) -> String {
        format!("{}{name}({})", self.result, self.parameters)
    }

    /// The type and the name of each parameter.
    fn each_parameter(&self) -> impl Iterator<Item = (&str, &str)> {
        let split = |parameter: &str| parameter.rfind([' ', '*']).map_or(0, |last| last + 1);
        self.parameters.split(", ").map(move |parameter| parameter.split_at(split(parameter)))
    }

    /// The C++ type that has the layout of its elements, if those are complex.
    fn std_complex(&self) -> Option<String> {
        Some(format!("std::complex<{}>", self.element.c.strip_suffix(" _Complex")?))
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
            let arguments: Vec<&str> = routine.each_parameter().map(|(_, name)| name).collect();
            let (marks, signature, arguments) =
                (routine.marks(), routine.signature(name), arguments.join(", "));
            text += &format!(
                "{marks}PGAS_SHMEM_INLINE {signature} {{ return {}({arguments}); }}\n",
                routine.name
            );
            if let Some(complex) = routine.std_complex() {
                let signature = signature.replace(routine.element.c, &complex);
                text +=
                    &format!("PGAS_SHMEM_INLINE {signature} {{ return {}({arguments}); }}\n", routine.name);
            }
        }
    }
    text
}

/// Overloads on `std::complex` of the typed routines, with `prefix` before their names. Each is a template in the type
/// of `dest`, so that a call with null pointers still means the C routine.
pub fn complex_overloads(routines: &[Routine], prefix: &str) -> String {
    let overload = |routine: &Routine| {
        let (complex, c, name) =
            (routine.std_complex()?, routine.element.c, format!("{prefix}{}", routine.name));
        let signature = routine.signature(&name).replacen(c, "std::complex<T>", 1).replace(c, &complex);
        let convert = |(kind, name): (&str, &str)| match kind.contains(c) {
            // The inner cast refuses a `dest` of the other precision.
            true => format!("reinterpret_cast<{kind}>(static_cast<{}>({name}))", kind.replace(c, &complex)),
            false => name.to_owned(),
        };
        let arguments = routine.each_parameter().map(convert).collect::<Vec<_>>().join(", ");
        Some(format!(
            "{}template <typename T> PGAS_SHMEM_INLINE {signature} {{ return ::{name}({arguments}); }}\n",
            routine.marks()
        ))
    };
    format!("namespace std {{\n{}}}\n", routines.iter().filter_map(overload).collect::<String>())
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
        let arguments = || routine.each_parameter().filter(|(kind, _)| !kind.is_empty());
        let [save, restore]: [String; 2] =
            ["SAVE", "RESTORE"].map(|step| arguments().map(|(_, name)| format!("{step}({name})")).collect());
        text += &format!("{signature} {{\n    ENTER({facts}0), {save}, {restore})\n{body}}}\n");
        text += &format!("{} __attribute__((weak, alias(\"p{name}\")));\n\n", routine.signature(name));
        offset += name.len();
    }
    text
}
