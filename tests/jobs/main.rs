//! Whole jobs, seen from outside: how they start, what they report, how they end and what they leave behind.
//!
//! This binary is also the program that the jobs run. Each module has its tests and the programs that they start.

mod connections;
mod endings;
mod examples;
mod hardware;
mod harness;
mod heat;
mod hosts;
mod launcher;
mod limits;
mod memory;
mod mismatches;
mod network;
mod output;
mod polling;
mod profiles;
mod providers;
mod races;
mod signals;
mod stalls;
mod startup;
mod survivals;
mod tools;
mod trust;

use harness::{Program, Suite};
use std::process::ExitCode;

type Module = (fn(&mut Suite), &'static [Program]);

const MODULES: &[Module] = &[
    (startup::tests, startup::PROGRAMS),
    (launcher::tests, launcher::PROGRAMS),
    (output::tests, output::PROGRAMS),
    (signals::tests, signals::PROGRAMS),
    (limits::tests, limits::PROGRAMS),
    (tools::tests, tools::PROGRAMS),
    (network::tests, network::PROGRAMS),
    (hosts::tests, hosts::PROGRAMS),
    (stalls::tests, stalls::PROGRAMS),
    (polling::tests, polling::PROGRAMS),
    (profiles::tests, profiles::PROGRAMS),
    (races::tests, races::PROGRAMS),
    (connections::tests, connections::PROGRAMS),
    (providers::tests, providers::PROGRAMS),
    (hardware::tests, hardware::PROGRAMS),
    (trust::tests, trust::PROGRAMS),
    (mismatches::tests, mismatches::PROGRAMS),
    (survivals::tests, survivals::PROGRAMS),
    (endings::tests, endings::PROGRAMS),
    (memory::tests, memory::PROGRAMS),
    (examples::tests, &[]),
    (heat::tests, &[]),
];

fn main() -> ExitCode {
    if let Some(name) = harness::pe::program() {
        let mut programs = MODULES.iter().flat_map(|module| module.1);
        return programs.find(|program| program.0 == name).expect("the program is listed").1();
    }
    let mut suite = Suite::default();
    MODULES.iter().for_each(|module| module.0(&mut suite));
    suite.run()
}
