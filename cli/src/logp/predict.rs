//! `pgas logp predict`.

use super::{micros, print};
use crate::bench::Failure;
use clap::{Args, value_parser};
use pgas::logp::Model;
use pgas::sparse::Protocol;
use pgas::upc::{IN_MYSYNC, OUT_MYSYNC};
use pgas_collectives::tuning::{Machine, Operation};
use pgas_runtime::support::Bytes;
use std::fmt::Debug;
use std::path::PathBuf;

const MOST_PES: i64 = 1 << 20;
const LARGEST: Bytes = Bytes(1 << 40);

/// Predict the time of one message, and the algorithm and the time of each collective
#[derive(Args)]
pub struct Predict {
    /// A file from `pgas logp measure`, or from LogP/MPI
    file: PathBuf,
    /// The bytes in the message, and in one PE's block, up to 1 TiB
    #[arg(long, value_name = "BYTES")]
    size: Bytes,
    /// The number of PEs, up to 1048576 [default: 2, or one for each node]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_PES))]
    pes: Option<u32>,
    /// The number of nodes. The file stands for the link between them, or on one node for its memory [default: N]
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(1..=MOST_PES))]
    nodes: Option<u32>,
}

/// As in `all_to_all`.
fn name(variant: impl Debug) -> String {
    let words = format!("{variant:?}")
        .chars()
        .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]))
        .collect::<String>();
    words[1..].to_lowercase()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Predict {
    pub fn run(&self) -> Result<(), Failure> {
        let pes = self.pes.or(self.nodes).unwrap_or(2) as usize;
        let (nodes, bytes) = (self.nodes.map_or(pes, |nodes| nodes as usize), self.size.0 as usize);
        if nodes > pes {
            return Err(format!("--nodes {nodes} is more than --pes {pes}, and every node needs a PE").into());
        }
        if self.size.0 > LARGEST.0 {
            return Err(format!("--size may be at most {LARGEST}, not {}", self.size).into());
        }
        let model = Model::load(&self.file)?;
        let machine = Machine::new(Some(&model), pes, nodes);

        let shape = format!("{} on {}", counted(pes, "PE"), counted(nodes, "node"));
        let mut lines = vec![
            format!("{} us", micros(model.message_time(bytes))),
            format!(
                "\nA prediction, not a measurement, for {shape} and blocks of {}.",
                counted(bytes, "byte")
            ),
            match nodes {
                1 => "The file stands for the node's memory.",
                _ if nodes == pes => "The file stands for the network.",
                _ => "The file stands for the network, and built-in figures for each node's memory.",
            }
            .into(),
            format!(
                "\n{:11} {:15} {:>16}   {:15} {:>16}",
                "collective", "on slices", "us", "on windows", "us"
            ),
        ];
        for operation in Operation::ALL {
            let [slices, windows] = [None, Some(IN_MYSYNC | OUT_MYSYNC)].map(|mode| {
                let algorithm = machine.choice(operation, bytes, mode);
                // Only windows have it.
                if operation == Operation::Permute && mode.is_none() {
                    return format!("{:15} {:>16}", "-", "-");
                }
                format!(
                    "{:15} {:>16}",
                    name(algorithm),
                    micros(machine.time(operation, algorithm, bytes, mode))
                )
            });
            lines.push(format!("{:11} {slices}   {windows}", name(operation)));
        }
        let protocol = machine.protocol(bytes);
        let protocol_name = match protocol {
            Protocol::Bruck { radix } => format!("bruck, radix {radix}"),
            plain => name(plain),
        };
        let time = micros(machine.exchange_time(protocol, bytes));
        let neighbours = counted(Machine::NEIGHBOURS.min(pes - 1), "message");
        lines.push(format!("{:11} {protocol_name:15} {time:>16}   with {neighbours} from each PE", "sparse"));
        print(&lines)
    }
}
