//! Detecting that another process of the job on this host has died before it connected to the launcher. Hydra and Slurm
//! may not notice that, and let the job wait.

use super::variable;
use std::fs;

/// The processes that the launcher has started on this host.
struct Roster {
    /// The variable that tells them apart, and its values.
    name: &'static str,
    numbers: Vec<usize>,
    /// Whether those are their ranks.
    are_ranks: bool,
}

impl Roster {
    fn of(parent: &str, size: usize) -> Option<Self> {
        if parent.starts_with("hydra_pmi") {
            let count = variable("MPI_LOCALNRANKS")?.parse().ok()?;
            return Some(Self {
                name: "MPI_LOCALRANKID",
                numbers: (0..count).collect(),
                are_ranks: count == size,
            });
        }
        let ranks = variable("SLURM_GTIDS").filter(|_| parent.starts_with("slurmstepd"))?;
        let numbers = ranks.split(',').map(|rank| rank.parse().ok()).collect::<Option<_>>()?;
        Some(Self { name: "SLURM_PROCID", numbers, are_ranks: true })
    }

    fn number_of(&self, pid: &str) -> Option<usize> {
        let environment =
            String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/environ")).ok()?).into_owned();
        environment
            .split('\0')
            .find_map(|entry| entry.strip_prefix(self.name)?.strip_prefix('=')?.parse().ok())
    }
}

/// Says which PE of this host is gone, if one is and this process is the first of those that are left.
pub(super) fn lost_pe(size: usize) -> Option<String> {
    let parent = std::os::unix::process::parent_id();
    let roster = Roster::of(&fs::read_to_string(format!("/proc/{parent}/comm")).ok()?, size)?;
    // Both launchers have created every process, from their first thread, by the time they answer any.
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).ok()?;
    let is_alive =
        |pid: &&str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|s| !s.contains(") Z "));
    let alive: Vec<&str> = children.split_whitespace().filter(is_alive).collect();
    if alive.len() >= roster.numbers.len() || alive.first()?.parse() != Ok(std::process::id()) {
        return None;
    }
    let present: Vec<usize> = alive.iter().map(|pid| roster.number_of(pid)).collect::<Option<_>>()?;
    let lost = roster.numbers.iter().find(|number| !present.contains(number))?;
    Some(match roster.are_ranks {
        true => format!("PE {lost}"),
        false => format!("the PE with {}={lost} on {:?}", roster.name, nix::unistd::gethostname().ok()?),
    })
}
