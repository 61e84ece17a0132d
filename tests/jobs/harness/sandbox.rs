//! Where one test runs: a directory and, where the system allows, a network, a host name and a `/dev/shm` of its own.

use super::{DEADLINE, Need, poll};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, Once};
use std::time::Duration;

pub struct Sandbox {
    directory: PathBuf,
    isolated: bool,
    /// How long a job may run.
    pub(super) deadline: Duration,
    hosts: Once,
    /// The process that holds Slurm's daemons. They die with it.
    slurm: Mutex<Option<Child>>,
}

/// A number that no other caller gets.
fn serial() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The path of a script in this directory.
pub(super) fn script(name: &str) -> String {
    format!("{}/tests/jobs/harness/{name}", env!("CARGO_MANIFEST_DIR"))
}

impl Sandbox {
    /// Lets a user who is not root make sandboxes too, if the system allows it. There must be only one thread.
    pub(super) fn borrow_root() {
        let (user, group) = (geteuid(), getegid());
        let trial = Command::new("unshare").args(["--map-root-user", "--net", "--mount", "true"]).output();
        if trial.is_ok_and(|trial| trial.status.success()) {
            unshare(CloneFlags::CLONE_NEWUSER).unwrap();
            for (file, text) in [
                ("setgroups", "deny".into()),
                ("uid_map", format!("0 {user} 1")),
                ("gid_map", format!("0 {group} 1")),
            ] {
                std::fs::write(format!("/proc/self/{file}"), text).unwrap();
            }
        }
    }

    /// Moves the calling thread, and whatever it starts, into a new one.
    pub(super) fn enter(deadline: Duration) -> Self {
        let directory = std::env::temp_dir().join(format!("pgas-jobs-{}-{}", std::process::id(), serial()));
        std::fs::create_dir(&directory).unwrap();
        let namespaces = CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWUTS;
        let isolated = unshare(namespaces).is_ok();
        let sandbox = Self { directory, isolated, deadline, hosts: Once::new(), slurm: Mutex::new(None) };
        if isolated {
            sandbox.shell(
                "mount --make-rprivate /; mount -t tmpfs tmpfs /dev/shm; ip link set lo up; hostname localhost",
            );
        }
        sandbox
    }

    pub fn is_isolated(&self) -> bool {
        self.isolated
    }

    /// Goes on only if the machine has what the test needs.
    pub fn require(&self, need: Need) {
        need.insist(self);
    }

    pub fn new_directory(&self) -> PathBuf {
        let directory = self.directory.join(serial().to_string());
        std::fs::create_dir(&directory).unwrap();
        directory
    }

    pub(super) fn try_shell(&self, commands: &str) -> Result<(), String> {
        let output = Command::new("sh")
            .args(["-ec", &format!("PATH=$PATH:/usr/sbin:/sbin; {commands}")])
            .output()
            .unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    #[track_caller]
    pub fn shell(&self, commands: &str) {
        if let Err(error) = self.try_shell(commands) {
            panic!("`{commands}` failed: {error}");
        }
    }

    /// Makes three hosts, joined by a bridge. See `hosts.sh`.
    pub fn build_hosts(&self) {
        self.require(Need::Root);
        self.hosts.call_once(|| self.shell(&format!("'{}'", script("hosts.sh"))));
    }

    /// Starts a Slurm of one node, and gives the path of its configuration.
    pub(super) fn start_slurm(&self) -> PathBuf {
        self.require(Need::Root);
        self.require(Need::Command("slurmd"));
        self.build_hosts();
        self.slurm.lock().unwrap().get_or_insert_with(|| {
            let mut command = Command::new("setpriv");
            command.args(["--pdeathsig", "KILL", "unshare", "--pid", "--kill-child", "--mount-proc"]);
            let log = std::fs::File::create(self.directory.join("slurm.log")).unwrap();
            command.arg(script("slurm.sh")).current_dir(&self.directory);
            command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
        });
        if poll(DEADLINE, || self.directory.join("slurm.ready").exists().then_some(())).is_none() {
            panic!("Slurm did not start: {}", super::procfs::read(self.directory.join("slurm.log")));
        }
        self.directory.join("slurm.conf")
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Ok(Some(slurm)) = self.slurm.get_mut() {
            let _ = slurm.kill().and_then(|()| slurm.wait());
        }
        poll(DEADLINE, || std::fs::remove_dir_all(&self.directory).ok());
    }
}
