//! `pgas bench`. Each benchmark is an ordinary PGAS program, so it runs under any launcher.

mod collectives;
mod table;
mod timing;
mod yardstick;

use clap::Subcommand;
use pgas::Team;
use pgas_runtime::support::run_main;
use std::process::ExitCode;
use table::Table;

/// Measure this machine. Start it as any pgas program, for example with PGAS_PES=2
#[derive(Subcommand)]
pub enum Bench {
    Yardstick(yardstick::Yardstick),
    Collectives(collectives::CollectivesBench),
}

/// Why a benchmark could not run.
type Failure = Box<dyn std::error::Error>;

impl Bench {
    pub fn execute(self) -> ExitCode {
        run_main(|world| self.measure(world).map(drop).map_err(Shown))
    }

    /// PE 0 prints each row as it is measured. The table has them all.
    fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        match self {
            Self::Yardstick(bench) => bench.measure(world),
            Self::Collectives(bench) => bench.measure(world),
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
