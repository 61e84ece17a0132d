//! `pgas bench`. Each benchmark is an ordinary PGAS program, so it runs under any launcher.

mod collectives;
mod copy;
mod figure;
pub mod output;
mod remote;
mod rma_mt;
mod sparse;
pub mod table;
pub mod timing;
mod yardstick;

use clap::{Args, Subcommand};
use output::Output;
use pgas::Team;
use pgas_runtime::support::run_main;
use std::process::ExitCode;
use table::Table;

/// Measure this machine. Start it as any pgas program, for example with PGAS_PES=2
#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    bench: Bench,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Bench {
    Yardstick(yardstick::Yardstick),
    Collectives(collectives::CollectivesBench),
    Sparse(sparse::SparseBench),
    Remote(remote::RemoteBench),
    RmaMt(rma_mt::RmaMt),
    Copy(copy::CopyBench),
}

/// Why a benchmark could not run.
pub type Failure = Box<dyn std::error::Error>;

impl Command {
    /// `name` is the benchmark's.
    pub fn execute(self, name: &str) -> ExitCode {
        run_job(|world| {
            let output = (world.rank() == 0).then_some(&self.output);
            output.map_or(Ok(()), Output::check)?;
            let table = self.bench.measure(world)?;
            let title = format!("pgas bench {name}, {} PEs", world.size());
            output.map_or(Ok(()), |output| output.write(&table, &title))
        })
    }
}

/// Runs `main` as a PE. An error ends the job with its message.
pub fn run_job(main: impl FnOnce(&mut Team) -> Result<(), Failure>) -> ExitCode {
    run_main(|world| main(world).map_err(Shown))
}

impl Bench {
    /// PE 0 prints each row as it is measured. The table has them all.
    fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        match self {
            Self::Yardstick(bench) => bench.measure(world),
            Self::Collectives(bench) => bench.measure(world),
            Self::Sparse(bench) => bench.measure(world),
            Self::Remote(bench) => bench.measure(world),
            Self::RmaMt(bench) => bench.measure(world),
            Self::Copy(bench) => bench.measure(world),
        }
    }
}

/// Makes an error that is returned from a PE print as a message.
struct Shown(Failure);

impl std::fmt::Debug for Shown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0)
    }
}
