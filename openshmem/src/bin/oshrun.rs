//! `oshrun`: `pgas run`, with the options that OpenSHMEM's scripts pass.
#![forbid(unsafe_code)]

use pgas_runtime::support::{Launch, MAX_LAUNCHED_PES};
use std::ffi::OsString;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: oshrun [OPTIONS] PROGRAM [ARGUMENTS]

Starts a program as several PEs on this host. For several hosts, use mpirun, mpiexec or srun.

  -n N, -np N        the number of PEs (default: 1)
  --nodes K          treat the PEs as K nodes, with libfabric on loopback between them
  --bind core|none   whether each PE gets cores of its own, if there are enough (default: core)
  -x NAME[=VALUE]    set a variable for the PEs, which inherit all others
  -h, --help         show this
  -V, --version      show the version";

enum Request {
    Run(Launch),
    Show(&'static str),
}

fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Request, String> {
    let mut launch = Launch { pes: 1, bind: true, ..Launch::default() };
    launch.program = loop {
        let argument = arguments.next().ok_or("no program is named")?;
        let Some(text) = argument.to_str().filter(|text| text.starts_with('-')) else { break argument };
        let (option, joined) =
            text.split_once('=').map_or((text, None), |(option, value)| (option, Some(value)));
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| arguments.next()?.into_string().ok());
            value.ok_or_else(|| format!("{option} needs a value"))
        };
        let count = |text: String| {
            let number = text.trim().parse().ok().filter(|number| (1..=MAX_LAUNCHED_PES).contains(number));
            number.ok_or_else(|| {
                format!("{option} takes a whole number from 1 to {MAX_LAUNCHED_PES}, not {text:?}")
            })
        };
        match option {
            "-n" | "-np" | "--np" => launch.pes = count(value()?)?,
            "--nodes" => launch.env.push(("PGAS_NODES".into(), count(value()?)?.to_string())),
            "--bind" => match value()?.as_str() {
                how @ ("core" | "none") => launch.bind = how == "core",
                other => return Err(format!("--bind takes core or none, not {other:?}")),
            },
            "-x" => {
                launch.env.extend(value()?.split_once('=').map(|(name, value)| (name.into(), value.into())))
            }
            // Open MPI's oshrun needs to be told these. This one does both anyway.
            "--oversubscribe" | "--allow-run-as-root" => {}
            "-h" | "--help" => return Ok(Request::Show(USAGE)),
            "-V" | "--version" => {
                return Ok(Request::Show(concat!("oshrun (pgas) ", env!("CARGO_PKG_VERSION"))));
            }
            "--" => break arguments.next().ok_or("no program is named")?,
            _ => return Err(format!("there is no option {option}")),
        }
    };
    launch.args = arguments.collect();
    Ok(Request::Run(launch))
}

fn main() -> ExitCode {
    match parse(std::env::args_os().skip(1)) {
        Ok(Request::Run(launch)) => launch.run().map(ExitCode::from).unwrap_or_else(|error| {
            eprintln!("oshrun: {error}");
            ExitCode::FAILURE
        }),
        Ok(Request::Show(text)) => {
            println!("{text}");
            ExitCode::SUCCESS
        }
        Err(mistake) => {
            eprintln!("oshrun: {mistake}\n\n{USAGE}");
            ExitCode::from(2)
        }
    }
}
