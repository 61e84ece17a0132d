//! The `pgas` command.
#![forbid(unsafe_code)]

mod bench;
mod info;
mod run;

use clap::Parser;
use std::process::ExitCode;

/// Launch, inspect and benchmark pgas jobs
#[derive(Parser)]
#[command(name = "pgas", version)]
enum Command {
    Run(run::Run),
    /// Show the version, the launcher, the network providers and the settings
    Info,
    #[command(subcommand)]
    Bench(bench::Bench),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Info => info::show(),
        Command::Bench(bench) => bench.execute(),
    }
}

/// Prints an error, and gives the status that goes with it.
fn fail(error: impl std::fmt::Display) -> ExitCode {
    eprintln!("pgas: {error}");
    ExitCode::FAILURE
}
