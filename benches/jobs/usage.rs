//! What this process uses, from `/proc`.

use crate::Outcome;
use std::fs;
use std::time::Duration;

/// The time that the threads of this process have spent on a CPU.
pub fn cpu_time() -> Outcome<Duration> {
    let of_thread = |thread: std::io::Result<fs::DirEntry>| -> Outcome<Duration> {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(Duration::from_nanos(counts.split(' ').next().ok_or("schedstat is empty")?.parse()?))
    };
    fs::read_dir("/proc/self/task")?.map(of_thread).sum()
}

/// A size in `/proc/self/status`, such as `VmRSS`, in MiB.
pub fn mebibytes(field: &str) -> Outcome<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let mut words = status.split_whitespace().skip_while(|word| word.strip_suffix(':') != Some(field));
    Ok(words.nth(1).ok_or_else(|| format!("there is no {field}"))?.parse::<f64>()? / 1024.0)
}
