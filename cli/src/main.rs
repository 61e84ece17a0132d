//! The `pgas` command.
#![forbid(unsafe_code)]

mod bench;
mod check;
mod info;
mod logp;
mod plot;
mod report;
mod run;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use std::process::ExitCode;

/// Launch, inspect and benchmark pgas jobs
#[derive(Parser)]
#[command(name = "pgas", version)]
enum Command {
    Run(run::Run),
    /// Show the version, the launcher, the network providers and the settings
    Info,
    /// Test and time the network between nodes. Start it as any pgas program, for example with srun
    Check,
    Report(report::Report),
    Bench(bench::Command),
    #[command(subcommand)]
    Logp(logp::Logp),
}

fn main() -> ExitCode {
    let matches = Command::command().get_matches();
    let inner_command = matches.subcommand().map(|(_, inner)| inner).and_then(ArgMatches::subcommand_name);
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Run(run) => run.execute(),
        Command::Info => info::show(),
        Command::Check => bench::run_job(check::run),
        Command::Report(report) => report.execute(),
        Command::Bench(bench) => bench.execute(inner_command.unwrap_or_default()),
        Command::Logp(logp) => logp.execute(),
    }
}

/// Prints an error, and gives the status that goes with it.
fn fail(error: impl std::fmt::Display) -> ExitCode {
    eprintln!("pgas: {error}");
    ExitCode::FAILURE
}
