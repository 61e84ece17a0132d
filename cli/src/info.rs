//! `pgas info`.

use pgas_runtime::support::{Launcher, Settings, VARIABLES, survey};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

fn either(result: pgas::Result<impl Display>) -> String {
    result.map_or_else(|error| error.to_string(), |value| value.to_string())
}

pub fn show() -> ExitCode {
    let settings = match Settings::from_env() {
        Ok(settings) => settings,
        Err(error) => return crate::fail(error),
    };
    settings.warn_of_unknown();
    let mut lines = vec![
        format!("pgas {}", env!("CARGO_PKG_VERSION")),
        format!("launcher: {}", either(Launcher::detect())),
    ];
    match survey(&settings) {
        Ok(survey) => {
            lines.push(format!("libfabric: {}", survey.version));
            lines.extend(survey.providers.iter().map(|provider| format!("  provider: {provider}")));
            for (hosts, choice) in [("one host", survey.one_host), ("several hosts", survey.several_hosts)] {
                let facts = choice.as_ref().map_or(Vec::new(), |choice| choice.facts.clone());
                lines.push(format!("  on {hosts}: {}", either(choice.map(|choice| choice.summary))));
                lines.extend(facts.iter().map(|(subject, fact)| format!("    {subject:16} {fact}")));
            }
        }
        Err(error) => lines.push(format!("libfabric: none. Jobs on one node work, but {error}")),
    }
    lines.push("settings:".into());
    for variable in VARIABLES {
        let value = std::env::var(variable.name).map_or(String::new(), |value| format!("={value}"));
        lines.push(format!("  {:22} {}", format!("{}{value}", variable.name), variable.meaning));
    }
    // A reader that has seen enough, such as `head`, is no failure.
    let _ = writeln!(std::io::stdout(), "{}", lines.join("\n"));
    ExitCode::SUCCESS
}
