//! `pgas logp show`.

use super::{micros, print};
use crate::bench::Failure;
use crate::bench::output::{self, Files};
use crate::bench::table::{Cell, Table};
use clap::Args;
use pgas::logp::{LogGp, Model, Row};
use std::path::PathBuf;

/// Print a model: L, its LogGP parameters, and a row for each size
#[derive(Args)]
pub struct Show {
    /// A file from `pgas logp measure`, or from LogP/MPI
    file: PathBuf,
    #[command(flatten)]
    files: Files,
}

const TIMES: [&str; 7] = ["os", "os_min", "os_cnfint", "or", "or_min", "or_cnfint", "g"];

fn times(row: &Row) -> [f64; 7] {
    let [send, receive] = [row.send_overhead, row.receive_overhead];
    [send.mean, send.min, send.half_width, receive.mean, receive.min, receive.half_width, row.gap]
}

pub fn lines(model: &Model) -> Vec<String> {
    let LogGp { latency, overhead, gap, gap_per_byte } = model.to_loggp();
    let [latency, overhead, gap] = [latency, overhead, gap].map(micros);
    let speed =
        if gap_per_byte > 0.0 { format!(" ({:.3} GB/s)", 1e-9 / gap_per_byte) } else { String::new() };
    let line = |first: &str, rest: [String; 7]| {
        format!("{first:>10}{}", rest.map(|text| format!(" {text:>10}")).concat())
    };
    let mut lines = vec![
        format!("description: {}", model.description()),
        format!("L = {} us", micros(model.latency())),
        format!(
            "LogGP: L = {latency} us, o = {overhead} us, g = {gap} us, G = {:.4} ns/byte{speed}",
            1e9 * gap_per_byte
        ),
        "\ntimes in us".into(),
        line("bytes", TIMES.map(Into::into)),
    ];
    // The same decimals throughout keep the columns in line.
    let is_short = |time: f64| time > 0.0 && time < 1e-7;
    let decimals = if model.rows().iter().any(|row| is_short(row.gap)) { 4 } else { 3 };
    let cell = |time: f64| format!("{:.decimals$}", 1e6 * time);
    lines.extend(model.rows().iter().map(|row| line(&row.bytes.to_string(), times(row).map(cell))));
    lines
}

/// All that the model holds, in seconds.
fn table(model: &Model) -> Table {
    let names = ["description", "latency", "time", "bytes"].into_iter().chain(TIMES);
    let mut table = Table::without_job(&names.map(|name| (name, 0)).collect::<Vec<_>>());
    for row in model.rows() {
        let first = [
            Cell::Text(model.description().into()),
            Cell::Real(model.latency()),
            Cell::Count(row.timestamp),
            Cell::Count(row.bytes as u64),
        ];
        table.record(first.into_iter().chain(times(row).map(Cell::Real)).collect());
    }
    table
}

impl Show {
    pub fn run(&self) -> Result<(), Failure> {
        let model = Model::load(&self.file)?;
        output::check(&self.files.paths(), std::slice::from_ref(&self.file))?;
        self.files.write(&table(&model))?;
        print(&lines(&model))
    }
}
