//! `pgas bench collectives`.

use super::Failure;
use super::table::{Cell, Table};
use super::timing::{Effort, between_barriers, median_nanoseconds};
use clap::{Args, ValueEnum};
use pgas::prelude::*;
use pgas::upc::{self, Mode};
use pgas_collectives::tuning::{self, Algorithm};
use pgas_runtime::support::Bytes;
use std::time::Duration;

/// Time the UPC collectives, by operation, size and sync mode
#[derive(Args)]
pub struct CollectivesBench {
    /// The operations to time [default: all]
    #[arg(value_enum, value_name = "OPERATION")]
    operations: Vec<Operation>,
    /// The bytes in one PE's block, rounded up to whole 8-byte words
    #[arg(long, value_delimiter = ',', default_value = "8,1K,32K,1M")]
    sizes: Vec<Bytes>,
    /// IN and OUT modes, such as my-all [default: all nine]
    #[arg(long, value_delimiter = ',', value_parser = parse_mode)]
    modes: Vec<Mode>,
    /// Use this algorithm wherever it applies
    #[arg(long, value_parser = parse_algorithm)]
    algorithm: Option<Algorithm>,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Operation {
    Broadcast,
    Scatter,
    Gather,
    GatherAll,
    Exchange,
    Permute,
    Reduce,
    PrefixReduce,
    AllReduce,
}

/// As in `my-all`.
fn mode_name(mode: Mode) -> String {
    mode.to_string().replace("IN_", "").replace(" | OUT_", "-").replace("SYNC", "").to_lowercase()
}

fn parse_mode(text: &str) -> Result<Mode, String> {
    let known = Mode::all().find(|&mode| mode_name(mode).eq_ignore_ascii_case(text.trim()));
    known.ok_or_else(|| "expected IN-OUT, where each half is no, my or all".into())
}

fn parse_algorithm(text: &str) -> Result<Algorithm, String> {
    let name = |algorithm: Algorithm| format!("{algorithm:?}").to_lowercase();
    let known = Algorithm::ALL
        .into_iter()
        .find(|&algorithm| name(algorithm) == text.to_lowercase().replace(['-', '_'], ""));
    known.ok_or_else(|| format!("expected one of {}", Algorithm::ALL.map(name).join(", ")))
}

impl Operation {
    /// The blocks that a PE has in `dst` and in `src`.
    fn blocks(self, pes: usize) -> (usize, usize) {
        match self {
            Self::Scatter => (1, pes),
            Self::Gather | Self::GatherAll => (pes, 1),
            Self::Exchange => (pes, pes),
            _ => (1, 1),
        }
    }

    /// The last element that PE 0 gets, if every element of a PE's `src` is its rank plus one, and PE 0 is the root.
    fn expected(self, pes: u64, len: u64) -> u64 {
        match self {
            Self::Broadcast | Self::Scatter => 1,
            Self::Gather | Self::GatherAll | Self::Exchange | Self::Permute => pes,
            Self::Reduce => len * pes * (pes + 1) / 2,
            Self::PrefixReduce => len,
            Self::AllReduce => pes * (pes + 1) / 2,
        }
    }

    fn time(self, world: &mut Team, len: usize, mode: Mode) -> pgas::Result<f64> {
        let (pes, (dst_blocks, src_blocks)) = (world.size(), self.blocks(world.size()));
        let mut dst = world.alloc_each::<u64>(len.saturating_mul(dst_blocks))?;
        let mut src = world.alloc_each::<u64>(len.saturating_mul(src_blocks))?;
        world.enter(src.as_local()).fill(world.rank() as u64 + 1);
        let (dst, src) = world.enter((dst.as_window(), src.as_window()));
        let (to, from, perm) = ((dst, 0), (src, 0), (0..pes).map(|pe| (pe + 1) % pes).collect::<Vec<_>>());
        let once = |world: &mut Team| match self {
            Self::Broadcast => upc::broadcast(world, to, from, len, 0, mode),
            Self::Scatter => upc::scatter(world, to, from, len, 0, mode),
            Self::Gather => upc::gather(world, to, from, len, 0, mode),
            Self::GatherAll => upc::gather_all(world, to, from, len, mode),
            Self::Exchange => upc::exchange(world, to, from, len, mode),
            Self::Permute => upc::permute(world, to, from, len, &perm, mode),
            Self::Reduce => upc::reduce(world, (dst, len - 1), from, len * pes, upc::Add, mode),
            Self::PrefixReduce => upc::prefix_reduce(world, to, from, len * pes, upc::Add, mode),
            Self::AllReduce => upc::all_reduce(world, to, from, len, upc::Add, mode),
        };
        let effort = Effort { batch: Duration::from_millis(2), batches: 5 };
        let time = median_nanoseconds(world, effort, |world, n| {
            between_barriers(world, |world| (0..n).for_each(|_| once(world)))
        });
        assert!(dst.get((0, len * dst_blocks - 1)) == self.expected(pes as u64, len as u64), "wrong result");
        Ok(time)
    }
}

impl CollectivesBench {
    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        let operations =
            if self.operations.is_empty() { Operation::value_variants() } else { &self.operations };
        let modes = if self.modes.is_empty() { Mode::all().collect() } else { self.modes.clone() };
        tuning::force(world, self.algorithm);
        let mut table = Table::new(world, &[("operation", 14), ("mode", 8), ("bytes", 10), ("ns", 14)]);
        for operation in operations {
            let name =
                operation.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
            for len in self.sizes.iter().map(|size| size.0.div_ceil(8).max(1) as usize) {
                for &mode in &modes {
                    let time = operation.time(world, len, mode)?;
                    table.print(vec![
                        Cell::Text(name.clone()),
                        Cell::Text(mode_name(mode)),
                        Cell::Count(8 * len as u64),
                        Cell::Real(time),
                    ]);
                }
            }
        }
        Ok(table)
    }
}
