//! One launched process and its pipes.

use super::lines::Lines;
use super::{Launch, Output, Stream};
use crate::boot::{Line, MAX_VALUE};
use crate::error::{OrCannot, Result};
use crate::os::process;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitStatus, Stdio};

/// Output without a line break is passed on in pieces of this size.
const LONGEST_LINE: usize = 1 << 20;

pub(super) struct Child {
    pe: usize,
    process: std::process::Child,
    status: Option<ExitStatus>,
    socket: UnixStream,
    requests: Lines,
    streams: [(Stream, Lines); 2],
}

impl Child {
    pub fn spawn(launch: &Launch, pe: usize, cpus: &[usize]) -> Result<Self> {
        let spawn = || -> std::io::Result<Self> {
            let (socket, theirs) = UnixStream::pair()?;
            let mut command = Command::new(&launch.program);
            command
                .args(&launch.args)
                .envs(launch.env.iter().cloned())
                .env("PMI_FD", theirs.as_raw_fd().to_string())
                .env("PMI_RANK", pe.to_string())
                .env("PMI_SIZE", launch.pes.to_string())
                .stdin(if pe == 0 { Stdio::inherit() } else { Stdio::null() })
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            process::prepare_child(&mut command, theirs.as_raw_fd(), cpus);
            let requests = Lines::new(socket.try_clone()?.into(), 4 * MAX_VALUE)?;
            let mut process = command.spawn()?;
            let streams = [
                (Stream::Stdout, Lines::new(process.stdout.take().unwrap().into(), LONGEST_LINE)?),
                (Stream::Stderr, Lines::new(process.stderr.take().unwrap().into(), LONGEST_LINE)?),
            ];
            Ok(Self { pe, process, status: None, socket, requests, streams })
        };
        spawn().or_cannot(&format!("start {:?}", launch.program))
    }

    /// What is still open for reading.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        [&self.requests, &self.streams[0].1, &self.streams[1].1].into_iter().filter_map(Lines::descriptor)
    }

    /// Passes on the whole lines that have come.
    pub fn forward(&mut self, output: &mut Output<'_>) {
        for (stream, source) in &mut self.streams {
            let lines = source.read();
            if !lines.is_empty() && !output(self.pe, *stream, &lines) {
                // The PE finds its pipe broken, as it would have without us in between.
                source.close();
            }
        }
    }

    /// The requests that have come, without any stray bytes that were written before them.
    pub fn requests(&mut self) -> Vec<Line> {
        let request = |line: &str| Some(Line(line[line.rfind("cmd=")?..].to_owned()));
        String::from_utf8_lossy(&self.requests.read()).lines().filter_map(request).collect()
    }

    /// A PE that cannot take its reply is dead, which `reap` will find.
    pub fn reply(&mut self, line: &str) {
        let _ = self.socket.write_all(format!("{line}\n").as_bytes());
    }

    pub fn reap(&mut self) -> Option<ExitStatus> {
        self.status = self.process.try_wait().ok().flatten();
        self.status
    }

    pub fn has_exited(&self) -> bool {
        self.status.is_some()
    }

    pub fn is_exiting(&self) -> bool {
        self.status.is_none() && self.requests.descriptor().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        // Once it is reaped, its id may be another process's.
        if !self.has_exited() {
            let _ = kill(Pid::from_raw(self.process.id() as i32), signal);
        }
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
    }

    /// Waits for the process, and passes on the rest of its output.
    pub fn finish(&mut self, output: &mut Output<'_>) {
        let _ = self.process.wait();
        for (stream, source) in &mut self.streams {
            let rest = [source.read(), source.close()].concat();
            if !rest.is_empty() {
                output(self.pe, *stream, &rest);
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        let _ = self.process.wait();
    }
}
