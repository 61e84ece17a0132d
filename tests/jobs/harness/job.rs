//! Starting a job, and watching it run.

use super::outcome::Outcome;
use super::pe::{MARK, SWITCH};
use super::{Launcher, Need, Sandbox, poll, procfs};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

/// The most that a job may take to be gone, once something has ended it.
const ENDING_TIME: Duration = Duration::from_secs(5);

pub struct Job<'a> {
    sandbox: &'a Sandbox,
    launcher: Launcher,
    pes: usize,
    nodes: usize,
    hosts: usize,
    /// What comes before the launcher's command, and after it.
    before: Vec<String>,
    after: Vec<String>,
    input: &'a str,
}

impl Sandbox {
    pub fn job(&self, launcher: Launcher, pes: usize) -> Job<'_> {
        Job { sandbox: self, launcher, pes, nodes: 1, hosts: 1, before: vec![], after: vec![], input: "" }
    }
}

impl<'a> Job<'a> {
    /// Deals the PEs of one host to several nodes.
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// Deals the PEs to several hosts.
    pub fn hosts(self, hosts: usize) -> Self {
        Self { hosts, ..self }
    }

    pub fn input(self, input: &'a str) -> Self {
        Self { input, ..self }
    }

    /// Sets a variable, given as `NAME=value`.
    pub fn env(mut self, setting: &str) -> Self {
        self.before.insert(0, setting.into());
        self
    }

    /// Runs shell commands in the launcher's process, before it starts.
    pub fn prepare(mut self, commands: &str) -> Self {
        self.before.extend(["sh", "-ec", &format!("{commands}; exec env \"$@\""), "sh"].map(Into::into));
        self
    }

    /// Starts the launcher through a command that ends by running `env` with the arguments that follow.
    pub fn through(mut self, words: &[&str]) -> Self {
        self.before.extend(words.iter().map(|&word| word.into()));
        self
    }

    /// Adds to the command line: options of the launcher, a program or its arguments.
    pub fn args(mut self, words: &[&str]) -> Self {
        self.after.extend(words.iter().map(|&word| word.into()));
        self
    }

    /// Adds one of this binary's programs to the command line.
    pub fn program(self, name: &str) -> Self {
        self.args(&[std::env::current_exe().unwrap().to_str().unwrap(), SWITCH, name])
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.start().finish()
    }

    pub fn start(self) -> Running {
        if self.nodes * self.hosts > 1 {
            self.sandbox.require(Need::Libfabric);
        }
        if self.hosts > 1 {
            self.sandbox.build_hosts();
        }
        let launcher = self.launcher.command(self.sandbox, self.pes, self.nodes, self.hosts);
        let directory = self.sandbox.new_directory();
        let scratch = directory.join("scratch");
        std::fs::create_dir(&scratch).unwrap();
        std::fs::write(directory.join("stdin"), self.input).unwrap();

        // A shell that runs the tests in the background has them ignore Ctrl-C.
        let mut command = Command::new("env");
        command.arg("--default-signal=INT").args(self.before).args(launcher).args(self.after);
        let inherited = ["PATH", "HOME", "LD_LIBRARY_PATH", "PGAS_LIBFABRIC", "PGAS_PMIX"];
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| inherited.iter().any(|kept| name == kept)));
        command.env(MARK, &directory).env("TMPDIR", &scratch).current_dir(&scratch).process_group(0);
        // Hydra dies of SIGPIPE if it passes on the end of its input after the job has gone. A terminal's input never ends.
        let stays_open = self.launcher == Launcher::Hydra && self.input.is_empty();
        command.stdin(if stays_open {
            Stdio::piped()
        } else {
            File::open(directory.join("stdin")).unwrap().into()
        });
        command.stdout(File::create(directory.join("stdout")).unwrap());
        command.stderr(File::create(directory.join("stderr")).unwrap());
        let own_shm = self.sandbox.is_isolated();
        Running {
            child: command.spawn().unwrap(),
            command: format!("{:?}", command.get_args()),
            directory,
            own_shm,
            deadline: self.sandbox.deadline,
        }
    }
}

