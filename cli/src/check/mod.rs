//! `pgas check`: whether a cluster runs a job correctly, how fast its links are, and what to change.

mod advice;
mod operations;

use crate::bench::Failure;
use crate::bench::table::{Cell, Table};
use pgas::prelude::*;
use pgas_runtime::support::{fold_ranges, surroundings};
use std::collections::BTreeSet;

/// Of more nodes than this, only the first and the slow ones get a row.
const ROWS: usize = 16;

/// What a node's first PE reports.
#[derive(Clone, Default)]
struct Node {
    host: String,
    pes: usize,
    provider: String,
    adapters: String,
    binding: String,
    /// Toward the next node: the microseconds of a get, and the MB/s of long puts.
    latency: f64,
    bandwidth: f64,
    /// What is amiss on it.
    advice: Vec<String>,
}

pub fn run(world: &mut Team) -> Result<(), Failure> {
    let mut node = world.split_by_node()?;
    let leader = node.broadcast(world.rank(), 0);
    let leaders = world.split((node.rank() == 0).then_some(0), 0)?;
    // A PE's partner is the one with its index on the next node, or on a lone node the next PE.
    let place = [leader, node.rank(), node.size()];
    let places = world.all_gather(place);
    let next = places.iter().find(|other| other[0] > leader).map_or(0, |other| other[0]);
    let index = node.rank() + usize::from(next == leader);
    let partner = places.iter().position(|other| other[0] == next && other[1] == index % other[2]);
    let partner = partner.expect("a node has a PE for each index");
    operations::verify(world, partner)?;

    let mine = surroundings(world);
    let adapter = mine.route.as_ref().map_or("none".into(), |route| route.adapter.clone());
    let neighbours = node.gather_serde((adapter, mine.cpus.clone()), 0).unwrap_or_default();
    let (adapters, cpus): (BTreeSet<String>, Vec<Vec<usize>>) = neighbours.into_iter().unzip();
    let turn = leaders.as_ref().map(|leaders| (leaders.rank(), leaders.size()));
    let (latency, bandwidth) = operations::time(world, partner, turn)?;
    let Some(mut leaders) = leaders else { return Ok(()) };

    let is_bound = cpus.iter().map(Vec::len).sum::<usize>() == BTreeSet::from_iter(cpus.concat()).len();
    let binding = match is_bound {
        true => format!("CPUs {} for its first", fold_ranges(&mine.cpus)),
        false => "none".into(),
    };
    let provider = mine.route.as_ref().map_or("none".into(), |route| route.provider.clone());
    let advice = advice::for_node(&mine, node.size(), world.size(), is_bound);
    let adapters = Vec::from_iter(adapters).join(",");
    let report = (mine.host, node.size(), provider, adapters, binding, latency, bandwidth, advice);
    let node = |(host, pes, provider, adapters, binding, latency, bandwidth, advice)| Node {
        host,
        pes,
        provider,
        adapters,
        binding,
        latency,
        bandwidth,
        advice,
    };
    if let Some(reports) = leaders.gather_serde(report, 0) {
        print(world, &reports.into_iter().map(node).collect::<Vec<_>>());
    }
    Ok(())
}

fn print(world: &Team, nodes: &[Node]) {
    println!("Puts, gets, atomics, signals and collectives are right on {} PEs.", world.size());
    let width = |text: fn(&Node) -> &str| nodes.iter().map(|node| text(node).len()).max().unwrap_or(0).max(8);
    let columns = [
        ("node", 4),
        ("PEs", 4),
        ("get, us", 8),
        ("put, MB/s", 10),
        ("host", width(|node| &node.host)),
        ("provider", width(|node| &node.provider)),
        ("adapters", width(|node| &node.adapters)),
        ("binding", 7),
    ];
    let (mut table, slow) = (Table::new(world, &columns), advice::slow_links(nodes));
    let shown = (0..nodes.len()).filter(|number| *number < ROWS || slow.contains(number)).take(2 * ROWS);
    for number in shown {
        let Node { host, pes, provider, adapters, binding, latency, bandwidth, .. } = nodes[number].clone();
        let figures =
            [Cell::Count(number as u64), Cell::Count(pes as u64), Cell::Real(latency), Cell::Real(bandwidth)];
        table.print(figures.into_iter().chain([host, provider, adapters, binding].map(Cell::Text)).collect());
    }
    match nodes.len() - table.rows().len() {
        _ if nodes.len() == 1 => println!("The figures are those within the node."),
        0 => println!("Each node's figures are those toward the next."),
        more => println!("Each node's figures are those toward the next. {more} more nodes are not shown."),
    }
    advice::for_job(nodes).iter().for_each(|advice| println!("advice: {advice}"));
    println!("verified");
}
