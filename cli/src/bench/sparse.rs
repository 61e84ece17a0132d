//! `pgas bench sparse`: the microbenchmark of Hoefler, Siebert and Lumsdaine's paper on dynamic sparse data exchange.

use super::Failure;
use super::table::{Cell, Table};
use super::timing::{Effort, between_barriers, median_nanoseconds};
use clap::Args;
use pgas::prelude::*;
use pgas::sparse::{self, Protocol};
use pgas_runtime::support::Bytes;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

/// How many sets of neighbours the repeats take turns with.
const PATTERNS: usize = 16;
/// The most that a PE may send in one exchange.
const MOST: u64 = 1 << 30;

const NAMED: [(&str, Protocol); 5] = [
    ("auto", Protocol::Auto),
    ("all-to-all", Protocol::AllToAll),
    ("reduce-scatter", Protocol::ReduceScatter),
    ("accumulate", Protocol::Accumulate),
    ("nbx", Protocol::Nbx),
];

/// Time a sparse exchange with random neighbours, by protocol, number of neighbours and size
#[derive(Args)]
pub struct SparseBench {
    /// The protocols to time. Bruck's has its radix, which may be any from 2 up
    #[arg(value_name = "PROTOCOL", value_delimiter = ',', value_parser = parse_protocol)]
    #[arg(default_value = "auto,all-to-all,reduce-scatter,accumulate,nbx,bruck-2,bruck-4")]
    protocols: Vec<Protocol>,
    /// How many PEs each sends to. More than there are means all the others
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| text.trim().parse::<usize>())]
    #[arg(default_value = "1,6")]
    neighbours: Vec<usize>,
    /// The bytes in one message
    #[arg(long, value_delimiter = ',', default_value = "8,1K,32K")]
    sizes: Vec<Bytes>,
}

fn name(protocol: Protocol) -> String {
    match protocol {
        Protocol::Bruck { radix } => format!("bruck-{radix}"),
        _ => NAMED.iter().filter(|named| named.1 == protocol).map(|named| named.0).collect(),
    }
}

fn parse_protocol(text: &str) -> Result<Protocol, String> {
    let plain = |text: &str| text.trim().to_lowercase().replace(['-', '_'], "");
    let known = match plain(text).strip_prefix("bruck") {
        Some("") => Some(Protocol::Bruck { radix: 2 }),
        Some(radix) => radix.parse().ok().filter(|&radix| radix >= 2).map(|radix| Protocol::Bruck { radix }),
        None => NAMED.iter().find(|named| plain(named.0) == plain(text)).map(|named| named.1),
    };
    let names = NAMED.map(|named| named.0).join(", ");
    known.ok_or_else(|| format!("expected {names}, or bruck-RADIX with a radix from 2 up"))
}

/// `count` other members, at random.
fn neighbours(world: &Team, pattern: usize, count: usize) -> Vec<usize> {
    let (me, random) = (world.rank(), BuildHasherDefault::<DefaultHasher>::new());
    let mut others: Vec<usize> = (0..world.size()).filter(|&pe| pe != me).collect();
    others.sort_by_cached_key(|&pe| random.hash_one((pattern, me, pe)));
    others[..count].to_vec()
}

fn time(world: &mut Team, protocol: Protocol, count: usize, len: usize) -> f64 {
    let patterns: Vec<_> = (0..PATTERNS).map(|pattern| neighbours(world, pattern, count)).collect();
    let message = vec![world.rank() as u8; len];
    let once = |world: &mut Team, repeat: usize| {
        sparse::exchange(world, patterns[repeat % PATTERNS].iter().map(|&pe| (pe, &message)), len, protocol)
    };
    let received = once(world, 0);
    let is_right = received.iter().all(|(source, bytes)| bytes == vec![source as u8; len]);
    let total = world.all_reduce(received.sources().len(), |a, b| a + b);
    assert!(is_right && total == count * world.size(), "wrong result");

    median_nanoseconds(world, Effort { batch: Duration::from_millis(5), batches: 5 }, |world, repeats| {
        between_barriers(world, |world| (0..repeats).for_each(|repeat| drop(once(world, repeat))))
    })
}

impl SparseBench {
    pub fn measure(&self, world: &mut Team) -> Result<Table, Failure> {
        let mut counts: Vec<usize> =
            self.neighbours.iter().map(|&count| count.min(world.size() - 1)).collect();
        counts.sort_unstable();
        counts.dedup();
        let most = counts.last().map_or(1, |&count| count.max(1));
        if let Some(size) = self.sizes.iter().find(|size| size.0.saturating_mul(most as u64) > MOST) {
            return Err(format!(
                "--sizes: {most} x {size} is more than the {} that a PE may send",
                Bytes(MOST)
            )
            .into());
        }
        let mut table = Table::new(world, &[("protocol", 15), ("neighbours", 10), ("bytes", 10), ("ns", 14)]);
        for &protocol in &self.protocols {
            for &count in &counts {
                for &Bytes(size) in &self.sizes {
                    let time = Cell::Real(time(world, protocol, count, size as usize));
                    table.print(vec![
                        Cell::Text(name(protocol)),
                        Cell::Count(count as u64),
                        Cell::Count(size),
                        time,
                    ]);
                }
            }
        }
        Ok(table)
    }
}
