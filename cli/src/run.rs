//! `pgas run`.

use clap::{Args, ValueEnum, value_parser};
use pgas_runtime::support::{Launch, MAX_LAUNCHED_PES};
use std::ffi::OsString;
use std::process::ExitCode;

/// Start a program as several PEs on this host
#[derive(Args)]
pub struct Run {
    /// The number of PEs
    #[arg(short = 'n', value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_LAUNCHED_PES as i64))]
    pes: u32,
    /// Treat the PEs as K nodes, with libfabric on loopback between them
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// Whether each PE gets cores of its own
    #[arg(long, value_enum, default_value_t = Bind::Core)]
    bind: Bind,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Bind {
    /// Divide the cores among the PEs, if there are enough
    Core,
    /// Let every PE run anywhere
    None,
}

impl Run {
    pub fn execute(mut self) -> ExitCode {
        let launch = Launch {
            program: self.command.remove(0),
            args: self.command,
            env: self.nodes.iter().map(|nodes| ("PGAS_NODES".into(), nodes.to_string())).collect(),
            pes: self.pes as usize,
            bind: self.bind == Bind::Core,
            deadline: None,
        };
        launch.run().map_or_else(crate::fail, ExitCode::from)
    }
}
