//! What `#[pgas::test]` runs: the test binary again, as the PEs of a job that runs one test.

use crate::job::{Outcome, run_main};
use crate::launch::{Ending, Launch};
use crate::settings::Settings;
use crate::team::Team;
use crate::transport::fabric;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

/// Holds the test's name in the processes that are its PEs.
const MARK: &str = "PGAS_INTERNAL_TEST";
/// At least this much of each PE's latest output is kept.
const KEPT: usize = 1 << 20;

/// One run of a test.
pub struct TestJob {
    /// The test function's path, with its crate.
    pub path: &'static str,
    /// The number of PEs.
    pub pes: usize,
    /// The number of nodes that they are dealt to.
    pub nodes: usize,
    /// The seconds after which it has failed.
    pub timeout: u64,
    /// Variables for the PEs.
    pub env: &'static [(&'static str, &'static str)],
    /// If there are any, the job must fail, and its output must hold each of these.
    pub fails_with: &'static [&'static str],
}

impl TestJob {
    /// In the test itself, runs the job and panics unless it ends as it should. In a PE, runs `body`.
    #[track_caller]
    pub fn run<R: Outcome>(&self, body: fn(&mut Team) -> R) {
        let name = self.path.split_once("::").map_or(self.path, |(_, name)| name);
        if std::env::var(MARK).is_ok_and(|marked| marked == name) {
            crate::os::environment::amend(&[(MARK, None)]);
            std::process::exit((run_main(body) != ExitCode::SUCCESS).into());
        }
        if let Err(failure) = self.supervise(name) {
            panic!("{failure}");
        }
    }

    fn supervise(&self, name: &str) -> Result<(), String> {
        let settings = Settings::from_env().map_err(|error| error.to_string())?;
        let arguments = [name, "--exact", "--include-ignored", "--nocapture", "--test-threads=1", "--quiet"];
        let ours = [(MARK, name), ("PGAS_NODES", &self.nodes.to_string())];
        let launch = Launch {
            program: std::env::current_exe().map_err(|error| error.to_string())?.into(),
            args: arguments.map(Into::into).into(),
            env: ours.iter().chain(self.env).map(|&(name, value)| (name.into(), value.into())).collect(),
            pes: self.pes,
            bind: false,
            deadline: Some(Duration::from_secs(self.timeout)),
        };
        if self.nodes > 1 && !settings.test_strict && !fabric::is_installed(&settings) {
            // Straight to standard error, where the harness does not hide it.
            let _ = writeln!(std::io::stderr(), "skipped {name}: libfabric is not installed");
            return Ok(());
        }
        let mut outputs = vec![Vec::new(); self.pes];
        let ending = launch.supervise(&mut |pe, lines| {
            if outputs[pe].len() > 2 * KEPT {
                outputs[pe].drain(..KEPT);
            }
            outputs[pe].extend(lines);
        });
        let mut output = String::new();
        for (pe, text) in outputs.iter().enumerate() {
            let text = String::from_utf8_lossy(text).replacen("\nrunning 1 test\n", "", 1);
            if !text.is_empty() {
                output += &format!("---- output of PE {pe} ----\n{text}");
            }
        }
        let (failed, verdict) = match ending.map_err(|error| error.to_string())? {
            Ending::Finished(pes) if pes == self.pes => (false, None),
            Ending::Finished(pes) => {
                return Err(format!("only {pes} of {} PEs ran to the end\n{output}", self.pes));
            }
            Ending::TimedOut => {
                return Err(format!("the job was still running after {} s\n{output}", self.timeout));
            }
            Ending::Aborted(status) => (true, Some(format!("the job ended with status {status}"))),
            Ending::Died { report, .. } => (true, Some(report)),
        };
        let account = format!("{}\n{output}", verdict.as_deref().unwrap_or("the job succeeded"));
        match self.fails_with.iter().find(|&text| !failed || !account.contains(text)) {
            Some(text) => Err(format!("the job should have failed with {text:?}, but {account}")),
            None if failed && self.fails_with.is_empty() => Err(account),
            None => {
                print!("{output}");
                Ok(())
            }
        }
    }
}
