//! `pgas logp`.

mod check;
mod measure;
mod plot;
mod predict;
mod show;

use crate::bench::{Failure, run_job};
use clap::Subcommand;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

/// Measure the link between two PEs as a parameterized LogP model, and predict from it
#[derive(Subcommand)]
pub enum Logp {
    Measure(measure::Measure),
    Show(show::Show),
    Predict(predict::Predict),
    Plot(plot::Plot),
}

impl Logp {
    pub fn execute(self) -> ExitCode {
        let outcome = match self {
            Self::Measure(measure) => return run_job(|world| measure.run(world)),
            Self::Show(show) => show.run(),
            Self::Predict(predict) => predict.run(),
            Self::Plot(plot) => plot.run(),
        };
        outcome.map_or_else(crate::fail, |()| ExitCode::SUCCESS)
    }
}

/// Seconds as microseconds: to the nanosecond, and below 0.1 to a tenth of that.
fn micros(seconds: f64) -> String {
    format!("{:.*}", if seconds != 0.0 && seconds.abs() < 1e-7 { 4 } else { 3 }, seconds * 1e6)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(lines: &[String]) -> Result<(), Failure> {
    match writeln!(std::io::stdout(), "{}", lines.join("\n")) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot print: {error}").into()),
        _ => Ok(()),
    }
}
