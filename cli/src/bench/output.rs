//! Writing a table as CSV, as JSON and as a plot.

use super::Failure;
use super::table::{Cell, Table};
use clap::Args;
use pgas_runtime::support::{check_writable, write_whole};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The files that a table is to be written to.
#[derive(Args)]
#[command(next_help_heading = "Output files")]
pub struct Files {
    /// Also write the rows as CSV
    #[arg(long, global = true, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write the rows as JSON, an object for each
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// Those, and a plot.
#[derive(Args)]
pub struct Output {
    #[command(flatten)]
    files: Files,
    /// Also plot the rows as SVG
    #[arg(long, global = true, value_name = "FILE", help_heading = "Output files")]
    svg: Option<PathBuf>,
}

fn cannot_write(path: &Path, cause: std::io::Error) -> Failure {
    format!("cannot write {}: {cause}", path.display()).into()
}

/// Writes a file whole or not at all.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), Failure> {
    write_whole(path, contents).map_err(|cause| cannot_write(path, cause))
}

/// Fails unless all of `outputs` can be written, without the loss of each other or of one of `inputs`.
pub fn check(outputs: &[&Path], inputs: &[PathBuf]) -> Result<(), Failure> {
    let identity = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    for (index, &path) in outputs.iter().enumerate() {
        check_writable(path).map_err(|cause| cannot_write(path, cause))?;
        let mut others = outputs[..index].iter().copied().chain(inputs.iter().map(PathBuf::as_path));
        if (path.is_file() || !path.exists()) && others.any(|other| identity(other) == identity(path)) {
            return Err(format!("{} is named twice, and would be overwritten", path.display()).into());
        }
    }
    Ok(())
}

impl Files {
    pub fn paths(&self) -> Vec<&Path> {
        self.csv.iter().chain(&self.json).map(PathBuf::as_path).collect()
    }

    pub fn write(&self, table: &Table) -> Result<(), Failure> {
        self.csv.iter().try_for_each(|path| write(path, &to_csv(table)?))?;
        self.json.iter().try_for_each(|path| write(path, to_json(table).as_bytes()))
    }
}

impl Output {
    /// Finds a file that cannot be written before the work is done.
    pub fn check(&self) -> Result<(), Failure> {
        check(&[self.files.paths(), self.svg.as_deref().into_iter().collect()].concat(), &[])
    }

    pub fn write(&self, table: &Table, title: &str) -> Result<(), Failure> {
        self.files.write(table)?;
        self.svg.iter().try_for_each(|path| write(path, super::figure::of(table, title).to_svg()?.as_bytes()))
    }
}

fn to_csv(table: &Table) -> Result<Vec<u8>, Failure> {
    let field = |cell: &Cell| match cell {
        // A spreadsheet would take it for a formula, unless an apostrophe comes first.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Cell::Text(text) => text.clone(),
        Cell::Count(count) => count.to_string(),
        Cell::Real(real) if real.is_finite() => real.to_string(),
        Cell::Real(_) => String::new(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(table.names())?;
    table.rows().iter().try_for_each(|row| writer.write_record(row.iter().map(field)))?;
    Ok(writer.into_inner()?)
}

/// One row to a line, with its members in the order of the columns.
fn to_json(table: &Table) -> String {
    let member = |(name, cell): (&str, &Cell)| {
        let value = match cell {
            Cell::Text(text) => Value::from(text.as_str()),
            Cell::Count(count) => Value::from(*count),
            Cell::Real(real) => Value::from(*real),
        };
        format!("{}: {value}", Value::from(name))
    };
    let object = |row: &Vec<Cell>| {
        format!("\n  {{{}}}", table.names().zip(row).map(member).collect::<Vec<_>>().join(", "))
    };
    format!("[{}\n]\n", table.rows().iter().map(object).collect::<Vec<_>>().join(","))
}
