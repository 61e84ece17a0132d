//! What `/proc` says of processes and their sockets.

use nix::unistd::Pid;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

/// A file's text, or nothing if it is gone.
pub fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()
}

/// The names in a directory.
pub fn list(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
}

/// A figure of `/proc/meminfo`, in bytes.
pub fn memory(key: &str) -> u64 {
    let meminfo = read("/proc/meminfo");
    let kib = meminfo.split_whitespace().skip_while(|&word| word != key).nth(1);
    kib.unwrap().parse::<u64>().unwrap() << 10
}

/// Whether a live process was started with `NAME=value` in its environment.
pub fn has_variable(pid: Pid, setting: &str) -> bool {
    read(format!("/proc/{pid}/environ")).split('\0').any(|entry| entry == setting)
}

/// Whether a process has taken every signal that was sent to it.
pub fn has_taken_signals(pid: Pid) -> bool {
    read(format!("/proc/{pid}/status")).contains("ShdPnd:\t0000000000000000")
}

pub(super) fn processes_with(setting: &str) -> Vec<Pid> {
    let all = list("/proc").into_iter().filter_map(|name| name.parse().ok()).map(Pid::from_raw);
    all.filter(|&pid| has_variable(pid, setting)).collect()
}

/// A process's descriptors, and what each refers to.
pub fn descriptors(pid: Pid) -> Vec<(String, String)> {
    let target =
        |fd: &str| Some(std::fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok()?.display().to_string());
    list(format!("/proc/{pid}/fd")).into_iter().filter_map(|fd| Some((fd.clone(), target(&fd)?))).collect()
}

/// The rows of a table of sockets that are about this process's own.
fn sockets(pid: Pid, table: &str, inode_column: usize) -> Vec<Vec<String>> {
    let own = descriptors(pid);
    let table = read(format!("/proc/{pid}/net/{table}"));
    let rows = table.lines().map(|line| line.split_whitespace().map(String::from).collect::<Vec<_>>());
    rows.filter(|row| own.iter().any(|fd| fd.1 == format!("socket:[{}]", row[inode_column]))).collect()
}

/// The addresses at which a process takes TCP connections or UDP datagrams.
pub fn listening(pid: Pid) -> Vec<SocketAddr> {
    let address = |text: &str| {
        let (ip, port) = text.split_once(':').unwrap();
        let word = |at: usize| u32::from_str_radix(&ip[at..at + 8], 16).unwrap().to_ne_bytes();
        let bytes: Vec<u8> = (0..ip.len()).step_by(8).flat_map(word).collect();
        let ip = <[u8; 4]>::try_from(bytes)
            .map_or_else(|v6| <[u8; 16]>::try_from(v6).unwrap().into(), IpAddr::from);
        SocketAddr::new(ip, u16::from_str_radix(port, 16).unwrap())
    };
    let rows = ["tcp", "tcp6", "udp", "udp6"].into_iter().flat_map(|table| sockets(pid, table, 9));
    rows.filter(|row| row[2].ends_with(":0000")).map(|row| address(&row[1])).collect()
}

/// The names of a process's abstract sockets.
pub fn abstract_sockets(pid: Pid) -> Vec<String> {
    sockets(pid, "unix", 6).iter().filter_map(|row| Some(row.get(7)?.strip_prefix('@')?.to_owned())).collect()
}
