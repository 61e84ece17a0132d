//! The CPUs that a process may use, and how to deal them out.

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

/// The allowed CPUs, grouped into cores, with each package's cores together.
pub(crate) fn cores() -> Vec<Vec<usize>> {
    let topology = |cpu: usize, file: &str| -> Option<usize> {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}");
        std::fs::read_to_string(path).ok()?.trim().parse().ok()
    };
    let mut places: Vec<_> = allowed()
        .into_iter()
        .map(|cpu| ((topology(cpu, "physical_package_id"), topology(cpu, "core_id").unwrap_or(cpu)), cpu))
        .collect();
    places.sort_unstable();
    places.chunk_by(|a, b| a.0 == b.0).map(|core| core.iter().map(|place| place.1).collect()).collect()
}

/// Deals `cores` out evenly among `pes`: whole cores if there are enough, else hardware threads. `None` if the PEs
/// do not fit.
pub(crate) fn deal(cores: &[Vec<usize>], pes: usize) -> Option<Vec<Vec<usize>>> {
    let threads: Vec<Vec<usize>> = cores.iter().flatten().map(|&cpu| vec![cpu]).collect();
    let units = [cores, &threads].into_iter().find(|units| units.len() >= pes)?;
    Some((0..pes).map(|pe| units[pe * units.len() / pes..(pe + 1) * units.len() / pes].concat()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pes_get_whole_cores_then_threads_then_nothing() {
        let cores = [vec![0, 3], vec![1, 4], vec![2, 5]];
        assert_eq!(deal(&cores, 1).unwrap(), [[0, 3, 1, 4, 2, 5]]);
        assert_eq!(deal(&cores, 2).unwrap(), [vec![0, 3], vec![1, 4, 2, 5]]);
        assert_eq!(deal(&cores, 6).unwrap(), [[0], [3], [1], [4], [2], [5]]);
        assert_eq!(deal(&cores, 7), None);
    }
}
