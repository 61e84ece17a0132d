//! RMA-MT's options.

use clap::{Args, ValueEnum};
use pgas_runtime::support::Bytes;
use std::path::PathBuf;

/// Time puts, gets and atomics from many threads, as the RMA-MT benchmarks do. PEs 2i and 2i + 1 are a pair
#[derive(Args)]
pub struct RmaMt {
    #[arg(value_enum)]
    pub(super) test: Test,
    /// What the threads issue. A fetch_add is always 8 bytes for each thread
    #[arg(short, long, value_enum, ignore_case = true)]
    pub(super) operation: Operation,
    /// How a batch of operations is opened and closed
    #[arg(short, long, value_enum, ignore_case = true)]
    pub(super) sync: Sync,
    /// The threads on each PE, up to 512
    #[arg(short, long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// The timed operations for each thread and size
    #[arg(short, long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) iterations: u64,
    /// The least bytes, summed over the threads
    #[arg(short = 'l', long, default_value = "1")]
    min_size: Bytes,
    /// The most bytes, summed over the threads and the pairs
    #[arg(short, long, default_value = "4M")]
    max_size: Bytes,
    /// Give each thread a window and a context of its own
    #[arg(short, long)]
    pub(super) win_per_thread: bool,
    /// Aim all threads at the same bytes, to measure contention
    #[arg(short, long, conflicts_with = "win_per_thread")]
    pub(super) contend: bool,
    /// Pin the threads, dividing a node's cores among its PEs that issue operations
    #[arg(short = 'x', long)]
    pub(super) bind_threads: bool,
    /// Have the target sleep and poll in turns, and not block
    #[arg(short, long)]
    pub(super) busy_loop: bool,
    /// That sleep, in nanoseconds
    #[arg(short = 'z', long, default_value_t = 10_000)]
    pub(super) sleep_interval: u64,
    /// Also write the results to this file, in RMA-MT's comma-separated form
    #[arg(short, long, value_name = "FILE")]
    pub(super) result: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(super) enum Test {
    /// Bandwidth from the even PE of each pair
    Bw,
    /// Bandwidth in both directions
    Bibw,
    /// Latency, on 2 PEs
    Lat,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(super) enum Operation {
    Put,
    Get,
    FetchAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub(super) enum Sync {
    /// Take a share of every PE's lock, and give them back
    LockAll,
    /// Take a share of the target's lock, and give it back
    Lock,
    /// One thread completes the window's operations at the target
    Flush,
    /// Every thread completes its own
    AllFlush,
    /// One thread completes the window's operations at all targets
    FlushAll,
    /// Only the buffers are free, as they are when an operation returns
    FlushLocal,
    /// The same, for all targets
    FlushLocalAll,
    /// A barrier of all PEs
    Fence,
    /// The target posts and waits, and the origin starts and completes, by signals
    Pscw,
}

/// A value's name on the command line.
pub(super) fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl RmaMt {
    pub(super) fn threads(&self) -> usize {
        self.threads.into()
    }

    pub(super) fn windows(&self) -> usize {
        if self.win_per_thread { self.threads() } else { 1 }
    }

    /// The bytes for each thread, in every row.
    pub(super) fn sizes(&self, pes: usize) -> Result<Vec<usize>, String> {
        let (min, max, threads) = (self.min_size, self.max_size, self.threads());
        if pes % 2 == 1 || self.test == Test::Lat && pes != 2 {
            let needed = if self.test == Test::Lat { "2" } else { "an even number of" };
            return Err(format!(
                "{} needs {needed} PEs, not {pes}: set PGAS_PES=2, or use a launcher",
                name(self.test)
            ));
        }
        if min.0 > max.0 {
            return Err(format!("the least size, {min}, is more than the most, {max}"));
        }
        if self.operation == Operation::FetchAdd {
            return Ok(vec![8]);
        }
        let (least, most) = ((min.0 as usize / threads).max(1), max.0 as usize / (threads * pes / 2));
        if least > most {
            return Err(format!(
                "the most size, {max}, is too little for {threads} threads in {} pairs",
                pes / 2
            ));
        }
        Ok(std::iter::successors(Some(least), |size| size.checked_mul(2))
            .take_while(|&size| size <= most)
            .collect())
    }
}