/// A job whose processes are killed when this is dropped.
pub struct Running {
    child: Child,
    command: String,
    directory: PathBuf,
    own_shm: bool,
    deadline: Duration,
}

impl Running {
    /// The launcher, which also leads a process group.
    pub fn launcher(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn processes(&self) -> Vec<Pid> {
        procfs::processes_with(&format!("{MARK}={}", self.directory.display()))
    }

    /// The process of a PE that has started.
    pub fn pe(&self, rank: usize) -> Pid {
        let is_it = |&pid: &Pid| {
            ["PMI_RANK", "PMIX_RANK"].iter().any(|name| procfs::has_variable(pid, &format!("{name}={rank}")))
        };
        self.until(&format!("PE {rank} exists"), || self.processes().into_iter().find(is_it))
    }

    pub fn raise(&self, flag: &str) {
        std::fs::write(self.directory.join(flag), "").unwrap();
    }

    /// Gives the time at which the flag was raised.
    #[track_caller]
    pub fn await_flag(&self, flag: &str) -> SystemTime {
        self.until(&format!("`{flag}` is raised"), || {
            self.directory.join(flag).metadata().ok()?.modified().ok()
        })
    }

    #[track_caller]
    pub fn await_report(&self, text: &str) {
        self.until(&format!("{text:?} is reported"), || self.read("stderr").contains(text).then_some(()));
    }

    /// Waits for something that must happen before the job ends.
    #[track_caller]
    pub fn until<T>(&self, what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
        let launcher_is_gone = || procfs::read(format!("/proc/{}/stat", self.launcher())).contains(") Z ");
        match poll(self.deadline, || ready().map(Some).or_else(|| launcher_is_gone().then(&mut ready))) {
            Some(Some(result)) => result,
            _ => panic!("it never happened that {what}\n{}", self.account()),
        }
    }

    /// A file in the job's directory, which is the parent of its working directory.
    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.join(file)
    }

    pub fn read(&self, file: &str) -> String {
        procfs::read(self.directory.join(file))
    }

    fn account(&self) -> String {
        let tail = |file| {
            let text = self.read(file);
            let lines: Vec<&str> = text.lines().collect();
            lines[lines.len().saturating_sub(60)..].join("\n")
        };
        format!("{}\n---- stdout\n{}\n---- stderr\n{}\n----", self.command, tail("stdout"), tail("stderr"))
    }

    /// Waits for the launcher, and checks that no process outlives it. With the processes go their sockets.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let Some(status) = poll(self.deadline, || self.child.try_wait().unwrap()) else {
            panic!("the job hangs\n{}", self.account())
        };
        if poll(ENDING_TIME, || self.processes().is_empty().then_some(())).is_none() {
            let names: Vec<_> =
                self.processes().iter().map(|pid| procfs::read(format!("/proc/{pid}/comm"))).collect();
            panic!("processes are left: {names:?}\n{}", self.account());
        }
        let mut files = procfs::list(self.directory.join("scratch"));
        files.extend(if self.own_shm { procfs::list("/dev/shm") } else { vec![] });
        // Open MPI and the child that it forks for a host both set the child's group. It warns if the child has
        // already called exec.
        let is_lost_race = |line: &str| {
            line.contains("] plm:rsh: Warning: setpgid(")
                && line.ends_with(") failed in parent with errno=Permission denied(13)\n")
        };
        let stdout = self.read("stdout");
        let stderr = self.read("stderr").split_inclusive('\n').filter(|line| !is_lost_race(line)).collect();
        Outcome { status, stdout, stderr, files, account: format!("{status}: {}", self.account()) }
    }

    /// As `finish`, for a job that something ended at `since`.
    #[track_caller]
    pub fn finish_promptly(self, since: SystemTime) -> Outcome {
        let outcome = self.finish();
        let time = since.elapsed().unwrap_or_default();
        outcome.check(time < ENDING_TIME, &format!("the job took {time:.1?} to end"));
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
