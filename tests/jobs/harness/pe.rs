//! What a test's program uses inside a PE. It and its test signal to each other with flags, which are files.

use super::{DEADLINE, poll};
use std::path::PathBuf;

/// The first argument of a process that is to run a program, and not the tests.
pub(super) const SWITCH: &str = "--program";
/// Holds the job's directory, and so marks every process of the job.
pub(super) const MARK: &str = "JOB_DIRECTORY";

/// The name of the program that this process is to run.
pub fn program() -> Option<String> {
    let mut arguments = std::env::args().skip(1);
    (arguments.next()? == SWITCH).then(|| arguments.next())?
}

/// The argument after the program's name.
pub fn argument() -> String {
    std::env::args().nth(3).unwrap_or_default()
}

/// This process's rank, before it has become a PE. `None` in the process that `PGAS_PES` makes a launcher.
pub fn early_rank() -> Option<usize> {
    ["PMI_RANK", "PMIX_RANK"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}

fn path(flag: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(MARK).expect("a test started this job")).join(flag)
}

pub fn raise(flag: &str) {
    std::fs::write(path(flag), "").unwrap();
}

pub fn is_raised(flag: &str) -> bool {
    path(flag).exists()
}

/// Waits without calling the runtime.
pub fn await_flag(flag: &str) {
    poll(DEADLINE, || is_raised(flag).then_some(())).expect("the flag is raised");
}

/// Waits until a process has exited and been reaped.
pub fn await_exit(pid: nix::unistd::Pid) {
    poll(DEADLINE, || nix::sys::signal::kill(pid, None).err()).expect("the process exits");
}

/// Waits to be killed, without calling the runtime.
pub fn linger() -> ! {
    std::thread::sleep(2 * DEADLINE);
    std::process::abort()
}

/// Says, once for the job, that every PE has passed its checks.
pub fn verified(world: &mut pgas::Team) {
    world.barrier();
    if world.rank() == 0 {
        println!("verified");
    }
}

/// Waits until another thread has connected to the launcher, and is about to wait for the other PEs.
pub fn await_start_up() {
    let is_listening = || super::procfs::abstract_sockets(nix::unistd::getpid()).pop();
    poll(DEADLINE, is_listening).expect("start-up begins");
}

/// Holds the process back before it becomes a PE, if it is to be one of `ranks`, until the flag `resume` is raised.
pub fn come_late(ranks: &[usize]) {
    if early_rank().is_some_and(|rank| ranks.contains(&rank)) {
        await_flag("resume");
    }
}
