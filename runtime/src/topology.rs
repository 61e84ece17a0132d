//! Which host and node each PE is on.

use crate::hash::Table;

/// Where a PE is. Hosts and nodes are named by their first PE.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub host: u32,
    pub node: u32,
    /// Its index among the PEs of its node.
    pub index: u32,
}

/// Places PEs with these host fingerprints, dealing each host's in blocks to `nodes_per_host` nodes.
pub(crate) fn place(hosts: &[u64], nodes_per_host: usize) -> Vec<Placement> {
    let mut residents: Table<u64, Vec<u32>> = Table::default();
    hosts.iter().zip(0..).for_each(|(&host, pe)| residents.entry(host).or_default().push(pe));
    let mut placements = vec![Placement { host: 0, node: 0, index: 0 }; hosts.len()];
    for pes in residents.values() {
        let nodes = nodes_per_host.min(pes.len());
        let start = |node: usize| (node * pes.len()).div_ceil(nodes);
        for node in (0..nodes).map(|node| &pes[start(node)..start(node + 1)]) {
            for (&pe, index) in node.iter().zip(0..) {
                placements[pe as usize] = Placement { host: pes[0], node: node[0], index };
            }
        }
    }
    placements
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(hosts: &[u64], nodes_per_host: usize) -> Vec<(u32, u32)> {
        place(hosts, nodes_per_host).iter().map(|at| (at.node, at.index)).collect()
    }

    #[test]
    fn a_host_is_dealt_to_nodes_in_blocks() {
        assert_eq!(nodes(&[7; 5], 2), [(0, 0), (0, 1), (0, 2), (3, 0), (3, 1)]);
        assert_eq!(nodes(&[7; 2], 9), [(0, 0), (1, 0)]);
    }

    #[test]
    fn ranks_dealt_round_robin_find_their_hosts() {
        assert_eq!(nodes(&[7, 9, 7, 9], 1), [(0, 0), (1, 0), (0, 1), (1, 1)]);
    }
}
