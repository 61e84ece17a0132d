//! Which host and node each PE is on, in tables that are formulas wherever the ranks are regular.

mod partition;
mod ranks;

pub use partition::Partition;
pub(crate) use ranks::Ranks;

/// The job's layout, as one PE sees it.
pub(crate) struct Topology {
    /// The PEs of each node.
    pub nodes: Partition,
    /// Those of this PE's node, and of its host, in rising order.
    pub node: Ranks,
    pub host: Ranks,
}

impl Topology {
    /// Deals the PEs of each of `hosts` in blocks to `nodes_per_host` nodes.
    pub fn new(hosts: &[Ranks], nodes_per_host: usize, rank: usize) -> Self {
        let nodes = Partition::new(hosts.iter().flat_map(|host| deal(host, nodes_per_host)).collect());
        let host = hosts.iter().find(|host| host.index_of(rank).is_some()).expect("this PE is on a host");
        Self { node: nodes.ranks_of(nodes.part_of(rank)), host: host.clone(), nodes }
    }
}

fn deal(host: &Ranks, nodes: usize) -> impl Iterator<Item = Ranks> {
    let nodes = nodes.min(host.len());
    let start = move |node: usize| (node * host.len()).div_ceil(nodes);
    (0..nodes).map(move |node| match nodes {
        1 => host.clone(),
        _ => (start(node)..start(node + 1)).map(|index| host.get(index)).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(hosts: &[&[usize]], nodes_per_host: usize) -> Vec<Vec<usize>> {
        let hosts: Vec<Ranks> = hosts.iter().map(|host| host.iter().copied().collect()).collect();
        let nodes = Topology::new(&hosts, nodes_per_host, 0).nodes;
        (0..nodes.count()).map(|node| nodes.ranks_of(node).iter().collect()).collect()
    }

    #[test]
    fn a_host_is_dealt_to_nodes_in_blocks() {
        assert_eq!(nodes(&[&[0, 1, 2, 3, 4]], 2), [&[0, 1, 2][..], &[3, 4]]);
        assert_eq!(nodes(&[&[0, 1]], 9), [[0], [1]]);
        assert_eq!(nodes(&[&[0, 2, 4], &[1, 3]], 2), [&[0, 2][..], &[1], &[3], &[4]]);
    }
}
