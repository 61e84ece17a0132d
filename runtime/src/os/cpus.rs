//! The CPUs that a process may use, and how to deal them out.

use super::numa::Nodes;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

/// The CPUs that this thread may run on.
pub(crate) fn allowed() -> Vec<usize> {
    let set = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
    (0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect()
}

/// Lets this thread run on `cpus`, and on no others.
pub(crate) fn allow(cpus: &[usize]) {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| _ = set.set(cpu));
    let _ = sched_setaffinity(Pid::from_raw(0), &set);
}

/// A core's hardware threads.
type Core = Vec<usize>;

/// The cores that have allowed CPUs, grouped by package and NUMA node.
pub(crate) struct Cores(Vec<Vec<Core>>);

impl Cores {
    pub fn read() -> Self {
        Self::new(&allowed(), &Nodes::read(), |cpu, file| {
            let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}");
            std::fs::read_to_string(path).ok()?.trim().parse().ok()
        })
    }

    /// `topology` gives the number in one of the kernel's files about a CPU.
    fn new(cpus: &[usize], nodes: &Nodes, topology: impl Fn(usize, &str) -> Option<usize>) -> Self {
        let place = |&cpu: &usize| {
            (
                (topology(cpu, "physical_package_id"), nodes.of(&[cpu])),
                topology(cpu, "core_id").unwrap_or(cpu),
                cpu,
            )
        };
        let mut places: Vec<_> = cpus.iter().map(place).collect();
        places.sort_unstable();
        let groups = places.chunk_by(|a, b| a.0 == b.0).map(|group| {
            group.chunk_by(|a, b| a.1 == b.1).map(|core| core.iter().map(|place| place.2).collect()).collect()
        });
        Self(groups.collect())
    }

    /// Deals them out evenly among `pes`: whole groups if that comes out even, or else within each group whole cores if
    /// there are enough, or else hardware threads. `None` if the PEs do not fit.
    pub fn deal(&self, pes: usize) -> Option<Vec<Vec<usize>>> {
        let evenly = |units: &[Core], pes: usize| -> Vec<Vec<usize>> {
            (0..pes).map(|pe| units[pe * units.len() / pes..(pe + 1) * units.len() / pes].concat()).collect()
        };
        if pes < self.0.len() && self.0.len().is_multiple_of(pes) {
            return Some(evenly(&self.0.iter().map(|group| group.concat()).collect::<Vec<_>>(), pes));
        }
        let threads: Vec<Vec<Core>> =
            self.0.iter().map(|group| group.iter().flatten().map(|&cpu| vec![cpu]).collect()).collect();
        let count = |groups: &[Vec<Core>]| groups.iter().map(Vec::len).sum::<usize>();
        let groups = [&self.0, &threads].into_iter().find(|groups| count(groups) >= pes)?;
        let mut shares = vec![0; groups.len()];
        for _ in 0..pes {
            // Each goes where it leaves a PE the most.
            let most = |&a: &usize, &b: &usize| {
                (groups[b].len() * (shares[a] + 1)).cmp(&(groups[a].len() * (shares[b] + 1)))
            };
            let group = (0..groups.len()).min_by(most)?;
            shares[group] += 1;
        }
        Some(groups.iter().zip(shares).flat_map(|(group, pes)| evenly(group, pes)).collect())
    }
}

/// One CPU's share of the third cache, in bytes, if the kernel knows of one.
pub(crate) fn cache_share() -> Option<usize> {
    let read = |file: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index3/{file}")).ok()
    };
    let kib: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
    let cpus: u32 =
        read("shared_cpu_map")?.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
    (kib << 10).checked_div(cpus as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A host whose CPU `n + cores` is the second thread of CPU `n`, with these lists of its NUMA nodes' CPUs.
    fn host(cores: usize, package: fn(usize) -> usize, lists: &[&str]) -> (Cores, Nodes) {
        let nodes = Nodes::from_lists(lists.iter().map(|list| format!("{list}\n")).enumerate());
        let topology =
            |cpu: usize, file: &str| Some(if file == "core_id" { cpu % cores } else { package(cpu % cores) });
        (Cores::new(&(0..2 * cores).collect::<Vec<_>>(), &nodes, topology), nodes)
    }

    #[test]
    fn pes_get_whole_cores_then_threads_then_nothing() {
        let (cores, _) = host(3, |_| 0, &[]);
        assert_eq!(cores.deal(1).unwrap(), [[0, 3, 1, 4, 2, 5]]);
        assert_eq!(cores.deal(2).unwrap(), [vec![0, 3], vec![1, 4, 2, 5]]);
        assert_eq!(cores.deal(6).unwrap(), [[0], [3], [1], [4], [2], [5]]);
        assert_eq!(cores.deal(7), None);
    }

    #[test]
    fn no_pe_lies_across_numa_nodes_unless_it_has_them_whole() {
        let hosts = [
            // One EPYC 7763 as four NUMA nodes.
            host(64, |_| 0, &["0-15,64-79", "16-31,80-95", "32-47,96-111", "48-63,112-127"]),
            // Two Xeons that are numbered in turn, each as two NUMA nodes.
            host(8, |core| core % 2, &["0,4,8,12", "1,5,9,13", "2,6,10,14", "3,7,11,15"]),
            // Nodes of different sizes, and one with memory alone.
            host(7, |core| core / 4, &["0-3,7-10", "4-6,11-13", ""]),
        ];
        for (cores, nodes) in hosts {
            let (groups, cpus) = (cores.0.len(), cores.0.concat().concat().len());
            for pes in 1..=cpus {
                let shares = cores.deal(pes).unwrap();
                let spread = if groups.is_multiple_of(pes) { groups / pes } else { 1 };
                assert!(
                    shares.len() == pes && shares.iter().all(|share| nodes.of(share).len() == spread),
                    "{shares:?}"
                );
                let mut all = shares.concat();
                all.sort_unstable();
                assert!(all.is_sorted_by(|a, b| a < b) && (pes < groups || all.len() == cpus), "{shares:?}");
            }
        }
    }
}
