//! What `pgas check` tells the user to change.

use super::Node;
use pgas_runtime::support::{Bytes, Surroundings, fold_ranges};
use std::collections::BTreeMap;

/// A link is slow with this many times the latency of a good one, or with its bandwidth divided by the second number.
/// Further switches on the way alone can double a latency.
const SLOWER: (f64, f64) = (3.0, 2.0);

/// What is amiss on a node of `pes` PEs, in a job of `all`.
pub fn for_node(first: &Surroundings, pes: usize, all: usize, is_bound: bool) -> Vec<String> {
    let locked = first.locked_memory.filter(|&limit| limit < first.memory / pes as u64).map(|limit| {
        format!(
            "the adapter pins the heap, and a PE may lock only {}. Raise `ulimit -l`, which Slurm copies from where srun is \
             started.",
            Bytes(limit)
        )
    });
    let files = first.open_files.filter(|&limit| limit < 2 * all as u64 + 100).map(|limit| {
        format!("a PE may open only {limit} files, and TCP takes up to two for each PE that it talks to. Raise `ulimit -n`.")
    });
    let binding = match (first.oversubscribed, is_bound) {
        (true, _) => Some("there are more PEs than they have CPUs, which makes every wait slow."),
        (_, false) => Some(
            "PEs share their CPUs, so they may move away from their memory. Bind them, as with `srun --cpu-bind=cores`.",
        ),
        _ => None,
    };
    let fallback = first.route.as_ref().and_then(|route| route.fallback.clone());
    [fallback, locked, files, binding.map(Into::into)].into_iter().flatten().collect()
}

/// The nodes whose link to the next is slow, beside one that is better than three quarters of them.
pub fn slow_links(nodes: &[Node]) -> Vec<usize> {
    let good = |cost: fn(&Node) -> f64| {
        let mut costs: Vec<f64> = nodes.iter().map(cost).collect();
        costs.sort_by(f64::total_cmp);
        costs[costs.len() / 4]
    };
    let (latency, bandwidth) = (good(|node| node.latency), -good(|node| -node.bandwidth));
    let is_slow = |node: &Node| node.latency > SLOWER.0 * latency || node.bandwidth < bandwidth / SLOWER.1;
    (0..nodes.len()).filter(|&number| is_slow(&nodes[number])).collect()
}

/// Each piece of the nodes' advice once, and then what is slow.
pub fn for_job(nodes: &[Node]) -> Vec<String> {
    let mut concerned: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (number, node) in nodes.iter().enumerate() {
        node.advice.iter().for_each(|advice| concerned.entry(advice).or_default().push(number));
    }
    let mut all: Vec<String> = concerned
        .iter()
        .map(|(advice, numbers)| format!("on node {}, {advice}", fold_ranges(numbers)))
        .collect();
    let (slow, count) = (slow_links(nodes), nodes.len());
    let name = |number: usize| format!("node {} ({})", number % count, nodes[number % count].host);
    let is_slow = |number: usize| slow.contains(&(number % count));
    for &number in &slow {
        if is_slow(number + 1) {
            all.push(format!(
                "{} is slow in both its links. Check its adapter, its cable and its load, or leave it out.",
                name(number + 1)
            ));
        } else if !is_slow(number + count - 1) {
            all.push(format!("the link from {} to {} is slow.", name(number), name(number + 1)));
        }
    }
    if count == 1 {
        all.push(
            "there is only one node, so no network was tested. Start this on several, as with `srun -N 2`."
                .into(),
        );
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(links: &[(f64, f64)]) -> Vec<String> {
        let node = |(number, &(latency, bandwidth))| Node {
            host: format!("h{number}"),
            latency,
            bandwidth,
            ..Node::default()
        };
        for_job(&links.iter().enumerate().map(node).collect::<Vec<_>>())
    }

    #[test]
    fn the_node_between_two_slow_links_is_blamed() {
        let (good, far, late, narrow) = ((2.0, 20e3), (4.0, 18e3), (9.0, 20e3), (2.0, 5e3));
        assert_eq!(advice(&[good, far, good, far]), [""; 0]);
        assert_eq!(
            advice(&[good, narrow, good, good]),
            ["the link from node 1 (h1) to node 2 (h2) is slow."]
        );
        for (links, blamed) in
            [(&[late, good, late][..], "node 0 (h0)"), (&[good, narrow, late, far, good], "node 2 (h2)")]
        {
            let advice = advice(links);
            assert!(
                advice.len() == 1 && advice[0].starts_with(&format!("{blamed} is slow in both")),
                "{advice:?}"
            );
        }
    }
}
