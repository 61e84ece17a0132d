//! `pgas report`: the profile in a trace, as text or as one page.
//!
//! The page has no script and loads nothing, and every name in it goes through [`Text`].

mod matrix;
mod sizes;
mod tables;
mod times;

use clap::Args;
use pgas_runtime::support::profile::{Layer, Profile, advice, delays, read_trace, regions, sites};
use pgas_runtime::support::write_whole;
use std::fmt::{self, Formatter};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// The most findings of each kind.
const FINDINGS: usize = 6;

/// Show where a job's time and traffic went, from the file that PGAS_TRACE has written
#[derive(Args)]
pub struct Report {
    /// The trace
    file: PathBuf,
    /// Write a page for a browser. Without this, print the screen that PGAS_PROFILE does
    #[arg(short, long, value_name = "PAGE.html")]
    output: Option<PathBuf>,
}

impl Report {
    pub fn execute(self) -> ExitCode {
        self.run().map_or_else(crate::fail, |()| ExitCode::SUCCESS)
    }

    fn run(&self) -> Result<(), String> {
        let profile = read_trace(&self.file)
            .map_err(|cause| format!("cannot read {}: {cause}", self.file.display()))?;
        let Some(output) = &self.output else {
            let omissions: String =
                profile.omissions().iter().map(|omission| format!("  {omission}\n")).collect();
            return match write!(std::io::stdout(), "{profile}{omissions}") {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {error}")),
                _ => Ok(()),
            };
        };
        let failure = |cause: &dyn fmt::Display| format!("cannot write {}: {cause}", output.display());
        if output.canonicalize().is_ok_and(|page| self.file.canonicalize().is_ok_and(|trace| trace == page)) {
            return Err(failure(&"it is the trace itself"));
        }
        write_whole(output, Page(&profile).to_string().as_bytes()).map_err(|cause| failure(&cause))
    }
}

/// Prints as itself in an element or an attribute.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
            _ if character.is_control() => write!(f, "\u{fffd}"),
            _ => write!(f, "{character}"),
        })
    }
}

/// Consecutive PEs that a chart shows as one.
#[derive(Clone, Copy)]
struct Bins {
    pes: usize,
    each: usize,
}

impl Bins {
    /// Their size is a power of two, as that of nodes often is.
    fn new(pes: usize, most: usize) -> Self {
        Self { pes, each: pes.div_ceil(most).next_power_of_two() }
    }

    fn count(self) -> usize {
        self.pes.div_ceil(self.each)
    }

    fn name(self, bin: usize) -> String {
        match (bin * self.each, self.pes.min((bin + 1) * self.each) - 1) {
            (first, last) if first == last => format!("PE {first}"),
            (first, last) => format!("PEs {first}–{last}"),
        }
    }

    /// The bins that an axis labels, with their first PEs.
    fn ticks(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count())
            .step_by(self.count().div_ceil(16).next_power_of_two())
            .map(move |bin| (bin, bin * self.each))
    }
}

struct Page<'a>(&'a Profile);

impl fmt::Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (profile, program) = (self.0, Text(&self.0.program));
        writeln!(f, "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>")?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1"/>"#)?;
        let policy = "default-src 'none'; style-src 'unsafe-inline'";
        writeln!(f, r#"<meta http-equiv="Content-Security-Policy" content="{policy}"/>"#)?;
        writeln!(
            f,
            "<title>{program}: pgas report</title>\n<style>\n{}</style>\n</head>",
            include_str!("page.css")
        )?;
        writeln!(f, "<body>\n<h1>{program} <span>{}</span></h1>", profile.extent())?;
        if !profile.failure.is_empty() {
            writeln!(f, r#"<p class="warning">The job was ended early: {}</p>"#, Text(&profile.failure))?;
        }
        profile
            .omissions()
            .iter()
            .try_for_each(|text| writeln!(f, r#"<p class="warning">{}</p>"#, Text(text)))?;

        let (sites, regions) = (sites(profile), regions(profile));
        let delays: Vec<_> = delays(profile, &sites).take(FINDINGS).collect();
        let advice = advice(profile, &sites, &delays).into_iter().take(FINDINGS);
        let findings: Vec<String> = delays.iter().map(ToString::to_string).chain(advice).collect();
        if !findings.is_empty() {
            writeln!(f, "<section><h2>Findings</h2><ul>")?;
            findings.iter().try_for_each(|finding| writeln!(f, "<li>{}</li>", Text(finding)))?;
            writeln!(f, "</ul></section>")?;
        }
        times::write(f, profile)?;
        tables::write_sites(f, profile, &sites)?;
        tables::write_regions(f, profile, &regions)?;
        write_traffic(f, profile)?;
        writeln!(f, "<footer>For the timeline, open the trace itself in Perfetto.</footer>\n</body>\n</html>")
    }
}

/// Each choice of layer has its own charts, which the style sheet shows while its button is checked.
fn write_traffic(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    let choices = [
        ("all", "All", None),
        ("one-sided", "Puts, gets and atomics", Some(Layer::OneSided)),
        ("collective", "Collectives and remote calls", Some(Layer::Collective)),
    ];
    writeln!(f, "<section><h2>Traffic</h2>")?;
    for (id, label, layer) in choices {
        let checked = if layer.is_none() { r#" checked="checked""# } else { "" };
        writeln!(
            f,
            r#"<input type="radio" name="layer" id="{id}"{checked}/><label for="{id}">{label}</label>"#
        )?;
    }
    for (id, _, layer) in choices {
        writeln!(f, r#"<div class="traffic {id}">"#)?;
        matrix::write(f, profile, layer)?;
        sizes::write(f, profile, layer)?;
        writeln!(f, "</div>")?;
    }
    writeln!(f, "</section>")
}
