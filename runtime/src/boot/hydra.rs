//! Noticing what MPICH's launcher overlooks: it ends a job only for a process that dies after its first PMI request.

use super::variable;
use std::fs;

/// Says which PE of this host is gone, if one is and this process is the first of those that are left.
pub(super) fn lost_pe(size: usize) -> Option<String> {
    let started: usize = variable("MPI_LOCALNRANKS")?.parse().ok()?;
    let proxy = std::os::unix::process::parent_id();
    fs::read_to_string(format!("/proc/{proxy}/comm")).ok().filter(|name| name.starts_with("hydra_pmi"))?;
    // The proxy has answered this PE, which it does only when it has started them all.
    let children = fs::read_to_string(format!("/proc/{proxy}/task/{proxy}/children")).ok()?;
    let is_alive =
        |pid: &&str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|s| !s.contains(") Z "));
    let alive: Vec<&str> = children.split_whitespace().filter(is_alive).collect();
    if alive.len() >= started || alive.first()?.parse() != Ok(std::process::id()) {
        return None;
    }
    let position = |pid: &&str| -> Option<usize> {
        let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
        let value =
            environment.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(b"MPI_LOCALRANKID="));
        std::str::from_utf8(value?).ok()?.parse().ok()
    };
    let present: Vec<usize> = alive.iter().map(position).collect::<Option<_>>()?;
    let lost = (0..started).find(|position| !present.contains(position))?;
    Some(match started == size {
        true => format!("PE {lost}"),
        false => format!("the PE with MPI_LOCALRANKID={lost} on {:?}", nix::unistd::gethostname().ok()?),
    })
}
