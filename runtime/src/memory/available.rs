//! How much more memory this process can have.
//!
//! The kernel does not refuse a page of a memfd: past the limit it kills a process. So the heap asks here first.

use crate::error::MemoryLimit;
use std::path::{Path, PathBuf};

/// Memory that is left, and the limit that it is left of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Room {
    pub bytes: u64,
    pub limit: MemoryLimit,
}

/// The files of a cgroup that give its limit and usage, and the keys of its page cache, for each cgroup version.
const CGROUP_FILES: [[&str; 4]; 2] = [
    ["memory.max", "memory.current", "active_file", "inactive_file"],
    ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"],
];

/// The tightest of the node's memory and the limits of this process's cgroups.
pub(crate) fn room() -> Room {
    room_under(Path::new("/"))
}

/// The node's memory.
pub(crate) fn total() -> u64 {
    field(&read("/proc/meminfo"), "MemTotal:").map_or(u64::MAX, |kib| kib << 10)
}

fn room_under(root: &Path) -> Room {
    let meminfo = read(root.join("proc/meminfo"));
    let [total, available] =
        ["MemTotal:", "MemAvailable:"].map(|key| field(&meminfo, key).map_or(u64::MAX, |kib| kib << 10));
    let mut room = Room { bytes: less_margin(available, total), limit: MemoryLimit::Node(total) };
    for group in cgroups(root) {
        for [limit, usage, active, inactive] in CGROUP_FILES {
            let number = |file: &str| read(group.join(file)).trim().parse::<u64>().ok();
            let Some(limit) = number(limit).filter(|&limit| limit < total) else { continue };
            let stat = read(group.join("memory.stat"));
            let reclaimable = field(&stat, active).unwrap_or(0) + field(&stat, inactive).unwrap_or(0);
            let used = number(usage).unwrap_or(0).saturating_sub(reclaimable);
            let bytes = less_margin(limit.saturating_sub(used), limit);
            if bytes < room.bytes {
                room = Room { bytes, limit: MemoryLimit::Container(limit) };
            }
        }
    }
    room
}

/// Keeps some memory back for page tables and for the program's own use, so that it can go on after an error.
fn less_margin(free: u64, total: u64) -> u64 {
    free.saturating_sub((total / 32).clamp(8 << 20, 1 << 30))
}

/// The directories of this process's memory cgroups and their ancestors. In a container only the root may exist.
fn cgroups(root: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for line in read(root.join("proc/self/cgroup")).lines() {
        let [_, controllers, path] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        if controllers.is_empty() || controllers.split(',').any(|name| name == "memory") {
            let mount = root.join("sys/fs/cgroup").join(controllers);
            directories
                .extend(Path::new(path.trim_start_matches('/')).ancestors().map(|group| mount.join(group)));
        }
    }
    directories
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The number after `key`, at the start of a line.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines()
        .map(str::split_whitespace)
        .find_map(|mut words| (words.next()? == key).then(|| words.next())??.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The room on a 16 GiB node with 8 GiB available, whose file system also holds `files`.
    fn room_with(name: &str, files: &[(&str, String)]) -> Room {
        let root = std::env::temp_dir().join(format!("pgas-{name}-{}", std::process::id()));
        let meminfo = ("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n".to_owned());
        for (path, text) in files.iter().chain([&meminfo]) {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        }
        let room = room_under(&root);
        std::fs::remove_dir_all(root).unwrap();
        room
    }

    #[test]
    fn without_a_cgroup_the_node_is_the_limit() {
        assert_eq!(
            room_with("node", &[]),
            Room { bytes: (8192 - 512) * MIB, limit: MemoryLimit::Node(16384 * MIB) }
        );
    }

    #[test]
    fn an_ancestors_limit_counts_and_page_cache_does_not() {
        let room = room_with(
            "v2",
            &[
                ("proc/self/cgroup", "0::/job/step\n".into()),
                ("sys/fs/cgroup/job/step/memory.max", "max\n".into()),
                ("sys/fs/cgroup/job/memory.max", format!("{}\n", 1024 * MIB)),
                ("sys/fs/cgroup/job/memory.current", format!("{}\n", 600 * MIB)),
                (
                    "sys/fs/cgroup/job/memory.stat",
                    format!("anon 1\ninactive_file {}\nactive_file 0\n", 100 * MIB),
                ),
            ],
        );
        assert_eq!(room, Room { bytes: (1024 - 500 - 32) * MIB, limit: MemoryLimit::Container(1024 * MIB) });
    }

    #[test]
    fn a_version_1_container_sees_its_limit_at_the_root() {
        let room = room_with(
            "v1",
            &[
                ("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/abc\n".into()),
                ("sys/fs/cgroup/memory/memory.limit_in_bytes", format!("{}\n", 512 * MIB)),
                ("sys/fs/cgroup/memory/memory.usage_in_bytes", format!("{}\n", 12 * MIB)),
            ],
        );
        assert_eq!(room, Room { bytes: (500 - 16) * MIB, limit: MemoryLimit::Container(512 * MIB) });
    }
}
