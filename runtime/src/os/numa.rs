//! Which NUMA node a CPU or a device is on.

use std::collections::BTreeMap;
use std::fs::{read_dir, read_to_string};

/// Each CPU's NUMA node. A kernel without NUMA lists none.
pub(crate) struct Nodes(BTreeMap<usize, usize>);

impl Nodes {
    pub fn read() -> Self {
        let entries = read_dir("/sys/devices/system/node").into_iter().flatten().flatten();
        Self::from_lists(entries.filter_map(|entry| {
            let node = entry.file_name().to_str()?.strip_prefix("node")?.parse().ok()?;
            Some((node, read_to_string(entry.path().join("cpulist")).ok()?))
        }))
    }

    /// From each node's list of CPUs, such as `0-15,64-79`.
    pub(super) fn from_lists(lists: impl Iterator<Item = (usize, String)>) -> Self {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse::<usize>().ok()?..last.parse::<usize>().ok()? + 1)
        };
        let mut nodes = BTreeMap::new();
        for (node, list) in lists {
            for cpus in list.trim().split(',').filter_map(range) {
                nodes.extend(cpus.map(|cpu| (cpu, node)));
            }
        }
        Self(nodes)
    }

    /// The nodes of these CPUs, in order.
    pub fn of(&self, cpus: &[usize]) -> Vec<usize> {
        let mut nodes: Vec<usize> = cpus.iter().filter_map(|cpu| self.0.get(cpu).copied()).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }
}

/// The node of the device with this address on the PCI bus.
pub(crate) fn node_of_device(address: &str) -> Option<usize> {
    read_to_string(format!("/sys/bus/pci/devices/{address}/numa_node")).ok()?.trim().parse().ok()
}
